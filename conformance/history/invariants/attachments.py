"""Invariants about attachments."""

from collections import defaultdict
from collections.abc import Iterator

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.watch import ADDED, DELETED
from conformance.history.invariants.base import Invariant

_MANY_NODES = {"ReadWriteMany", "ReadOnlyMany"}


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
