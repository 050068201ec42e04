"""Classifies how a case differs between an old and a new run, for `compare`, `qualify` and --flip-gate."""

from enum import Enum, auto

from conformance.compare.failures import signature
from conformance.compare.races import Tally, is_worse
from conformance.results.model import FAILING, GREEN, RED, CaseResult, Outcome


class Change(Enum):
    SAME = auto()
    REGRESSED = auto()
    """The case fails or errors only in the new run, fails more often there, or newly shows a known defect."""
    FAILS_DIFFERENTLY = auto()
    """The case fails or has an error in both runs, but not in the same way."""
    STILL_RED = auto()
    UNTRIED_DEFECT = auto()
    """A known defect shows in a case that the old run skipped, lacked or could not judge."""
    LISTED_RACE = auto()
    """A race that is a known defect of both releases has shown in only one of the runs."""
    FIXED = auto()
    NEWLY_SKIPPED = auto()
    MISSING = auto()
    OTHER = auto()


def change_of(old: CaseResult | None, new: CaseResult | None) -> Change:
    if new is None:
        return Change.MISSING
    if new.outcome in RED:
        # An error counts as a regression. Otherwise a run that was killed would seem to have none.
        return _change_of_red(old, new) if old and old.outcome in RED else Change.REGRESSED
    before, after = old.outcome if old else None, new.outcome
    if before == after:
        return Change.SAME
    if after == Outcome.SKIPPED:
        return Change.NEWLY_SKIPPED if old else Change.SAME
    if old and old.intermittent and new.intermittent and {before, after} <= {*GREEN, Outcome.KNOWN_DEFECT}:
        return Change.LISTED_RACE
    if after == Outcome.KNOWN_DEFECT and before not in FAILING:
        return Change.REGRESSED if before in GREEN else Change.UNTRIED_DEFECT
    if after in GREEN and before in (*FAILING, Outcome.KNOWN_DEFECT):
        return Change.FIXED
    return Change.OTHER


def _change_of_red(old: CaseResult, new: CaseResult) -> Change:
    if old.outcome == new.outcome == Outcome.ERROR:
        return Change.STILL_RED
    if is_worse(Tally.of(new, Outcome.FAILED), Tally.of(old, Outcome.FAILED)):
        return Change.REGRESSED
    if Outcome.ERROR in (old.outcome, new.outcome) or signature(old) != signature(new):
        return Change.FAILS_DIFFERENTLY
    return Change.STILL_RED
