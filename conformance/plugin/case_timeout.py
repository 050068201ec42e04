"""Implements --case-timeout: interrupts a user's code that blocks, and reports where it blocked.

The limit applies separately to the scenario's function, to its fixtures and to loading each file. Code that
ignores the interrupt gets 10 to 20 s more, and then its worker is ended and replaced. Plain pytest without -n
has no worker to replace, so there the whole run ends.
"""

import faulthandler
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from types import FrameType

import pytest

from conformance.base import timeouts
from conformance.plugin.config import RunConfig
from conformance.plugin.declaration import Scenario
from conformance.plugin.exits import exit_now
from conformance.plugin.judging import TimedOut, place_in
from conformance.render.output import warn
from conformance.results.model import ExitCode

_ENDED = "It could not be interrupted, so its process was ended."


class CaseTimeout:
    """Raises TimedOut from SIGALRM at the time limit, and ends the process if the code keeps running."""

    def __init__(
        self, run_config: RunConfig, end_process: Callable[[str], object], stack_dump: int | None = None
    ) -> None:
        """`stack_dump` is a file descriptor that gets the stack if the code never releases the GIL."""
        self._run_config, self.end_process, self._stack_dump = run_config, end_process, stack_dump
        self._has_alarm, self._deadline = False, 0.0
        self._file, self._message = Path(), ""
        self._last_resort: threading.Timer | None = None
        self._expired: TimedOut | None = None

    @contextmanager
    def limiting(self, what: str, file: Path, scenario: Scenario | None = None) -> Iterator[None]:
        """Raise TimedOut if the block reaches the time limit, even if the block catches that exception."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        limits = self._run_config.cluster.timeouts
        is_long = scenario and (scenario.slow or scenario.profile != "core")
        limit_s = self._run_config.case_timeout_s or (limits.long_case_s if is_long else limits.case_s)
        if not scenario:
            # Importing files gets at least the time of one wait, even under a shorter --case-timeout.
            limit_s = max(limit_s, timeouts.Timeouts.wait_s)
        self._file, self._expired = file, None
        self._message = f"{what} did not end within {limit_s:g} s. If it needs longer, raise --case-timeout."
        # If pytest-timeout has already set an alarm, leave that alarm in place.
        self._has_alarm = not signal.getitimer(signal.ITIMER_REAL)[0]
        outer = signal.signal(signal.SIGALRM, self._expire) if self._has_alarm else None
        self._arm(limit_s)
        try:
            yield
        except KeyboardInterrupt:
            self._expired = None
            raise
        finally:
            self._disarm()
            if self._has_alarm:
                signal.signal(signal.SIGALRM, outer)
            if self._expired:
                raise self._expired from None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Pause the timeout while a cluster is started or emptied. Those steps have their own limits."""
        was_armed, left_s = self._last_resort is not None, self._disarm()
        try:
            yield
        finally:
            if was_armed:
                self._arm(left_s)

    def pytest_enter_pdb(self) -> None:
        self._disarm()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, object, object]:
        """Apply the timeout to importing a scenario file or a conftest.py, which runs user code too."""
        if not self._run_config.is_command or isinstance(collector, pytest.Session):
            return (yield)
        with self.limiting("Loading a file", collector.path):
            return (yield)

    def _arm(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        if self._has_alarm and not self._expired:
            signal.setitimer(signal.ITIMER_REAL, seconds)
        if self._stack_dump is not None:
            faulthandler.dump_traceback_later(seconds + 2 * timeouts.KILL_S, file=self._stack_dump, exit=True)
        self._last_resort = threading.Timer(seconds + timeouts.KILL_S, self._give_up)
        self._last_resort.daemon = True
        self._last_resort.start()

    def _disarm(self) -> float:
        if not self._last_resort:
            return 0
        self._last_resort.cancel()
        self._last_resort = None
        if self._stack_dump is not None:
            faulthandler.cancel_dump_traceback_later()
        if self._has_alarm:
            signal.setitimer(signal.ITIMER_REAL, 0)
        # A timer of 0 seconds would turn the alarm off.
        return max(self._deadline - time.monotonic(), 0.001)

    def _expire(self, _: int, frame: FrameType | None) -> None:
        self._expired = TimedOut(self._reason(frame))
        raise self._expired

    def _give_up(self) -> None:
        frame = sys._current_frames()[threading.main_thread().ident or 0]  # noqa: SLF001 - it is documented
        # Ending the process also removes its cluster. faulthandler must not cut that short.
        faulthandler.cancel_dump_traceback_later()
        self.end_process(f"{self._reason(frame)}\n{_ENDED}")

    def _reason(self, frame: FrameType | None) -> str:
        return self._message + place_in(traceback.extract_stack(frame), self._file)


def reason_from(stack_dump: str, file: Path) -> str | None:
    """Build a timeout message from faulthandler's dump of a worker. Return None if it has no stack."""
    frames = re.findall(r'File "(.*)", line (\d+) in (.*)', stack_dump.rpartition("\nThread ")[2])
    stack = [traceback.FrameSummary(name, int(line), function) for name, line, function in reversed(frames)]
    told = f"The case did not end in time. If it needs longer, raise --case-timeout.{place_in(stack, file)}"
    return f"{told}\n{_ENDED}" if stack else None


def end_run(config: pytest.Config, reason: str) -> None:
    """Print why the case was stopped, and exit. Without xdist workers, nothing can run the other cases."""
    try:
        if capture := config.pluginmanager.get_plugin("capturemanager"):
            capture.suspend_global_capture()
        with redirect_stderr(sys.__stderr__):
            warn(f"Error: {reason}")
    finally:
        exit_now(ExitCode.SETUP)
