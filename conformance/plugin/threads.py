"""Catches errors in the threads of a scenario and its fixtures, which Python would only print or drop."""

import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import pytest

from conformance.base.errors import ExpectationFailed, SetupError
from conformance.plugin.judging import SUITE, place_in, users_frames

_LEFT = "The scenario has ended while a thread of its own"
_IDLE_EXECUTOR = ("thread.py", "_worker")


class ScenarioThreads(ExitStack):
    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file
        self._earlier = set(threading.enumerate())
        self._is_in_scenario = False
        self._started: set[threading.Thread] = set()
        """The threads that the scenario itself started. A fixture's threads may serve later cases too."""
        self._unread: dict[object, BaseException] = {}
        """The errors that no code has seen, by thread or future."""
        self._read: list[BaseException] = []

    def __enter__(self) -> Self:
        patch = self.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(threading, "excepthook", lambda event: self._note(event.thread, event.exc_value))
        set_exception = Future.set_exception

        def noting(future: Future[Any], error: BaseException) -> None:
            self._note(future, error)
            set_exception(future, error)

        patch.setattr(Future, "set_exception", noting)
        for name in ("result", "exception"):
            patch.setattr(Future, name, self._reading(getattr(Future, name)))
        return self

    @contextmanager
    def in_scenario(self) -> Iterator[None]:
        before, self._is_in_scenario = set(threading.enumerate()), True
        try:
            yield
        finally:
            self._started, self._is_in_scenario = set(threading.enumerate()) - before, False

    def take_errors(self, unmet: Sequence[BaseException] = ()) -> list[BaseException]:
        """Return the errors that ended a thread, or a future whose result nobody read, and forget them.

        `unmet` are the expectations that failed in other threads. A thread pool may have swallowed them.
        """
        errors, self._unread = list(self._unread.values()), {}
        # A traceback begins at the frame that has caught the exception.
        kept = [error for error in unmet if not users_frames(_frames(error)[:1], self._file)]
        return errors or [error for error in kept if error not in self._read]

    def left_expecting(self, expected: Sequence[str]) -> SetupError | None:
        return next((SetupError(f"{_LEFT} expects {each}. Join that thread.") for each in expected), None)

    def left_running(self, grace_s: float) -> SetupError | None:
        """Return an error if a non-daemon thread is still busy, since it may have a check to make."""
        deadline = time.monotonic() + grace_s
        for thread in self._started:
            if not thread.daemon and self._busy_at(thread):
                thread.join(deadline - time.monotonic())
                if frames := self._busy_at(thread):
                    return SetupError(f"{_LEFT} is running. Join that thread.{place_in(frames, self._file)}")
        return None

    def _busy_at(self, thread: threading.Thread) -> list[traceback.FrameSummary]:
        frame = sys._current_frames().get(thread.ident or 0)  # noqa: SLF001 - it is documented
        frames = traceback.extract_stack(frame) if frame and thread.is_alive() else []
        is_idle = frames and (Path(frames[-1].filename).name, frames[-1].name) == _IDLE_EXECUTOR
        is_a_fake = any(Path(each.filename).is_relative_to(SUITE) for each in frames)
        return [] if is_idle or (is_a_fake and not users_frames(frames, self._file)) else frames

    def _note(self, source: object, error: BaseException | None) -> None:
        # sys.exit() is a normal way to end a thread.
        if error is None or isinstance(error, SystemExit):
            return
        is_new = threading.current_thread() not in self._earlier
        # An older thread may be one that an earlier case has left, waiting in a world that is gone.
        is_check = isinstance(error, AssertionError) and (is_new or not isinstance(error, ExpectationFailed))
        if is_check or (is_new and (self._is_in_scenario or users_frames(_frames(error), self._file))):
            self._unread[source] = error

    def _reading(self, read: Any) -> Any:
        def reading(future: Future[Any], timeout: float | None = None) -> object:
            try:
                return read(future, timeout)
            finally:
                if future.done() and future in self._unread:
                    self._read.append(self._unread.pop(future))

        return reading


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    return traceback.extract_tb(error.__traceback__)
