"""Tells the user what a long step is doing, and tells that step when the user has interrupted it."""

import time

from conformance.base.errors import SetupError
from conformance.base.text import one_line
from conformance.binaries.cache import Say

_EVERY_S = 15


class Progress:
    def __init__(self, say: Say) -> None:
        self._say, self._last, self._is_cancelled = say, "", False
        self._began = self._said_at = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def cancel(self) -> None:
        """Make every later call raise SetupError, which ends the steps in other threads."""
        self._is_cancelled = True

    def raise_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise SetupError("It was interrupted.")

    def say(self, text: str) -> None:
        self.raise_if_cancelled()
        # Two copies are loaded at once, and each says so.
        if text != self._last:
            self._said_at, self._last = time.monotonic(), text
            self._say(f"{self.seconds:4.0f} s  {one_line(text)}")

    def now_and_then(self, text: str) -> None:
        """Say this only if nothing has been said for a while."""
        self.raise_if_cancelled()
        if time.monotonic() - self._said_at >= _EVERY_S:
            self.say(text)
