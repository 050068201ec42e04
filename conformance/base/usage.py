"""The CPU time and peak memory of running programs, from Linux's /proc."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PROC = Path("/proc")
_PEAK_KB = re.compile(r"^VmHWM:\s+(\d+)", re.MULTILINE)
# Fields of /proc/PID/stat, counted from the one after the name.
_GROUP, _USER_TICKS, _SYSTEM_TICKS = 2, 11, 12


class Usage(NamedTuple):
    cpu_s: float
    peak_mb: float


def of_groups(groups: Collection[int]) -> Usage:
    """The sum over these process groups, so that a program behind a wrapper counts."""
    members = []
    for folder in _PROC.glob("[0-9]*"):
        # Any process may end while it is being read.
        with suppress(OSError):
            if int(_stat(folder)[_GROUP]) in groups:
                members.append(_of(folder))
    return Usage(sum(each.cpu_s for each in members), sum(each.peak_mb for each in members))


def of_this_process() -> Usage:
    return _of(_PROC / "self")


def forget_own_peak() -> None:
    """Where the kernel refuses, the peak may be that of an earlier case."""
    with suppress(OSError):
        (_PROC / "self/clear_refs").write_text("5")


def _of(folder: Path) -> Usage:
    stat, peak = _stat(folder), _PEAK_KB.search((folder / "status").read_text(errors="replace"))
    ticks = int(stat[_USER_TICKS]) + int(stat[_SYSTEM_TICKS])
    return Usage(ticks / os.sysconf("SC_CLK_TCK"), int(peak[1]) / 1024 if peak else 0)


def _stat(folder: Path) -> list[bytes]:
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
