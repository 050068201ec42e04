"""Lets a case have the machine to itself, as far as the run's other workers go."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def machine_lock(folder: Path, exclusive: bool) -> Iterator[None]:
    """Workers meet at a lock on the run's folder. Where that cannot be locked, they run side by side."""
    with ExitStack() as held:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_DIRECTORY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
