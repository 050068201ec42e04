"""What changed between two runs."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median
from typing import NamedTuple

from conformance.base.errors import UsageError
from conformance.base.text import count_of
from conformance.compare.comparison_figures import ComparedFigure, Judgement, compared_figures
from conformance.results.model import FAILING, GREEN, RED, UNJUDGED, CaseResult, ExitCode, Outcome, Report

_RACING = {Outcome.PASSED, Outcome.KNOWN_DEFECT}


class Section(StrEnum):
    REGRESSIONS = "Regressions"
    TOO_FEW_RUNS = "Measurements with too few runs to judge"
    TOO_NOISY = "Measurements too noisy to judge"
    STILL_RED = "Red in both runs"
    NEW_DEFECTS = "Known defects in cases that had not run"
    FIXES = "Fixes"
    NEW_SKIPS = "New skips"
    MISSING = "No longer run"
    RACES = "Races that both releases have"
    OTHERS = "Other changes"
    MEASUREMENTS = "Changed measurements"


_JUDGED_AS = {
    Judgement.REGRESSED: Section.REGRESSIONS,
    Judgement.TOO_FEW_RUNS: Section.TOO_FEW_RUNS,
    Judgement.TOO_NOISY: Section.TOO_NOISY,
}
FAIL_ON = {
    "missing": (Section.MISSING, ()),
    "skipped": (Section.NEW_SKIPS, ()),
    "known-defect": (Section.NEW_DEFECTS, ()),
    "error": (Section.STILL_RED, (Outcome.ERROR,)),
    "failed": (Section.STILL_RED, FAILING),
}
"""What else may fail a comparison: a section, or only those of its cases that now have these outcomes."""


class Change(NamedTuple):
    case: str
    before: str
    after: str
    note: str = ""
    upstream: tuple[str, ...] = ()


@dataclass
class Comparison:
    before: Report
    after: Report
    fail_on: Collection[str] = ()
    judged_in_both: int = 0
    sections: dict[Section, list[Change]] = field(default_factory=lambda: {each: [] for each in Section})

    @property
    def has_regressed(self) -> bool:
        return bool(self.sections[Section.REGRESSIONS])

    @property
    def tripped(self) -> list[str]:
        """Those of `fail_on` that occur."""
        return [
            name
            for name, (section, outcomes) in FAIL_ON.items()
            if name in self.fail_on
            and any(not outcomes or c.after in outcomes for c in self.sections[section])
        ]

    @property
    def has_failed(self) -> bool:
        return self.has_regressed or bool(self.tripped)

    @property
    def exit_code(self) -> ExitCode:
        if self.has_failed:
            return ExitCode.FAILED
        is_open = self.sections[Section.TOO_FEW_RUNS] or self.sections[Section.TOO_NOISY]
        return ExitCode.SETUP if is_open else ExitCode.OK


def compare(
    before: Report, after: Report, tolerance_percent: float | None = None, fail_on: Collection[str] = ()
) -> Comparison:
    comparison = Comparison(before, after, fail_on)
    old_cases, new_cases = _by_name(before, after)
    if not old_cases.keys() & new_cases.keys():
        raise UsageError(
            "The two runs have no case in common. Compare runs of the same selection; "
            "where one is a matrix, both must have some minor."
        )
    for name in sorted(old_cases.keys() | new_cases.keys()):
        old, new = old_cases.get(name), new_cases.get(name)
        if section := _section(old, new):
            comparison.sections[section].append(_change(name, old, new))
        if old and new:
            comparison.judged_in_both += old.outcome not in UNJUDGED and new.outcome not in UNJUDGED
            for figure in compared_figures(old, new, tolerance_percent):
                if section := _section_of_figure(figure):
                    comparison.sections[section].append(_change_of_figure(name, figure))
    return comparison


def _by_name(*reports: Report) -> Iterator[dict[str, CaseResult]]:
    """Single releases are matched with each other. In a matrix a minor is, unless it has several patches."""
    is_matrix = any(len(report.versions) > 1 for report in reports)
    patches: dict[tuple[int, str], set[str]] = defaultdict(set)
    for side, report in enumerate(reports):
        for version in report.versions:
            patches[side, _minor(version)].add(version)
    ambiguous = {minor for (_, minor), versions in patches.items() if len(versions) > 1}

    def name(case: CaseResult) -> str:
        minor = _minor(case.version)
        return f"{case.id} on {case.version if minor in ambiguous else minor}" if is_matrix else case.id

    return ({name(case): case for case in report.scenarios} for report in reports)


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _section(old: CaseResult | None, new: CaseResult | None) -> Section | None:
    if new is None:
        return Section.MISSING
    before, after = old.outcome if old else None, new.outcome
    if after in RED:
        # An error counts, or a run that was killed would compare clean.
        return Section.STILL_RED if before in RED else Section.REGRESSIONS
    if before == after:
        return None
    if after == Outcome.SKIPPED:
        return Section.NEW_SKIPS if old else None
    if old and old.intermittent and new.intermittent and {before, after} == _RACING:
        return Section.RACES
    if after == Outcome.KNOWN_DEFECT and before not in FAILING:
        return Section.REGRESSIONS if before in GREEN else Section.NEW_DEFECTS
    is_fix = after in GREEN and before in (*FAILING, Outcome.KNOWN_DEFECT)
    return Section.FIXES if is_fix else Section.OTHERS


def _change(name: str, old: CaseResult | None, new: CaseResult | None) -> Change:
    cases = [case for case in (new, old) if case]
    note = next((case.headline for case in cases if case.headline and case.outcome not in GREEN), "")
    if new and new.outcome in GREEN and not (old and old.outcome in (*FAILING, Outcome.KNOWN_DEFECT)):
        note = new.meaning
    elif new and old and new.is_of_other_release and old.outcome in GREEN:
        note = f"No longer checked: {old.meaning} {note}"
    before, after = (case.outcome if case else "not run" for case in (old, new))
    return Change(name, before, after, note, tuple(dict.fromkeys(link for c in cases for link in c.links)))


def _section_of_figure(figure: ComparedFigure) -> Section | None:
    if section := _JUDGED_AS.get(figure.judgement):
        return section
    is_same = figure.before and figure.after and not figure.worse_by
    return None if is_same else Section.MEASUREMENTS


def _change_of_figure(case: str, figure: ComparedFigure) -> Change:
    notes = []
    if figure.before and figure.after and (worse_by := figure.worse_by):
        amount = f"{abs(worse_by):.1f} % " if math.isfinite(worse_by) else ""
        notes.append(amount + ("worse" if worse_by > 0 else "better"))
    if len(figure.before) > 1 or len(figure.after) > 1:
        notes.append(f"{_spread(figure.before)}, then {_spread(figure.after)}")
    before, after = (
        f"{median(each):.10g}" if each else "not measured" for each in (figure.before, figure.after)
    )
    return Change(f"{case}: {figure.name}", before, after, "; ".join(notes))


def _spread(values: Sequence[float]) -> str:
    runs = count_of(len(values), "run")
    return f"{min(values):.10g} to {max(values):.10g} in {runs}" if len(values) > 1 else runs
