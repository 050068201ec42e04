"""What changed between two runs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from conformance.base.errors import UsageError
from conformance.report.model import CaseResult, Outcome, Report

_GOOD = (Outcome.PASSED, Outcome.FIXED)
_SEVERITY: dict[str, int] = {
    **dict.fromkeys(_GOOD, 0),
    Outcome.KNOWN_DEFECT: 1,
    # An error counts, or a run that was killed would compare clean.
    **dict.fromkeys((Outcome.FAILED, Outcome.FLAKY, Outcome.ERROR), 2),
}
_RATE = re.compile(r"_per_(s|second|min|minute)$")


class Section(StrEnum):
    REGRESSIONS = "Regressions"
    FIRST_FAILURES = "Failing where they first ran"
    FIXES = "Fixes"
    NEW_SKIPS = "New skips"
    MISSING = "No longer run"
    RACES = "Races that both releases have"
    OTHERS = "Other changes"
    MEASUREMENTS = "Changed measurements"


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
    in_both: int = 0
    sections: dict[Section, list[Change]] = field(default_factory=lambda: {each: [] for each in Section})

    @property
    def has_regressed(self) -> bool:
        return bool(self.sections[Section.REGRESSIONS])


def compare(before: Report, after: Report, tolerance_percent: float | None = None) -> Comparison:
    comparison = Comparison(before, after)
    old_cases, new_cases = _by_name(before, after)
    comparison.in_both = len(old_cases.keys() & new_cases.keys())
    if not comparison.in_both:
        raise UsageError(
            "The two runs have no case in common. Compare runs of the same selection; "
            "where one is a matrix, both must have some minor."
        )
    for name in sorted(old_cases.keys() | new_cases.keys()):
        old, new = old_cases.get(name), new_cases.get(name)
        if section := _section(old, new):
            comparison.sections[section].append(_change(name, old, new))
        if old and new:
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
    if old and old.outcome == new.outcome:
        return None
    if new.outcome == Outcome.SKIPPED:
        return Section.NEW_SKIPS if old else None
    if old is None or old.outcome == Outcome.SKIPPED:
        return Section.OTHERS if new.outcome in _GOOD else Section.FIRST_FAILURES
    if (
        old.intermittent
        and new.intermittent
        and {old.outcome, new.outcome} == {Outcome.PASSED, Outcome.KNOWN_DEFECT}
    ):
        return Section.RACES
    if _SEVERITY[new.outcome] > _SEVERITY[old.outcome]:
        return Section.REGRESSIONS
    if old.outcome == Outcome.ERROR:
        # It was never judged, so there is nothing to have fixed or broken.
        return Section.OTHERS if new.outcome in _GOOD else Section.FIRST_FAILURES
    return Section.FIXES if new.outcome in _GOOD and old.outcome not in _GOOD else Section.OTHERS


def _change(name: str, old: CaseResult | None, new: CaseResult | None) -> Change:
    cases = [case for case in (new, old) if case]
    note = next((case.headline for case in cases if case.headline and case.outcome not in _GOOD), "")
    before, after = (case.outcome if case else "not run" for case in (old, new))
    return Change(name, before, after, note, tuple(dict.fromkeys(link for c in cases for link in c.upstream)))


def _measured(name: str, old: CaseResult, new: CaseResult) -> Iterator[tuple[float, Change]]:
    """Each changed figure, and by how many percent it is worse. More is worse, except of a rate."""
    for key in sorted(old.measurements.keys() | new.measurements.keys()):
        before, after = old.measurements.get(key), new.measurements.get(key)
        if before == after:
            continue
        old_text, new_text = ("not measured" if each is None else f"{each:.10g}" for each in (before, after))
        change = Change(f"{name}: {key}", old_text, new_text)
        if before is None or after is None:
            yield 0, change
            continue
        # Rounded, so that 1 to 1.1 is within 10 %.
        rise = round(100 * (after - before) / abs(before), 9) if before else math.copysign(math.inf, after)
        worse_by = -rise if _RATE.search(key) else rise
        amount = f"{abs(rise):.1f} % " if before else ""
        yield worse_by, change._replace(note=amount + ("worse" if worse_by > 0 else "better"))
