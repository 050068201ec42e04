"""Lets a case have the machine to itself, as far as the run's other workers go."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def machine_lock(folder: Path, exclusive: bool) -> Iterator[None]:
    """Wait for the other workers if this case, or one of theirs, has to run alone.

    The lock is on the report.json that was written at the start, which stays in place until the run ends.
    A separate lock on the folder keeps other runs out. If the file cannot be locked, no worker waits.
    """
    with ExitStack() as held:
        with suppress(OSError):
            descriptor = os.open(folder / "report.json", os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
