"""Puts the result of one case into words."""

from collections.abc import Sequence
from pathlib import Path

from conformance.results.defects import Defect
from conformance.results.model import CaseResult, Outcome

_MOST_EXCUSED = 3


def with_defect(message: str, outcome: Outcome, defect: Defect | None, departures: Sequence[str]) -> str:
    """Add what a listed defect means for this outcome. `departures` names the user's own settings."""
    if not defect:
        return message
    if outcome == Outcome.KNOWN_DEFECT:
        return f"{defect}\n{message}"
    if outcome == Outcome.FAILED:
        return f"{message}\nThis is not, or not only, the known defect, which reads: {defect.fails[0]}"
    cause = f", which may be due to the setting of {', '.join(departures)}" if departures else ""
    return f"A listed defect did not show{cause}: {defect}"


def with_fault(reason: str, fault: str, excused: Sequence[str]) -> str:
    """Add the fault that --disturb injected, and the unmet expectations that were excused after it."""
    lines = [f"Not counted after it: {each}" for each in excused[:_MOST_EXCUSED]]
    return "\n".join([reason, f"The fault: {fault}", *lines]).strip()


def explanation(case: CaseResult, out: Path = Path()) -> str:
    """Return the case's reason, the command that reruns it, and the path of its bundle under `out`."""
    bundle = f"\nBundle: {out / case.bundle}" if case.bundle else ""
    return f"{case.reason}\nRerun: {case.rerun}{bundle}"
