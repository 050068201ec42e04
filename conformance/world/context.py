"""What the parts of a `World` share: its node and storage back ends, its report steps and its waits."""

import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import allure

from conformance.api.kinds import Kind
from conformance.backends.choice import node_backend, storage_backend
from conformance.backends.client import NamespacedClient
from conformance.backends.injector import Injector
from conformance.backends.scope import Scope
from conformance.base.errors import Details, SetupError, Stalled, failure
from conformance.history import format as entries
from conformance.providers.cluster import ComponentFacts, Launch
from conformance.results.model import Chart, Measurement, Restart
from conformance.world.disturbance import Disturbance

T = TypeVar("T")

_LONG_CASE_S, _STEP_EVERY_S = 30, 10


class StartingStateError(SetupError):
    """The scenario's set-up failed, so it never reached what it tests."""


@dataclass
class CaseReport:
    """What a case adds to the run's report, besides its outcome."""

    progress: Callable[[int, int], None]
    """Tells the terminal how many pods are bound, and of how many."""
    step: Callable[[str], None]
    """Tells the terminal what a long case is doing."""
    measurements: dict[str, Measurement] = field(default_factory=dict)
    chart: Chart | None = None
    restarts: list[Restart] = field(default_factory=list)
    faked: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    """`faked` and `versions` describe the cluster, so use them only if the case has its own cluster."""
    after_invariants: list[Callable[[], None]] = field(default_factory=list)
    """Callbacks that run after the invariants are checked, so that they can measure that cost too."""


class Context:
    def __init__(self, scope: Scope, report: CaseReport) -> None:
        self.scope, self.recorder, self.report = scope, scope.recorder, report
        self.nodes = node_backend(scope)
        self.client = NamespacedClient(scope, self.nodes)
        self.storage = storage_backend(scope, self.nodes, self.client)
        self.launches: dict[str, Launch] = defaultdict(Launch)
        """The settings with which each component was last started, or will next be started."""
        self.starts: list[tuple[str, ComponentFacts]] = []
        """The version and gates that each component reported, at each of its starts."""
        self.injectors: dict[str, Injector] = {}
        self.disturbance: Disturbance | None = None
        self.actions: list[str] = []
        self._is_in_step = self._may_be_excused = False
        self._tell_step_at: float = _LONG_CASE_S
        self._thread = threading.current_thread()
        self.expected_elsewhere: list[str] = []
        self.unmet_elsewhere: list[AssertionError] = []
        """What threads other than the scenario's are waiting for, and their failed expectations."""

    def change_launch(self, component: str, **changes: Any) -> None:
        self.launches[component] = replace(self.launches[component], **changes)

    @property
    def is_disturbed(self) -> bool:
        return bool(self.disturbance and self.disturbance.told)

    def wait_undisturbed(self) -> None:
        if self.disturbance:
            self.disturbance.wait_over()

    @contextmanager
    def unless_disturbed(self) -> Iterator[None]:
        """Once a fault of --disturb has fired, a failure in this block is excused and the case goes on."""
        outer, self._may_be_excused = self._may_be_excused, True
        try:
            yield
        except AssertionError as error:
            if not (self.disturbance and self.is_disturbed):
                raise
            self.disturbance.excused.append(str(error).partition("\n")[0])
            self.recorder.action("relay", "after the fault, that expectation does not count")
        finally:
            self._may_be_excused = outer

    @contextmanager
    def action(self, text: str) -> Iterator[None]:
        self.actions.append(text)
        for callback in self.scope.before_action:
            callback()
        with self._timeline_step(text):
            yield

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        """Show this block as one step in the report, in place of the actions within it."""
        with self.action(text):
            outer, self._is_in_step = self._is_in_step, True
            try:
                yield
            finally:
                self._is_in_step = outer

    @contextmanager
    def expectation(self, expected: str) -> Iterator[None]:
        """Show this block as an expectation in the report's timeline, and mark it there if it fails."""
        since, is_elsewhere = self.recorder.now(), threading.current_thread() is not self._thread
        if is_elsewhere:
            self.expected_elsewhere.append(expected)
        try:
            with self._timeline_step(f"expect {expected}"):
                since = self.recorder.now()
                yield
        except AssertionError as error:
            self.recorder.record(entries.UNMET, since=since, text=str(error).partition("\n")[0] or expected)
            if is_elsewhere and error not in self.unmet_elsewhere:
                self.unmet_elsewhere.append(error)
            raise
        finally:
            if is_elsewhere:
                self.expected_elsewhere.remove(expected)

    @contextmanager
    def given(self) -> Iterator[None]:
        """Mark this block as set-up: an expectation that fails in it is an error, not a failure."""
        try:
            yield
        except AssertionError as error:
            if self.is_disturbed:
                raise
            raise StartingStateError(f"The starting state was not reached. {error}") from None

    def observe(self, kind: Kind, seconds: float, is_settled: Callable[[], object]) -> None:
        """Watch for `seconds` or until `is_settled`, and then bring the history up to date."""
        if not self.recorder.wait(is_settled, seconds) and seconds:
            self.recorder.raise_if_aborted()
        self.catch_up(kind)

    def catch_up(self, kind: Kind) -> None:
        self.recorder.catch_up(kind, self.scope.timeout_s)

    def wait(
        self,
        expected: str,
        find: Callable[[], T | None],
        seen: Callable[[], str],
        details: Callable[[], str | Details] = str,
        hopeless: Callable[[], object] = bool,
    ) -> T:
        """Return the first true result of `find`. Fail at the time limit, or once `hopeless` is true."""
        began = time.monotonic()
        with self.expectation(expected):
            self.recorder.wait(lambda: find() or hopeless(), self.scope.timeout_s)
            if found := find():
                return found
            self.recorder.raise_if_aborted()
            told, more = f"{seen()} after {time.monotonic() - began:.1f} s", details()
            is_open = not (self._may_be_excused or hopeless())
            if is_open and self.disturbance and self.disturbance.is_cured_by_restart(find):
                raise failure(expected, f"{told}, and only a restart changed that", more, Stalled)
            raise failure(expected, told, more)

    def _timeline_step(self, text: str) -> AbstractContextManager[object]:
        if self._is_in_step:
            return nullcontext()
        self.recorder.action("scenario", text)
        if self.recorder.now() >= self._tell_step_at:
            self._tell_step_at = self.recorder.now() + _STEP_EVERY_S
            self.report.step(self.scope.redaction.text(text))
        step: AbstractContextManager[object] = allure.step(text)
        return step


def truth_of(holds: object, expected: object) -> bool:
    """Return bool(holds). Refuse a function, generator or coroutine, since those are always true."""
    if isinstance(expected, bool):
        raise SetupError(
            f"{holds!r} is given as the condition, and {expected} as its description. Swap them."
        )
    if callable(holds) or isinstance(holds, Iterator | Awaitable):
        raise SetupError(
            f"The condition for {expected!r} is a {type(holds).__name__}, which is always true. "
            "Pass True or False: call the function, or put the generator in all() or any()."
        )
    return bool(holds)
