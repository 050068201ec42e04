"""Polls for what no watch reports, such as health endpoints, admission caches, setup and cleanup."""

import time
from collections.abc import Callable

INTERVAL_S = 0.03


def poll(condition: Callable[[], bool], timeout_s: float, interval_s: float = INTERVAL_S) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(interval_s)
    return True
