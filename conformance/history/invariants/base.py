"""Defines the base classes of invariants: rules that must hold in the recorded history of every case.

Watches of different kinds arrive in any order. So an invariant gathers small facts in one pass, each with
its resource version, and compares across kinds only at the end. With one etcd, resource versions order
changes across kinds. An existing cluster may have several etcds, so there an invariant assumes that the
scheduler may have seen any version of an object of another kind.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from conformance.api import kinds, objects
from conformance.api.fields import Rule
from conformance.api.kinds import Kind, Object
from conformance.api.watch import ADDED, DELETED
from conformance.history import format as entries
from conformance.history.format import Entry


class Invariant:
    """A rule that must hold in the history of every case. --invariants FILE adds the subclasses in a file.

    Append a sentence to `found` for each violation, or `assert`. Changes of different kinds arrive in any
    order, so to compare them, gather facts and yield the sentences from `violations`.
    """

    name: ClassVar[str]
    demand: ClassVar[str]
    """A phrase in each violation's text. A known defect matches only if it quotes this phrase or `name`."""
    reads: ClassVar[tuple[Kind, ...]] = ()
    """The kinds that `on_change` gets. If the watch on one of them missed changes, the case is an error."""
    needs_every_kind: ClassVar[bool] = True
    """False if the invariant has nothing to judge, and so holds, where one of those kinds is not recorded."""
    keeps: ClassVar[Rule] = None
    """Extra fields of those kinds to keep in the redacted history.jsonl, as in {"spec": {"size": True}}."""
    judges_suite: ClassVar[bool] = False
    """True if a violation is the suite's own error, and not a failure of Kubernetes."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        """Handle one watch event for an object whose kind is in `reads`."""

    def on_entry(self, entry: Entry) -> None:
        """Handle one history entry that is not a watch event. history/format.py lists the types."""

    def violations(self) -> Iterator[str]:
        """Yield a sentence for each violation, which says what was expected and what was seen."""
        yield from self.found


@dataclass(frozen=True)
class Binding:
    namespace: str
    pod: str
    node: str
    claims: tuple[str, ...]
    created_at: int
    bound_at: int
    by_scheduler: bool

    def is_known_to(self, later: "Binding") -> bool:
        """Return False if a scenario bound this pod too late for the scheduler to know it for `later`."""
        return self.by_scheduler or self.bound_at < later.created_at


class BindingInvariant(Invariant):
    """An invariant about the moment at which pods are bound."""

    def __init__(self) -> None:
        super().__init__()
        self._created_at: dict[str, int] = {}
        self._by_hand: set[str] = set()
        self._one_clock = True
        self._values: dict[str, list[tuple[int, Any]]] = defaultdict(list)
        """For the path of each object, the values that were remembered, with their resource versions."""
        self.bindings: dict[str, Binding] = {}

    def on_entry(self, entry: Entry) -> None:
        if entry["type"] == entries.HAND_BINDING:
            self._by_hand.add(entry["uid"])
        elif entry["type"] == entries.HEADER:
            self._one_clock = entry.get("one_clock", True)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        if kind == kinds.CLAIM:
            self.remember(kind, item, None if change == DELETED else objects.bound_volume(item))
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

    def remember(self, kind: Kind, item: Object, value: object) -> None:
        """Keep the one value that this invariant needs from this version of an object."""
        values = self._values[kind.path_of(item)]
        if not values or values[-1][1] != value:
            values.append((objects.version(item), value))

    def possibly_seen(self, binding: Binding, kind: Kind, name: str) -> list[Any]:
        """Return each remembered value of an object that the scheduler may have seen when it bound a pod."""
        first, last = (binding.created_at, binding.bound_at) if self._one_clock else (0, sys.maxsize)
        values = self._values[kind.path(binding.namespace, name)]
        before = [value for version, value in values if version <= first]
        return before[-1:] + [value for version, value in values if first < version <= last]

    def surely_seen(self, binding: Binding, kind: Kind, name: str) -> set[Any]:
        """Return the values of `possibly_seen`, or none if the scheduler may not have known of the object."""
        values = self._values[kind.path(binding.namespace, name)]
        is_newer = self._one_clock and values and values[0][0] > binding.created_at
        return set() if is_newer else set(self.possibly_seen(binding, kind, name))

    def volumes_before(self, binding: Binding, claim: str) -> list[str]:
        """Return the PVs that the PVC had until the pod was bound. Only a recreated PVC has several."""
        return list(filter(None, self.possibly_seen(binding, kinds.CLAIM, claim)))
