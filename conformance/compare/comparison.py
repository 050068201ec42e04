"""`conformance compare`: sorts the cases and measurements of two runs by how they have changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from conformance.base.errors import UsageError
from conformance.compare.cases import Change, change_of
from conformance.compare.comparison_figures import ComparedFigure, Judgement, compared_figures
from conformance.results.model import FAILING, UNJUDGED, CaseResult, ExitCode, Report


class Heading(StrEnum):
    REGRESSIONS = "Regressions"
    CHANGED_FAILURES = "Red in both runs, in different ways"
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


_SECTIONS = {
    Change.REGRESSED: Heading.REGRESSIONS,
    Change.FAILS_DIFFERENTLY: Heading.CHANGED_FAILURES,
    Change.STILL_RED: Heading.STILL_RED,
    Change.UNTRIED_DEFECT: Heading.NEW_DEFECTS,
    Change.LISTED_RACE: Heading.RACES,
    Change.FIXED: Heading.FIXES,
    Change.NEWLY_SKIPPED: Heading.NEW_SKIPS,
    Change.MISSING: Heading.MISSING,
    Change.OTHER: Heading.OTHERS,
    Judgement.REGRESSED: Heading.REGRESSIONS,
    Judgement.TOO_FEW_RUNS: Heading.TOO_FEW_RUNS,
    Judgement.TOO_NOISY: Heading.TOO_NOISY,
}
NOT_JUDGED = (Heading.CHANGED_FAILURES, Heading.TOO_FEW_RUNS, Heading.TOO_NOISY)
FAIL_ON = ("missing", "skipped", "known-defect", "error", "failed")
_FAILED_ON = {Heading.MISSING: "missing", Heading.NEW_SKIPS: "skipped", Heading.NEW_DEFECTS: "known-defect"}


class Compared(NamedTuple):
    """One case, or one of its measurements, in both runs."""

    name: str
    old: CaseResult | None
    new: CaseResult | None
    figure: ComparedFigure | None = None


@dataclass
class Comparison:
    before: Report
    after: Report
    fail_on: Collection[str] = ()
    judged_in_both: int = 0
    sections: dict[Heading, list[Compared]] = field(default_factory=lambda: {each: [] for each in Heading})

    @property
    def tripped(self) -> list[str]:
        """Return the values of --fail-on that apply to at least one case."""
        occurring = {name for section, name in _FAILED_ON.items() if self.sections[section]}
        for each in (*self.sections[Heading.STILL_RED], *self.sections[Heading.CHANGED_FAILURES]):
            occurring.add("failed" if each.new and each.new.outcome in FAILING else "error")
        return [name for name in FAIL_ON if name in self.fail_on and name in occurring]

    @property
    def has_failed(self) -> bool:
        return bool(self.sections[Heading.REGRESSIONS] or self.tripped)

    @property
    def exit_code(self) -> ExitCode:
        if self.has_failed:
            return ExitCode.FAILED
        return ExitCode.SETUP if any(self.sections[each] for each in NOT_JUDGED) else ExitCode.OK


def compare(
    before: Report, after: Report, tolerance_percent: float | None = None, fail_on: Collection[str] = ()
) -> Comparison:
    comparison = Comparison(before, after, fail_on)
    old_cases, new_cases = _by_name(before, after)
    if not old_cases.keys() & new_cases.keys():
        raise UsageError(
            "The two runs have no case in common. Compare runs of the same selection; "
            "if one tested several releases, both must have some minor version in common."
        )
    for name in sorted(old_cases.keys() | new_cases.keys()):
        old, new = old_cases.get(name), new_cases.get(name)
        if section := _SECTIONS.get(change_of(old, new)):
            comparison.sections[section].append(Compared(name, old, new))
        if old and new:
            comparison.judged_in_both += old.outcome not in UNJUDGED and new.outcome not in UNJUDGED
            for figure in compared_figures(old, new, tolerance_percent):
                if figure.judgement in _SECTIONS or figure.has_changed:
                    section = _SECTIONS.get(figure.judgement, Heading.MEASUREMENTS)
                    comparison.sections[section].append(Compared(name, old, new, figure))
    return comparison


def _by_name(*reports: Report) -> Iterator[dict[str, CaseResult]]:
    """Key each run's cases by id. With several releases, add the minor, or the patch if that is ambiguous."""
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
