"""One side's control plane for the cost step, with its fake nodes and storage."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import TypeVar

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Kind, Object
from conformance.backends.nodes.fake import lift_not_ready
from conformance.backends.storage.attacher import Attacher
from conformance.base.components import CONTROLLER_MANAGER
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.configuration.restrictions import is_use
from conformance.cost.meter import CostMeter
from conformance.cost.workloads import CostWorkload, node_name
from conformance.history.invariants.own import read_invariants
from conformance.providers.abilities import Ability
from conformance.rehearse.fakes import AnyProvisioner
from conformance.results.cost import Hitch, Unmeasured
from conformance.runner.side import Side
from conformance.world.session import WorldSession

T = TypeVar("T")

_WRITERS = 4
_VOLUMES_PER_NODE = 25


class CostPlane(ExitStack):
    """A context manager that deletes the cluster at its end. `load` and then `start` make it ready."""

    def __init__(self, side: Side, is_of_gate: bool) -> None:
        super().__init__()
        self.name, self._side, self._is_of_gate = side.name, side, is_of_gate

    def interrupt(self) -> None:
        """End the waits of the thread that uses this plane."""
        if hasattr(self, "recorder"):
            self.recorder.abort("It was interrupted.")

    def _open(self) -> None:
        side, data = self._side, cluster_data("cost")
        # A gate may need an alpha or beta API, without which the scheduler never gets ready.
        needs = {Ability.BEAR_LOAD, *([Ability.SERVE_ALL_APIS] if self._is_of_gate else [])}
        controllers = list(filter(side.spec.options.configuration.runs, data["controllers"]))
        spec = replace(side.spec, needs=needs, controllers=controllers, is_compared=True, overruled_by="cost")
        self.cluster = self.enter_context(side.provider.started(spec))
        self.cluster.stop(CONTROLLER_MANAGER)
        self.session = WorldSession(
            self.cluster, "cost", invariants=read_invariants(side.config.invariant_files)
        )
        self.callback(self.session.close)
        self.session.open()
        self.scope, self.world = self.session.scope, self.session.world
        self.client, self.recorder = self.scope.client, self.scope.recorder
        self.namespace = self.scope.namespace
        self.meter = CostMeter(self.cluster.inspect(), self.scope.timeout_s)
        own = (self.world.api_server, self.world.controller_manager, self.world.scheduler)
        self.components = {each.name: each for each in own}
        self._writers = ThreadPoolExecutor(_WRITERS, "cost")
        self.callback(self._writers.shutdown, cancel_futures=True)
        self._discover = cache(self.client.discover)

    def kind_of(self, manifest: Object) -> Kind:
        return self._discover(manifest["apiVersion"], manifest["kind"])

    def write_each(self, write: Callable[[T], object], items: Iterable[T]) -> None:
        list(self._writers.map(write, items))

    def hitch_for(self, workload: CostWorkload) -> Unmeasured | None:
        """Return why this side cannot run the workload, if it cannot."""
        try:
            used = [(self.kind_of(each), each) for each in workload.manifests]
        except SetupError as error:
            return Unmeasured(workload.name, Hitch.NOT_SERVED, f"On {self.name}: {error}")
        for each in self.cluster.spec.restrictions:
            if each.uses and all(
                any(is_use(use, *item) for use in uses for item in used) for uses in each.uses
            ):
                return Unmeasured(workload.name, Hitch.TURNED_OFF, f"It needs {each.part}, but {each.why}.")
        return None

    def load(self, users_nodes: Sequence[Object]) -> None:
        """Start the API server, and add storage and nodes with the labels and resources of `users_nodes`."""
        self._open()
        data = cluster_data("cost")
        for kind, manifest in _storage(data["drivers"]):
            self.client.create(kind, manifest)
        self.client.create(kinds.SERVICE_ACCOUNT, {"metadata": {"name": "default"}}, self.namespace)
        self.write_each(lambda number: self._add_node(number, users_nodes), range(data["nodes"]))
        AnyProvisioner(self.scope)
        Attacher(self.scope, _driver("attached"))

    def start(self, workloads: Sequence[CostWorkload]) -> None:
        """Start the scheduler and the controllers. If a workload uses devices, record their claims too."""
        used = {self.kind_of(each).api_version for workload in workloads for each in workload.manifests}
        if kinds.DEVICE_CLAIM.api_version in used:
            self.recorder.include(kinds.DEVICE_CLAIM)
        self.world.controller_manager.start()
        self.world.scheduler.start()
        self.meter.wait_at_rest()
        self.meter.calibrate()

    def _add_node(self, number: int, users_nodes: Sequence[Object]) -> None:
        data, name = cluster_data("cost"), node_name(number)
        zone = data["zones"][number % len(data["zones"])]
        labels = {objects.HOSTNAME: name, objects.ZONE: zone, objects.OS: "linux", "number": str(number)}
        node = manifests.merged(data["node"], {"metadata": {"name": name, "labels": labels}})
        if users_nodes:
            node = manifests.merged(users_nodes[number % len(users_nodes)], node)
        if self.client.create(kinds.NODE, node)["spec"].get("taints"):
            self.client.update(kinds.NODE.path(name=name), lift_not_ready)
        drivers = [
            manifests.csi_node_driver(_driver(each), name, objects.HOSTNAME, _VOLUMES_PER_NODE)
            for each in data["drivers"]
        ]
        self.client.create(kinds.CSI_NODE, {"metadata": {"name": name}, "spec": {"drivers": drivers}})


def _driver(storage_class: str) -> str:
    return f"{storage_class}.conformance.test"


def _storage(drivers: Object) -> Iterator[tuple[Kind, Object]]:
    for name, spec in drivers.items():
        yield kinds.CSI_DRIVER, {"metadata": {"name": _driver(name)}, "spec": spec}
        waiting = {"provisioner": _driver(name), "volumeBindingMode": "WaitForFirstConsumer"}
        yield kinds.STORAGE_CLASS, {"metadata": {"name": name}, **waiting}
