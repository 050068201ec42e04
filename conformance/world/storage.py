"""A StorageClass and its driver: the claims and volumes that a scenario creates, and their provisioning."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.storage.attacher import ScriptedAttacher
from conformance.backends.storage.cloud import Cloud
from conformance.backends.storage.pools import Pools
from conformance.backends.storage.protocol import StorageClass, StorageRequest
from conformance.backends.storage.provisioner import FakeProvisioner
from conformance.backends.storage.scripts import ERROR_CODES, RESOURCE_EXHAUSTED
from conformance.base.errors import CannotRun, SetupError, did_you_mean
from conformance.providers.abilities import Ability
from conformance.world.claim import Attachment, Claim, Volume
from conformance.world.context import Context
from conformance.world.creation import check_kept
from conformance.world.handle import Handle, Namespace, key_in
from conformance.world.node import Node, NodeOrName, name_of

_TOUCH = {"metadata": {"annotations": {objects.TOUCHED: "true"}}}
_AMPLE_BYTES = 2**40


class Capacity(Handle):
    """A CSIStorageCapacity."""

    kind = kinds.CAPACITY

    def offer(self, size: str) -> None:
        self._patch(f"make {self._title} offer {size}", {"capacity": size})


class Storage:
    """A StorageClass and its CSI driver."""

    def __init__(self, context: Context, storage_class: StorageClass) -> None:
        self._context, self._scope, self._class = context, context.scope, storage_class
        self.name, self.driver = storage_class.name, storage_class.driver
        self._known_to_controller = False

    def topology(self, node: NodeOrName) -> dict[str, str]:
        """Return the label that the driver reports for this node, which allowedTopologies may name."""
        with self._controlling(f"read the driver's topology on {node}"):
            found = self._scope.client.request("GET", kinds.NODE.path(name=str(node)))
        return {key: value for key, value in objects.labels(found).items() if key == self._class.topology_key}

    def claim(
        self,
        size: str = "1Gi",
        *,
        name: str | None = None,
        finalizers: Sequence[str] = (),
        mode: str = "ReadWriteOnce",
        namespace: Namespace | None = None,
        metadata: Mapping[str, object] | None = None,
        spec: Mapping[str, object] | None = None,
    ) -> Claim:
        """Create a claim. `metadata` and `spec` are merged into its manifest."""
        claim = Claim(self._context, key_in(namespace, name or self._scope.name("claim")))
        manifest = manifests.claim(claim.name, self.name, size, mode)
        manifest["metadata"]["finalizers"] = list(finalizers)
        with self._context.action(f"create claim {claim} of {size}"):
            self._create(claim, manifest, metadata, spec)
        return claim

    def volume(
        self,
        size: str = "1Gi",
        *,
        on: NodeOrName | None = None,
        name: str | None = None,
        metadata: Mapping[str, object] | None = None,
        spec: Mapping[str, object] | None = None,
    ) -> Volume:
        """Create a volume, which is usable only `on` that node if one is given."""
        volume = Volume(self._context, name or self._scope.unique_name("volume"))
        topology = self._context.nodes.topology(str(on)) if on else {}
        action = self._controlling(f"create volume {volume} of {size} on {on or 'every node'}")
        self._wait_known_to_controller()
        with action, self._context.given():
            manifest = manifests.csi_volume(volume.name, self.name, size, self.driver, topology)
            self._create(volume, manifest, metadata, spec)
            volume._wait_past_pending()
        return volume

    def bound_claim(
        self,
        *,
        mode: str = "ReadWriteOnce",
        volume_spec: Mapping[str, object] | None = None,
        name: str | None = None,
        namespace: Namespace | None = None,
    ) -> Claim:
        """Set up a claim that is bound to a new volume of 1Gi, which by default every node can use."""
        claim = Claim(self._context, key_in(namespace, name or self._scope.name("claim")))
        volume = Volume(self._context, self._scope.unique_name("volume"))
        manifest = manifests.csi_volume(volume.name, self.name, "1Gi", self.driver, {})
        manifest["spec"] = manifests.merged(manifest["spec"], {"accessModes": [mode], **(volume_spec or {})})
        with self._controlling(f"create claim {claim}, bound to a {mode} volume"), self._context.given():
            self._create(volume, manifest)
            # A controller that saw the claim first would come back to it only at its next sync.
            volume._wait_past_pending()
            manifest = manifests.claim(claim.name, self.name, "1Gi", mode)
            self._create(claim, manifest, spec={"volumeName": volume.name})
            # The controller's claim and volume workers race. If the claim worker loses, only an update wakes
            # it.
            self._scope.recorder.wait(lambda: objects.phase(volume.latest) == "Bound", self._scope.timeout_s)
            if objects.phase(claim.latest) != "Bound":
                self._context.client.patch(kinds.CLAIM, claim.key, _TOUCH)
            claim.wait_phase("Bound")
        return claim

    def publish(
        self,
        capacity: str | None,
        *,
        on: NodeOrName | None,
        maximum: str | None = None,
        fields: Mapping[str, object] | None = None,
    ) -> Capacity:
        """Publish a CSIStorageCapacity, which need not be true. With `on=None` it has no topology."""
        published = Capacity(self._context, self._scope.name("capacity"))
        manifest = self._capacity(published.name, capacity, on)
        manifest |= {"maximumVolumeSize": maximum, **(fields or {})}
        with self._controlling(f"publish {published}: {capacity} on {on}, at most {maximum} a volume"):
            self._context.client.create(kinds.CAPACITY, manifest)
        return published

    def publish_elsewhere(self, capacity: str, *, on: NodeOrName) -> None:
        """Publish a CSIStorageCapacity in another namespace."""
        namespace = self._scope.unique_name("elsewhere")
        with self._controlling(f"publish {capacity} on {on}, in namespace {namespace}"):
            self._context.client.create(kinds.NAMESPACE, {"metadata": {"name": namespace}})
            manifest = self._capacity("capacity", capacity, on)
            self._context.client.create(kinds.CAPACITY, manifest, namespace=namespace)

    def delete_driver_object(self) -> None:
        """Delete the CSIDriver."""
        with self._controlling(f"delete CSIDriver {self.driver}"):
            self._context.client.delete(kinds.CSI_DRIVER, self.driver)

    def replace_driver_object(self, spec: Object) -> None:
        """Delete the CSIDriver, and create it again with this spec."""
        self.delete_driver_object()
        with self._controlling(f"create CSIDriver {self.driver} with {spec}"):
            self._context.client.create(kinds.CSI_DRIVER, {"metadata": {"name": self.driver}, "spec": spec})

    def uninstall(self, node: NodeOrName) -> None:
        """Remove the driver from the node's CSINode. Its CSIStorageCapacity objects stay."""
        self._scope.require(Ability.INSTALL_DRIVER)
        with self._controlling(f"uninstall the driver from {node}"):
            self._context.nodes.set_installed(self.driver, str(node), False)

    def install(self, node: NodeOrName) -> None:
        with self._controlling(f"install the driver on {node}"):
            self._context.nodes.set_installed(self.driver, str(node), True)

    def _create(
        self,
        handle: Claim | Volume,
        manifest: Object,
        metadata: Mapping[str, object] | None = None,
        spec: Mapping[str, object] | None = None,
    ) -> None:
        manifest = manifests.merged(manifest, {"metadata": metadata or {}, "spec": spec or {}})
        created = self._context.client.create(handle.kind, manifest, namespace=handle.namespace)
        check_kept(self._context, {"spec": dict(spec or {})}, created)

    def _controlling(self, text: str) -> AbstractContextManager[None]:
        """Begin a step that changes the driver or its volumes. Skip the case on the user's StorageClass."""
        if self._class.is_read_only:
            raise CannotRun(
                f"Needs control of its storage, but StorageClass {self.name} is the cluster's own. "
                "Declare Ability.SCRIPT_PROVISIONER."
            )
        return self._context.action(text)

    def _capacity(self, name: str, capacity: str | None, on: NodeOrName | None) -> Object:
        return {
            "metadata": {"name": name},
            "storageClassName": self.name,
            "nodeTopology": {"matchLabels": self._context.nodes.topology(str(on))} if on else None,
            "capacity": capacity,
        }

    def _wait_known_to_controller(self) -> None:
        """Wait until the volume controller knows the StorageClass, or it would treat it as Immediate."""
        if self._class.is_immediate or self._known_to_controller:
            return
        with self._context.given():
            probe = self.claim(name=self._scope.name("class-probe"))
            probe.wait_event("WaitForFirstConsumer")
            probe.delete()
            probe.wait_gone()
        self._known_to_controller = True


