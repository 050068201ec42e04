"""Fake storage's pools (the space on one node or in one zone), and their CSIStorageCapacity objects."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.loop import Fake
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.protocol import Pacing, StorageClass
from conformance.history import format as entries


class Pools:
    """The pools of one StorageClass. A zone's capacity is published once the zone has had a node."""

    def __init__(self, scope: Scope, nodes: Nodes, storage_class: StorageClass, tracking: bool) -> None:
        self._scope, self._client, self._namespace = scope, scope.fakes_client, scope.namespace
        self._nodes, self._tracking = nodes, tracking
        self._is_zonal = storage_class.topology_key == objects.ZONE
        self._class, self._driver = storage_class.name, storage_class.driver
        self._lock = threading.RLock()
        self._sizes: dict[str, int] = {}
        self._volumes: dict[str, tuple[str, int]] = {}
        self._used: Counter[str] = Counter()
        self._published: dict[str, str] = {}
        self._publish: Callable[[str], None] = self._write_capacity

    def pace(self, pacing: Pacing) -> None:
        """From now on, publish from a queue that merges a pool's changes, as external-provisioner does."""
        publisher = Fake(self._scope, "capacity publisher")

        def write(pool: str) -> None:
            next_at = time.monotonic() + 1 / pacing.writes_per_s
            self._write_capacity(pool)
            publisher.stopping.wait(next_at - time.monotonic())

        self._publish = lambda pool: publisher.queue(write, pool, pacing.delay_s)

    def resize(self, node: str, size: int) -> None:
        if not (pool := self._pool_of(node)):
            return
        with self._lock:
            self._scope.recorder.record(entries.POOL, storage_class=self._class, node=pool, bytes=size)
            self._sizes[pool] = size
            self._publish(pool)

    def remove(self, node: str) -> None:
        with self._lock:
            self._sizes.pop(node, None)
            if name := self._published.pop(node, None):
                self._client.delete(kinds.CAPACITY.path(self._namespace, name))

    def emptiest(self, nodes: Collection[str] | None = None) -> str | None:
        """Return the pool with the most free space, among those of `nodes` if they are given."""
        allowed = set(map(self._pool_of, nodes or ()))
        with self._lock:
            pools = (each for each in self._sizes if nodes is None or each in allowed)
            return max(pools, key=self._free, default=None)

    def take(self, claim: Object, place: str) -> Object | None:
        """Reserve space once per claim, and return its PV manifest. Return None if the pool lacks room."""
        name, size = f"pvc-{objects.uid(claim)}", claim["spec"]["resources"]["requests"]["storage"]
        pool = self._pool_of(place) or place
        with self._lock:
            if name not in self._volumes:
                if (size_bytes := int(objects.quantity(size))) > self._free(pool):
                    return None
                self._volumes[name] = (pool, size_bytes)
                self._used[pool] += size_bytes
                self._publish(pool)
            pool, _ = self._volumes[name]
        volume = manifests.csi_volume(name, self._class, size, self._driver, self._topology(pool))
        volume["metadata"]["annotations"] = {objects.PROVISIONED_BY: self._driver}
        volume["spec"]["claimRef"] = manifests.claim_reference(claim)
        return volume

    def give_back(self, volume: str) -> None:
        with self._lock:
            if taken := self._volumes.pop(volume, None):
                pool, size = taken
                self._used[pool] -= size
                self._publish(pool)

    def _pool_of(self, node: str) -> str | None:
        if not self._is_zonal:
            return node
        found = self._client.get(kinds.NODE.path(name=node))
        return objects.labels(found).get(objects.ZONE) if found else None

    def _topology(self, pool: str) -> dict[str, str]:
        return {objects.ZONE: pool} if self._is_zonal else self._nodes.topology(pool)

    def _free(self, pool: str) -> int:
        with self._lock:
            return max(self._sizes.get(pool, 0) - self._used[pool], 0)

    def _write_capacity(self, pool: str) -> None:
        if not self._tracking or pool not in self._sizes:
            return
        free = str(self._free(pool))
        room = {"capacity": free, "maximumVolumeSize": free}
        if pool in self._published:
            self._client.patch(kinds.CAPACITY.path(self._namespace, self._published[pool]), room)
            return
        labels = {
            "csi.storage.k8s.io/drivername": self._driver,
            "csi.storage.k8s.io/managed-by": "external-provisioner",
        }
        manifest = {
            "metadata": {"generateName": "csisc-", "labels": labels},
            "storageClassName": self._class,
            "nodeTopology": {"matchLabels": self._topology(pool)},
            **room,
        }
        self._published[pool] = objects.name(self._client.create(kinds.CAPACITY, manifest, self._namespace))
