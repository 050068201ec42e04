"""Pairs the cases that --flip-gate has run with a gate off and on, and finds those that differ."""

from typing import NamedTuple

from conformance.base.gates import gate_name
from conformance.compare.cases import Change, change_of
from conformance.results.model import GREEN, UNJUDGED, CaseResult, Report


class FlipPair(NamedTuple):
    case: str
    version: str
    off: str
    on: str
    """The outcomes with the gate off and on."""


def flip_pairs(report: Report) -> dict[FlipPair, bool]:
    """Return each case that ran both ways, and whether the gate changes its outcome."""
    sides: dict[tuple[str, str], dict[bool, CaseResult]] = {}
    for case in report.scenarios:
        if case.flip and "without" not in case.flip:
            sides.setdefault((case.flip["case"], case.version), {})[case.flip["on"]] = case
    pairs = {}
    for (name, version), pair in sorted(sides.items()):
        off, on = pair.get(False), pair.get(True)
        # Two skips or two errors do not show that the gate makes no difference.
        if off and on and not (off.outcome == on.outcome and on.outcome in UNJUDGED):
            pairs[FlipPair(name, version, off.outcome, on.outcome)] = _differs(off, on)
    return pairs


def flip_differences(report: Report) -> list[FlipPair]:
    return [pair for pair, differs in flip_pairs(report).items() if differs]


def _differs(off: CaseResult, on: CaseResult) -> bool:
    """Return whether the gate changes the outcome. A known race counts only if it needs this gate."""
    change = change_of(off, on)
    if change == Change.LISTED_RACE:
        return bool(on.flip and on.defect and gate_name(on.flip["gate"]) in on.defect.gates)
    return change not in (Change.SAME, Change.STILL_RED) and not {off.outcome, on.outcome} <= GREEN
