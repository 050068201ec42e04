"""Runs a scenario and its fixtures, and catches swallowed errors, exits, timeouts and leftover threads.

An exception that the scenario itself catches counts as intended, so that `pytest.raises` works.
"""

import asyncio
import functools
import inspect
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from multiprocessing.pool import ApplyResult
from pathlib import Path
from typing import Any, Self

import allure
import pytest

from conformance.base.errors import CannotRun, ExpectationFailed, SetupError
from conformance.plugin.case_timeout import CaseTimeout
from conformance.plugin.config import RunConfig
from conformance.plugin.declaration import declaration_of, take_calls
from conformance.plugin.exits import refusing_exit
from conformance.plugin.judging import SUITE, Skipped, TimedOut, judge, most_serious, place_in, users_frames
from conformance.world.session import WorldSession

SESSION = pytest.StashKey[WorldSession]()

_ENDING = pytest.StashKey[BaseException | None]()
_THREADS = pytest.StashKey["ScenarioThreads"]()
_NO_WORLD = "The scenario did not run on a cluster. Remove the other fixture or parameter named `world`."
_LEFT = "The scenario has ended while a thread of its own"
_IDLE_EXECUTOR = ("thread.py", "_worker")
_LAZY = (inspect.isgenerator, inspect.isasyncgen, inspect.isawaitable, callable)


class ScenarioThreads(ExitStack):
    """Catches errors in the threads of a case, which Python would only print or drop."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self._file = file
        self._earlier = set(threading.enumerate())
        self._is_in_scenario = False
        self._started: set[threading.Thread] = set()
        """The threads that the scenario started. Those of fixtures are left out: later cases may use them."""
        self._unread: dict[object, BaseException] = {}
        """The errors that no code has seen, by thread or future."""
        self._read: list[BaseException] = []
        self._tasks: list[asyncio.Task[Any]] = []

    def __enter__(self) -> Self:
        patch = self.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(threading, "excepthook", lambda event: self._note(event.thread, event.exc_value))
        set_exception = Future.set_exception

        def noting(future: Future[Any], error: BaseException) -> None:
            self._note(future, error)
            set_exception(future, error)

        patch.setattr(Future, "set_exception", noting)
        for name in ("result", "exception"):
            patch.setattr(Future, name, self._reading(getattr(Future, name), Future.done))
        create_task, begin_result = asyncio.BaseEventLoop.create_task, ApplyResult.__init__

        def creating(*arguments: Any, **options: Any) -> asyncio.Task[Any]:
            self._tasks.append(task := create_task(*arguments, **options))
            return task

        def beginning(
            result: ApplyResult[Any], pool: Any, callback: Any, error_callback: Callable[..., None] | None
        ) -> None:
            begin_result(result, pool, callback, error_callback or functools.partial(self._note, result))

        patch.setattr(asyncio.BaseEventLoop, "create_task", creating)
        patch.setattr(ApplyResult, "__init__", beginning)
        patch.setattr(ApplyResult, "get", self._reading(ApplyResult.get, ApplyResult.ready))
        return self

    @contextmanager
    def in_scenario(self) -> Iterator[None]:
        before, self._is_in_scenario = set(threading.enumerate()), True
        try:
            yield
        finally:
            self._started, self._is_in_scenario = set(threading.enumerate()) - before, False

    def take_errors(self, unmet: Sequence[BaseException] = ()) -> list[BaseException]:
        """Return the errors that ended a thread, or a future or task that nobody read, and forget them.

        `unmet` are the expectations that failed in other threads. A thread pool may have swallowed them.
        """
        for task in self._tasks:
            # asyncio keeps this flag set while nobody has retrieved the task's exception.
            if task._log_traceback and (error := task.exception()):  # noqa: SLF001
                self._unread[task] = error
        errors, self._unread = list(self._unread.values()), {}
        # A traceback begins at the frame that has caught the exception.
        kept = [error for error in unmet if not users_frames(_frames(error)[:1], self._file)]
        return errors or [error for error in kept if error not in self._read]

    def left_running(self, grace_s: float) -> SetupError | None:
        """Return an error if a non-daemon thread is still busy after `grace_s`. It might yet fail a check."""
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
        # An older thread may be left from an earlier case, and still wait for that case's objects.
        is_check = isinstance(error, AssertionError) and (is_new or not isinstance(error, ExpectationFailed))
        if is_check or (is_new and (self._is_in_scenario or users_frames(_frames(error), self._file))):
            self._unread[source] = error

    def _reading(self, read: Any, is_done: Callable[[Any], bool]) -> Any:
        def reading(future: object, timeout: float | None = None) -> object:
            try:
                return read(future, timeout)
            finally:
                if is_done(future) and future in self._unread:
                    self._read.append(self._unread.pop(future))

        return reading


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    return traceback.extract_tb(error.__traceback__)


class Guard:
    def __init__(self, run_config: RunConfig, timeout: CaseTimeout) -> None:
        self._grace_s = run_config.cluster.timeouts.quiet_s
        self.timeout = timeout
        self.has_left_thread = False
        self.is_calling = False
        """Whether a scenario is running. Any report that pytest makes meanwhile belongs to a subtest."""
        self._in_subtests: list[BaseException] = []
        self.needs_new_cluster = False
        """Whether the last case timed out or left a thread running."""

    def ending(self, item: pytest.Item, call: pytest.CallInfo[None]) -> BaseException | None:
        """Return what pytest's setup, call or teardown raised, even if a conftest.py swallowed it."""
        raised = call.excinfo.value if call.excinfo else None
        if call.when != "call":
            return raised
        return item.stash.get(_ENDING, raised or SetupError(_NO_WORLD)) or raised

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if not declaration_of(item):
            return (yield)
        with ScenarioThreads(item.path) as item.stash[_THREADS]:
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._users_code(item):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        if not (session := pyfuncitem.stash.get(SESSION, None)):
            return (yield)
        raised: BaseException | None = None
        threads, self._in_subtests, self.is_calling = pyfuncitem.stash[_THREADS], [], True
        try:
            with self._users_code(pyfuncitem), threads.in_scenario(), ExitStack() as finalizers:
                finalizers.callback(session.finalize)
                with _checked_call(pyfuncitem):
                    yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raised = error
        finally:
            self.is_calling = False
        errors = [raised, *self._in_subtests, *threads.take_errors(session.unmet_elsewhere)]
        if expected := list(session.expected_elsewhere):
            self.has_left_thread = self.needs_new_cluster = True
            errors.append(SetupError(f"{_LEFT} expects {expected[0]}. Join that thread."))
        raised = most_serious(errors)
        with allure.step("check the invariants"):
            verdict = session.conclude(raised, checks_scheduler=True)
            verdict = Skipped(verdict) if isinstance(verdict, CannotRun) else verdict
            pyfuncitem.stash[_ENDING] = verdict
            if verdict is not None and verdict is not raised:
                raise verdict from None
        if raised is not None:
            raise raised
        return True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._users_code(item):
            try:
                yield
            except SystemExit as error:
                # pytest has not torn down the other fixtures, and would hand them to the next case.
                self.timeout.end_process(judge(error, "teardown", item.path).message)
        if threads := item.stash.get(_THREADS, None):
            if left := threads.left_running(self._grace_s):
                self.has_left_thread = self.needs_new_cluster = True
            if late := most_serious([*threads.take_errors(), left]):
                raise late

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if self.is_calling and call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self._in_subtests.append(call.excinfo.value)

    @contextmanager
    def _users_code(self, item: pytest.Item) -> Iterator[None]:
        if not (declared := declaration_of(item)):
            yield
            return
        try:
            with self.timeout.limiting("The case", item.path, declared), refusing_exit():
                yield
        except TimedOut:
            self.needs_new_cluster = True
            raise
        except pytest.exit.Exception as error:
            # pytest.exit() would end the whole run, and not only this case.
            raise SystemExit(error.msg).with_traceback(error.__traceback__) from None


