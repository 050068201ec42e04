"""Describes a known defect for an operator: its severity, its trigger, and what to do about it."""

from dataclasses import dataclass, field
from typing import Protocol

from conformance.base.data import cluster_data
from conformance.base.gates import Gates, format_gates, gate_name
from conformance.base.versions import Version
from conformance.results.defects import UNREPORTED, Defect
from conformance.results.model import KnownAs

UNRATED = "unrated"
SEVERITIES = ("critical", "high", UNRATED, "medium", "low")
"""The worst comes first. An unrated defect ranks high, since it is not known to be harmless."""


class Features(Protocol):
    """What is on and off in a release under the user's settings."""

    def is_off(self, gate: str) -> bool: ...

    def is_disabled(self, controller: str) -> bool: ...

    def takes(self, gates: Gates) -> bool: ...


@dataclass
class DefectNote:
    id: str
    summary: str
    severity: str = UNRATED
    effect: str = ""
    trigger: str = ""
    lasts: str = ""
    workaround: str = ""
    fixed_in: str = ""
    upstream: str = ""
    """The link to the upstream bug report, if there is one."""
    gates: list[str] = field(default_factory=list)
    gates_off: list[str] = field(default_factory=list)
    """The needed gates that are off unless a scenario turns them on."""
    controllers_off: list[str] = field(default_factory=list)
    """The needed controllers that run only if a scenario asks for them."""

    @property
    def advice(self) -> str:
        sentences = []
        if off := [*self.gates_off, *self.controllers_off]:
            verb = "is" if len(off) == 1 else "are"
            sentences.append(f"It cannot affect you, because {' and '.join(off)} {verb} off.")
        elif self.gates:
            sentences.append(f"It needs {' and '.join(self.gates)} on.")
        if self.effect:
            sentences.append(f"{self.effect} That lasts {self.lasts}.")
        if self.trigger:
            sentences.append(f"It is triggered by {self.trigger}.")
        sentences.append(self.workaround or "No workaround is known.")
        sentences.append(f"Fixed in {self.fixed_in}." if self.fixed_in else "No fix is known.")
        return " ".join(sentences)

    def in_brief(self) -> KnownAs:
        """Return the part of the note that report.json stores."""
        return KnownAs(
            id=self.id,
            summary=self.summary,
            severity=self.severity,
            advice=self.advice,
            upstream=self.upstream,
            gates_off=self.gates_off,
            controllers_off=self.controllers_off,
            gates=self.gates,
        )


def rank_of(severity: str) -> int:
    return SEVERITIES.index(severity if severity in SEVERITIES else UNRATED)


def can_be_met(defect: Defect, features: Features) -> bool:
    """Return whether every gate and controller that the defect needs is on."""
    return not any([*map(features.is_off, defect.gates), *map(features.is_disabled, defect.controllers)])


def note_on(defect: Defect, release: Version | None, features: Features) -> DefectNote:
    terms = cluster_data("defect-terms")
    effect = terms["effects"].get(defect.effect, {})
    triggers = [terms["triggers"][each]["words"] for each in defect.triggers]
    cure = f"Run with {format_gates(defect.cure)}." if defect.cure and features.takes(defect.cure) else ""
    return DefectNote(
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
