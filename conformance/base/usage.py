"""The CPU time and peak memory of running programs."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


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
