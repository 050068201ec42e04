"""The pools of fake storage, one on each node or in each zone, and their CSIStorageCapacity objects."""

import threading
from collections import Counter
from collections.abc import Collection

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.protocol import StorageClass
from conformance.history import format as entries


class Pools:
    def __init__(self, scope: Scope, nodes: Nodes, storage_class: StorageClass, tracking: bool) -> None:
        self._client, self._recorder, self._namespace = scope.fakes_client, scope.recorder, scope.namespace
        self._nodes, self._tracking = nodes, tracking
        self._storage_class, self._driver = storage_class.name, storage_class.driver
        self._lock = threading.RLock()
        self._sizes: dict[str, int] = {}
        self._volumes: dict[str, tuple[str, int]] = {}
        self._used: Counter[str] = Counter()
        self._published: dict[str, str] = {}

    def topology(self, pool: str) -> dict[str, str]:
        return self._nodes.topology(pool)

    def resize(self, node: str, size: int) -> None:
        with self._lock:
            self._recorder.record(entries.POOL, storage_class=self._storage_class, node=node, bytes=size)
            self._sizes[node] = size
            self._publish(node)

    def remove(self, node: str) -> None:
        with self._lock:
            self._sizes.pop(node, None)
            if name := self._published.pop(node, None):
                self._client.delete(kinds.CAPACITY.path(self._namespace, name))

    def free(self, node: str) -> int:
        with self._lock:
            return max(self._sizes.get(node, 0) - self._used[node], 0)

    def emptiest(self, nodes: Collection[str] | None = None) -> str | None:
        """Return the node with the most free space, among `nodes` if they are given."""
        with self._lock:
            return max(
                (each for each in self._sizes if nodes is None or each in nodes), key=self.free, default=None
            )

    def take(self, claim: Object, node: str) -> Object | None:
        """Return the claim's volume, to be created, or None if there is no room. This is idempotent."""
        name, size = f"pvc-{objects.uid(claim)}", claim["spec"]["resources"]["requests"]["storage"]
        with self._lock:
            if name not in self._volumes:
                if (size_bytes := int(objects.quantity(size))) > self.free(node):
                    return None
                self._volumes[name] = (node, size_bytes)
                self._used[node] += size_bytes
                self._publish(node)
            pool, _ = self._volumes[name]
        volume = manifests.csi_volume(name, self._storage_class, size, self._driver, self.topology(pool))
        volume["metadata"]["annotations"] = {objects.PROVISIONED_BY: self._driver}
        volume["spec"]["claimRef"] = manifests.claim_reference(claim)
        return volume

    def give_back(self, volume: str) -> None:
        with self._lock:
            if taken := self._volumes.pop(volume, None):
                node, size = taken
                self._used[node] -= size
                self._publish(node)

    def _publish(self, node: str) -> None:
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
            "nodeTopology": {"matchLabels": self.topology(node)},
            **room,
        }
        self._published[node] = objects.name(self._client.create(kinds.CAPACITY, manifest, self._namespace))


class ZonalPools(Pools):
    """Has a pool in each zone. As with the real provisioner, a zone is published once it has had a node."""

    def topology(self, pool: str) -> dict[str, str]:
        return {objects.ZONE: pool}

    def resize(self, node: str, size: int) -> None:
        if zone := self._zone_of(node):
            super().resize(zone, size)

    def emptiest(self, nodes: Collection[str] | None = None) -> str | None:
        return super().emptiest(nodes and {zone for node in nodes if (zone := self._zone_of(node))})

    def take(self, claim: Object, node: str) -> Object | None:
        return super().take(claim, self._zone_of(node) or node)

    def _zone_of(self, node: str) -> str | None:
        found = self._client.get(kinds.NODE.path(name=node))
        return objects.labels(found).get(objects.ZONE) if found else None
