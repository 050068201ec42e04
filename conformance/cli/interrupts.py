"""Handles Ctrl-C and SIGTERM. To load quickly, this module imports nothing else from the suite."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

_INTERRUPTED = 3


@contextmanager
def on_interrupt(handler: Callable[..., object]) -> Iterator[None]:
    with ExitStack() as stack:
        # Only the main thread may set handlers.
        with suppress(ValueError):
            for ending in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, ending, signal.signal(ending, handler))
        yield


def exit_at_once(*_: object) -> None:
    """Exit without a KeyboardInterrupt, which an import may swallow and click turns into exit code 1."""
    with suppress(OSError):
        os.write(2, b"Interrupted.\n")
    os._exit(_INTERRUPTED)
