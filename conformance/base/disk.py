"""Tells a full disk from a fault of Kubernetes."""

import errno
import os
import shutil
import tempfile

from conformance.base.errors import SetupError, TempFolderError

NO_SPACE = os.strerror(errno.ENOSPC)

# Below this, a program may already have lost part of a log that a scenario reads.
_LEAST_FREE = 8 * 2**20


def full_disk(said: str = "") -> SetupError | None:
    """Return an error if the disk of TMPDIR is full, or if a program's output says that a disk is."""
    folder = tempfile.gettempdir()
    if NO_SPACE.lower() not in said.lower() and shutil.disk_usage(folder).free >= _LEAST_FREE:
        return None
    return TempFolderError(
        f"The disk that holds {folder} is full, so nothing can be judged. "
        f"Free some space, or name another folder in TMPDIR.\n{said}".strip()
    )
