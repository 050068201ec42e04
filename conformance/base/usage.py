"""Measures what is used of this machine: the CPU time and peak memory of programs, and the disk."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from conformance.base.errors import SetupError, TempFolderError

NO_SPACE = os.strerror(errno.ENOSPC)

# Below this, a program may already have lost part of a log that a scenario reads.
_LEAST_FREE = 8 * 2**20


class Usage(NamedTuple):
    cpu_s: float
    peak_mb: float


def of_groups(groups: Collection[int]) -> Usage:
    """Sum the usage of these process groups, so that a program behind a wrapper script counts."""
    members = []
    for pid in psutil.pids():
        # Any process may end while it is being read.
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) in groups:
                members.append(of_process(pid))
    return Usage(sum(each.cpu_s for each in members), sum(each.peak_mb for each in members))


def of_process(pid: int) -> Usage:
    times = psutil.Process(pid).cpu_times()
    # psutil has no peak on Linux.
    peak_kb = re.search(rb"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_bytes())
    return Usage(times.user + times.system, int(peak_kb[1]) / 1024 if peak_kb else 0)


def reset_own_peak() -> None:
    """Reset this process's peak memory. If the kernel refuses, the peak may be an earlier case's."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def full_disk(said: str = "") -> SetupError | None:
    """Return an error if the disk of TMPDIR is full, or if a program's output says that a disk is."""
    folder = tempfile.gettempdir()
    if NO_SPACE.lower() not in said.lower() and shutil.disk_usage(folder).free >= _LEAST_FREE:
        return None
    return TempFolderError(
        f"The disk that holds {folder} is full, so nothing can be judged. "
        f"Free some space, or name another folder in TMPDIR.\n{said}".strip()
    )