class ScriptedStorage(Storage):
    """A StorageClass with limited space (a pool) on each node, whose provisioner the scenario controls."""

    def hold(self, claim: Claim) -> None:
        """Do not provision the claim until `release` is called. Call this before a pod uses the claim."""
        self._context.scope.require(Ability.HOLD_PREBIND)
        with self._context.action(f"hold claim {claim}"):
            self._class.scripts.hold(claim.key)

    def release(self, claim: Claim, *, on: NodeOrName | None = None) -> None:
        """Provision the claim if its pool has room. `on` overrides the selected node."""
        text = f"release claim {claim}"
        with self._controlling(f"{text}, to be placed on {on}") if on else self._context.action(text):
            self._class.scripts.release(claim.key, name_of(on))

    def reject(self, claim: Claim) -> None:
        """Answer a held claim's request with "no room on that node", which removes its selected node."""
        self._refuse(claim, RESOURCE_EXHAUSTED, f"reject claim {claim}")

    def fail(self, claim: Claim, code: str = "Internal") -> None:
        """Answer a held claim's request with another gRPC error, which keeps its selected node."""
        if code not in ERROR_CODES:
            raise SetupError(f"{code} is no gRPC error that fail() takes.{did_you_mean(code, ERROR_CODES)}")
        self._refuse(claim, code, f"fail claim {claim} with {code}")

    def set_pool(self, node: NodeOrName, size: str) -> None:
        with self._controlling(f"set the pool on {node} to {size}"):
            self._class.resize(str(node), size_in_bytes(size))

    def _refuse(self, claim: Claim, code: str, action: str) -> None:
        """Refuse the claim's request, waiting for it if it has not come yet. The claim stays held."""
        with self._controlling(action):
            if not self._class.scripts.of(claim.key).held:
                raise SetupError(f"Cannot {action}, which is not held. Use world.storage(hold=True).")
            refusal = self._class.scripts.refuse(claim.key, code)
            self._context.wait(
                f"the provisioner to be asked for claim {claim}",
                lambda: refusal.given,
                lambda: f"no request had come and {claim._seen()}",
                claim._details,
            )
            if refusal.claim:
                claim._skip_to(refusal.claim)


