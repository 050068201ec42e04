"""Tells the user what a long step is doing."""

import time

from conformance.base.text import one_line
from conformance.binaries.cache import Say

_EVERY_S = 15


class Progress:
    def __init__(self, say: Say) -> None:
        self._say = say
        self._began = self._said_at = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def say(self, text: str) -> None:
        self._said_at = time.monotonic()
        self._say(f"{self.seconds:4.0f} s  {one_line(text)}")

    def now_and_then(self, text: str) -> None:
        """Say this only if nothing has been said for a while."""
        if time.monotonic() - self._said_at >= _EVERY_S:
            self.say(f"  {text}")
