"""Fake storage with a pool in each zone, where the usual one has a pool on each node."""

from collections.abc import Collection

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.backends.nodes.protocol import Topology
from conformance.backends.storage.pools import Pools


class Zones:
    """A topology in which a zone stands where a node usually does."""

    def __init__(self, client: Client, nodes: Topology) -> None:
        self._client, self._nodes = client, nodes

    def of(self, node: str) -> str | None:
        found = self._client.get(kinds.NODE.path(name=node))
        return objects.labels(found).get(objects.ZONE) if found else None

    def topology(self, node: str) -> dict[str, str]:
        return {objects.ZONE: node}

    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        return self._nodes.reported_topology(driver, node)


class ZonalPools(Pools):
    """As with the real provisioner, a zone's pool is published only once the zone has had a node."""

    _nodes: Zones

    def resize(self, node: str, size: int) -> None:
        if zone := self._nodes.of(node):
            super().resize(zone, size)

    def emptiest(self, nodes: Collection[str] | None = None) -> str | None:
        return super().emptiest(nodes and {zone for node in nodes if (zone := self._nodes.of(node))})

    def take(self, volume: str, node: str, size: int) -> str | None:
        return super().take(volume, self._nodes.of(node) or node, size)