class AttachableStorage(Storage):
    """Network storage, with an attacher behind it. Get volumes from `bound_claim`."""

    def __init__(self, context: Context, storage_class: StorageClass, attacher: ScriptedAttacher) -> None:
        super().__init__(context, storage_class)
        self.attacher = attacher

    def attachment(self, claim: Claim, node: Node) -> Attachment:
        volume = self._context.recorder.latest(kinds.VOLUME, objects.bound_volume(claim.latest) or "")
        if not volume:
            raise SetupError(f"Claim {claim} has no volume to attach. Wait until it is bound.")
        return Attachment(self._context, self.attacher, claim, volume, node)


class ScriptedAttachableStorage(ScriptedStorage, AttachableStorage):
    """Storage whose volumes are provisioned and then attached, as a cloud's disks are."""


class CloudStorage(AttachableStorage):
    """Storage whose attacher calls a fake storage API. Calls are instant until `cloud.use` is called."""

    def __init__(self, context: Context, storage_class: StorageClass, cloud: Cloud) -> None:
        super().__init__(context, storage_class, context.storage.attacher(storage_class.driver, cloud=cloud))
        self.cloud = cloud


class Provisioner:
    """A fake provisioner with room for any claim. Its methods take claim names, and never wait."""

    def __init__(self, context: Context, manifest: Object, request: StorageRequest) -> None:
        self._context, nodes, served = context, context.nodes, StorageClass(manifest, manifest["provisioner"])
        pools = Pools(context.scope, nodes, served, tracking=False)
        nodes.on_change(lambda node: pools.resize(node, _AMPLE_BYTES), pools.remove)
        self._fake = FakeProvisioner(context.scope, nodes, served, pools, request)

    def release(self, claim: str) -> None:
        with self._context.action(f"release claim {claim}"):
            self._fake.scripts.release(claim)

    def reject(self, claim: str) -> None:
        """Answer the claim's present or next request with "no room on that node"."""
        with self._context.action(f"reject claim {claim}"):
            self._fake.scripts.refuse(claim, RESOURCE_EXHAUSTED)

    def stop(self) -> None:
        with self._context.action("stop the provisioner"):
            self._fake.stop()


def size_in_bytes(size: str) -> int:
    try:
        return int(objects.quantity(size))
    except ValueError:
        raise SetupError(f"{size!r} is not a size. Write one like 10Gi.") from None
