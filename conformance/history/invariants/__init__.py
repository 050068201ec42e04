"""Checks what must hold in every scenario, as a pure function of its history."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from conformance.api import kinds
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants.base import Invariant
from conformance.history.invariants.builtin import INVARIANTS as INVARIANTS
from conformance.history.invariants.own import UsersInvariant


@dataclass(frozen=True)
class Violation:
    invariant: str
    text: str
    is_failure: bool
    """True if Kubernetes is at fault. False if the suite is, or if the invariant could not be judged."""

    def __str__(self) -> str:
        first, newline, rest = self.text.partition("\n")
        return f"{first} (invariant {self.invariant}){newline}{rest}"


def check(history: Iterable[Entry], own: Sequence[type[Invariant]] = ()) -> list[Violation]:
    """Run the suite's invariants and the user's `own` in one pass. An empty list means that all hold."""
    invariants: list[Invariant | UsersInvariant] = [each() for each in INVARIANTS]
    invariants += map(UsersInvariant, own)
    gaps: dict[str, str] = {}
    recorded = {kind.name for kind in (*entries.ALWAYS_RECORDED, kinds.EVENT)}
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
        if entry["type"] == entries.END:
            recorded = set(entry.get("kinds", recorded))
        for invariant in invariants:
            invariant.on_entry(entry)
    return [finding for invariant in invariants for finding in _findings(invariant, gaps, recorded)]


def _findings(
    invariant: Invariant | UsersInvariant, gaps: dict[str, str], recorded: set[str]
) -> list[Violation]:
    for kind in invariant.reads:
        if kind.name not in recorded and invariant.needs_every_kind:
            text = f"Cannot judge, since {kind.plural} were not recorded. Rerun the case with --invariants."
            return [Violation(invariant.name, text, is_failure=False)]
        if kind.name in gaps:
            text = f"Cannot judge, since the record of {kind.plural} has a gap: {gaps[kind.name]}"
            return [Violation(invariant.name, text, is_failure=False)]
    texts = dict.fromkeys(invariant.violations())
    if isinstance(invariant, UsersInvariant) and invariant.trouble:
        return [Violation(invariant.name, invariant.trouble, is_failure=False)]
    return [Violation(invariant.name, text, is_failure=not invariant.judges_suite) for text in texts]
