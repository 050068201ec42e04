"""One command at a time writes to a folder of results."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.output.folder import check_writable, plain_write_errors
from conformance.output.own_files import hiding

_held: set[Path] = set()
"""By this process, in which the command and then the plugin both ask."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so not even a killed run leaves a lock file.

    A folder that is made for this is removed again if it stays empty.
    """
    check_writable(folder)
    with ExitStack() as stack:
        if (real := folder.resolve()) not in _held:
            for missing in reversed(list(takewhile(lambda each: not each.exists(), (real, *real.parents)))):
                stack.callback(_remove_if_empty, missing)
            with plain_write_errors(folder):
                real.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(real, os.O_DIRECTORY)
            if not _lock(descriptor):
                # Empty or not, it is the other run's now.
                stack.pop_all()
                os.close(descriptor)
                raise UsageError(
                    f"Another run is writing to {folder}. Wait for it to end, or give another --out."
                )
            _held.add(real)
            stack.callback(_held.remove, real)
            stack.callback(os.close, descriptor)
        yield


@contextmanager
def taken(folder: Path, verdicts: Sequence[str], check: Callable[[Path], object]) -> Iterator[None]:
    """Lock the folder and hide the earlier verdict. `check` refuses one where a user's file would be lost."""
    with locked(folder):
        check(folder)
        with hiding(folder / name for name in verdicts):
            yield


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        # Some file systems, such as NFS, cannot lock a folder.
        pass
    return True


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