@contextmanager
def _checked_call(item: pytest.Function) -> Iterator[None]:
    """Check that pytest calls the scenario within the block, and check what the scenario returns."""
    function: Callable[..., object] = item.obj
    results: list[object] = []

    @functools.wraps(function)
    def call(**fixtures: object) -> None:
        results.append(function(**fixtures))

    item.obj = call
    try:
        yield
    finally:
        item.obj = function
    if not results:
        raise SetupError("The scenario did not run to its end: a conftest.py or a plugin intercepted it.")
    result = results[0]
    if any(is_lazy(result) for is_lazy in _LAZY):
        if inspect.iscoroutine(result):
            result.close()
        raise SetupError(
            f"The scenario has returned a {type(result).__name__}, which nothing runs. "
            "Make it a plain function, with no async and no yield."
        )
    if result is not None and not _is_from_a_wait(result):
        raise SetupError(
            f"The scenario has returned {result!r:.80}, which nothing checks. Use assert or world.expect."
        )
    if late := [each for each in take_calls() if each.place.startswith(f"{item.path}:")]:
        raise SetupError(
            f"{late[0].id} would never run, since it is declared inside a scenario. Move it to the top level."
            f"\n  at {late[0].place}"
        )


def _is_from_a_wait(result: object) -> bool:
    """Return whether the value seems to come from a wait, as in `return pod.wait_bound()`."""
    if type(result) in (list, tuple) and isinstance(result, Sequence):
        return all(map(_is_from_a_wait, result))
    is_object = isinstance(result, dict) and "metadata" in result
    return is_object or type(result).__module__.startswith("conformance.")
