"""Puts the result of one case, and the known defect that it shows, into words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from conformance.base.data import cluster_data
from conformance.base.gates import Gates, format_gates, gate_name
from conformance.base.versions import Version
from conformance.results.defects import UNREPORTED, Defect
from conformance.results.model import UNRATED, CaseResult, DefectNote, Outcome

UNFINISHED = "The run ended before this case did."
RUNS_DIFFER = "Its runs differ ({case.tally}): {case.reason}"
RUNS_MISSING = UNFINISHED + "\nOnly {made} of its {planned} runs were made ({case.tally}).\n{case.reason}"
AVOIDED_BY_GATES = "This case's gates avoid a listed defect, which shows with {gates}."

_MOST_EXCUSED = 3


class Features(Protocol):
    """Tells which feature gates and controllers a release has on under the user's settings."""

    def is_off(self, gate: str) -> bool: ...

    def is_disabled(self, controller: str) -> bool: ...

    def takes(self, gates: Gates) -> bool: ...


def note_on(defect: Defect, release: Version | None, features: Features) -> DefectNote:
    """Describe a defect for an operator who runs this release with these features."""
    terms = cluster_data("defect-terms")
    effect = terms["effects"].get(defect.effect, {})
    triggers = [terms["triggers"][each]["words"] for each in defect.triggers]
    cure = f"Run with {format_gates(defect.cure)}." if defect.cure and features.takes(defect.cure) else ""
    note = DefectNote(
        id=defect.id,
        summary=defect.summary or defect.scenario,
        severity=effect.get("severity", UNRATED),
        effect=effect.get("words", ""),
        trigger=" and ".join(filter(None, [", ".join(triggers[:-1]), *triggers[-1:]])),
        lasts=effect.get("lasts", ""),
        workaround=" ".join(filter(None, [cure, defect.workaround or effect.get("workaround")])),
        fixed_in=str((release and defect.fix_after(release)) or ""),
        upstream="" if defect.upstream == UNREPORTED else defect.upstream,
        gates=list(dict.fromkeys(map(gate_name, defect.gates))),
        gates_off=list(dict.fromkeys(gate_name(gate) for gate in defect.gates if features.is_off(gate))),
        controllers_off=list(filter(features.is_disabled, defect.controllers)),
    )
    return replace(note, advice=" ".join(_advice(note)))


def _advice(note: DefectNote) -> Iterator[str]:
    if off := note.features_off:
        yield f"It cannot affect you, because {' and '.join(off)} {'is' if len(off) == 1 else 'are'} off."
    elif note.gates:
        yield f"It needs {' and '.join(note.gates)} on."
    if note.effect:
        yield f"{note.effect} That lasts {note.lasts}."
    if note.trigger:
        yield f"It is triggered by {note.trigger}."
    yield note.workaround or "No workaround is known."
    yield f"Fixed in {note.fixed_in}." if note.fixed_in else "No fix is known."


def with_defect(message: str, outcome: Outcome, defect: Defect | None, departures: Sequence[str]) -> str:
    """Add to the message what a known defect means for this outcome. `departures` are the user's settings."""
    if not defect:
        return message
    if outcome == Outcome.KNOWN_DEFECT:
        return f"{defect}\n{message}"
    if outcome == Outcome.FAILED:
        return f"{message}\nThis is not, or not only, the known defect, which reads: {defect.fails[0]}"
    cause = f", which may be due to the setting of {', '.join(departures)}" if departures else ""
    return f"A listed defect did not show{cause}: {defect}"


def with_fault(reason: str, fault: str, excused: Sequence[str]) -> str:
    """Add to `reason` the fault that --disturb injected, and the failed expectations that were ignored."""
    lines = [f"Not counted after it: {each}" for each in excused[:_MOST_EXCUSED]]
    return "\n".join([reason, f"The fault: {fault}", *lines]).strip()


def explanation(case: CaseResult, out: Path = Path()) -> str:
    """Return the case's reason, its rerun command, and the path of its evidence folder (bundle) in `out`."""
    bundle = f"\nBundle: {out / case.bundle}" if case.bundle else ""
    return f"{case.reason}\nRerun: {case.rerun}{bundle}"
