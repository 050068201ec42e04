"""Judges the cases that ran on both the old and the new release. defects.py judges their known defects."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from conformance.base.errors import SkipKind
from conformance.base.ids import split_point
from conformance.compare.cases import Change, change_of
from conformance.compare.flips import flip_differences
from conformance.compare.races import Confirmation, Suspect
from conformance.results.model import FAILING, GREEN, CaseResult, Outcome, Report
from conformance.verdict.evidence import Evidence, NotRun, Section, Why
from conformance.verdict.findings import CaseChange, ChangedCase, Check, Judged, RedCase, Unchecked

Cases = Mapping[str, CaseResult]

SECTION_OF = {
    Confirmation.WORSE: Section.BLOCKERS,
    Confirmation.ALIKE: Section.REMAINING_DEFECTS,
    Confirmation.DIFFERENT: Section.DOUBTS,
    Confirmation.OPEN: Section.DOUBTS,
}


class Pair(NamedTuple):
    """The results on the old and the new release, keyed by a case name that is the same on both."""

    old: Cases
    new: Cases

    def suspect(self, name: str, failure: Outcome, is_on_old: bool = False) -> Suspect:
        old_id = self.old[name].id if name in self.old else name
        return Suspect(
            name, old_id, self.new[name].id, (self.old if is_on_old else self.new)[name], failure, is_on_old
        )


def core_pair(evidence: Evidence) -> Pair:
    old, new = _by_name(evidence.before), _by_name(evidence.after)
    if evidence.gate:
        # A case that turns the gate on by itself does not run with the gate off.
        old = {name: replace(case, outcome=Outcome.SKIPPED) for name, case in new.items()} | old
    return Pair(old, new)


def disturbed_pair(evidence: Evidence) -> Pair:
    """Pair the new release's fault-injection cases with any that the old release skipped without a fault."""
    core, new = core_pair(evidence), _by_name(evidence.disturbed)
    skipped = {name for name, case in core.old.items() if case.outcome == Outcome.SKIPPED}
    return Pair({name: core.old[id] for name in new if (id := split_point(name)[0]) in skipped}, new)


def _by_name(report: Report | NotRun | None) -> dict[str, CaseResult]:
    cases = report.scenarios if isinstance(report, Report) else []
    return {case.flip["case"] if case.flip else case.id: case for case in cases}


def suspected_failures(pair: Pair) -> list[Suspect]:
    """Return the failures on the new side that may be races, so that only repeats can tell."""
    suspects = []
    for name, case in pair.new.items():
        before = pair.old[name].outcome if name in pair.old else None
        if case.outcome in FAILING and before not in (Outcome.SKIPPED, Outcome.FAILED):
            suspects.append(pair.suspect(name, Outcome.FAILED))
    return suspects


def suspected_fixes(evidence: Evidence) -> list[Suspect]:
    """Return the failures that a gate seems to fix. They may be races too."""
    pair = core_pair(evidence)
    failing = [name for name, case in pair.old.items() if evidence.gate and case.outcome in FAILING]
    fixed = [name for name in failing if name in pair.new and pair.new[name].outcome in GREEN]
    return [pair.suspect(name, Outcome.FAILED, is_on_old=True) for name in fixed]


def judge_failures(pair: Pair, evidence: Evidence) -> Iterator[Judged]:
    suspects = {each.name for each in suspected_failures(pair)}
    for name, case in pair.new.items():
        if case.outcome not in FAILING:
            continue
        id = f"{name}:unlisted" if name in evidence.listed_ids else name
        found = RedCase(id, case, change_of(pair.old.get(name), case))
        if name in suspects:
            if repeats := evidence.repeats.get(name):
                yield SECTION_OF[repeats.confirmation], replace(found, repeats=repeats)
        elif found.change == Change.REGRESSED:
            yield Section.BLOCKERS, found
        else:
            yield Section.REMAINING_DEFECTS if found.change == Change.STILL_RED else Section.DOUBTS, found
    if not_repeated := sorted(suspects - evidence.repeats.keys()):
        yield Section.DOUBTS, Unchecked(Check.REPEATS, NotRun(Why.NO_TIME), tuple(not_repeated))


def judge_run(id: Check, report: Report | NotRun) -> Iterator[Judged]:
    if isinstance(report, NotRun):
        yield Section.DOUBTS, Unchecked(id, report)
    elif errors := [case for case in report.scenarios if case.outcome == Outcome.ERROR]:
        why = NotRun(Why.NO_TIME) if report.unfinished else NotRun(Why.ERROR, errors[0].headline)
        yield Section.DOUBTS, Unchecked(id, why, tuple(case.id for case in errors))


def judge_coverage(report: Report) -> Iterator[Judged]:
    """Make the verdict `unknown` if most cases on the new release failed, had errors or were skipped."""
    cases = [each for each in report.scenarios if not each.is_of_other_release] or report.scenarios
    others = tuple(each.id for each in cases if each.outcome not in (*GREEN, Outcome.KNOWN_DEFECT))
    if 2 * len(others) > len(cases) or not cases:
        yield Section.DOUBTS, Unchecked(Check.COVERAGE, NotRun(Why.SKIPPED), others)


def judge_lifecycle(cases: list[CaseResult]) -> Iterator[Judged]:
    """Judge upgrade, skew and gate cases. Any failure blocks, and skipping them all gives `unknown`."""
    for case in cases:
        if case.outcome in FAILING:
            yield Section.BLOCKERS, RedCase(case.id, case)
        elif case.outcome == Outcome.ERROR:
            yield Section.DOUBTS, RedCase(case.id, case)
    if all(case.outcome == Outcome.SKIPPED for case in cases):
        yield Section.DOUBTS, RedCase(cases[0].id, cases[0])


def changes_between_releases(pair: Pair) -> Iterator[ChangedCase]:
    """Yield each scenario that passes on the old release and no longer applies to the new one."""
    told: set[str] = set()
    turn_gates_off = {case.scenario_id for case in pair.old.values() if not all(case.gates.values())}
    for name, new in pair.new.items():
        if name not in pair.old or new.scenario_id in told:
            continue
        old = pair.old[name]
        # A scenario also ends when a gate that it turns off is locked, which changes no behaviour.
        is_of_gate = (new.skip and new.skip.kind == SkipKind.GATE) or new.scenario_id in turn_gates_off
        if old.outcome in GREEN and new.outcome == Outcome.SKIPPED and not is_of_gate:
            told.add(new.scenario_id)
            yield ChangedCase(name, CaseChange.ENDS, old, new)


def changes_by_gate(pair: Pair, unconfirmed: set[str]) -> Iterator[ChangedCase]:
    both_ways = [*pair.new.values(), *pair.old.values()]
    for each in flip_differences(Report(scenarios=both_ways)):
        if each.case not in unconfirmed and Outcome.ERROR not in (each.off, each.on):
            yield ChangedCase(each.case, CaseChange.FLIPS, pair.old[each.case], pair.new[each.case])
