"""Runs the suite's other commands, each in a process and a folder of its own, up to a deadline."""

import math
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import orjson

from conformance.base.children import Child
from conformance.base.errors import SetupError
from conformance.base.text import one_line
from conformance.binaries.cache import Say
from conformance.output.folder import LOG_START, plain_write_errors
from conformance.output.layouts import SEARCH
from conformance.results.model import Report
from conformance.results.reading import read_report, report_file

_STOPPING_S = 15
_LEAST_S = 5
_PROGRESS_S = 60


class NotRun(SetupError):
    """A command has left no result, or there was no time to start it."""


class Commands:
    def __init__(self, out: Path, seconds: float, workers: int | None, say: Say) -> None:
        self.out, self.say = out, say
        self._workers = [] if workers is None else [f"-n{workers}"]
        self._began = time.monotonic()
        self._deadline = self._began + seconds - _STOPPING_S

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._began

    @property
    def left_s(self) -> float:
        return self._deadline - time.monotonic()

    def run(self, name: str, doing: str, arguments: Sequence[str]) -> Report:
        """One that the deadline has cut short has unfinished cases."""
        self._call(name, doing, ["run", *arguments, *self._workers])
        if not report_file(self.out / name).is_file():
            raise self._failure(name)
        report = read_report(self.out / name)
        self.say(f"  {report.tally}.")
        return report

    def explore(self, name: str, doing: str, arguments: Sequence[str]) -> dict[str, Any]:
        self._call(name, doing, ["explore", *arguments])
        if not (file := self.out / name / SEARCH.index).is_file():
            raise self._failure(name)
        findings: dict[str, Any] = orjson.loads(file.read_bytes())
        return findings

    def begin_log(self, name: str, origin: str) -> Path:
        with plain_write_errors(self.out):
            self._log(name).write_text(f"{LOG_START}{origin}\n", encoding="utf-8", errors="replace")
        return self._log(name)

    def _call(self, name: str, doing: str, arguments: Sequence[str]) -> None:
        if self.left_s < _LEAST_S:
            raise NotRun("The time had run out. Give more --minutes.")
        self.say(f"{self._clock} {doing}")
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

    def _follow(self, child: Child, name: str) -> None:
        while self.left_s > 0:
            with suppress(subprocess.TimeoutExpired):
                child.wait(min(self.left_s, _PROGRESS_S))
                return
            self.say(f"{self._clock}   {one_line(''.join(self._lines(name)[-1:]))}")

    @property
    def _clock(self) -> str:
        minutes, seconds = divmod(math.floor(self.spent_s), 60)
        return f"{minutes:2}:{seconds:02}"

    def _log(self, name: str) -> Path:
        return self.out / f"{name}.log"

    def _lines(self, name: str) -> list[str]:
        return self._log(name).read_text(errors="replace").splitlines()[1:]

    def _failure(self, name: str) -> NotRun:
        said = next((line for line in self._lines(name) if line.startswith("Error: ")), "It left no result.")
        return NotRun(f"{said.removeprefix('Error: ')} See {name}.log.")
