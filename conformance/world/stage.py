"""What all parts of a world share: the cluster, the record, names, and the rules of waiting."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import TypeVar

import allure

from conformance.actors.bulk import BulkNodes
from conformance.actors.nodes import PlayedNodes
from conformance.api import objects
from conformance.api.kinds import Kind, Object
from conformance.base import timeouts
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.gates import API_SERVER, ETCD, program_of
from conformance.history import format as entries
from conformance.history.recorder import Recorder
from conformance.providers.abilities import Ability, require
from conformance.providers.cluster import Cluster, ComponentFacts, Launch
from conformance.report.model import Chart, Restart
from conformance.world.fitting import Site
from conformance.world.guests import Guest
from conformance.world.real_nodes import RealNodes

T = TypeVar("T")

# Real kubelets start containers, and a scheduler that is not the suite's backs off for longer.
_REAL_NODES_SLOWER = 2


class StartingStateError(SetupError):
    """The scenario never got as far as the thing that it tests."""


class Stage:
    def __init__(self, cluster: Cluster, recorder: Recorder, namespace: str) -> None:
        self.guests, timeout_s = cluster.spec.tools, cluster.spec.options.timeouts.wait_s
        self.cluster = cluster
        self.client = cluster.client
        self.infrastructure = cluster.infrastructure
        workers = cluster.infrastructure.workers
        self.site = Site(cluster.spec.lacks, bool(workers and not workers.signals))
        self.recorder = recorder
        self.namespace = namespace
        self.usual_timeout_s = timeout_s
        self._patience_s = self._reconnect_s = 0.0
        self.launches: dict[str, Launch] = defaultdict(Launch)
        self.running: dict[str, ComponentFacts] = {}
        """Both as of each component's last start."""
        self.restarts: list[Restart] = []
        self.created: list[str] = []
        self.plays_provisioner = False
        self.also_played: list[str] = []
        self.others: dict[str, str] = {}
        """Both for the report, and only on a cluster that serves this world alone."""
        self.actors = ExitStack()
        """Closing it stops every actor."""
        self.nodes: PlayedNodes | RealNodes
        if workers:
            self.nodes = RealNodes(self.client, recorder, namespace, self.site, workers)
            self._patience_s = timeout_s * (_REAL_NODES_SLOWER - 1)
        else:
            self.nodes = (BulkNodes if cluster.spec.is_under_load else PlayedNodes)(
                self.client, recorder, namespace
            )
        self.actors.callback(self.nodes.stop)
        self.before_action: list[Callable[[], None]] = []
        self.after_invariants: list[Callable[[], None]] = []
        self.on_progress: Callable[[int, int], None] = lambda done, total: None
        self.chart: Chart | None = None
        self._counts: Counter[str] = Counter()

    @property
    def timeout_s(self) -> float:
        return self.usual_timeout_s + self._patience_s + self._reconnect_s

    def require(self, ability: Ability) -> None:
        """Skip the case where the cluster lacks it, whether or not the scenario has declared it."""
        require([ability], self.site.lacks)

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
        since = self.recorder.now()
        self.recorder.action("scenario", f"expect {expected}")
        try:
            with allure.step(f"expect {expected}"):
                yield
        except AssertionError as error:
            self.recorder.record(entries.UNMET, since=since, text=str(error).partition("\n")[0] or expected)
            raise

    @contextmanager
    def given(self) -> Iterator[None]:
        try:
            yield
        except AssertionError as error:
            raise StartingStateError(f"The starting state was not reached. {error}") from None

    @contextmanager
    def patience(self, extra_s: float) -> Iterator[None]:
        self._patience_s += extra_s
        try:
            yield
        finally:
            self._patience_s -= extra_s

    def stop(self, component: str) -> None:
        with self.action(f"stop {component}"):
            self.cluster.stop(component)
            self.recorder.record(entries.COMPONENT, name=component, state=entries.STOPPED)
        if program_of(component) in (API_SERVER, ETCD):
            self._reconnect_s = timeouts.RECONNECT_S

    def start(self, component: str, how: str = "") -> None:
        """`how` tells a change of its launch in words, which also puts the start in the report."""
        launch = self.launches[component]
        with self.action(f"start {component} {how}".strip()):
            facts = self.cluster.start(component, launch)
            if program_of(component) == API_SERVER:
                # Changes from before the restart must not be judged by the new gates.
                for kind in self.recorder.recorded_kinds:
                    self.recorder.catch_up(kind, self.timeout_s)
            self.record_running(component, facts)
        if how:
            gates = {gate: facts.gates[gate] is True for gate in launch.gates}
            self.restarts.append(
                Restart(
                    component=component,
                    version=facts.version,
                    emulated_version=facts.emulated_version,
                    gates=gates,
                )
            )

    def record_running(self, component: str, facts: ComponentFacts) -> None:
        self.running[component] = facts
        self.recorder.record(entries.COMPONENT, name=component, state=entries.RUNNING, **asdict(facts))

    def run_guest(
        self,
        name: str,
        argv: Sequence[str],
        on_exit: Callable[[int], None],
        variables: Mapping[str, str] | None = None,
    ) -> Guest:
        """It is stopped with the world, and its log goes in the bundle under this name."""
        log = self.recorder.path.with_name(f"{name}.log")
        guest = Guest(argv, self.cluster.inspect().admin_kubeconfig(), log, on_exit, variables)
        self.actors.callback(guest.stop)
        return guest

    def observe(self, kind: Kind, seconds: float, is_settled: Callable[[], object]) -> None:
        """Watch for this long, unless the question is settled earlier, and bring the record up to date."""
        if not self.recorder.wait(is_settled, seconds) and seconds and self.recorder.trouble:
            raise SetupError(self.recorder.trouble)
        self.recorder.catch_up(kind, self.timeout_s)

    def create(self, kind: Kind, manifest: Object) -> Object:
        created = self.client.create(kind, self.nodes.fit(kind, manifest), self.namespace)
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
