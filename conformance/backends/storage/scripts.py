"""Scripts: whether a provisioner is to serve, delay ("hold") or refuse each claim. Scenarios set them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from conformance.api.kinds import Object

RESOURCE_EXHAUSTED = "ResourceExhausted"
INVALID_ARGUMENT = "InvalidArgument"
ERROR_CODES = (
    *("Canceled", "Unknown", INVALID_ARGUMENT, "DeadlineExceeded", "NotFound", "AlreadyExists"),
    *("PermissionDenied", "FailedPrecondition", "Aborted", "OutOfRange", "Unimplemented", "Internal"),
    *("Unavailable", "DataLoss", "Unauthenticated"),
)


@dataclass
class Refusal:
    """A CreateVolume error that a scenario asked for. Once it is `given`, `claim` is the resulting PVC."""

    code: str
    given: bool = False
    claim: Object | None = None


@dataclass(frozen=True)
class Script:
    held: bool
    refusal: Refusal | None = None
    misplace_on: str | None = None

    @property
    def is_due(self) -> bool:
        """Whether the provisioner should act: the claim is not held back, or it is to be refused."""
        return not self.held or self.refusal is not None


class Scripts:
    def __init__(self, hold: bool = False, on_change: Callable[[str], None] = lambda claim: None) -> None:
        self._default, self._on_change = Script(held=hold), on_change
        self._scripts: dict[str, Script] = {}
        self._changed = threading.Condition()
        self.is_closed = False

    def of(self, claim: str) -> Script:
        with self._changed:
            return self._scripts.get(claim, self._default)

    def hold(self, claim: str) -> None:
        self._change(claim, held=True)

    def release(self, claim: str, on: str | None = None) -> None:
        self._change(claim, held=False, misplace_on=on)
        self._on_change(claim)

    def refuse(self, claim: str, code: str) -> Refusal:
        self._change(claim, refusal=(refusal := Refusal(code)))
        self._on_change(claim)
        return refusal

    def mark_given(self, claim: str, refusal: Refusal, left_as: Object | None) -> None:
        """Mark a refusal as given. A newer refusal that the scenario has asked for stays pending."""
        with self._changed:
            refusal.claim, refusal.given = left_as, True
            if self.of(claim).refusal is refusal:
                self._change(claim, refusal=None)

    def wait_due(self, claim: str) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.is_closed or self.of(claim).is_due)

    def close(self) -> None:
        with self._changed:
            self.is_closed = True
            self._changed.notify_all()

    def _change(self, claim: str, **fields: Any) -> None:
        with self._changed:
            self._scripts[claim] = replace(self.of(claim), **fields)
            self._changed.notify_all()
