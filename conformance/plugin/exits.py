"""Only the suite decides when its process ends, and with which status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from conformance.base import children

_exit = os._exit


@contextmanager
def refusing_exit() -> Iterator[None]:
    """In this block `os._exit` raises as `sys.exit` does, except in a forked child."""
    process = os.getpid()

    def refuse(status: int) -> NoReturn:
        (sys.exit if os.getpid() == process else _exit)(status)
        raise AssertionError

    outer, os._exit = os._exit, refuse
    try:
        yield
    finally:
        os._exit = outer


def exit_now(status: int) -> NoReturn:
    """Python would wait for a scenario's threads, and let its atexit handlers change the status."""
    try:
        children.close_all()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
    finally:
        _exit(status)
