"""Devices and the claims on them, as a scenario sees them."""

from conformance.api import kinds, manifests
from conformance.api.kinds import Object
from conformance.world.handle import Handle
from conformance.world.stage import Stage


class DeviceClaim(Handle):
    kind = kinds.DEVICE_CLAIM

    def wait_allocated(self) -> None:
        self._wait("to be allocated", _is_allocated)

    def expect_never_allocated(self) -> None:
        self.expect_never("to be allocated", _is_allocated)


class Devices:
    """A class of devices, with no driver behind them."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._name = stage, stage.unique_name("device")
        with stage.action(f"create device class {self._name}"):
            # Before 1.34 this says that the API is not served.
            kind = stage.client.discover(kinds.DEVICE_CLASS.api_version, kinds.DEVICE_CLASS.name)
            stage.create(kind, manifests.device_class(self._name))

    def publish(self, node: str) -> None:
        """One device on that node."""
        name = self._stage.unique_name("slice")
        self._stage.create(kinds.DEVICE_SLICE, manifests.device_slice(name, self._name, node))

    def claim(self) -> DeviceClaim:
        name = self._stage.name("devices")
        with self._stage.action(f"create device claim {name}"):
            self._stage.create(kinds.DEVICE_CLAIM, manifests.device_claim(name, self._name))
        return DeviceClaim(self._stage, name)


def _is_allocated(claim: Object) -> bool:
    return "allocation" in claim.get("status", {})
