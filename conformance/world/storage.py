"""A storage class and its driver: with volumes made by hand, or with the scripted provisioner behind it."""

from collections.abc import Sequence

from conformance.actors.nodes import TOPOLOGY_KEY
from conformance.actors.pools import Pools
from conformance.actors.provisioner import ERROR_CODES, RESOURCE_EXHAUSTED, Provisioner, Refusal
from conformance.api import kinds, manifests, objects
from conformance.base.errors import SetupError, did_you_mean
from conformance.world.claim import Claim, Volume
from conformance.world.node import NodeOrName, name_of
from conformance.world.stage import Stage


class Storage:
    """A class with no provisioner."""

    def __init__(self, stage: Stage, immediate: bool, tracking: bool = False, dynamic: bool = False) -> None:
        self._stage = stage
        self.name = stage.unique_name("class")
        self.driver = f"{self.name}.conformance.test"
        self._immediate = immediate
        self._known_to_controller = False
        with stage.action(f"create storage class {self.name}"):
            driver_spec = {"attachRequired": False, "storageCapacity": tracking}
            stage.create(kinds.CSI_DRIVER, {"metadata": {"name": self.driver}, "spec": driver_spec})
            stage.nodes.register_driver(self.driver)
            self._class = stage.create(
                kinds.STORAGE_CLASS,
                {
                    "metadata": {"name": self.name},
                    "provisioner": self.driver if dynamic else "kubernetes.io/no-provisioner",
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
        topology = {TOPOLOGY_KEY: str(on)} if on else {}
        with (
            self._stage.action(f"create volume {volume} of {size} on {on or 'every node'}"),
            self._stage.given(),
        ):
            self._stage.create(
                kinds.VOLUME, manifests.csi_volume(volume.name, self.name, size, self.driver, topology)
            )
            volume.wait_until("to leave Pending", lambda each: objects.phase(each) != "Pending")
        return volume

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


class ScriptedStorage(Storage):
    """A class whose claims the played provisioner serves from a pool on each node."""

    def __init__(self, stage: Stage, immediate: bool, tracking: bool, hold: bool, pool: str) -> None:
        self._pool_bytes = _bytes(pool)
        super().__init__(stage, immediate, tracking, dynamic=True)
        self._pools = Pools(stage.client, stage.recorder, stage.namespace, self.driver, self.name, tracking)
        stage.nodes.on_change(self._node_added, self._pools.remove)
        self._provisioner = Provisioner(
            stage.client, stage.recorder, stage.namespace, self._class, self._pools, hold
        )
        stage.actors.callback(self._provisioner.stop)

    def hold(self, claim: Claim) -> None:
        """Leave the claim unanswered. Call it before a pod uses the claim."""
        with self._stage.action(f"hold claim {claim}"):
            self._provisioner.script(claim.name).held = True

    def release(self, claim: Claim, *, on: NodeOrName | None = None) -> None:
        """Answer from now on as the pools allow; with `on`, put the volume there whatever was selected."""
        with self._stage.action(f"release claim {claim}" + (f", to be placed on {on}" if on else "")):
            script = self._provisioner.script(claim.name)
            script.misplace_on, script.held = name_of(on), False
            self._provisioner.look_at(claim.name)

    def reject(self, claim: Claim) -> None:
        """Answer a held claim's request with "no room on that node", which removes its selected node."""
        self._refuse(claim, RESOURCE_EXHAUSTED, f"reject claim {claim}")

    def fail(self, claim: Claim, code: str = "Internal") -> None:
        """Answer a held claim's request with another gRPC error, which keeps its selected node."""
        if code not in ERROR_CODES:
            raise SetupError(f"{code} is not an error to fail a claim with.{did_you_mean(code, ERROR_CODES)}")
        self._refuse(claim, code, f"fail claim {claim} with {code}")

    def set_pool(self, node: NodeOrName, size: str) -> None:
        with self._stage.action(f"set the pool on {node} to {size}"):
            self._pools.resize(str(node), _bytes(size))

    def _node_added(self, node: str) -> None:
        self._pools.resize(node, self._pool_bytes)

    def _refuse(self, claim: Claim, code: str, action: str) -> None:
        """Waits for the request if it has not come yet. The claim stays held afterwards."""
        script = self._provisioner.script(claim.name)
        if not script.held:
            raise SetupError(f"Cannot {action}, which is not held. Use world.storage(hold=True).")
        with self._stage.action(action):
            refusal = script.refusal = Refusal(code)
            self._provisioner.look_at(claim.name)
            self._stage.wait(
                f"the provisioner to be asked for claim {claim}",
                lambda: refusal.given,
                lambda: f"no request had come and {claim._seen()}",
                claim._details,
            )
            if refusal.claim:
                claim._skip_to(refusal.claim)


def _bytes(size: str) -> int:
    try:
        return int(objects.quantity(size))
    except ValueError:
        raise SetupError(f"{size!r} is not a size. Write one like 10Gi.") from None
