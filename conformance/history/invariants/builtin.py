"""The invariants that the suite checks in every case.

They run over the whole history after the scenario. Bindings and device allocations that the scenario made
itself, without the scheduler, are exempt. If a watch may have missed changes, each invariant that reads that
kind makes the case an error.

ResourceClaims are recorded only from the scenario's first `world.devices()` or its first handle of one, and
without them the two invariants about devices check nothing. On an existing cluster, ResourceSlices and
CSINodes are also recorded only from their first handle, so `devices-not-overdrawn` and `volume-limits-kept`
usually check nothing there.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.selectors import matches_node, pinned_values
from conformance.api.watch import ADDED, DELETED
from conformance.base.components import API_SERVER, program_of
from conformance.base.gates import CLEAR, gate_name
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants.base import Binding, BindingInvariant, Invariant
from conformance.history.invariants.devices import DeviceGivenOnce, DevicesNotOverdrawn
from conformance.history.invariants.held import (
    HostPortGivenOnce,
    InlineDiskGivenOnce,
    SinglePodClaimGivenOnce,
    VolumeLimitsKept,
)

_MANY_NODES = {"ReadWriteMany", "ReadOnlyMany"}


class NoComponentCrashed(Invariant):
    """A control-plane process or the autoscaler ends only when the scenario stops it.

    The scheduler and the controller manager run with KUBE_CACHE_MUTATION_DETECTOR, so they crash if they
    change an object of their informers. It looks once a second, so it can miss that in a short case. It is
    off under load and with questions, where it would cost too much.
    """

    name = "no-component-crashed"
    demand = "to keep running"

    def on_entry(self, entry: Entry) -> None:
        if entry["type"] == entries.COMPONENT and entry["state"] == entries.CRASHED:
            self.found.append(f"Expected {entry['name']} to keep running, but it {entry['detail']}")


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
    """The scheduler never binds a pod that takes a node's total requests above its allocatable."""

    name = "nodes-not-overcommitted"
    demand = "to be given at most"
    reads = (kinds.POD, kinds.NODE)

    def __init__(self) -> None:
        super().__init__()
        self._residents: dict[str, dict[str, objects.Resources]] = defaultdict(dict)
        self._loads: list[tuple[Binding, objects.Resources]] = []

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        if kind == kinds.NODE:
            self.remember(kind, item, item.get("status", {}).get("allocatable", {}))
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
            # After an in-place resize, the scheduler may know either size, so count the smaller one.
            old, new = residents[uid], _asked_of_node(item)
            residents[uid] = {name: min(old[name], new.get(name, Decimal())) for name in old}

    def _load_known_to(self, binding: Binding, wanted: objects.Resources) -> objects.Resources:
        """Sum the node's requests, without pods that a scenario bound too late for the scheduler to see."""
        known = [
            requests
            for uid, requests in self._residents[binding.node].items()
            if self.bindings[uid].is_known_to(binding)
        ]
        return {name: sum((each.get(name, Decimal()) for each in known), Decimal()) for name in wanted}

    def violations(self) -> Iterator[str]:
        for binding, load in self._loads:
            offers = self.possibly_seen(binding, kinds.NODE, binding.node)
            for resource, amount in load.items():
                most = max((objects.quantity(offer.get(resource, 0)) for offer in offers), default=Decimal())
                if amount > most:
                    yield (
                        f"Expected {binding.node} to be given at most {most.normalize():f} {resource}, "
                        f"but binding pod {binding.pod} took it to {amount.normalize():f}."
                    )


def _asked_of_node(pod: Object) -> objects.Resources:
    """Return a pod's requests, without the extended resources that a ResourceClaim provides."""
    mappings = pod.get("status", {}).get("extendedResourceClaimStatus", {}).get("requestMappings", [])
    served = {each["resourceName"] for each in mappings}
    return {name: amount for name, amount in objects.pod_requests(pod).items() if name not in served}


class BoundPodsNotNominated(Invariant):
    """While ClearingNominatedNodeNameAfterBinding is on everywhere, no bound pod gets a nominatedNodeName."""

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


class ClaimsBoundFirst(BindingInvariant):
    """The scheduler binds a pod only after all of the pod's PVCs are bound."""

    name = "claims-bound-first"
    demand = "to stay unbound until claim"
    reads = (kinds.POD, kinds.CLAIM)

    def violations(self) -> Iterator[str]:
        for binding in self.scheduler_bindings():
            for claim in binding.claims:
                if not self.volumes_before(binding, claim):
                    yield (
                        f"Expected pod {binding.pod} to stay unbound until claim {claim} was bound, "
                        f"but it was bound to {binding.node} first."
                    )


