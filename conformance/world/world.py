"""The one object that a scenario is given."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.base.errors import SetupError
from conformance.base.gates import API_SERVER, CONTROLLER_MANAGER, ETCD
from conformance.base.polling import poll
from conformance.world.claim import Claim
from conformance.world.component import Component, Scheduler
from conformance.world.node import Node, NodeOrName
from conformance.world.pod import Pod
from conformance.world.stage import Stage, failure
from conformance.world.storage import ScriptedStorage, Storage

_ZONES = ("zone-a", "zone-b", "zone-c")


class HeldPod(NamedTuple):
    pod: Pod
    claim: Claim
    node: Node


class World:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._priority_classes: dict[tuple[int, bool], str] = {}
        self.measurements: dict[str, float] = {}
        self.scheduler = Scheduler(stage)
        self.controller_manager = Component(stage, CONTROLLER_MANAGER)
        self.api_server = Component(stage, API_SERVER)
        self.etcd = Component(stage, ETCD)

    def nodes(self, count: int, *, labels: Mapping[str, str] | None = None) -> list[Node]:
        """Lease Ready nodes, spread in turn over three zones."""
        leased = []
        with self._stage.action(f"lease {count} node{'s' * (count != 1)}"):
            for _ in range(count):
                node = Node(self._stage, self._stage.name("node"))
                zone = _ZONES[len(self._stage.nodes.names) % len(_ZONES)]
                created = self._stage.nodes.add(node.name, {objects.ZONE: zone, **(labels or {})})
                self._stage.wait_recorded(kinds.NODE, created)
                leased.append(node)
        return leased

    def node_other_than(self, node: NodeOrName) -> Node:
        others = [name for name in self._stage.nodes.names if name != str(node)]
        if not others:
            raise SetupError(f"There is no node but {node}. Lease more with world.nodes().")
        return Node(self._stage, others[0])

    def storage(
        self, *, hold: bool = False, pool: str = "100Gi", tracking: bool = False, immediate: bool = False
    ) -> ScriptedStorage:
        """Node-local storage. `hold` leaves claims unanswered; `tracking` publishes each pool's room."""
        return ScriptedStorage(self._stage, immediate, tracking, hold, pool)

    def static_storage(self, *, immediate: bool = False) -> Storage:
        """Storage with no provisioner, for volumes made by hand."""
        return Storage(self._stage, immediate)

    def device_claim(self, *, on: NodeOrName) -> str:
        """A ResourceClaim that one device on this node satisfies; returns its name. Needs 1.34."""
        name, device_class = self._stage.name("devices"), self._stage.unique_name("device")
        for manifest in manifests.device_claim(
            name, f"{device_class}.conformance.test", str(on), device_class
        ):
            self.create(manifest)
        return name

    def pod(
        self,
        name: str | None = None,
        *,
        claims: Sequence[Claim] = (),
        device_claims: Sequence[str] = (),
        share: float = 0,
        on: NodeOrName | None = None,
        priority: int = 0,
        preempts: bool = True,
        gated: bool = False,
        metadata: Mapping[str, object] | None = None,
        spec: Mapping[str, object] | None = None,
    ) -> Pod:
        """Create a pod that asks for `share` of a node's room. `on` bypasses the scheduler.

        A `gated` pod is not scheduled until `ungate`. `metadata` and `spec` are laid over the manifest.
        """
        own = manifests.pod_spec([claim.name for claim in claims], self._millicores(share))
        own["resourceClaims"] = [{"name": each, "resourceClaimName": each} for each in device_claims]
        own["schedulingGates"] = [{"name": "conformance.test/gate"}] if gated else []
        if on:
            own["nodeName"] = str(on)
        if priority or not preempts:
            own["priorityClassName"] = self._priority_class(priority, preempts)
        self.scheduler.before_pod()
        pod = Pod(self._stage, name or self._stage.name("pod"))
        manifest = {
            "metadata": {**(metadata or {}), "name": pod.name},
            "spec": manifests.merged(own, spec or {}),
        }
        with self._stage.action(f"create pod {pod}" + "".join(f", with claim {claim}" for claim in claims)):
            self._stage.create(kinds.POD, manifest)
        return pod

    def pod_in_prebind(
        self, storage: ScriptedStorage, name: str | None = None, *, share: float = 0
    ) -> HeldPod:
        """A starting state: a pod whose new claim is held, and the node that was selected for it."""
        claim = storage.claim()
        storage.hold(claim)
        pod = self.pod(name, claims=[claim], share=share)
        with self.given():
            return HeldPod(pod, claim, claim.wait_selected_node())

    def create(self, manifest: Object) -> Object:
        """Create any object, in the world's namespace if it has one. It is removed with the world."""
        kind = self._stage.client.discover(manifest["apiVersion"], manifest["kind"])
        if kind == kinds.POD:
            self.scheduler.before_pod()
        with self._stage.action(f"create {kind.name} {manifest['metadata'].get('name', '')}"):
            return self._stage.create(kind, manifest)

    def given(self) -> AbstractContextManager[None]:
        """An expectation that fails in this block means that the scenario could not be set up."""
        return self._stage.given()

    def wait_for_witness(self, storage: ScriptedStorage | None = None) -> None:
        """A barrier: a new pod of no size gets bound, so the scheduler has seen every earlier pod change.

        With `storage`, the witness waits for a volume, which outlasts a poll of every pod in PreBind.
        """
        claims = [storage.claim("1Mi", name=self._stage.name("witness-claim"))] if storage else []
        with self.given():
            if storage:
                storage.release(claims[0])
            self.pod(self._stage.name("witness"), claims=claims).wait_bound()

    def wait_until(self, expected: str, holds: Callable[[], bool], seen: Callable[[], str]) -> None:
        """Wait for something about several objects. A failure reads "Expected ..., but ..."."""
        self._stage.wait(expected, holds, seen)

    def expect(self, holds: bool, expected: str, seen: str) -> None:
        with self._stage.expectation(expected):
            if not holds:
                raise failure(expected, seen)

    def measure(self, name: str, value: float) -> None:
        """Put a figure in the report."""
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise SetupError(f"Measurement {name} is {value!r}. Give a finite number.")
        self.measurements[name] = value

    def _millicores(self, share: float) -> int:
        if not share:
            return 0
        nodes = self._stage.recorder.all(kinds.NODE)
        if not nodes:
            raise SetupError("A pod's share is of a node's room, so call world.nodes() first.")
        cores = min(objects.quantity(node["status"]["allocatable"]["cpu"]) for node in nodes)
        return round(float(cores) * 1000 * share)

    def _priority_class(self, value: int, preempts: bool) -> str:
        if (value, preempts) not in self._priority_classes:
            name = self._priority_classes[value, preempts] = self._stage.unique_name("priority")
            self._stage.create(kinds.PRIORITY_CLASS, manifests.priority_class(name, value, preempts))
            # Admission reads classes from a cache that no watch of ours can see into.
            if not poll(lambda: self._is_admitted(name), self._stage.timeout_s):
                raise SetupError(f"The API server does not admit pods of priority class {name}.")
        return self._priority_classes[value, preempts]

    def _is_admitted(self, priority_class: str) -> bool:
        spec = {**manifests.pod_spec(), "priorityClassName": priority_class}
        path = kinds.POD.path(self._stage.namespace)
        try:
            self._stage.client.request(
                "POST", path, {"metadata": {"generateName": "probe-"}, "spec": spec}, {"dryRun": "All"}
            )
        except ApiError:
            return False
        return True
