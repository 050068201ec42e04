"""Fake storage: a pool on each node or in each zone, and a fake provisioner."""

from dataclasses import replace

from conformance.api import objects
from conformance.backends.storage.bulk import BulkProvisioner, PacedPools
from conformance.backends.storage.pools import Pools, ZonalPools
from conformance.backends.storage.protocol import StorageBackend, StorageClass, StorageRequest
from conformance.backends.storage.provisioner import FakeProvisioner


class FakeStorage(StorageBackend):
    def storage_class(self, request: StorageRequest) -> StorageClass:
        scope, nodes = self._scope, self._nodes
        made = self.create_class(request, topology_key=objects.ZONE if request.zonal else "")
        if request.bulk:
            paced = PacedPools(scope, nodes, made, request.publishes)
            for node in nodes.names:
                paced.resize(node, request.pool_bytes)
            paced.pace(*request.bulk)
            scope.cleanup.callback(paced.stop)
            BulkProvisioner(scope, made.driver, paced)
            return made
        pools = (ZonalPools if request.zonal else Pools)(scope, nodes, made, request.publishes)
        nodes.on_change(lambda node: pools.resize(node, request.pool_bytes), pools.remove)
        provisioner = FakeProvisioner(scope, nodes, made, pools, request)
        return replace(made, scripts=provisioner.scripts, resize=pools.resize)
