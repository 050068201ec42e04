"""Running counts of many pods: which are bound, which claims were rejected, and what room is left."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.selectors import pinned_values


class Selection(NamedTuple):
    t: float
    claim: str
    node: str
    bytes: int


class Offer(NamedTuple):
    t: float
    bytes: int


class Placed(NamedTuple):
    claim: str
    node: str
    bytes: int


class ScaleStats:
    """Every time here is the moment at which a watch showed the change."""

    def __init__(self) -> None:
        self.pending: dict[str, float] = {}
        """Maps each pending pod to when it was first seen."""
        self.bound_at: list[float] = []
        self.latencies_s: list[float] = []
        self.rejected_at: list[float] = []
        self.volumes: dict[str, Placed] = {}
        self.provided: set[str] = set()
        """The claims that have a volume."""
        self.used: Counter[str] = Counter()
        """The bytes in use on each node."""
        self.offers: dict[str, list[Offer]] = defaultdict(list)
        self._selected: dict[str, Selection] = {}
        self._rejected: list[Selection] = []

    def on_change(self, t: float, kind: Kind, item: Object, gone: bool = False) -> None:
        name = objects.name(item)
        if kind == kinds.POD:
            self._on_pod(t, name, item, gone)
        elif kind == kinds.CLAIM:
            self._on_claim(t, name, item, gone)
        elif kind == kinds.VOLUME:
            self._on_volume(name, item, gone)
        elif kind == kinds.CAPACITY:
            for node in item.get("nodeTopology", {}).get("matchLabels", {}).values():
                self.offers[node].append(Offer(t, 0 if gone else int(objects.quantity(item["capacity"]))))

    def published(self, node: str) -> int | None:
        return self.offers[node][-1].bytes if self.offers.get(node) else None

    def was_rejected(self, claim: str, since: float) -> bool:
        recent = self._rejected[bisect_right(self.rejected_at, since) :]
        return any(selection.claim == claim for selection in recent)

    def needless_rejections(self, grace_s: float) -> Iterator[tuple[Selection, float]]:
        """Yield each rejection on a node long published as too small, with how long that was."""
        for selection in self._rejected:
            offers = self.offers.get(selection.node, [])
            known = bisect_right(offers, selection.t, key=lambda offer: offer.t)
            lacking_since = selection.t
            while known and offers[known - 1].bytes < selection.bytes:
                known -= 1
                lacking_since = offers[known].t
            if selection.t - lacking_since > grace_s:
                yield selection, selection.t - lacking_since

    def _on_pod(self, t: float, name: str, pod: Object, gone: bool) -> None:
        if gone:
            self.pending.pop(name, None)
        elif not objects.bound_node(pod):
            self.pending.setdefault(name, t)
        elif name in self.pending:
            self.bound_at.append(t)
            self.latencies_s.append(t - self.pending.pop(name))

    def _on_claim(self, t: float, name: str, claim: Object, gone: bool) -> None:
        node, earlier = objects.selected_node(claim), self._selected.get(name)
        if gone or claim["spec"].get("volumeName"):
            self._selected.pop(name, None)
        elif node and not (earlier and earlier.node == node):
            size = int(objects.quantity(claim["spec"]["resources"]["requests"]["storage"]))
            self._selected[name] = Selection(t, name, node, size)
        elif earlier and not node:
            self.rejected_at.append(t)
            self._rejected.append(self._selected.pop(name))

    def _on_volume(self, name: str, volume: Object, gone: bool) -> None:
        if gone or objects.is_terminating(volume):
            if placed := self.volumes.pop(name, None):
                self.used[placed.node] -= placed.bytes
                self.provided.discard(placed.claim)
        elif name not in self.volumes:
            spec = volume["spec"]
            node = next(pinned_values(spec.get("nodeAffinity", {}).get("required", {})), "")
            size = int(objects.quantity(spec["capacity"]["storage"]))
            placed = self.volumes[name] = Placed(objects.reserved_for(volume) or "", node, size)
            self.used[node] += size
            self.provided.add(placed.claim)
