"""Handles Ctrl-C while a command loads. This module must load at once, so it imports nothing of ours."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

INTERRUPTED = 3


@contextmanager
def exiting_if_interrupted() -> Iterator[None]:
    """Exit directly on a signal, since an import may swallow a KeyboardInterrupt or turn it into an error."""
    with ExitStack() as stack:
        # Only the main thread may set handlers.
        with suppress(ValueError):
            for ending in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, ending, signal.signal(ending, _exit))
        yield


def _exit(*_: object) -> None:
    with suppress(OSError):
        os.write(2, b"Interrupted.\n")
    os._exit(INTERRUPTED)
