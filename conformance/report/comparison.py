"""What changed between two runs."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from conformance.base.errors import UsageError
from conformance.report.model import FAILING, GREEN, RED, UNJUDGED, CaseResult, Outcome, Report

_RACING = {Outcome.PASSED, Outcome.KNOWN_DEFECT}
_MORE_IS_BETTER = re.compile(r"(?<!writes)_per_(s|second|min|minute)($|\.)|^throughput|^bound$")


class Section(StrEnum):
    REGRESSIONS = "Regressions"
    STILL_RED = "Red in both runs"
    NEW_DEFECTS = "Known defects in cases that had not run"
    FIXES = "Fixes"
    NEW_SKIPS = "New skips"
    MISSING = "No longer run"
    RACES = "Races that both releases have"
    OTHERS = "Other changes"
    MEASUREMENTS = "Changed measurements"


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
            for worse_by, change in _measured(name, old, new):
                is_too_much = tolerance_percent is not None and worse_by > tolerance_percent
                comparison.sections[Section.REGRESSIONS if is_too_much else Section.MEASUREMENTS].append(
                    change
                )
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


def _measured(name: str, old: CaseResult, new: CaseResult) -> Iterator[tuple[float, Change]]:
    """Each changed figure, and by how many percent it is worse."""
    old_figures, new_figures = old.figures, new.figures
    for key in sorted(old_figures.keys() | new_figures.keys()):
        before, after = old_figures.get(key), new_figures.get(key)
        if before == after:
            continue
        old_text, new_text = ("not measured" if each is None else f"{each:.10g}" for each in (before, after))
        change = Change(f"{name}: {key}", old_text, new_text)
        if before is None or after is None:
            yield 0, change
            continue
        # Rounded, so that 1 to 1.1 is within 10 %.
        rise = round(100 * (after - before) / abs(before), 9) if before else math.copysign(math.inf, after)
        worse_by = -rise if _MORE_IS_BETTER.search(key) else rise
        amount = f"{abs(rise):.1f} % " if before else ""
        yield worse_by, change._replace(note=amount + ("worse" if worse_by > 0 else "better"))
