"""Fake storage: a pool on each node or in each zone, and a fake provisioner."""

from dataclasses import replace

from conformance.api import objects
from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.protocol import Nodes, Topology
from conformance.backends.scope import Scope
from conformance.backends.storage.bulk import BulkProvisioner, PacedPools
from conformance.backends.storage.classes import create_class
from conformance.backends.storage.pools import Pools
from conformance.backends.storage.protocol import StorageBackend, StorageClass, StorageRequest
from conformance.backends.storage.provisioner import FakeProvisioner
from conformance.backends.storage.zones import ZonalPools, Zones


class FakeStorage(StorageBackend):
    def __init__(self, scope: Scope, nodes: Nodes, client: NamespacedClient) -> None:
        self._scope, self._nodes, self._client = scope, nodes, client

    def storage_class(self, request: StorageRequest) -> StorageClass:
        scope, nodes = self._scope, self._nodes
        made = create_class(scope, nodes, self._client, request, topology_key=objects.ZONE * request.zonal)
        if request.bulk:
            paced = PacedPools(scope, nodes, made, request.publishes)
            for node in nodes.names:
                paced.resize(node, request.pool_bytes)
            paced.pace(*request.bulk)
            scope.cleanup.callback(paced.stop)
            BulkProvisioner(scope, nodes, made, paced)
            return made
        places: Topology = Zones(scope.fakes_client, nodes) if request.zonal else nodes
        pools = (ZonalPools if request.zonal else Pools)(scope, places, made, request.publishes)
        nodes.on_change(lambda node: pools.resize(node, request.pool_bytes), pools.remove)
        provisioner = FakeProvisioner(
            scope, places, nodes.mutator, made, pools, request.hold, request.topology_keys
        )
        return replace(made, scripts=provisioner.scripts, resize=pools.resize)
