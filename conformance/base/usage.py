"""Measures the CPU time and peak memory of processes, and detects a full disk."""

import errno
import os
import re
import shutil
import tempfile
import time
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
    is_working: bool = False
    """Whether one of its threads is on a core or is waiting for one."""


def of_groups(groups: Collection[int]) -> Usage:
    """Sum the usage of whole process groups, so that a binary that a shell script starts is counted too."""
    members = []
    for pid in psutil.pids():
        # Any process may end while it is being read.
        with suppress(OSError):
            if os.getpgid(pid) in groups:
                members.append(of_process(pid))
    cpu_s, peak_mb = sum(each.cpu_s for each in members), sum(each.peak_mb for each in members)
    return Usage(cpu_s, peak_mb, any(each.is_working for each in members))


def of_process(pid: int) -> Usage:
    # This is the id that clock_getcpuclockid returns. That clock has nanoseconds, and /proc only 10 ms.
    cpu_s = time.clock_gettime(~pid << 3 | 2)
    # psutil does not report peak memory on Linux.
    peak_kb = re.search(rb"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_bytes())
    is_working = any(map(_is_runnable, Path(f"/proc/{pid}/task").iterdir()))
    return Usage(cpu_s, int(peak_kb[1]) / 1024 if peak_kb else 0, is_working)


def _is_runnable(thread: Path) -> bool:
    # A thread may end while it is being read. Its state follows its name, which is in parentheses.
    with suppress(OSError):
        return (thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
    return False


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
