"""What must hold in every scenario, as a pure function of its history."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants import attachments, components, pods, volumes
from conformance.history.invariants.base import Invariant

INVARIANTS: tuple[type[Invariant], ...] = (
    components.NoComponentCrashed,
    volumes.ClaimsBoundFirst,
    volumes.PodBesideVolumes,
    volumes.VolumeGivenOnce,
    attachments.VolumeAttachedOnce,
    pods.BoundOnce,
    pods.NodesNotOvercommitted,
    pods.BoundPodsNotNominated,
    volumes.PoolsNotOverdrawn,
)


@dataclass(frozen=True)
class Violation:
    invariant: str
    text: str
    is_failure: bool
    """False when the suite is to blame, or could not judge."""

    def __str__(self) -> str:
        first, newline, rest = self.text.partition("\n")
        return f"{first} (invariant {self.invariant}){newline}{rest}"


def check(history: Iterable[Entry]) -> list[Violation]:
    """Run every invariant in one pass. No findings means that all of them hold."""
    invariants = [invariant() for invariant in INVARIANTS]
    gaps: dict[str, str] = {}
    readers = defaultdict(list)
    for invariant in invariants:
        for kind in invariant.reads:
            readers[kind.name].append((invariant, kind))
    for entry in history:
        if entry["type"] == entries.CHANGE:
            for invariant, kind in readers[entry["kind"]]:
                invariant.on_change(kind, entry["change"], entry["object"])
            continue
        if entry["type"] == entries.GAP:
            gaps.setdefault(entry["kind"], entry["reason"])
        for invariant in invariants:
            invariant.on_entry(entry)
    return [finding for invariant in invariants for finding in _findings(invariant, gaps)]


def _findings(invariant: Invariant, gaps: dict[str, str]) -> list[Violation]:
    for kind in invariant.reads:
        if kind.name in gaps:
            text = f"Cannot judge, since the record of {kind.plural} has a gap: {gaps[kind.name]}"
            return [Violation(invariant.name, text, is_failure=False)]
    texts = dict.fromkeys(invariant.violations())
    return [Violation(invariant.name, text, is_failure=not invariant.judges_suite) for text in texts]
