"""Measures the CPU time and peak memory of processes, and detects a full disk."""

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

# With fewer free bytes than this, a component may have lost part of a log that a scenario reads.
_LEAST_FREE = 8 * 2**20


class Usage(NamedTuple):
    cpu_s: float
    peak_mb: float


def of_groups(groups: Collection[int]) -> Usage:
    """Sum the usage of whole process groups, so that a binary that a shell script starts is counted too."""
    members = []
    for pid in psutil.pids():
        # Any process may end while it is being read.
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) in groups:
                members.append(of_process(pid))
    return Usage(sum(each.cpu_s for each in members), sum(each.peak_mb for each in members))


def of_process(pid: int) -> Usage:
    times = psutil.Process(pid).cpu_times()
    # psutil does not report peak memory on Linux.
    peak_kb = re.search(rb"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_bytes())
    return Usage(times.user + times.system, int(peak_kb[1]) / 1024 if peak_kb else 0)


def reset_own_peak() -> None:
    """Reset this process's peak memory. If the kernel refuses, an earlier case's peak may be reported."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def full_disk(said: str = "") -> SetupError | None:
    """Return an error if the disk of TMPDIR is full, or if the output in `said` reports a full disk."""
    folder = tempfile.gettempdir()
    if NO_SPACE.lower() not in said.lower() and shutil.disk_usage(folder).free >= _LEAST_FREE:
        return None
    return TempFolderError(
        f"The disk that holds {folder} is full, so nothing can be judged. "
        f"Free some space, or name another folder in TMPDIR.\n{said}".strip()
    )
