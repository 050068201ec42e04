"""A ResourceClaim, as a scenario sees it."""

from conformance.api import kinds
from conformance.api.kinds import Object
from conformance.world.handle import Handle


class DeviceClaim(Handle):
    kind = kinds.DEVICE_CLAIM

    def wait_allocated(self) -> None:
        self._wait("to be allocated", _is_allocated)

    def expect_never_allocated(self) -> None:
        self.expect_never("to be allocated", _is_allocated)


def _is_allocated(claim: Object) -> bool:
    return "allocation" in claim.get("status", {})
