"""Faults at the writes of some cases, for the time that is left."""

from itertools import accumulate
from random import Random

from conformance.base.ids import split_point
from conformance.base.text import count_of
from conformance.qualify.commands import Commands, NotRun
from conformance.qualify.model import Item, Qualification
from conformance.qualify.regressions import Outcomes, Regressions
from conformance.results.model import Outcome

# The first plays, the end of the last round, and the repeats of a failure need time too.
_KEPT_S, _SHARE_FOR_POINTS = 45, 0.6
# A round first starts its workers and their clusters.
_LEAST_S = 30
_LONGEST_CASE_S = 10


def disturb(
    commands: Commands, old: Outcomes, new: Outcomes, regressions: Regressions, found: Qualification
) -> None:
    if (seconds := (commands.left_s - _KEPT_S) * _SHARE_FOR_POINTS) < _LEAST_S:
        raise NotRun("No time was left. Give more --minutes.")
    seconds = _LEAST_S if found.is_selection else seconds
    passed = [
        case
        for case in new.cases.values()
        if case.outcome == Outcome.PASSED and not case.intermittent and case.duration_s < _LONGEST_CASE_S
    ]
    # Other cases each time, so that repeated qualifications add up.
    Random().shuffle(passed)
    chosen = passed[: max(sum(total <= seconds / 2 for total in accumulate(e.duration_s for e in passed)), 1)]
    if not chosen:
        raise NotRun("No case has passed that could be disturbed.")
    sample = count_of(len(chosen))
    arguments = [
        *new.build.arguments,
        f"--disturb-seconds={seconds:.0f}",
        *(f"--only={e.id}" for e in chosen),
    ]
    report = commands.run("disturbed", f"Disturbing {sample} on {new.build.name}", arguments)
    if not (counts := report.disturbance) or not counts["fired"]:
        raise NotRun("No fault fired in the time that was left. See disturbed.log.")
    summary = f"A fault fired at {counts['fired']} of the {counts['points']:,} points of {sample}."
    found.checked.append(Item("disturbances", summary))
    if errors := report.counts[Outcome.ERROR] - len(report.unfinished):
        found.not_checked.append(Item("disturbed-errors", f"{errors} disturbed cases could not be judged."))
    cases = {case.id: case for case in report.scenarios}
    # A point of a case that the old side skips has nothing to be compared with.
    skipped = {
        name: before
        for name in cases
        if (before := old.cases.get(split_point(name)[0])) and before.outcome == Outcome.SKIPPED
    }
    regressions.judge_failures(Outcomes(old.build, skipped), Outcomes(new.build, cases))