class PodBesideVolumes(BindingInvariant):
    """A bound pod's node satisfies the node affinity of its volumes."""

    name = "pod-beside-volumes"
    demand = "to be bound where volume"
    reads = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.NODE)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        super().on_change(kind, change, item)
        if kind == kinds.VOLUME:
            self.remember(kind, item, objects.node_affinity(item))
        elif kind == kinds.NODE:
            self.remember(kind, item, objects.labels(item))

    def violations(self) -> Iterator[str]:
        for binding in self.scheduler_bindings():
            for volumes in filter(None, (self.volumes_before(binding, claim) for claim in binding.claims)):
                volume, affinities = volumes[-1], []
                for candidate in [volume] if self._one_clock else volumes:
                    affinities += self.possibly_seen(binding, kinds.VOLUME, candidate)
                if affinities and not any(
                    affinity is None or matches_node(affinity, binding.node, labels)
                    for affinity in affinities
                    for labels in self.possibly_seen(binding, kinds.NODE, binding.node)
                ):
                    yield (
                        f"Expected pod {binding.pod} to be bound where volume {volume} can be used, "
                        f"but it was bound to {binding.node}, which the volume's node affinity excludes."
                    )


class VolumeGivenOnce(Invariant):
    """No volume is bound to two claims at a time."""

    name = "volume-given-once"
    demand = "to be given to one claim"
    reads = (kinds.CLAIM,)

    def __init__(self) -> None:
        super().__init__()
        self._holders: dict[str, set[tuple[str, str]]] = defaultdict(set)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        volume, claim = objects.bound_volume(item), (objects.namespace(item), objects.name(item))
        if not volume:
            return
        holders = self._holders[volume]
        if change == DELETED or objects.phase(item) == "Lost":
            holders.discard(claim)
        elif claim not in holders:
            if holders:
                self.found.append(
                    f"Expected volume {volume} to be given to one claim, "
                    f"but it was bound to {min(holders)[1]} and to {claim[1]} at once."
                )
            holders.add(claim)


class PoolsNotOverdrawn(Invariant):
    """The suite's own provisioner never exceeds a pool: the capacity of one StorageClass on one node.

    A violation is a fault of the suite, so the case is an error.
    """

    name = "pools-not-overdrawn"
    demand = "to give at most"
    reads = (kinds.VOLUME,)
    judges_suite = True

    def __init__(self) -> None:
        super().__init__()
        # This is the largest size that each pool has had, since shrinking a pool deletes no volume.
        self._size: dict[tuple[str, str], int] = {}
        self._drawn: dict[str, int] = {}
        self._used: Counter[tuple[str, str]] = Counter()

    def on_entry(self, entry: Entry) -> None:
        if entry["type"] == entries.POOL:
            pool = (entry["storage_class"], entry["node"])
            self._size[pool] = max(entry["bytes"], self._size.get(pool, 0))

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        spec, uid = item["spec"], objects.uid(item)
        if objects.PROVISIONED_BY not in objects.annotations(item):
            return
        node = next(pinned_values(objects.node_affinity(item) or {}), "")
        pool = (spec.get("storageClassName", ""), node)
        if change == DELETED or objects.is_terminating(item):
            self._used[pool] -= self._drawn.pop(uid, 0)
        elif pool in self._size and uid not in self._drawn:
            self._drawn[uid] = int(objects.quantity(spec["capacity"]["storage"]))
            self._used[pool] += self._drawn[uid]
            if self._used[pool] > self._size[pool]:
                self.found.append(
                    f"Expected the pool on {node} to give at most {self._size[pool]} bytes, "
                    f"but volume {objects.name(item)} took it to {self._used[pool]}."
                )


class VolumeAttachedOnce(Invariant):
    """A single-node volume gets no second VolumeAttachment until the deletion of the first was requested.

    The detach need not have finished. After a detach error, a timeout or a restart, the attach/detach
    controller relies on the CSI driver to refuse a second attach, and that may be deliberate.
    """

    name = "volume-attached-once"
    demand = "to be detached from"
    reads = (kinds.ATTACHMENT, kinds.VOLUME)

    def __init__(self) -> None:
        super().__init__()
        self._shared: set[str] = set()
        self._nodes: dict[str, set[str]] = defaultdict(set)
        self._doubled: list[tuple[str, str, str]] = []

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        spec = item["spec"]
        if kind == kinds.VOLUME:
            if _MANY_NODES.intersection(spec["accessModes"]):
                self._shared.add(objects.name(item))
        elif volume := spec["source"].get("persistentVolumeName"):
            nodes, node = self._nodes[volume], spec["nodeName"]
            if change == ADDED and nodes - {node}:
                self._doubled.append((volume, min(nodes - {node}), node))
            if change == DELETED or objects.is_terminating(item):
                nodes.discard(node)
            elif objects.is_attached(item):
                nodes.add(node)

    def violations(self) -> Iterator[str]:
        for volume, first, second in self._doubled:
            if volume not in self._shared:
                yield (
                    f"Expected single-node volume {volume} to be detached from {first} first, "
                    f"but it got an attachment to {second}."
                )


INVARIANTS: tuple[type[Invariant], ...] = (
    NoComponentCrashed,
    ClaimsBoundFirst,
    PodBesideVolumes,
    VolumeGivenOnce,
    VolumeAttachedOnce,
    BoundOnce,
    NodesNotOvercommitted,
    HostPortGivenOnce,
    InlineDiskGivenOnce,
    SinglePodClaimGivenOnce,
    VolumeLimitsKept,
    DeviceGivenOnce,
    DevicesNotOverdrawn,
    BoundPodsNotNominated,
    PoolsNotOverdrawn,
)
