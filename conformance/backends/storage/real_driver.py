"""Runs a real CSI driver and provisioner per node. A scenario controls the relay (proxy) between them.

This differs from the fake provisioner, which serves all nodes, in two ways. The provisioners compete for an
Immediate claim by writing its selected node, and they publish capacity after a volume is made, not before.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.protocol import Driver, Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.attacher import ScriptedAttacher
from conformance.backends.storage.cloud import Cloud
from conformance.backends.storage.fake import FakeStorage
from conformance.backends.storage.protocol import POOL_BYTES, StorageClass, StorageRequest
from conformance.backends.storage.provisioner import unmet_by_claim, unmet_by_class
from conformance.backends.storage.real_attacher import RealAttacher
from conformance.backends.storage.scripts import RESOURCE_EXHAUSTED, Script, Scripts
from conformance.base.errors import CannotRun, SetupError
from conformance.history import format as entries
from conformance.providers.abilities import OF_CENTRAL_PROVISIONER
from conformance.providers.cluster import UNKNOWN, ClusterFacts, RealDriver
from conformance.relay.csi import Refused, Relay, pool_parameter

# Each node has a provisioner that keeps every claim and volume in memory.
_MOST_BULK_NODES = 20
_ALWAYS_SUPPORTED = {"ReadWriteOnce", "Filesystem"}


class RealDriverStorage(FakeStorage):
    """Where the host-path driver cannot serve a StorageClass, a fake driver beside it does.

    A case that a user's own driver cannot serve is skipped, since it would show nothing about that driver.
    """

    def __init__(self, scope: Scope, nodes: Nodes, client: NamespacedClient, real: RealDriver) -> None:
        super().__init__(scope, nodes, client)
        self._real, self._driver = real, real.description
        self._provisioners: list[RelayedProvisioner] = []
        self._has_fallen_back = False

    def storage_class(self, request: StorageRequest) -> StorageClass:
        scope, driver, name = self._scope, self._driver, self._driver.name_for(request.publishes)
        earlier = [each.request for each in self._provisioners if each.driver_name == name]
        try:
            self._check(request, earlier)
        except CannotRun:
            if not driver.is_hostpath:
                raise
            self._has_fallen_back = True
            return super().storage_class(request)
        pool = driver.pools.names[len(earlier)] if driver.pools else scope.name("pool")
        key, parameters = driver.topology_key, {**driver.parameters, pool_parameter(driver): pool}
        made = self.create_class(request, driver=name, topology_key=key, parameters=parameters)
        self._provisioners.append(provisioner := RelayedProvisioner(scope, self._real, made, pool, request))
        scope.recorder.subscribe(kinds.CLAIM, partial(self._check_claim, made.name))
        scope.cleanup.callback(self._note_refused_claims, made)
        # With a real driver no node is ever removed.
        self._nodes.on_change(lambda node: provisioner.resize(node, request.pool_bytes))
        if not key and len(self._nodes.names) > 1:
            scope.unfit = f"Needs node-local volumes, but {driver.file.name} names no topology_key."
        resize = provisioner.resize if driver.pools else lambda node, size: self._refuse_sizing()
        return replace(made, scripts=provisioner.scripts, resize=resize)

    def attacher(
        self, driver: str, limit: int | None = None, delay_s: float = 0, cloud: Cloud | None = None
    ) -> ScriptedAttacher:
        if not self._scope.cluster.spec.has_real_attacher:
            return super().attacher(driver, limit, delay_s, cloud)
        attaching = Driver(driver, self._nodes.topology_key, attaches=True, limit=limit, is_real=True)
        return RealAttacher(self._scope, self._nodes, self._real, attaching, delay_s, cloud)

    def describe(self, facts: ClusterFacts) -> ClusterFacts:
        if self._has_fallen_back:
            return replace(facts, id=f"{facts.id}-and-scripted", simulated=[*facts.simulated, "provisioner"])
        versions = [each.version for each in self._provisioners if each.version is not None]
        if self._driver.is_hostpath or not versions:
            return facts
        others = {**facts.others, self._driver.name: versions[0] or UNKNOWN}
        return replace(facts, id=f"{facts.id}-{self._driver.name}", others=others)

    def _check(self, request: StorageRequest, earlier: list[StorageRequest]) -> None:
        driver = self._driver
        if self._scope.cluster.spec.needs & OF_CENTRAL_PROVISIONER:
            raise CannotRun("Needs a provisioner that also serves a node that is gone or has no driver.")
        if request.zonal:
            raise CannotRun("Needs zonal storage, which only the fake provisioner has.")
        if lacking := set(request.topology_keys) - {driver.topology_key}:
            raise CannotRun(f"Needs a driver that reports {min(lacking)}, which {driver.name} does not.")
        if request.attach or request.limit is not None:
            raise CannotRun("Needs volumes that are both provisioned and attached. Use --storage scripted.")
        if request.bulk and (count := len(self._nodes.names)) > _MOST_BULK_NODES:
            raise CannotRun(
                f"Needs {count} nodes, but one machine runs the real driver for at most {_MOST_BULK_NODES}."
            )
        if request.publishes and "capacity" not in driver.abilities:
            raise CannotRun(f"Needs capacity, which is not among the abilities in {driver.file.name}.")
        if not driver.pools and request.pool_bytes != POOL_BYTES:
            self._refuse_sizing()
        if driver.pools and len(earlier) >= len(driver.pools.names):
            raise CannotRun(f"Needs more than the {len(earlier)} pools that {driver.name} has here.")
        if any((each.tracking, each.publishes) != (request.tracking, request.publishes) for each in earlier):
            raise CannotRun(
                "Needs two StorageClasses that differ in capacity tracking, but they share one CSIDriver."
            )

    def _refuse_sizing(self) -> None:
        raise CannotRun(f"Needs a pool of a given size, and {self._driver.file.name} names no pools.")

    def _note_refused_claims(self, made: StorageClass) -> None:
        """Find the claims that the provisioner refuses by itself, and that never reach the relay."""
        scope, key = self._scope, self._driver.topology_key
        for claim in scope.recorder.all(kinds.CLAIM):
            is_waiting = objects.asked_provisioner(claim) and not claim["spec"].get("volumeName")
            if is_waiting and claim["spec"].get("storageClassName") == made.name and not scope.unfit:
                # If the API server is down, the gap in the recorded history already makes the case an error.
                with suppress(SetupError):
                    current = scope.client.get(kinds.STORAGE_CLASS.path(name=made.name)) or made.manifest
                    of_class = unmet_by_class(current, [key]) if key else None
                    scope.unfit = of_class or unmet_by_claim(scope.client, claim, made.driver)

    def _check_claim(self, storage_class: str, claim: Object) -> None:
        spec = claim["spec"]
        asked = {*spec["accessModes"], spec.get("volumeMode", "Filesystem")} - _ALWAYS_SUPPORTED
        if spec.get("volumeAttributesClassName"):
            asked.add("MODIFY_VOLUME")
        lacking = asked - set(self._driver.abilities)
        if lacking and spec.get("storageClassName") == storage_class and not spec.get("volumeName"):
            file = self._driver.file.name
            self._scope.skip(f"Needs {min(lacking)}, which is not among the abilities in {file}.")


class RelayedProvisioner:
    """Delays each CreateVolume in the relay until the scenario allows it, and then lets the driver answer.

    If the driver has storage pools, a claim is rejected by filling its pool, so the error is the driver's.
    """

    def __init__(
        self, scope: Scope, real: RealDriver, storage_class: StorageClass, pool: str, request: StorageRequest
    ) -> None:
        self._scope, self._recorder = scope, scope.recorder
        self._real, self._driver, self._pool = real, real.description, pool
        self._class, self.driver_name, self.request = storage_class.name, storage_class.driver, request
        self.version: str | None = None
        """The driver's version, once the driver has run."""
        self.scripts = Scripts(request.hold)
        self._relays: dict[str, Relay] = {}
        self._rejected_at: dict[str, int] = {}
        """The resource version of each rejected claim that still has its selected node."""
        scope.cleanup.callback(self._stop)
        scope.recorder.subscribe(kinds.CLAIM, self._notice_rejection)

    def _stop(self) -> None:
        for relay in self._relays.values():
            relay.withdraw(self._pool)
        self.scripts.close()

    def resize(self, node: str, size: int) -> None:
        """Set the size of a node's pool. With capacity tracking, wait for its CSIStorageCapacity."""
        if node not in self._relays:
            relay = self._real.relay(node, self.request.publishes, self._recorder.abort)
            self.version = relay.plugin_info()[1]
            relay.serve(self._pool, partial(self._answer, node))
            self._relays[node] = relay
        if self._driver.pools:
            self._recorder.record(entries.POOL, storage_class=self._class, node=node, bytes=size)
            self._relays[node].resize(self._pool, size)
        if self.request.publishes and not self.request.immediate:
            problem = f"The provisioner on {node} published no capacity"
            self._scope.wait_for(lambda: self._is_published(node), problem)

    def _is_published(self, node: str) -> bool:
        published = {
            objects.quantity(each["capacity"])
            for each in self._recorder.all(kinds.CAPACITY)
            if each["storageClassName"] == self._class
            and each.get("nodeTopology") == {"matchLabels": {self._driver.topology_key: node}}
        }
        return published == {self._relays[node].free(self._pool)} if self._driver.pools else bool(published)

    def _answer(self, node: str, volume: str, request: bytes) -> bytes:
        # With thousands of claims, calls are not delayed: finding a call's claim means scanning them all.
        if self.request.bulk:
            return self._relays[node].create(self._pool, request)
        try:
            claim, script = self._wait_until_due(node, volume.removeprefix("pvc-"))
        except SetupError as error:
            # After an Internal error the provisioner forgets the call, and starts again from the claim.
            raise Refused("Internal", str(error)) from None
        name, refusal = self._recorder.key(claim), script.refusal
        if refusal and refusal.code != RESOURCE_EXHAUSTED:
            self.scripts.mark_given(name, refusal, claim)
            self._recorder.action("relay", f"fail claim {name} with {refusal.code}")
            raise Refused(refusal.code, "as scripted")
        target = script.misplace_on or node
        if not refusal:
            self._recorder.action("relay", f"pass claim {name} to the driver on {target}")
            return self._relays[target].create(self._pool, request)
        passing = f"pass claim {name} to the filled driver on {target}"
        self._recorder.action("relay", passing if self._driver.pools else f"reject claim {name}")
        self._rejected_at[name] = objects.version(claim)
        return self._relays[target].create_while_full(self._pool, request)

    def _wait_until_due(self, node: str, uid: str) -> tuple[Object, Script]:
        name = self._recorder.key(self._current_claim(uid))
        while True:
            self.scripts.wait_due(name)
            # Catching up also marks an earlier rejection as done, so that the next selected node is spared
            # it.
            claim = self._current_claim(uid)
            if objects.selected_node(claim) != node or claim["spec"].get("volumeName"):
                raise SetupError("The claim has moved on while the call was held.")
            if (script := self.scripts.of(name)).is_due:
                return claim, script

    def _current_claim(self, uid: str) -> Object:
        if not self.scripts.is_closed:
            self._recorder.catch_up(kinds.CLAIM, self._scope.timeout_s)
            for claim in self._recorder.all(kinds.CLAIM):
                if objects.uid(claim) == uid:
                    return claim
        raise SetupError("The claim is gone, or its world has ended.")

    def _notice_rejection(self, claim: Object) -> None:
        """Mark a rejection as done only once selected-node is removed, since that write can conflict."""
        name = self._recorder.key(claim)
        is_newer = objects.version(claim) > self._rejected_at.get(name, math.inf)
        if is_newer and not objects.selected_node(claim):
            del self._rejected_at[name]
            if refusal := self.scripts.of(name).refusal:
                self.scripts.mark_given(name, refusal, claim)
