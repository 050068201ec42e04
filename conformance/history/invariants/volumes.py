"""Invariants about claims, volumes and attachments."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.selectors import matches_node, pinned_values
from conformance.api.watch import ADDED, DELETED
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants.base import Binding, BindingInvariant, Invariant, Versioned

_MANY_NODES = {"ReadWriteMany", "ReadOnlyMany"}


class _ClaimInvariant(BindingInvariant):
    def __init__(self) -> None:
        super().__init__()
        self._volume_of: dict[tuple[str, str], Versioned[str | None]] = defaultdict(Versioned)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        super().on_change(kind, change, item)
        if kind == kinds.CLAIM:
            volume = None if change == DELETED else objects.bound_volume(item)
            self._volume_of[objects.namespace(item), objects.name(item)].set(objects.version(item), volume)

    def volumes_before(self, binding: Binding, claim: str) -> list[str]:
        """Return the claim's volumes up to the binding. There are several only if the claim was recreated."""
        return list(filter(None, self._volume_of[binding.namespace, claim].between(*self.span(binding))))


class ClaimsBoundFirst(_ClaimInvariant):
    """No pod is bound before all its claims are."""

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


class PodBesideVolumes(_ClaimInvariant):
    """A bound pod's node satisfies the node affinity of its volumes."""

    name = "pod-beside-volumes"
    demand = "to be bound where volume"
    reads = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.NODE)

    def __init__(self) -> None:
        super().__init__()
        self._affinity: dict[str, Versioned[Object | None]] = defaultdict(Versioned)
        self._labels: dict[str, Versioned[dict[str, str]]] = defaultdict(Versioned)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        super().on_change(kind, change, item)
        if kind == kinds.VOLUME:
            required = item["spec"].get("nodeAffinity", {}).get("required")
            self._affinity[objects.name(item)].set(objects.version(item), required)
        elif kind == kinds.NODE:
            self._labels[objects.name(item)].set(objects.version(item), objects.labels(item))

    def violations(self) -> Iterator[str]:
        for binding in self.scheduler_bindings():
            span = self.span(binding)
            for volumes in filter(None, (self.volumes_before(binding, claim) for claim in binding.claims)):
                volume = volumes[-1]
                candidates = [volume] if self._one_clock else volumes
                affinities = [
                    affinity for each in candidates for affinity in self._affinity[each].between(*span)
                ]
                if affinities and not any(
                    affinity is None or matches_node(affinity, binding.node, labels)
                    for affinity in affinities
                    for labels in self._labels[binding.node].between(*span)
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
    """A provisioner that the suite controls hands out no more than a node's pool holds."""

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
        node = next(pinned_values(spec.get("nodeAffinity", {}).get("required", {})), "")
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
    """A single-node volume is not sent to a second node before its detach from the first was asked for.

    It does not demand that the detach has ended. After a detach error, a timeout or a restart the
    controller leaves exclusivity to the driver, and that may be deliberate.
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
