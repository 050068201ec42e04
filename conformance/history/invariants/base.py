"""Defines an invariant, and the bookkeeping that several invariants share.

Watches of different kinds arrive in any order. So an invariant gathers small facts in one pass, each with
its resource version, and compares across kinds only at the end. One etcd makes those versions one clock.
On a cluster that may have several, the scheduler is assumed to have seen any version of another kind.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from conformance.api import kinds, objects
from conformance.api.fields import Rule
from conformance.api.kinds import Kind, Object
from conformance.api.watch import ADDED
from conformance.history import format as entries
from conformance.history.format import Entry

T = TypeVar("T")


class Invariant:
    name: ClassVar[str]
    demand: ClassVar[str]
    """Words in all of its violations. A known defect must quote them, or the name, to excuse a violation."""
    reads: ClassVar[tuple[Kind, ...]] = ()
    """The kinds that `on_change` gets. If the record of one has a gap, the invariant cannot be judged."""
    keeps: ClassVar[Rule] = None
    """Further fields of those kinds that a bundle must store, as in {"spec": {"size": True}}."""
    judges_suite: ClassVar[bool] = False
    """True if a violation is the suite's own error, and not a failure of Kubernetes."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        """Called for each change to a kind in `reads`."""

    def on_entry(self, entry: Entry) -> None:
        """Called for each entry that is not a change."""

    def violations(self) -> Iterator[str]:
        """Yield a sentence for each violation, which says what was expected and what was seen."""
        yield from self.found


class Versioned(Generic[T]):
    """Keeps the values that one field has had, by resource version."""

    def __init__(self) -> None:
        self._values: list[tuple[int, T]] = []

    def set(self, version: int, value: T) -> None:
        if not self._values or self._values[-1][1] != value:
            self._values.append((version, value))

    def between(self, first: int, last: int) -> list[T]:
        """Return every value that the field had between two versions. The scheduler may have seen any."""
        before = [value for version, value in self._values if version <= first]
        return before[-1:] + [value for version, value in self._values if first < version <= last]


@dataclass(frozen=True)
class Binding:
    namespace: str
    pod: str
    node: str
    claims: tuple[str, ...]
    created_at: int
    bound_at: int
    by_scheduler: bool


class BindingInvariant(Invariant):
    """An invariant about the moment at which pods are bound."""

    def __init__(self) -> None:
        super().__init__()
        self._created_at: dict[str, int] = {}
        self._by_hand: set[str] = set()
        self._one_clock = True
        self.bindings: dict[str, Binding] = {}

    def on_entry(self, entry: Entry) -> None:
        if entry["type"] == entries.HAND_BINDING:
            self._by_hand.add(entry["uid"])
        elif entry["type"] == entries.HEADER:
            self._one_clock = entry.get("one_clock", True)

    def span(self, binding: Binding) -> tuple[int, int]:
        """Return the range of resource versions that the scheduler may have seen when it bound the pod."""
        return (binding.created_at, binding.bound_at) if self._one_clock else (0, sys.maxsize)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        if kind != kinds.POD:
            return
        uid, version, node = objects.uid(item), objects.version(item), objects.bound_node(item)
        created_at = self._created_at.setdefault(uid, version)
        if node and uid not in self.bindings:
            by_scheduler = change != ADDED and uid not in self._by_hand
            claims = tuple(objects.claim_names(item))
            self.bindings[uid] = Binding(
                objects.namespace(item), objects.name(item), node, claims, created_at, version, by_scheduler
            )

    def scheduler_bindings(self) -> Iterator[Binding]:
        return (binding for binding in self.bindings.values() if binding.by_scheduler)
