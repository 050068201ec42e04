"""A storage class and its driver, with claims, volumes and capacity objects made by hand."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.providers.abilities import Ability
from conformance.world.capacity import Capacity
from conformance.world.claim import Claim, Volume
from conformance.world.node import NodeOrName
from conformance.world.stage import Stage


class RealDriver(NamedTuple):
    name: str
    topology_key: str
    parameters: dict[str, str]


class Storage:
    """A class with no provisioner."""

    _immediate = False
    _known_to_controller = False

    def __init__(
        self,
        stage: Stage,
        immediate: bool,
        *,
        tracking: bool = False,
        dynamic: bool = False,
        attach: bool = False,
        limit: int | None = None,
        real: RealDriver | None = None,
        zonal: bool = False,
    ) -> None:
        self._stage = stage
        self.name = stage.unique_name("class")
        self.driver = real.name if real else f"{self.name}.conformance.test"
        self._immediate = immediate
        with stage.action(f"create storage class {self.name}"):
            if kinds.CSI_DRIVER.path(name=self.driver) not in stage.created:
                self._create_driver({"attachRequired": attach, "storageCapacity": tracking})
            own_key = objects.ZONE if zonal else stage.nodes.topology_key
            stage.nodes.register_driver(self.driver, attach, limit, real.topology_key if real else own_key)
            self._class = stage.create(
                kinds.STORAGE_CLASS,
                {
                    "metadata": {"name": self.name},
                    "provisioner": self.driver if dynamic else "kubernetes.io/no-provisioner",
                    "parameters": real.parameters if real else {},
                    "volumeBindingMode": "Immediate" if immediate else "WaitForFirstConsumer",
                },
            )

    def claim(self, size: str = "1Gi", *, name: str | None = None, finalizers: Sequence[str] = ()) -> Claim:
        claim = Claim(self._stage, name or self._stage.name("claim"))
        manifest = manifests.claim(claim.name, self.name, size)
        manifest["metadata"]["finalizers"] = list(finalizers)
        with self._stage.action(f"create claim {claim} of {size}"):
            self._stage.create(kinds.CLAIM, manifest)
        return claim

    def volume(self, size: str = "1Gi", *, on: NodeOrName | None = None, name: str | None = None) -> Volume:
        """A volume made by hand, usable only `on` that node if one is given."""
        self._wait_known_to_controller()
        volume = Volume(self._stage, name or self._stage.unique_name("volume"))
        topology = self._stage.nodes.topology(str(on)) if on else {}
        with (
            self._stage.action(f"create volume {volume} of {size} on {on or 'every node'}"),
            self._stage.given(),
        ):
            self._stage.create(
                kinds.VOLUME, manifests.csi_volume(volume.name, self.name, size, self.driver, topology)
            )
            volume.wait_until("to leave Pending", lambda each: objects.phase(each) != "Pending")
        return volume

    def bound_claim(
        self,
        *,
        mode: str = "ReadWriteOnce",
        volume_spec: Mapping[str, object] | None = None,
        name: str | None = None,
    ) -> Claim:
        """A starting state: a claim bound to a new volume of 1Gi, which by default every node can use."""
        claim = Claim(self._stage, name or self._stage.name("claim"))
        volume = manifests.csi_volume(self._stage.unique_name("volume"), self.name, "1Gi", self.driver, {})
        volume["spec"] = manifests.merged(volume["spec"], {"accessModes": [mode], **(volume_spec or {})})
        manifest = manifests.claim(claim.name, self.name, "1Gi", mode)
        manifest["spec"]["volumeName"] = objects.name(volume)
        with self._stage.action(f"create claim {claim}, bound to a {mode} volume"), self._stage.given():
            self._stage.create(kinds.VOLUME, volume)
            self._stage.create(kinds.CLAIM, manifest)
            claim.wait_until("to be Bound", lambda each: objects.phase(each) == "Bound")
        return claim

    def publish(
        self,
        capacity: str | None,
        *,
        on: NodeOrName | None,
        maximum: str | None = None,
        fields: Mapping[str, object] | None = None,
    ) -> Capacity:
        """Publish a capacity object by hand, true or not. With `on=None` it has no topology."""
        published = Capacity(self._stage, self._stage.name("capacity"))
        manifest = self._capacity(published.name, capacity, on) | {
            "maximumVolumeSize": maximum,
            **(fields or {}),
        }
        with self._stage.action(f"publish {published}: {capacity} on {on}, at most {maximum} a volume"):
            self._stage.create(kinds.CAPACITY, manifest)
        return published

    def publish_elsewhere(self, capacity: str, *, on: NodeOrName) -> None:
        """The same in another namespace."""
        namespace = self._stage.unique_name("elsewhere")
        with self._stage.action(f"publish {capacity} on {on}, in namespace {namespace}"):
            self._stage.create(kinds.NAMESPACE, {"metadata": {"name": namespace}})
            published = self._stage.client.create(
                kinds.CAPACITY, self._capacity("capacity", capacity, on), namespace
            )
            self._stage.wait_recorded(kinds.CAPACITY, published)
            self._stage.created.append(kinds.CAPACITY.path(namespace, "capacity"))

    def delete_driver_object(self) -> None:
        with self._stage.action(f"delete CSIDriver {self.driver}"):
            self._stage.client.delete(kinds.CSI_DRIVER.path(name=self.driver))

    def replace_driver_object(self, spec: Object) -> None:
        self.delete_driver_object()
        with self._stage.action(f"create CSIDriver {self.driver} with {spec}"):
            self._create_driver(spec)

    def uninstall(self, node: NodeOrName) -> None:
        """Take the driver out of the node's CSINode. Its capacity objects stay behind."""
        self._stage.require(Ability.INSTALL_DRIVER)
        with self._stage.action(f"uninstall the driver from {node}"):
            self._stage.nodes.set_installed(self.driver, str(node), False)

    def install(self, node: NodeOrName) -> None:
        with self._stage.action(f"install the driver on {node}"):
            self._stage.nodes.set_installed(self.driver, str(node), True)

    def _create_driver(self, spec: Object) -> None:
        self._stage.create(kinds.CSI_DRIVER, {"metadata": {"name": self.driver}, "spec": spec})

    def _capacity(self, name: str, capacity: str | None, on: NodeOrName | None) -> Object:
        return {
            "metadata": {"name": name},
            "storageClassName": self.name,
            "nodeTopology": {"matchLabels": self._stage.nodes.topology(str(on))} if on else None,
            "capacity": capacity,
        }

    def _wait_known_to_controller(self) -> None:
        """Until the volume controller has seen the class, it binds the class's claims as Immediate ones."""
        if self._immediate or self._known_to_controller:
            return
        with self._stage.given():
            probe = self.claim(name=self._stage.name("class-probe"))
            probe.wait_event("WaitForFirstConsumer")
            probe.delete()
            probe.wait_gone()
        self._known_to_controller = True
