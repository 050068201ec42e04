"""What all parts of a world share: the cluster, the record, names, and the rules of waiting."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import allure

from conformance.actors.nodes import PlayedNodes
from conformance.api import objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.history import format as entries
from conformance.history.recorder import Recorder
from conformance.providers.cluster import Cluster, ComponentFacts

T = TypeVar("T")


class StartingStateError(SetupError):
    """The scenario never got as far as the thing that it tests."""


class Stage:
    def __init__(self, cluster: Cluster, recorder: Recorder, namespace: str, timeout_s: float) -> None:
        self.cluster = cluster
        self.client = cluster.client
        self.recorder = recorder
        self.namespace = namespace
        self.timeout_s = self.usual_timeout_s = timeout_s
        self.created: list[str] = []
        self.actors = ExitStack()
        """Closing it stops every actor."""
        self.nodes = PlayedNodes(self.client, recorder, namespace)
        self.actors.callback(self.nodes.stop)
        self.before_action: list[Callable[[], None]] = []
        self._counts: Counter[str] = Counter()

    def name(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}-{self._counts[stem]}"

    def unique_name(self, stem: str) -> str:
        """For objects outside the namespace that a controller may still remember from an earlier world."""
        return f"{self.name(stem)}-{self.namespace}"

    @contextmanager
    def action(self, text: str) -> Iterator[None]:
        for callback in self.before_action:
            callback()
        self.recorder.action("scenario", text)
        with allure.step(text):
            yield

    @contextmanager
    def expectation(self, expected: str) -> Iterator[None]:
        self.recorder.action("scenario", f"expect {expected}")
        with allure.step(f"expect {expected}"):
            yield

    @contextmanager
    def given(self) -> Iterator[None]:
        try:
            yield
        except AssertionError as error:
            raise StartingStateError(f"The starting state was not reached. {error}") from None

    @contextmanager
    def patience(self, extra_s: float) -> Iterator[None]:
        before, self.timeout_s = self.timeout_s, self.timeout_s + extra_s
        try:
            yield
        finally:
            self.timeout_s = before

    def stop(self, component: str) -> None:
        with self.action(f"stop {component}"):
            self.cluster.stop(component)
            self.recorder.record(entries.COMPONENT, name=component, state=entries.STOPPED)

    def start(self, component: str) -> None:
        with self.action(f"start {component}"):
            self.record_running(component, self.cluster.start(component))

    def record_running(self, component: str, facts: ComponentFacts) -> None:
        self.recorder.record(
            entries.COMPONENT, name=component, state=entries.RUNNING, version=facts.version, gates=facts.gates
        )

    def observe(self, kind: Kind, seconds: float, is_settled: Callable[[], object]) -> None:
        """Watch for this long, unless the question is settled earlier, and bring the record up to date."""
        if not self.recorder.wait(is_settled, seconds) and seconds and self.recorder.trouble:
            raise SetupError(self.recorder.trouble)
        self.recorder.catch_up(kind, self.timeout_s)

    def create(self, kind: Kind, manifest: Object) -> Object:
        created = self.client.create(kind, manifest, self.namespace)
        self.created.append(kind.path(self.namespace, objects.name(created)))
        self.wait_recorded(kind, created)
        return created

    def wait_recorded(self, kind: Kind, item: Object) -> None:
        if kind in self.recorder.recorded_kinds:
            self.recorder.wait_recorded(kind, item, self.timeout_s)

    def wait(
        self,
        expected: str,
        find: Callable[[], T | None],
        seen: Callable[[], str],
        details: Callable[[], str] = str,
        hopeless: Callable[[], object] = bool,
    ) -> T:
        """The first true result of `find`. Gives up early once `hopeless` says that none can come."""
        began = time.monotonic()
        with self.expectation(expected):
            self.recorder.wait(lambda: find() or hopeless(), self.timeout_s)
            if found := find():
                return found
            if self.recorder.trouble:
                raise SetupError(self.recorder.trouble)
            raise failure(expected, f"{seen()} after {time.monotonic() - began:.1f} s", details())


def failure(expected: str, seen: str, details: str = "") -> ExpectationFailed:
    return ExpectationFailed(f"Expected {expected}, but {seen}.\n{details}".strip())
