"""A real CSI driver and its provisioner, with one of each on every node."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.preconditions import unmet_by_claim, unmet_by_class
from conformance.backends.storage.protocol import (
    POOL_BYTES,
    StorageBackend,
    StorageClass,
    StorageRequest,
)
from conformance.backends.storage.relayed_provisioner import RelayedProvisioner
from conformance.base.errors import CannotRun, SetupError
from conformance.providers.cluster import UNKNOWN, ClusterFacts, RealDriver
from conformance.relay.csi import pool_parameter

# Each node has a provisioner that keeps every claim and volume in memory.
_MOST_BULK_NODES = 20
_ALWAYS_SUPPORTED = {"ReadWriteOnce", "Filesystem"}


class RealDriverStorage(StorageBackend):
    def __init__(self, scope: Scope, nodes: Nodes, client: NamespacedClient, real: RealDriver) -> None:
        super().__init__(scope, nodes, client)
        self._real, self._driver = real, real.description
        self._requests: dict[str, list[StorageRequest]] = {}
        """Keyed by the driver name under which they were served."""
        self._provisioners: list[RelayedProvisioner] = []

    def storage_class(self, request: StorageRequest) -> StorageClass:
        scope, driver, name = self._scope, self._driver, self._driver.name_for(request.publishes)
        earlier = self._requests.setdefault(name, [])
        self._check(request, earlier)
        pool = driver.pools.names[len(earlier)] if driver.pools else scope.name("pool")
        earlier.append(request)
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

    def describe(self, facts: ClusterFacts) -> ClusterFacts:
        versions = [each.version for each in self._provisioners if each.version is not None]
        if self._driver.is_hostpath or not versions:
            return facts
        others = {**facts.others, self._driver.name: versions[0] or UNKNOWN}
        return replace(facts, id=f"{facts.id}-{self._driver.name}", others=others)

    def _check(self, request: StorageRequest, earlier: list[StorageRequest]) -> None:
        driver = self._driver
        if request.zonal:
            raise CannotRun("Needs zonal storage, which only fake nodes and the fake provisioner have.")
        if lacking := set(request.topology_keys) - {driver.topology_key}:
            raise CannotRun(f"Needs a driver that reports {min(lacking)}, which {driver.name} does not.")
        if request.attach or request.limit is not None:
            raise CannotRun("Needs volumes that are both provisioned and attached, which only fakes offer.")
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
                "Needs two classes that differ in capacity tracking, but they would share one CSIDriver."
            )

    def _refuse_sizing(self) -> None:
        raise CannotRun(f"Needs a pool of a given size, and {self._driver.file.name} names no pools.")

    def _note_refused_claims(self, made: StorageClass) -> None:
        """Find the claims that the provisioner refuses by itself, and that never reach the relay."""
        scope, key = self._scope, self._driver.topology_key
        for claim in scope.recorder.all(kinds.CLAIM):
            is_waiting = objects.asked_provisioner(claim) and not claim["spec"].get("volumeName")
            if is_waiting and claim["spec"].get("storageClassName") == made.name and not scope.unfit:
                # If the API server is away, the gap in the history makes the case an error.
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
            self._scope.skip(
                f"Needs {min(lacking)}, which is not among the abilities in {self._driver.file.name}."
            )
