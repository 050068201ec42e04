"""Uses a StorageClass of the user's cluster, or fake storage if the scenario must control the driver.

A case that needs the other binding mode or a second class gets a copy, which is deleted with the case.
"""

from dataclasses import replace

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.api.selectors import matches_node
from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.fake import FakeStorage
from conformance.backends.storage.protocol import POOL_BYTES, StorageClass, StorageRequest
from conformance.backends.storage.scripts import Scripts
from conformance.base.errors import CannotRun
from conformance.providers.cluster import ClusterFacts

# A copy of the user's StorageClass may differ in these fields. Any other field is specific to the driver.
_FREE_FIELDS = {"reclaimPolicy", "allowVolumeExpansion"}
_INTERVAL_S = 0.2
_HANDED_OVER = "volume.kubernetes.io/storage-provisioner"
_HELD = "conformance.test/held"


class ClusterClassStorage(FakeStorage):
    def __init__(self, scope: Scope, nodes: Nodes, client: NamespacedClient, manifest: Object) -> None:
        super().__init__(scope, nodes, client)
        self._class = StorageClass(manifest, manifest["provisioner"], is_read_only=True)
        self._used: dict[str, HeldHandover] = {}
        """The StorageClasses that the case has used, by name: the user's own, and copies of it."""
        self._has_fallen_back = False
        scope.recorder.subscribe(kinds.VOLUME, self._check_node_local)

    def storage_class(self, request: StorageRequest) -> StorageClass:
        if not self._can_serve(request):
            self._has_fallen_back = True
            return super().storage_class(request)
        served = self._class
        if served.name in self._used or request.fields or request.immediate != served.is_immediate:
            served = self._copy(request)
        else:
            self._scope.before_action.append(self._check_no_free_volume)
        scripts = self._used[served.name] = HeldHandover(self._scope, self._client, served.name, request.hold)
        return replace(served, scripts=scripts)

    def describe(self, facts: ClusterFacts) -> ClusterFacts:
        if not self._used:
            return facts
        identifier = f"{facts.id}-{self._class.name}"
        faked = list(facts.simulated) if self._has_fallen_back else []
        if any(each.is_used for each in self._used.values()):
            identifier += "-held"
            faked.append("webhook that holds claims")
        if self._has_fallen_back:
            identifier += "-and-scripted"
        return replace(facts, id=identifier, storage=f"class {self._class.name}", simulated=faked)

    def _can_serve(self, request: StorageRequest) -> bool:
        if request.zonal or request.bulk or request.attach or request.limit is not None:
            return False
        if request.pool_bytes != POOL_BYTES or request.topology_keys or request.fields.keys() - _FREE_FIELDS:
            return False
        # A user's scenario may later reject a claim or resize a pool without declaring that in `needs`.
        if (request.hold or request.tracking) and not self._scope.cluster.spec.declares_all_needs:
            return False
        return not request.tracking or (request.publishes and self._is_tracked())

    def _is_tracked(self) -> bool:
        driver = self._client.get(kinds.CSI_DRIVER, self._class.driver)
        return bool(driver and driver["spec"].get("storageCapacity"))

    def _copy(self, request: StorageRequest) -> StorageClass:
        metadata = {"name": self._scope.unique_name("class")}
        made = self._create_class_object({**self._class.manifest, "metadata": metadata}, request)
        copy = replace(self._class, manifest=made)

        def is_published() -> bool:
            classes = [each["storageClassName"] for each in self._scope.client.items(kinds.CAPACITY)]
            return classes.count(copy.name) >= max(classes.count(self._class.name), 1)

        # The scheduler finds no room for the copy until it has CSIStorageCapacity objects of its own.
        if not request.immediate and self._is_tracked():
            problem = f"{copy.driver} published no capacity for {copy.name}, a copy of {self._class.name},"
            self._scope.poll_for(is_published, problem, _INTERVAL_S)
        return copy

    def _check_no_free_volume(self) -> None:
        """Skip the case if a claim could be bound to someone else's unclaimed volume."""
        if free := objects.free_volumes(self._scope.client.items(kinds.VOLUME), self._class.name):
            raise CannotRun(f"Its claims could take {free[0]}, an unclaimed volume of {self._class.name}.")

    def _check_node_local(self, volume: Object) -> None:
        name, required = self._class.name, objects.node_affinity(volume)
        usable = sum(
            not required or matches_node(required, objects.name(node), objects.labels(node))
            for node in self._scope.recorder.all(kinds.NODE)
            if objects.name(node) in self._nodes.names
        )
        if volume["spec"].get("storageClassName") in self._used and usable > 1:
            self._scope.unfit = (
                f"Needs node-local volumes, but a volume of {name} is usable on {usable} nodes."
            )


class HeldHandover(Scripts):
    """Delays a claim's provisioning with a webhook that denies its storage-provisioner annotation.

    The driver is therefore never asked for a volume that it could leak.
    """

    def __init__(self, scope: Scope, client: NamespacedClient, storage_class: str, hold: bool) -> None:
        super().__init__(hold)
        self._scope, self._client, self._class, self._holds_all = scope, client, storage_class, hold
        self.is_used = False
        if hold:
            self._deny()

    def hold(self, claim: str) -> None:
        self._deny()
        if not self.of(claim).held:
            self._mark(claim, "true")
            # A scheduler that had not yet seen the new annotation would get a conflict in PreBind.
            self._scope.recorder.wait_quiet(self._scope.timeouts.quiet_s, self._scope.timeout_s, bool)
        super().hold(claim)

    def release(self, claim: str, on: str | None = None) -> None:
        if self.of(claim).held:
            # This write also makes the volume controller process the claim again.
            self._mark(claim, "false")
        super().release(claim)

    def _mark(self, claim: str, is_held: str) -> None:
        self._client.patch(kinds.CLAIM, claim, {"metadata": {"annotations": {_HELD: is_held}}})

    def _deny(self) -> None:
        if self.is_used:
            return
        self.is_used, notes = True, "object.metadata.annotations"
        conditions = (
            f'has(object.spec.storageClassName) && object.spec.storageClassName == "{self._class}"',
            f'has({notes}) && "{_HANDED_OVER}" in {notes}',
            f'("{_HELD}" in {notes} ? {notes}["{_HELD}"] == "true" : {str(self._holds_all).lower()})',
        )
        name, namespace = self._scope.unique_name("hold"), self._scope.namespace
        webhook = manifests.denial(name, namespace, [kinds.CLAIM.plural], " && ".join(conditions))
        self._client.create(kinds.WEBHOOK, webhook)
        probe = manifests.claim(name, self._class, "1Gi")
        probe["metadata"]["annotations"] = {_HANDED_OVER: "probe", _HELD: "true"}
        self._scope.wait_admission(kinds.CLAIM, probe, False, f"hold the claims of {self._class}")
