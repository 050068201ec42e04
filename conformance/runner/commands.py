"""Runs the suite's other commands, each in a process and a folder of its own, up to a deadline."""

import math
import shlex
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import copy
from pathlib import Path
from typing import Self

from conformance.base.children import Child
from conformance.base.text import one_line
from conformance.binaries.cache import Say
from conformance.output.folder import LOG_START, RUN, plain_write_errors
from conformance.results.model import Report
from conformance.results.reading import read_report
from conformance.verdict.evidence import NotRun, Why

_STOPPING_S = 15
_LEAST_S = 5
_PROGRESS_S = 60


class Commands:
    def __init__(self, out: Path, seconds: float, workers: int | None, say: Say) -> None:
        self.out, self.say = out, say
        self._workers = [] if workers is None else [f"-n{workers}"]
        self._counts: Counter[str] = Counter()
        self._is_cut_short = threading.Event()
        self._began = time.monotonic()
        self.deadline = self._began + seconds - _STOPPING_S

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._began

    @property
    def left_s(self) -> float:
        return 0 if self._is_cut_short.is_set() else self.deadline - time.monotonic()

    def cut_short(self) -> None:
        """End the time. Commands that other threads are running are interrupted within a second."""
        self._is_cut_short.set()

    def part(self, name: str, share: float) -> Self:
        """Return commands that write to the subfolder `name`, with this share of the time that is left."""
        part = copy(self)
        part.out = self.out / name
        part.deadline -= (1 - share) * max(self.left_s, 0)
        return part

    def numbered(self, stem: str) -> str:
        """Return a new name for a command's folder, such as repeat-3."""
        self._counts[stem] += 1
        return f"{stem}-{self._counts[stem]}"

    def run(self, name: str, doing: str, arguments: Sequence[str]) -> Report | NotRun:
        """Run `conformance run`. If the deadline cuts it short, its report has unfinished cases."""
        file = self.call(name, doing, ["run", *arguments, *self._workers], RUN.index)
        if isinstance(file, NotRun):
            return file
        report = read_report(file)
        self.say(f"{self._clock}   {name}: {report.tally}.")
        return report

    def announce(self, doing: str) -> None:
        self.say(f"{self._clock} {doing}")

    def begin_log(self, name: str, origin: str) -> Path:
        with plain_write_errors(self.out):
            self.out.mkdir(exist_ok=True)
            self._log(name).write_text(f"{LOG_START}{origin}\n", encoding="utf-8", errors="replace")
        return self._log(name)

    def call(self, name: str, doing: str, arguments: Sequence[str], result: str) -> Path | NotRun:
        """Run a subcommand with its --out in the subfolder `name`, and return the path of `result` there."""
        if self.left_s < _LEAST_S:
            return NotRun(Why.NO_TIME)
        self.announce(doing)
        argv = [sys.executable, "-P", "-m", "conformance", *arguments, f"--out={self.out / name}"]
        with plain_write_errors(self.out), self.begin_log(name, shlex.join(arguments)).open("ab") as log:
            child = Child(argv, log)
        with closing(child):
            try:
                self._follow(child, name)
            finally:
                child.interrupt()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_STOPPING_S)
        return file if (file := self.out / name / result).is_file() else self.failure_of(name)

    def failure_of(self, name: str) -> NotRun:
        """Return why a command that has ended left no result."""
        if self.left_s <= 0:
            return NotRun(Why.NO_TIME)
        return NotRun(Why.ERROR, f"{name}.log ends: {self._last_line(name)}")

    def _follow(self, child: Child, name: str) -> None:
        due_s = self.spent_s + _PROGRESS_S
        while self.left_s > 0:
            with suppress(subprocess.TimeoutExpired):
                child.wait(min(self.left_s, 1))
                return
            if self.spent_s >= due_s:
                due_s += _PROGRESS_S
                self.say(f"{self._clock}   {name}: {self._last_line(name)}")

    @property
    def _clock(self) -> str:
        minutes, seconds = divmod(math.floor(self.spent_s), 60)
        return f"{minutes:2}:{seconds:02}"

    def _log(self, name: str) -> Path:
        return self.out / f"{name}.log"

    def _last_line(self, name: str) -> str:
        return one_line(self._log(name).read_text(errors="replace").splitlines()[-1])
