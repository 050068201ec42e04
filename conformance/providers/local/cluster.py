"""Runs a control plane as child processes on loopback."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Kind
from conformance.base.children import Child, Scratch
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, second
from conformance.base.data import cluster_data
from conformance.base.usage import Usage, of_groups
from conformance.binaries.programs import Program, clean_environment
from conformance.history.invariants import Violation
from conformance.providers.cluster import ClusterFacts, ComponentFacts, Infrastructure, Launch
from conformance.providers.component import ComponentProcess
from conformance.providers.launching import environment
from conformance.providers.local.balancer import Balancer
from conformance.providers.local.csi_processes import CsiProcesses
from conformance.providers.local.debugger import Debugger
from conformance.providers.local.wipe import wipe
from conformance.providers.local.wiring import BALANCER, Wiring, controllers
from conformance.providers.plane import BETWEEN_WORLDS, ControlPlane
from conformance.providers.pool import ClusterKeys, keys
from conformance.providers.spec import ClusterSpec
from conformance.relay.api import ApiRelay

# Each group starts in parallel. The last one would back off for a second if it started with the API server.
_START_ORDER = ((ETCD, API_SERVER), (second(API_SERVER),), (CONTROLLER_MANAGER, SCHEDULER))
_INTERVAL_S = 0.1
# These fields of a scheduler's configuration change nothing that the suite reads from the scheduler's port.
_NOT_REPORTED = {"extenders", "percentageOfNodesToScore"}
# A scheduler starts much faster with no port, for which it would make keys. It is then ready at this line.
_IS_READY = '"Handlers synced"'


class LocalCluster(ControlPlane):
    def __init__(self, spec: ClusterSpec) -> None:
        self._scratch = Scratch()
        self._wiring = Wiring(self._scratch.path, spec.replicated)
        super().__init__(spec, self._scratch.path, self._wiring.client)
        self.client = self._wiring.client(self._wiring.front)
        self._balancer = None
        if self._wiring.front == BALANCER:
            port = self._wiring.port
            self._balancer = Balancer(
                port(BALANCER), lambda: [port(each.name) for each in self._serving_api_servers()]
            )
        kubeconfig = self._wiring.kubeconfig(self._wiring.credentials.admin)
        self._csi = None
        if spec.driver and spec.csi:
            self._csi = CsiProcesses(spec.driver, spec.csi, kubeconfig, self._start_timeout_s)
        self.infrastructure = Infrastructure(driver=self._csi)
        self._groups: dict[str, int] = {}
        self._manager_set_up: tuple[object, ...] = ()
        self._is_wiped = False
        self._portless_backoffs_s: dict[ClusterKeys, float] = {}
        """The longest backoff of each set-up whose scheduler can run with no port. It was read with one."""
        self._scheduler_has_port = True

    def begin_lease(self, spec: ClusterSpec, identifier: str, known: ClusterFacts | None) -> None:
        if self._manager_set_up != _manager_set_up(spec, Launch()):
            self.stop(CONTROLLER_MANAGER)
        self._is_wiped = False
        # For a new set-up, a scheduler starts only to report its version and gates.
        missing = self._begin(spec) | ({} if known else {SCHEDULER: BETWEEN_WORLDS})
        for step in _START_ORDER:
            self._start_together({name: missing[name] for name in step if name in missing})
        if not known and SCHEDULER in self._groups and self._debugger().pid:
            self._portless_backoffs_s[keys(spec)] = super().longest_backoff_s()
        self.stop(SCHEDULER)
        faked = {"nodes": True, "load balancer": self._balancer}
        self.facts = known or self._facts(identifier, faked, spec.csi.versions if spec.csi else {})

    def end_lease(self, created: Sequence[str]) -> bool:
        self._on_crash = None
        self.stop(SCHEDULER)
        self._stop_storage()
        return self.is_reusable and (self._is_wiped or self._wipe(created))

    def check_scheduler(self, created: Sequence[str], timeout_s: float) -> list[Violation]:
        is_readable = self.is_running(SCHEDULER) and self._serves and not self.spec.options.scheduler_command
        if not is_readable or self.spec.is_under_load or not (debugger := self._debugger()).pid:
            return []
        name = self.spec.options.configuration.scheduler_name
        if found := debugger.mismatches(self.client, name, timeout_s):
            return found
        self._stop_storage()
        # Pending pods are deleted first, or the scheduler would bind them as the other pods go.
        waiting = [each for each in self.client.items(kinds.POD) if not objects.bound_node(each)]
        self._is_wiped = self._wipe([*created, *map(kinds.POD.path_of, waiting)])
        return debugger.pods_left(timeout_s) if self._is_wiped else []

    def relay(self, component: str) -> ApiRelay:
        return self._wiring.relay(component)

    def _debugger(self) -> Debugger:
        return Debugger(self._components[SCHEDULER], self._groups[SCHEDULER])

    def _wipe(self, created: Sequence[str]) -> bool:
        return wipe(self.client, created, self.spec.options.configuration.is_stock, self.spec.takes_questions)

    def _stop_storage(self) -> None:
        """Stop the CSI driver, and the controller manager if it has seen attachments, before a wipe."""
        if self._csi:
            self._csi.stop()
        # The attach/detach controller would list this world's volumes on the next one's nodes.
        is_stock = self.spec.options.configuration.is_stock
        if self.spec.attaches or (is_stock and self.is_reusable and self.client.items(kinds.ATTACHMENT)):
            self.stop(CONTROLLER_MANAGER)

    def close(self) -> None:
        if self._csi:
            self._csi.stop()
        super().close()
        if self._balancer:
            self._balancer.close()
        self._wiring.close()
        self._scratch.close()

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        is_usual = replace(launch, scheduler={}) == Launch() and launch.scheduler.keys() <= _NOT_REPORTED
        is_known = component == SCHEDULER and is_usual and keys(self.spec) in self._portless_backoffs_s
        if is_known and not self.spec.may_read_scheduler_metrics:
            launch = replace(launch, has_port=False)
        return super().start(component, launch)

    def scheduler_queue_length(self) -> int:
        if self._scheduler_has_port:
            return super().scheduler_queue_length()
        return self._debugger().queued_pods()

    def longest_backoff_s(self) -> float:
        if self._scheduler_has_port:
            return super().longest_backoff_s()
        return self._portless_backoffs_s[keys(self.spec)]

    def stop(self, component: str) -> None:
        super().stop(component)
        if relay := self._wiring.relays.get(component):
            relay.drop()
        if self._balancer:
            self._balancer.drop(self._wiring.port(component))

    def idle_controllers(self, kind: Kind) -> Sequence[str]:
        needed = cluster_data("local")["controllers"]["by_kind"].get(kind.name, ())
        is_stock = self.spec.options.configuration.is_stock
        return [each for each in needed if not (is_stock or each in controllers(self.spec))]

    def admin_kubeconfig(self) -> Path:
        serving = self._serving_api_servers()
        return self._wiring.kubeconfig(self._wiring.credentials.admin, self._wiring.url(serving[0].name))

    def logs(self) -> dict[str, str]:
        return super().logs() | (self._csi.logs() if self._csi else {})

    def usage(self) -> dict[str, Usage]:
        groups = {name: [group] for name, group in self._groups.items() if self.is_running(name)}
        groups |= self._csi.groups if self._csi else {}
        return {name: of_groups(own) for name, own in groups.items()}

    def _wait_started(self, instance: ComponentProcess, program: Program, launch: Launch) -> ComponentFacts:
        if not launch.has_port:
            instance.wait_started(self._start_timeout_s, logged=_IS_READY)
            return self.facts.components[instance.name]
        facts, configuration = (
            super()._wait_started(instance, program, launch),
            self.spec.options.configuration,
        )
        if (
            instance.name == CONTROLLER_MANAGER
            and configuration.is_stock
            and configuration.runs("serviceaccount")
        ):
            self._wait_for_controllers(instance)
        return facts

    def _wait_for_controllers(self, manager: ComponentProcess) -> None:
        """Wait until a deleted service account is back. The manager is healthy before its controllers run."""
        account = kinds.SERVICE_ACCOUNT.path("kube-public", "default")
        self.client.delete(account)
        manager.poll(lambda: self.client.get(account), self._start_timeout_s, _INTERVAL_S)
        if not self.client.get(account):
            raise manager.error("did not start its controllers")

    def _spawn(self, instance: str, program: Program, launch: Launch) -> Child:
        arguments = self._wiring.arguments(instance, self.spec, launch)
        if instance == SCHEDULER:
            self._scheduler_has_port = launch.has_port
        if instance == CONTROLLER_MANAGER:
            self._manager_set_up = _manager_set_up(self.spec, launch)
        variables = _tuning(program.name, self.spec) | environment(instance, self.spec) | clean_environment()
        with self._components[instance].log.path.open("ab") as log:
            child = Child([str(program.path), *arguments], log, variables, self._scratch.path)
        self._groups[instance] = child.group
        return child


def _manager_set_up(spec: ClusterSpec, launch: Launch) -> tuple[object, ...]:
    """Return what the controller manager must be restarted for, if it differs from its last start."""
    return (*controllers(spec), *launch.controllers, *spec.controller_manager, spec.is_relayed)


def _tuning(program: str, spec: ClusterSpec) -> dict[str, str]:
    data = cluster_data("load" if spec.is_under_load else "local")
    variables = cluster_data("load")["environment"] if spec.takes_questions else data["environment"]
    half = {"GOMAXPROCS": str(max((os.cpu_count() or 1) // 2, 1))}
    return {**variables, **(half if program in data["sharing_cores"] else {})}
