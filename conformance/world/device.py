"""Devices and the claims on them, as a scenario sees them."""

from conformance.api import kinds, manifests
from conformance.api.kinds import Object
from conformance.world.context import Context
from conformance.world.handle import Handle


class DeviceClaim(Handle):
    kind = kinds.DEVICE_CLAIM

    def wait_allocated(self) -> None:
        self._wait("to be allocated", _is_allocated)

    def expect_never_allocated(self) -> None:
        self.expect_never("to be allocated", _is_allocated)


class Devices:
    """A class of devices, with no driver behind them."""

    def __init__(self, context: Context) -> None:
        self._context, self._name = context, context.scope.unique_name("device")
        with context.action(f"create device class {self._name}"):
            # Before 1.34 this says that the API is not served.
            kind = context.scope.client.discover(kinds.DEVICE_CLASS.api_version, kinds.DEVICE_CLASS.name)
            context.client.create(kind, manifests.device_class(self._name))

    def publish(self, node: str) -> None:
        """One device on that node."""
        name = self._context.scope.unique_name("slice")
        self._context.client.create(kinds.DEVICE_SLICE, manifests.device_slice(name, self._name, node))

    def claim(self) -> DeviceClaim:
        name = self._context.scope.name("devices")
        with self._context.action(f"create device claim {name}"):
            self._context.client.create(kinds.DEVICE_CLAIM, manifests.device_claim(name, self._name))
        return DeviceClaim(self._context, name)


def _is_allocated(claim: Object) -> bool:
    return "allocation" in claim.get("status", {})
