"""Judges the cost step: what costs more, what grows faster, what leaks, and what broke under load."""

from collections.abc import Iterator

from conformance.base.ids import is_match
from conformance.compare.costs import CostFigure, Standing, cost_figures
from conformance.results.cost import Breach, CostResult, Hitch
from conformance.verdict.evidence import DeliberateChange, Evidence, NotRun, Section, Why
from conformance.verdict.findings import Check, CostFinding, CostTrouble, Judged, Unchecked

_SECTIONS = {
    Standing.REGRESSED: (Section.BLOCKERS, CostTrouble.REGRESSED),
    Standing.PROBABLY_REGRESSED: (Section.DOUBTS, CostTrouble.UNSURE),
    Standing.PROBABLY_WITHIN: (Section.NOT_CHECKED, CostTrouble.UNSURE),
}


def judge_cost(evidence: Evidence) -> Iterator[Judged]:
    if isinstance(result := evidence.cost, NotRun):
        is_optional = result.cause in (Why.OWN_SCHEDULER, Why.NOT_SELECTED)
        yield Section.NOT_CHECKED if is_optional else Section.DOUBTS, Unchecked(Check.COST, result)
    if not isinstance(result, CostResult):
        return
    for figure in cost_figures(result.series):
        yield from _of_figure(figure, explanation_of(figure, evidence))
    for breach in result.breaches:
        yield _section_of(breach), breach
    for each in result.unmeasured:
        yield Section.DOUBTS if each.hitch in (Hitch.FAILED, Hitch.NO_TIME) else Section.NOT_CHECKED, each
    if not result.series:
        yield Section.DOUBTS, Unchecked(Check.COST, NotRun(Why.SKIPPED))


def explanation_of(figure: CostFigure, evidence: Evidence) -> DeliberateChange | None:
    """Return the entry that lists this rise as deliberate, if the rise may be within what it allows."""
    for change in evidence.deliberate_changes:
        allowed = 1 + change.up_to / 100 if figure.rule.is_ratio else change.up_to
        is_named = not change.is_undone and any(is_match(figure.id, each) for each in change.costs)
        if is_named and figure.rise.low <= allowed:
            return change
    return None


def _of_figure(figure: CostFigure, change: DeliberateChange | None) -> Iterator[Judged]:
    if figure.standing in _SECTIONS:
        section, trouble = _SECTIONS[figure.standing]
        yield Section.CHANGES if change else section, CostFinding(figure.id, trouble, figure, change)
    if figure.grows_faster and not change:
        yield Section.WARNINGS, CostFinding(f"{figure.id}:growth", CostTrouble.GROWS_FASTER, figure)
    if figure.leaks_on_both:
        yield Section.WARNINGS, CostFinding(f"{figure.id}:both", CostTrouble.BOTH_LEAK, figure)


def _section_of(breach: Breach) -> Section:
    if not breach.is_judged:
        return Section.DOUBTS
    if not breach.on_new:
        return Section.CHANGES
    return Section.WARNINGS if breach.on_old else Section.BLOCKERS
