"""Makes one result from the several runs that --repeat makes of a case."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence

from conformance.results.model import FAILING, UNFINISHED, UNJUDGED, CaseResult, Outcome

# The run whose outcome comes first here gives the result its reason and its bundle.
_PRIORITY = ("failed", "error", "known-defect", "skipped", "fixed", "passed")


def folded(runs: Sequence[CaseResult]) -> CaseResult:
    finished = [run for run in runs if not run.is_unfinished]
    if len(runs) == 1 or not finished:
        return runs[0]
    counts = Counter(run.outcome for run in finished)
    result = dataclasses.replace(
        min(finished, key=lambda run: _PRIORITY.index(run.outcome)),
        runs={outcome.value: counts[outcome] for outcome in Outcome if counts[outcome]},
        kubectl=next((run.kubectl for run in finished if run.kubectl), None),
        samples=_samples(finished),
    )
    is_listed_race = result.intermittent and counts.keys() == {Outcome.PASSED, Outcome.KNOWN_DEFECT}
    if len(counts) > 1 and not is_listed_race:
        result.reason = f"Its runs differ ({result.tally}): {result.reason}"
        result.outcome, result.skip = Outcome.FLAKY.value, None
    if len(finished) < len(runs) and result.outcome not in FAILING:
        told = f"Only {len(finished)} of its {len(runs)} runs were made ({result.tally})."
        result.reason = f"{UNFINISHED}\n{told}\n{result.reason}".strip()
        result.outcome, result.skip, result.is_unfinished = Outcome.ERROR.value, None, True
    return result


def _samples(runs: Sequence[CaseResult]) -> dict[str, list[float]]:
    samples = defaultdict(list)
    for run in runs:
        if run.outcome not in UNJUDGED:
            for name, value in run.figures.items():
                samples[name].append(value)
    return dict(samples)
