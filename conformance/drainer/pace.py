"""Decides from the score alone when the drainer may evict again."""

import time
from collections.abc import Callable

from conformance.drainer.rules import GaveUp, Rules

Wait = Callable[[Callable[[], object], float], bool]


class Pace:
    def __init__(
        self, rules: Rules, score: Callable[[], float], wait: Wait, say: Callable[[str], None]
    ) -> None:
        self._rules, self._score, self._wait, self._say = rules, score, wait, say

    def wait_to_evict(self) -> None:
        """Wait longer as the score rises, up to --slowest at the threshold. Above the threshold, pause."""
        rules, began = self._rules, time.monotonic()

        def is_due() -> bool:
            return time.monotonic() - began >= rules.slowest * self._score() / rules.threshold

        self._wait(lambda: self._is_too_high() or is_due(), rules.slowest)
        self.wait_recovered()

    def wait_recovered(self) -> None:
        if not self._is_too_high():
            return
        self._say(f"Paused: {self._standing()}.")
        if not self._wait(lambda: not self._is_too_high(), self._rules.pause_timeout):
            raise GaveUp(
                f"The cluster has not recovered in {self._rules.pause_timeout:g} s: {self._standing()}. "
                "Find out why the drained pods are not running, and then drain again."
            )
        self._say(f"Resumed: {self._standing()}.")

    def _is_too_high(self) -> bool:
        return self._score() > self._rules.threshold

    def _standing(self) -> str:
        return (
            f"the score is {100 * self._score():.0f} %, and the threshold {100 * self._rules.threshold:g} %"
        )
