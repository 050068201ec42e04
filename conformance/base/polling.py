"""Waiting for the few things that offer no watch: health endpoints and admission caches."""

import time
from collections.abc import Callable

_INTERVAL_S = 0.03


def poll(condition: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_INTERVAL_S)
    return True
