"""What goes wrong in a scenario's own threads, which Python would only print or forget."""

import sys
import threading
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pytest

from conformance.base.errors import SetupError
from conformance.plugin.places import SUITE, place_in, users_frames

_LEFT = "The scenario has ended while a thread of its own"
_IDLE_EXECUTOR = ("thread.py", "_worker")


class ScenarioThreads(ExitStack):
    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file
        self._earlier = set(threading.enumerate())
        self._unread: dict[object, BaseException] = {}
        """By thread or future."""
        self._read: list[BaseException] = []

    def __enter__(self) -> Self:
        patch = self.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(threading, "excepthook", self._on_uncaught)
        set_exception = Future.set_exception

        def note(future: Future[Any], error: BaseException) -> None:
            self._unread[future] = error
            set_exception(future, error)

        patch.setattr(Future, "set_exception", note)
        for name in ("result", "exception"):
            patch.setattr(Future, name, self._reading(getattr(Future, name)))
        return self

    def errors(self, unmet: Sequence[BaseException]) -> list[BaseException]:
        """What has ended a thread, or a future whose result nobody has asked for.

        `unmet` are the expectations that failed in any thread. A pool of another kind may have kept those.
        """
        return list(self._unread.values()) or [error for error in unmet if error not in self._read]

    def left_running(self, grace_s: float, expected: Sequence[str]) -> SetupError | None:
        """Only a daemon may be left, and not while it is waiting for something that is `expected`."""
        deadline = time.monotonic() + grace_s
        for thread in threading.enumerate():
            if thread not in self._earlier and not thread.daemon and self._busy_at(thread):
                thread.join(deadline - time.monotonic())
                if frames := self._busy_at(thread):
                    return SetupError(f"{_LEFT} is running. Join that thread.{place_in(frames, self._file)}")
        return next((SetupError(f"{_LEFT} expects {each}. Join that thread.") for each in expected), None)

    def _busy_at(self, thread: threading.Thread) -> list[traceback.FrameSummary]:
        frame = sys._current_frames().get(thread.ident or 0)  # noqa: SLF001 - it is documented
        frames = traceback.extract_stack(frame) if frame else []
        is_idle = frames and (Path(frames[-1].filename).name, frames[-1].name) == _IDLE_EXECUTOR
        is_a_fake = any(Path(each.filename).is_relative_to(SUITE) for each in frames)
        return [] if is_idle or (is_a_fake and not users_frames(frames, self._file)) else frames

    def _on_uncaught(self, event: threading.ExceptHookArgs) -> None:
        # Ending a thread with sys.exit() is an idiom.
        if event.exc_value and event.exc_type is not SystemExit and event.thread not in self._earlier:
            self._unread[event.thread] = event.exc_value

    def _reading(self, read: Any) -> Any:
        def reading(future: Future[Any], timeout: float | None = None) -> object:
            try:
                return read(future, timeout)
            finally:
                if future.done() and future in self._unread:
                    self._read.append(self._unread.pop(future))

        return reading
