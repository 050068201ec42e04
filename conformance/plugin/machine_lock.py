"""Lets a case run while the run's other workers wait."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def machine_lock(folder: Path, exclusive: bool) -> Iterator[None]:
    """Lock the run's first report.json, which all workers see and which stays until the last case ends.

    The folder's own lock keeps other runs out. Where nothing can be locked, workers run side by side.
    """
    with ExitStack() as held:
        with suppress(OSError):
            descriptor = os.open(folder / "report.json", os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
