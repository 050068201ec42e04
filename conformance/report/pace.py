"""How fast a running case binds its pods, and how long it still has."""

from collections import deque
from datetime import timedelta

# Scheduling slows down as volumes pile up, so only the recent past tells.
_RECENT_S = 20


class Pace:
    def __init__(self) -> None:
        self._seen: deque[tuple[float, int]] = deque()

    def told(self, now: float, done: int, total: int) -> str:
        self._seen.append((now, done))
        while len(self._seen) > 2 and now - self._seen[1][0] >= _RECENT_S:
            self._seen.popleft()
        then, done_then = self._seen[0]
        rate = (done - done_then) / (now - then) if now > then else 0
        left = timedelta(seconds=round(max(total - done, 0) / rate)) if rate > 0 else "unknown time"
        return f"{rate:.1f} pods/s, {left} left"
