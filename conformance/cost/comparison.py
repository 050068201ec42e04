"""Measures both sides: a round of every workload, more of those in doubt, and profiles of what grew."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.text import count_of
from conformance.compare.costs import CostFigure, Standing, cost_figures
from conformance.cost import blame
from conformance.cost.breaches import breaches_of
from conformance.cost.plane import CostPlane
from conformance.cost.rounds import CostRounds
from conformance.cost.running import WorkloadRunner
from conformance.cost.workloads import CostWorkload
from conformance.results.cost import (
    ALL_WORKLOADS,
    GOROUTINES,
    HEAP,
    Blame,
    CostResult,
    Hitch,
    Unmeasured,
    WorkloadFacts,
)
from conformance.runner.side import Side

_MOST_ROUNDS, _LEAK_ROUNDS = 20, 3
# Nothing begins after this time, so that the step ends within three minutes. A slow or busy machine gets a
# multiple of the time that its first round took.
_BUDGET_S, _FIRST_ROUNDS_IN_BUDGET = 155, 1.75
# This many workloads are profiled even late, and each takes about this long. Repeats leave time for them, but
# those of probable regressions only for half of them.
_ALWAYS_PROFILED, _PROFILE_S = 4, 9
# The last round may raise a new suspicion, and this much time is left to settle that.
_CONFIRMING_S = 15
# A figure that is probably too high gets this many rounds for each round of one that is probably not.
_WEIGHT_OF_SUSPECTS = 3
_TOO_HIGH = (Standing.REGRESSED, Standing.PROBABLY_REGRESSED)


class CostComparison:
    def __init__(
        self, workloads: Sequence[CostWorkload], has_time: Callable[[], bool], say: Callable[[str], None]
    ) -> None:
        self._workloads = {each.name: each for each in workloads}
        self._has_time, self._say, self._began = has_time, say, time.monotonic()
        facts = {each.name: WorkloadFacts(each.summary, each.size, each.small_size) for each in workloads}
        self._result = CostResult(cluster_data("cost")["nodes"], facts)
        self.files: dict[str, bytes] = {}
        """The profiles and histories to keep, by file name."""

    def run(self, old: Side, new: Side, users_nodes: Sequence[Object], is_of_gate: bool) -> CostResult:
        with ExitStack() as cleanup:
            planes = [cleanup.enter_context(CostPlane(side, is_of_gate)) for side in (old, new)]
            pool = cleanup.enter_context(ThreadPoolExecutor(len(planes), "side"))
            for plane in planes:
                cleanup.callback(plane.interrupt)
            self._rounds = rounds = CostRounds(list(map(WorkloadRunner, planes)), pool)
            self._prepare(users_nodes)
            self._say(f"Running {count_of(len(self._workloads), 'workload')} at two sizes.")
            for workload in list(self._workloads.values()):
                with self._trying(workload):
                    if self._has_time():
                        rounds.measure(workload, with_small=True)
                    else:
                        self._give_up(Unmeasured(workload.name, Hitch.NO_TIME))
            self._budget_s = max(_BUDGET_S, _FIRST_ROUNDS_IN_BUDGET * self._spent_s)
            self._say("Repeating those that are in doubt.")
            self._repeat_doubts()
            series = list(rounds.series())
            if series and all(each.workload != ALL_WORKLOADS for each in series):
                self._result.unmeasured.append(Unmeasured(ALL_WORKLOADS, Hitch.TOO_FEW_PODS))
            self._profile(cost_figures(series))
            breaches = breaches_of(rounds, self.files)
        return replace(self._result, series=series, breaches=breaches, seconds=round(self._spent_s, 1))

    @property
    def _spent_s(self) -> float:
        return time.monotonic() - self._began

    def _prepare(self, users_nodes: Sequence[Object]) -> None:
        rounds = self._rounds
        rounds.on_both(lambda runner: runner.plane.load(users_nodes))
        for workload in list(self._workloads.values()):
            if hitches := [hitch for each in rounds.runners if (hitch := each.plane.hitch_for(workload))]:
                is_unserved = [each.hitch for each in hitches] == [Hitch.NOT_SERVED] * 2
                # A kind that neither side serves is probably misspelt.
                is_wrong = is_unserved and not workload.optional
                self._give_up(replace(hitches[0], hitch=Hitch.FAILED) if is_wrong else hitches[0])
                continue
            with self._trying(workload):
                rounds.on_both(lambda runner: runner.set_up(workload))  # noqa: B023
        rounds.on_both(lambda runner: runner.plane.start(list(self._workloads.values())))

    def _repeat_doubts(self) -> None:
        while self._has_time() and (doubt := self._next_doubt()):
            workload = self._workloads[doubt.series.workload]
            with self._trying(workload):
                if doubt.series.metric in (HEAP, GOROUTINES):
                    self._rounds.measure_leaks(workload, _LEAK_ROUNDS)
                else:
                    self._rounds.measure(workload, with_small=not doubt.is_in_doubt)

    def _next_doubt(self) -> CostFigure | None:
        """Return the figure that most needs another round. Probable regressions come first, and stop last."""
        figures = cost_figures(list(self._rounds.series()))
        to_profile = len({each.series.workload for each in figures if each.standing == Standing.REGRESSED})

        def has_time_for(figure: CostFigure) -> bool:
            profiling_s = _PROFILE_S * min(to_profile, _ALWAYS_PROFILED)
            is_suspect = figure.standing == Standing.PROBABLY_REGRESSED
            reserved_s = profiling_s / 2 if is_suspect else profiling_s + _CONFIRMING_S
            return self._spent_s + reserved_s < self._budget_s

        doubts = [
            each
            for each in figures
            if each.series.workload != ALL_WORKLOADS
            and self._rounds.count(self._workloads[each.series.workload]) < _MOST_ROUNDS
            and (each.is_in_doubt or each.is_growth_in_doubt)
            and has_time_for(each)
        ]

        def turn(figure: CostFigure) -> tuple[bool, float]:
            rounds = self._rounds.count(self._workloads[figure.series.workload])
            weight = _WEIGHT_OF_SUSPECTS if figure.standing in _TOO_HIGH else 1
            return figure.standing != Standing.PROBABLY_REGRESSED, rounds / weight

        return min(doubts, key=turn, default=None)

    def _profile(self, figures: Sequence[CostFigure]) -> None:
        """Profile the workloads with a regression, the worst first."""
        regressed = [each for each in figures if each.standing == Standing.REGRESSED]
        regressed.sort(key=lambda each: each.rise.value / each.rule.limit, reverse=True)
        profiled = 0
        for name in dict.fromkeys(each.series.workload for each in regressed):
            # What the API server keeps is measured over all workloads, and is profiled under the first.
            workload = self._workloads.get(name) or next(iter(self._workloads.values()))
            own = [each for each in regressed if each.series.workload == name]
            own = [each for each in own if blame.can_profile(each, workload)]
            if not (own and self._has_time()) or (
                profiled >= _ALWAYS_PROFILED and self._spent_s > self._budget_s
            ):
                continue
            profiled += 1
            self._say(f"Profiling {workload.name}, which costs more.")
            try:
                profiles = blame.profiled(self._rounds, workload, own)
            except SetupError as error:
                self._say(f"That failed, so no functions are named. {error}")
                return
            for figure in own:
                stem = f"{name}.{figure.series.component}.{figure.series.metric}"
                before, after = f"{stem}.before.pb.gz", f"{stem}.after.pb.gz"
                old, new = profiles[figure.id]
                self.files |= {before: old.as_pprof(), after: new.as_pprof()}
                self._result.blames[figure.id] = Blame(
                    blame.grown_functions(figure, old, new), (before, after)
                )

    @contextmanager
    def _trying(self, workload: CostWorkload) -> Iterator[None]:
        """Give up on a workload that fails in this block. The others go on."""
        try:
            yield
        except SetupError as error:
            self._give_up(Unmeasured(workload.name, Hitch.FAILED, str(error)))

    def _give_up(self, why: Unmeasured) -> None:
        self._result.unmeasured.append(why)
        self._rounds.forget(self._workloads.pop(why.workload))
