"""The fake storage back end: a pool on each node, and the capacity objects that publish it."""

import threading
from collections import Counter
from collections.abc import Collection

from conformance.api import kinds, objects
from conformance.backends.nodes.protocol import Topology
from conformance.backends.scope import Scope
from conformance.backends.storage.protocol import StorageClass
from conformance.history import format as entries


class Pools:
    def __init__(self, scope: Scope, nodes: Topology, storage_class: StorageClass, tracking: bool) -> None:
        self._client, self._recorder, self._namespace = scope.fakes_client, scope.recorder, scope.namespace
        self._nodes, self._tracking = nodes, tracking
        self._storage_class, self._driver = storage_class.name, storage_class.driver
        self._lock = threading.RLock()
        self._sizes: dict[str, int] = {}
        self._volumes: dict[str, tuple[str, int]] = {}
        self._used: Counter[str] = Counter()
        self._published: dict[str, str] = {}

    def resize(self, node: str, size: int) -> None:
        with self._lock:
            self._recorder.record(entries.POOL, storage_class=self._storage_class, node=node, bytes=size)
            self._sizes[node] = size
            self.publish(node)

    def remove(self, node: str) -> None:
        with self._lock:
            self._sizes.pop(node, None)
            if name := self._published.pop(node, None):
                self._client.delete(kinds.CAPACITY.path(self._namespace, name))

    def free(self, node: str) -> int:
        with self._lock:
            return max(self._sizes.get(node, 0) - self._used[node], 0)

    def emptiest(self, nodes: Collection[str] | None = None) -> str | None:
        """Return the node with the most room, of these or else of all."""
        with self._lock:
            return max(
                (each for each in self._sizes if nodes is None or each in nodes), key=self.free, default=None
            )

    def take(self, volume: str, node: str, size: int) -> str | None:
        """The node that has the volume, or None for lack of room. Like CreateVolume, it is idempotent."""
        with self._lock:
            if volume not in self._volumes:
                if size > self.free(node):
                    return None
                self._volumes[volume] = (node, size)
                self._used[node] += size
                self.publish(node)
            holder, _ = self._volumes[volume]
            return holder

    def give_back(self, volume: str) -> None:
        with self._lock:
            if taken := self._volumes.pop(volume, None):
                node, size = taken
                self._used[node] -= size
                self.publish(node)

    def publish(self, node: str) -> None:
        with self._lock:
            self._write(node)

    def _write(self, node: str) -> None:
        if not self._tracking or node not in self._sizes:
            return
        free = str(self.free(node))
        room = {"capacity": free, "maximumVolumeSize": free}
        if node in self._published:
            self._client.patch(kinds.CAPACITY.path(self._namespace, self._published[node]), room)
            return
        labels = {
            "csi.storage.k8s.io/drivername": self._driver,
            "csi.storage.k8s.io/managed-by": "external-provisioner",
        }
        manifest = {
            "metadata": {"generateName": "csisc-", "labels": labels},
            "storageClassName": self._storage_class,
            "nodeTopology": {"matchLabels": self._nodes.topology(node)},
            **room,
        }
        self._published[node] = objects.name(self._client.create(kinds.CAPACITY, manifest, self._namespace))
