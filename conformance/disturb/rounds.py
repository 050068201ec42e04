"""Runs --disturb: one pytest session finds the faults to try, and later sessions (rounds) inject them.

Two points are equivalent if they are in one scenario with the same gates, and have the same fault at the same
write after the same steps, numbers aside. Only one of them is tried. --disturb-seconds limits only the
rounds, and a case that has begun runs to its end.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate

from conformance.base.gates import format_gates
from conformance.base.ids import is_match, split_point
from conformance.disturb.order import Candidate, in_order, read_tried, write_tried
from conformance.plugin.config import Round, RunConfig
from conformance.plugin.results import Rounds
from conformance.relay.points import Point, Site
from conformance.results.model import CaseResult, Disturbed, Outcome, Report

# A fault is assumed to add this much time to its case, until a round has shown the true pace.
_ADDED_S = 3
# No further round begins with less time left than this, since it must first start workers and clusters.
_LEAST_ROUND_S = 30
_MOST_IN_A_ROUND = 2000


class DisturbedRun(Rounds):
    def __init__(self, run_config: RunConfig, workers: int) -> None:
        self._run_config, self._workers = run_config, workers
        self._history = read_tried(run_config.out)
        self._candidates: dict[tuple[str, ...], Candidate] = {}
        self._done: set[str] = set()
        """The ids that the current round has tried."""
        self._earlier: Report | None = None

    def run(self, execute: Callable[[RunConfig, Rounds], Report]) -> Report:
        report = execute(self._run_config, self)
        tried = self._history.setdefault(report.versions[0], Counter())
        left, pace = in_order(self._candidates.values(), tried), 1.0
        deadline = time.time() + (self._run_config.disturb_s or math.inf)
        for number in range(1, len(left) + 1):
            began, self._earlier = time.time(), report
            if report.unfinished or not left or (number > 1 and deadline - began < _LEAST_ROUND_S):
                break
            chosen = self._fitting(left, tried, (deadline - began) / pace)
            self._done = set()
            ids = frozenset(each.id for each in chosen)
            report = execute(replace(self._run_config, round=Round(number, ids, deadline)), self)
            tried.update(self._done)
            write_tried(self._run_config.out, self._history)
            left = [each for each in left if each.id not in self._done]
            if not (spent_s := sum(self._cost_s(each) for each in chosen if each.id in self._done)):
                break
            pace = (time.time() - began) / spent_s
        return report

    def note(self, case: CaseResult, sites: Mapping[str, Site]) -> None:
        if case.outcome != Outcome.PASSED or case.intermittent:
            return
        scenario = case.scenario_id
        patterns = [
            point or "*"
            for cases, point in map(split_point, self._run_config.only or ["*"])
            if is_match(case.id, cases) or is_match(scenario, cases)
        ]
        for digest, site in sites.items():
            for candidate in (Candidate(case, Point(fault, site)) for fault in site.faults):
                if any(is_match(str(candidate.point), pattern) for pattern in patterns):
                    equal = scenario, format_gates(case.gates), candidate.point.fault, digest
                    # Of equivalent faults, keep the lowest id, so that the choice does not depend on timing.
                    known = self._candidates.get(equal, candidate)
                    self._candidates[equal] = min(known, candidate, key=lambda each: each.id)

    def joined(self, report: Report) -> Report:
        """Add a round's results to the earlier ones. A fault that never fired is counted, but not listed."""
        earlier = self._earlier
        if not earlier:
            return replace(report, disturbance=Disturbed(points=len(self._candidates), tried=0, fired=0))
        assert earlier.disturbance
        self._done = {each.id for each in report.scenarios if not (each.had_no_time or each.is_unfinished)}
        kept = [each for each in report.scenarios if not (each.had_no_time or each.never_fired)]
        counts = Disturbed(
            points=len(self._candidates),
            tried=earlier.disturbance["tried"] + len(self._done),
            fired=earlier.disturbance["fired"] + sum(bool(each.fault) for each in kept),
        )
        clusters, scenarios = earlier.clusters + report.clusters, earlier.scenarios + kept
        return replace(earlier, clusters=clusters, scenarios=scenarios, disturbance=counts)

    def _fitting(self, left: list[Candidate], tried: Counter[str], seconds: float) -> list[Candidate]:
        """Choose faults that fit in `seconds`, only from the least tried, since pytest reorders a round."""
        due = [each for each in left[:_MOST_IN_A_ROUND] if tried[each.id] == tried[left[0].id]]
        count = sum(total_s <= seconds for total_s in accumulate(map(self._cost_s, due)))
        return due[: max(count, self._workers)]

    def _cost_s(self, candidate: Candidate) -> float:
        return (candidate.case.duration_s + _ADDED_S) / self._workers
