"""Judges which known defects an upgrade adds, fixes or keeps, under the user's settings.

A defect is new if the new side has it with its gates and controllers on, and the old side does not. So an old
defect is new too if the upgrade turns its gate on by default. The gates are those that the components report
under the user's settings. If the scenarios have not run, the list of known defects alone decides.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from conformance.compare.races import Confirmation, Suspect
from conformance.results.model import GREEN, UNJUDGED, CaseResult, Outcome
from conformance.verdict.cases import Cases, core_pair
from conformance.verdict.evidence import Evidence, FailOn, ListedDefect, Listing, NotRun, Section, Why
from conformance.verdict.findings import Check, DefectFinding, Judged, Spared, Unchecked
from conformance.workloads.matching import Workloads


@dataclass(frozen=True)
class _OnSide:
    """One defect on one release: its known-defects entry, and the results of the cases that can show it."""

    listing: Listing | None
    judged: Cases
    shown: list[str]
    is_skipped: bool

    @property
    def can_be_met(self) -> bool:
        return bool(self.listing and self.listing.can_be_met)

    @property
    def has_passed(self) -> bool:
        return bool(self.judged) and all(case.outcome in GREEN for case in self.judged.values())

    def has_defect(self, other: "_OnSide") -> bool:
        """Return whether this release has the defect. For a race or unrun cases, its entry alone decides."""
        if not self.listing:
            return False
        if self.shown or self.listing.is_race or self.listing.is_of_other_patch or not self.has_passed:
            return True
        # Its cases passed, so the user's settings avoid it. Trust the entry if the other release shows it.
        return bool(other.shown) and all(case.outcome != Outcome.FIXED for case in self.judged.values())


def _on_side(defect: ListedDefect, listing: Listing | None, cases: Cases) -> _OnSide:
    own = {name: cases[name] for name in defect.cases if name in cases}
    return _OnSide(
        listing,
        {name: case for name, case in own.items() if case.outcome not in UNJUDGED},
        sorted(name for name, case in own.items() if listing and _shows(case, listing)),
        all(name in own and own[name].outcome == Outcome.SKIPPED for name in defect.cases),
    )


def _shows(case: CaseResult, listing: Listing) -> bool:
    # A --baseline from an older version of the suite names a defect by its summary, not by an id.
    names = (listing.note.id, listing.note.summary)
    return case.outcome == Outcome.KNOWN_DEFECT and case.defect is not None and case.defect.id in names


def _on_both(evidence: Evidence) -> Iterator[tuple[str, _OnSide, _OnSide]]:
    pair = core_pair(evidence)
    for each in [] if isinstance(evidence.defects, NotRun) else evidence.defects:
        yield each.id, _on_side(each, each.old, pair.old), _on_side(each, each.new, pair.new)


def suspected_defects(evidence: Evidence) -> dict[str, Suspect]:
    """Return one case of each defect that is listed for both releases but has shown only on the new one.

    A known race is included only under --gate, because it may need that gate although its entry omits it.
    """
    pair, suspects = core_pair(evidence), {}
    for id, old, new in _on_both(evidence):
        is_left_out = old.listing and (
            old.listing.is_of_other_patch or (old.listing.is_race and not evidence.gate)
        )
        names = [name for name in new.shown if name in old.judged]
        if names and old.can_be_met and not (old.shown or is_left_out):
            suspects[id] = pair.suspect(names[0], Outcome.KNOWN_DEFECT)
    return suspects


def judge_defects(evidence: Evidence, workloads: Workloads) -> Iterator[Judged]:
    if isinstance(evidence.defects, NotRun):
        yield Section.DOUBTS, Unchecked(Check.GATES, evidence.defects)
    only_on_new, still_open = set(), []
    for id, suspect in suspected_defects(evidence).items():
        repeats = evidence.repeats.get(suspect.name)
        if repeats and repeats.confirmation == Confirmation.WORSE:
            only_on_new.add(id)
        elif not repeats or (repeats.confirmation == Confirmation.OPEN and not repeats.is_whole):
            still_open.append(suspect.name)
    if still_open:
        yield Section.DOUBTS, Unchecked(Check.DEFECTS, NotRun(Why.NO_TIME), tuple(sorted(still_open)))
    found: list[tuple[Section, DefectFinding]] = []
    for id, old, new in _on_both(evidence):
        needs_the_gate = evidence.gate and new.shown and old.is_skipped
        could_be_met = old.can_be_met and id not in only_on_new and not needs_the_gate
        if not new.has_defect(old):
            if could_be_met and old.has_defect(new) and new.has_passed:
                found.append((Section.FIXED_DEFECTS, _finding(id, old, workloads)))
        elif not new.can_be_met:
            found.append((Section.DORMANT_DEFECTS, _finding(id, new, workloads)))
        else:
            finding = _finding(id, new, workloads)
            spared = why_spared(finding.listing, evidence, workloads)
            if not could_be_met:
                found.append((Section.NEW_DEFECTS, replace(finding, spared=spared)))
            elif old.listing and finding.listing.note.rank < old.listing.note.rank and not spared:
                found.append((Section.REMAINING_DEFECTS, replace(finding, spared=Spared.NOT_NEW)))
            else:
                found.append((Section.REMAINING_DEFECTS, finding))
    found.sort(key=lambda each: (each[1].workloads == [], each[1].listing.note.rank))
    yield from found
    for section, each in found:
        if each.spared:
            yield Section.WARNINGS, each
        elif section == Section.NEW_DEFECTS:
            yield Section.BLOCKERS, each


def why_spared(listing: Listing, evidence: Evidence, workloads: Workloads) -> Spared | None:
    """Return why a new defect is only a warning, or None if it blocks. One with no severity blocks."""
    if evidence.fail_on == FailOn.NEW_DEFECT:
        return None
    if workloads.rule_out(listing.triggers):
        return Spared.NO_WORKLOAD
    if listing.lacks_settings:
        return Spared.NO_SETTING
    # Whoever qualifies a gate means to use it.
    if listing.needs_new_feature and not (len(workloads) or evidence.gate):
        return Spared.NEW_FEATURE
    return Spared.LOW_SEVERITY if listing.note.severity == "low" else None


def _finding(id: str, side: _OnSide, workloads: Workloads) -> DefectFinding:
    assert side.listing
    shown_by = side.judged[side.shown[0]] if side.shown else None
    return DefectFinding(id, side.listing, shown_by, workloads.with_all(side.listing.triggers))
