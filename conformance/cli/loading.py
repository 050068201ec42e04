"""Ctrl-C while the command loads. This file imports nothing slow, and so nothing of the suite's."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_INTERRUPTED = 3


@contextmanager
def exiting_if_interrupted() -> Iterator[None]:
    """A KeyboardInterrupt would not do: an import may swallow it, or turn it into another error."""
    with ExitStack() as stack:
        # Only the main thread may set handlers.
        with suppress(ValueError):
            for ending in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, ending, signal.signal(ending, _exit))
        yield


def _exit(*_: object) -> None:
    with suppress(OSError):
        os.write(2, b"Interrupted.\n")
    os._exit(_INTERRUPTED)
