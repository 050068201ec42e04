"""Invariants about pods and the nodes that they are given."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.resources import Resources, pod_requests
from conformance.api.watch import DELETED
from conformance.base.components import API_SERVER, program_of
from conformance.base.gates import CLEAR, gate_name
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants.base import Binding, BindingInvariant, Invariant, Versioned


class BoundOnce(BindingInvariant):
    """A pod keeps the node that it was first bound to."""

    name = "bound-once"
    demand = "to stay bound to"
    reads = (kinds.POD,)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        first = self.bindings.get(objects.uid(item))
        if first and objects.bound_node(item) != first.node:
            self.found.append(
                f"Expected pod {first.pod} to stay bound to {first.node}, "
                f"but its node became {objects.bound_node(item) or 'empty'}."
            )
        super().on_change(kind, change, item)


class NodesNotOvercommitted(BindingInvariant):
    """The scheduler never takes a node's requests past what it can allocate."""

    name = "nodes-not-overcommitted"
    demand = "to be given at most"
    reads = (kinds.POD, kinds.NODE)

    def __init__(self) -> None:
        super().__init__()
        self._allocatable: dict[str, Versioned[Object]] = defaultdict(Versioned)
        self._residents: dict[str, dict[str, Resources]] = defaultdict(dict)
        self._loads: list[tuple[Binding, Resources]] = []

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        if kind == kinds.NODE:
            allocatable = item.get("status", {}).get("allocatable", {})
            self._allocatable[objects.name(item)].set(objects.version(item), allocatable)
            return
        uid = objects.uid(item)
        was_bound = uid in self.bindings
        super().on_change(kind, change, item)
        if not (binding := self.bindings.get(uid)):
            return
        residents = self._residents[binding.node]
        if change == DELETED or objects.has_ended(item):
            residents.pop(uid, None)
        elif not was_bound:
            residents[uid] = _asked_of_node(item)
            if binding.by_scheduler:
                self._loads.append((binding, self._load_known_to(binding, residents[uid])))
        elif uid in residents and item["metadata"].get("generation") != 1:
            # The scheduler may not have heard that a pod has grown, but it may know that one has shrunk.
            now = _asked_of_node(item)
            residents[uid] = {
                name: min(old, now.get(name, Decimal())) for name, old in residents[uid].items()
            }

    def _load_known_to(self, binding: Binding, wanted: Resources) -> Resources:
        """Sum the node's requests, without pods that a scenario bound too late for the scheduler to see."""
        known = [
            requests
            for uid, requests in self._residents[binding.node].items()
            if self.bindings[uid].by_scheduler or self.bindings[uid].bound_at < binding.created_at
        ]
        return {name: sum((each.get(name, Decimal()) for each in known), Decimal()) for name in wanted}

    def violations(self) -> Iterator[str]:
        for binding, load in self._loads:
            offers = self._allocatable[binding.node].between(*self.span(binding))
            for resource, amount in load.items():
                most = max((objects.quantity(offer.get(resource, 0)) for offer in offers), default=Decimal())
                if amount > most:
                    yield (
                        f"Expected {binding.node} to be given at most {most.normalize():f} {resource}, "
                        f"but binding pod {binding.pod} took it to {amount.normalize():f}."
                    )


def _asked_of_node(pod: Object) -> Resources:
    """Return a pod's requests, without the extended resources that a ResourceClaim provides."""
    mappings = pod.get("status", {}).get("extendedResourceClaimStatus", {}).get("requestMappings", [])
    served = {each["resourceName"] for each in mappings}
    return {name: amount for name, amount in pod_requests(pod).items() if name not in served}


class BoundPodsNotNominated(Invariant):
    """While every API server's clearing gate is on, no bound pod comes to have a nomination."""

    name = "bound-pods-not-nominated"
    demand = "to have no nomination once bound"
    reads = (kinds.POD,)

    def __init__(self) -> None:
        super().__init__()
        self._clearing: dict[str, bool] = {}
        self._restarting: set[str] = set()
        self._suspect: list[str] = []
        """Violations seen during a restart. An API server serves for a moment before its gates are known."""
        self._leftovers: dict[str, str | None] = {}

    def on_entry(self, entry: Entry) -> None:
        if entry["type"] != entries.COMPONENT or program_of(name := entry["name"]) != API_SERVER:
            return
        if entry["state"] != entries.RUNNING:
            self._restarting.add(name)
            return
        self._restarting.discard(name)
        self._clearing[name] = entry["gates"].get(gate_name(CLEAR)) is True
        if not self._clearing[name]:
            self._suspect.clear()
        elif not self._restarting:
            self.found += self._suspect
            self._suspect.clear()

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        node, nominee = objects.bound_node(item), objects.nominated_node(item)
        if not node:
            return
        # A nomination left from a time when the gate was off may stay.
        is_clearing = self._clearing and all(self._clearing.values())
        if is_clearing and nominee and nominee != self._leftovers.get(objects.uid(item)):
            (self._suspect if self._restarting else self.found).append(
                f"Expected pod {objects.name(item)} to have no nomination once bound to {node}, "
                f"but it was nominated to {nominee}."
            )
        self._leftovers[objects.uid(item)] = nominee

    def violations(self) -> Iterator[str]:
        yield from (*self.found, *self._suspect)
