"""Makes sure that only the suite decides when its process ends, and with which status."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from conformance.base import children

_exit = os._exit


@contextmanager
def refusing_exit() -> Iterator[None]:
    """Make `os._exit` raise SystemExit within the block. A forked child process still exits."""
    process = os.getpid()

    def refuse(status: int) -> NoReturn:
        if os.getpid() != process:
            _exit(status)
        sys.exit(status)

    outer, os._exit = os._exit, refuse
    try:
        yield
    finally:
        os._exit = outer


def exit_if_threads_linger(status: int) -> None:
    """Exit at once if other threads still run. Python would wait, and a scenario's thread may never end."""
    if any(not each.daemon for each in threading.enumerate() if each is not threading.current_thread()):
        exit_now(status)


def exit_now(status: int) -> NoReturn:
    try:
        children.close_all()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
    finally:
        _exit(status)
