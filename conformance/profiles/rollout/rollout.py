"""A node rollout, which has a drainer empty old nodes that are full of volumes, and judges the result."""

import time
from collections.abc import Callable, Sequence
from itertools import pairwise

from conformance.api import kinds, objects
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.history import format as entries
from conformance.history.rollout import Checker, Limits, RolloutHistory, breaches
from conformance.profiles.rollout.drains import Drainer, Drains, command_of
from conformance.world import Ability, Chart, Node, StatefulSet, StorageApi, World

# With two pods of each set on a node, a drainer that ignores budgets breaks them.
_PER_SET_AND_NODE = 2
_BUDGET = 1
_CHART_POINTS = 240
_FLAP = "return of a volume to volumesAttached"


class Rollout:
    """Each old node has `volumes` pods with a volume each, in StatefulSets that may lose one at a time."""

    NEEDS = (Ability.DRAIN, Ability.SCRIPT_ATTACHER, Ability.DELETE_NODE)

    def __init__(
        self, world: World, api: StorageApi | None = None, *, nodes: int = 2, volumes: int = 8
    ) -> None:
        self._world, self._api = world, api or StorageApi()
        world.require(Ability.DRAIN, declared_as="Rollout.NEEDS")
        if nodes < 1 or volumes < 1 or volumes % _PER_SET_AND_NODE:
            raise SetupError("A rollout needs a node or more, and an even number of volumes on each.")
        self._storage = world.cloud_storage()
        self._breaches: dict[Checker, str] | None = None
        sets = [world.stateful_set(0, storage=self._storage) for _ in range(volumes // _PER_SET_AND_NODE)]
        self._pods = {each.name: [f"{each}-{n}" for n in range(nodes * _PER_SET_AND_NODE)] for each in sets}
        with world.given():
            self._old = self._fill(sets, nodes)
            self._add_budgets(sets)

    def run(
        self,
        drainer: Drainer = Drainer.UNDER_TEST,
        *arguments: str,
        max_surge: int = 1,
        max_unavailable: int = 0,
        limits: Limits | None = None,
    ) -> None:
        """Replace every old node, and put the figures and the chart in the report."""
        if min(max_surge, max_unavailable) < 0 or not max_surge + max_unavailable:
            raise SetupError("No node could be replaced. Set max_surge or max_unavailable above 0.")
        command = [*command_of(self._world, Drainer(drainer)), *arguments]
        limits = (limits or Limits()).times(min(max_surge + max_unavailable, len(self._old)))
        self._storage.use(self._api)
        if self._api.flaps:
            self._world.report.faked.append(_FLAP)
        self._world.history.record(
            entries.ROLLOUT, old_nodes=list(map(str, self._old)), pods=self._pods, budget=_BUDGET
        )
        obstacle = Drains(self._world, self._old, command, max_surge, max_unavailable).run(self._wait)
        if not obstacle:
            self._wait_all_available()
        for kind in (kinds.POD, kinds.NODE):
            self._world.history.catch_up(kind, self._world.timeout_s)
        course = RolloutHistory(self._world.history.so_far())
        self._breaches = breaches(course, limits)
        if obstacle:
            said = self._breaches.get(Checker.FINISHES, "Expected the drainer to succeed, but it did not.")
            self._breaches[Checker.FINISHES] = f"{said}\n{obstacle}"
        self._measure(course, limits)

    def expect_safe(self) -> None:
        """Expect every checker to hold."""
        self.expect_held(*Checker)

    def expect_held(self, *checkers: Checker) -> None:
        with self._world.expectation(f"these checkers to hold: {', '.join(checkers)}"):
            if found := [text for checker, text in self._judged().items() if checker in checkers]:
                raise ExpectationFailed("\n".join(found), found)

    def expect_tripped(self, *checkers: Checker) -> None:
        """Expect these checkers to fail, for a drainer that is known to be unsafe."""
        for checker in checkers:
            self._world.expect(checker in self._judged(), f"the drainer to trip checker {checker}", "it held")

    def _judged(self) -> dict[Checker, str]:
        if self._breaches is None:
            raise SetupError("There is nothing to judge yet. Call the rollout's run() first.")
        return self._breaches

    def _fill(self, sets: Sequence[StatefulSet], count: int) -> list[Node]:
        """Fill the nodes with only one uncordoned at a time, so that each gets its share of every set."""
        for pods in self._pods.values():
            for pod in pods:
                self._storage.bound_claim(name=f"data-{pod}")
        nodes: list[Node] = []
        for number in range(1, count + 1):
            nodes += self._world.nodes(1)
            # Only a new scheduler is sure to know of every cordon.
            self._world.scheduler.restart()
            for each in sets:
                each.scale(number * _PER_SET_AND_NODE)
            for each in sets:
                each.wait_ready()
            nodes[-1].cordon()
        for node in nodes:
            node.taint("conformance.test/old", "PreferNoSchedule")
            node.uncordon()
        return nodes

    def _add_budgets(self, sets: Sequence[StatefulSet]) -> None:
        recorder = self._world.history
        for each in sets:
            spec = {"maxUnavailable": _BUDGET, "selector": each.latest["spec"]["selector"]}
            self._world.client.create(kinds.BUDGET, {"metadata": {"name": each.name}, "spec": spec})

        def allowed() -> int:
            return sum(each["status"]["disruptionsAllowed"] for each in recorder.all(kinds.BUDGET))

        self._world.wait_until(
            "each budget to allow a disruption",
            lambda: allowed() == _BUDGET * len(sets),
            lambda: f"{allowed()} of {len(sets)} did",
        )

    def _wait(self, holds: Callable[[], bool], patience_s: float) -> bool:
        """Wait for `holds`. The time limit counts from when the storage API has answered all calls."""
        recorder, remaining_s = self._world.history, patience_s
        while remaining_s > 0:
            if recorder.wait(holds, remaining_s):
                return True
            recorder.raise_if_aborted()
            remaining_s = self._storage.busy_until + patience_s - time.monotonic()
        return False

    def _wait_all_available(self) -> None:
        """Wait for all pods, or until none has come back for one time limit. The checkers judge."""
        recorder, wanted = self._world.history, sum(map(len, self._pods.values()))

        def available() -> int:
            return sum(map(objects.is_available, recorder.all(kinds.POD)))

        def has_risen() -> bool:
            return available() > most

        most = available()
        while most < wanted and self._wait(has_risen, self._world.timeout_s):
            most = max(most + 1, available())

    def _measure(self, course: RolloutHistory, limits: Limits) -> None:
        figures = {
            "rollout_s": round(course.seconds, 1),
            "peak_unavailable": course.unavailable.peak,
            "peak_detaches": course.detaching.peak,
            "peak_calls": course.peak_calls_per_s,
            "calls": len(course.called_at),
            "retries": course.retries,
            "throttled": course.errors[entries.THROTTLED],
            **({"flaps": self._storage.flaps} if self._api.flaps else {}),
        }
        for name, figure in figures.items():
            self._world.measure(name, figure)
        moments = [course.seconds * step / _CHART_POINTS for step in range(_CHART_POINTS + 1)]
        gauges = {"unavailable pods": course.unavailable, "detaches in flight": course.detaching}
        self._world.report.chart = Chart(
            seconds=[round(moment, 2) for moment in moments],
            series={
                name: [gauge.highest(*span) for span in pairwise([0, *moments])]
                for name, gauge in gauges.items()
            },
            limits=dict(zip(gauges, (limits.unavailable, limits.detaches), strict=True)),
        )
