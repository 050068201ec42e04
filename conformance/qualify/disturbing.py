"""Injects faults into a sample of the cases that passed, for the time that is left."""

from collections.abc import Iterable
from itertools import accumulate
from random import Random

from conformance.base.text import count_of
from conformance.results.model import Outcome, Report
from conformance.runner.commands import Commands
from conformance.runner.side import Side
from conformance.verdict.evidence import Evidence, NotRun, QualifyStep, Why

# Time is kept back for the runs without a fault, for finishing the last round, and for repeating a failure.
_KEPT_S, _SHARE_FOR_POINTS = 45, 0.6
# A shorter round of fault injection would be spent on starting its workers and their clusters.
_LEAST_S, _USUAL_S = 30, 60
_USUAL_CASE_S, _LONGEST_CASE_S = 3, 10


def disturb(
    commands: Commands, side: Side, evidence: Evidence, selected: Iterable[str], spare_s: float | None
) -> Report | NotRun:
    """If the core profile has not run, the sample is taken from the `selected` case ids."""
    seconds = ((commands.left_s if spare_s is None else spare_s) - _KEPT_S) * _SHARE_FOR_POINTS
    if seconds < _LEAST_S:
        return NotRun(Why.NO_TIME)
    if evidence.only or spare_s is None:
        seconds = min(seconds, _LEAST_S if evidence.only else _USUAL_S)
    passed = [
        (case.id, case.duration_s)
        for case in (evidence.after.scenarios if isinstance(evidence.after, Report) else ())
        if case.outcome == Outcome.PASSED and not case.intermittent and case.duration_s < _LONGEST_CASE_S
    ]
    if not evidence.asks_for(QualifyStep.SCENARIOS):
        passed = [(id, _USUAL_CASE_S) for id in selected]
    if not passed:
        return NotRun(Why.NO_CASE_PASSED)
    # Each qualification samples different cases, so that repeated qualifications cover more of them.
    Random().shuffle(passed)
    fitting = sum(total <= seconds / 2 for total in accumulate(duration_s for _, duration_s in passed))
    only = [f"--only={id}" for id, _ in passed[: max(fitting, 1)]]
    doing = f"Injecting faults into {count_of(len(only))} on {side.name}"
    report = commands.run("disturbed", doing, [*side.arguments, f"--disturb-seconds={seconds:.0f}", *only])
    if isinstance(report, Report) and not (report.disturbance and report.disturbance["fired"]):
        return NotRun(Why.NO_FAULT_FIRED)
    return report
