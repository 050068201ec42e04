"""The `reason` of a case, in words."""

from collections.abc import Sequence

from conformance.results.defects import Defect
from conformance.results.model import Outcome


def with_defect(message: str, outcome: Outcome, defect: Defect | None, departures: Sequence[str]) -> str:
    """Add what a listed defect means for this outcome. `departures` names the user's own settings."""
    if not defect:
        return message
    if outcome == Outcome.KNOWN_DEFECT:
        return f"{defect}\n{message}"
    if outcome == Outcome.FAILED:
        return f"{message}\nThis is not, or not only, the known defect, which reads: {defect.fails[0]}"
    if outcome == Outcome.FIXED:
        return f"A listed defect did not show: {defect}"
    return (
        f"A listed defect did not show, which may be due to the setting of {', '.join(departures)}: {defect}"
    )
