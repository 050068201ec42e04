"""Settles the outcomes that depend on several results: a case's repeats, and a scenario's other cases."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from conformance.base.gates import format_gates
from conformance.render.reasons import AVOIDED_BY_GATES, RUNS_DIFFER, RUNS_MISSING
from conformance.results.model import FAILING, UNJUDGED, CaseResult, Outcome

# Among a case's repeats, the one whose outcome is first in this list supplies the reason and evidence.
_PRIORITY = ("failed", "error", "known-defect", "skipped", "fixed", "passed")


def folded(runs: Sequence[CaseResult]) -> CaseResult:
    """Return one result for the runs that --repeat made of a case."""
    finished = [run for run in runs if not run.is_unfinished]
    if len(runs) == 1 or not finished:
        return runs[0]
    counts = Counter(run.outcome for run in finished)
    result = replace(
        min(finished, key=lambda run: _PRIORITY.index(run.outcome)),
        runs={outcome.value: counts[outcome] for outcome in Outcome if counts[outcome]},
        kubectl=next((run.kubectl for run in finished if run.kubectl), None),
        samples={},
    )
    for run in finished:
        if run.outcome not in UNJUDGED:
            for name, value in run.figures.items():
                result.samples.setdefault(name, []).append(value)
    is_listed_race = result.intermittent and counts.keys() == {Outcome.PASSED, Outcome.KNOWN_DEFECT}
    if len(counts) > 1 and not is_listed_race:
        result.reason = RUNS_DIFFER.format(case=result)
        result.outcome, result.skip = Outcome.FLAKY.value, None
    if len(finished) < len(runs) and result.outcome not in FAILING:
        result.reason = RUNS_MISSING.format(made=len(finished), planned=len(runs), case=result).strip()
        result.outcome, result.skip, result.is_unfinished = Outcome.ERROR.value, None, True
    if result.outcome != Outcome.KNOWN_DEFECT:
        result.defect = None
    return result


def without_false_fixes(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """Turn `fixed` into `passed` if the same scenario still shows the defect with other gates."""
    shown: dict[tuple[str, str], set[str]] = defaultdict(set)
    for case in cases:
        if case.outcome == Outcome.KNOWN_DEFECT:
            shown[case.scenario_id, case.version].add(format_gates(case.gates))
    settled = list(cases)
    for index, case in enumerate(cases):
        others = shown[case.scenario_id, case.version] - {format_gates(case.gates)}
        if case.outcome == Outcome.FIXED and others:
            reason = AVOIDED_BY_GATES.format(gates=min(others))
            settled[index] = replace(case, outcome=Outcome.PASSED.value, reason=reason)
    return settled
