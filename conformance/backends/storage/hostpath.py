"""The real host-path driver and its provisioner, with a pool on each node."""

from dataclasses import replace

from conformance.api import kinds
from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.classes import create_class
from conformance.backends.storage.protocol import StorageBackend, StorageClass, StorageRequest
from conformance.backends.storage.relayed_provisioner import RelayedProvisioner
from conformance.base.errors import CannotRun
from conformance.providers.cluster import HostPath
from conformance.relay import hostpath as csi

# Each has a provisioner that keeps every claim and volume in memory.
_MOST_UNDER_LOAD = 20


class HostPathStorage(StorageBackend):
    def __init__(self, scope: Scope, nodes: Nodes, client: NamespacedClient, hostpath: HostPath) -> None:
        self._scope, self._nodes, self._client, self._hostpath = scope, nodes, client, hostpath

    def storage_class(self, request: StorageRequest) -> StorageClass:
        scope, driver = self._scope, csi.PUBLISHING if request.publishes else csi.SILENT
        pool = scope.name(driver).replace(driver, "pool")
        self._check(request, driver, pool)
        key, parameters = csi.TOPOLOGY_KEY, {csi.POOL_PARAMETER: pool}
        made = create_class(
            scope, self._nodes, self._client, request, driver=driver, topology_key=key, parameters=parameters
        )
        provisioner = RelayedProvisioner(scope, self._hostpath, made, pool, request)
        # With this driver no node is ever removed.
        self._nodes.on_change(lambda node: provisioner.resize(node, request.pool_bytes))
        return replace(made, scripts=provisioner.scripts, resize=provisioner.resize)

    def _check(self, request: StorageRequest, driver: str, pool: str) -> None:
        if request.zonal:
            raise CannotRun("Needs zonal storage, which only fake nodes and the fake provisioner have.")
        if request.attach or request.limit is not None:
            raise CannotRun("Needs volumes that are both provisioned and attached, which only fakes offer.")
        if request.bulk and (count := len(self._nodes.names)) > _MOST_UNDER_LOAD:
            raise CannotRun(
                f"Needs {count} nodes, but one machine runs the real driver for at most {_MOST_UNDER_LOAD}."
            )
        if pool not in csi.POOLS:
            raise CannotRun(f"Needs more than the {len(csi.POOLS)} pools that a host-path driver has here.")
        registered = self._client.get(kinds.CSI_DRIVER, driver)
        if registered and registered["spec"]["storageCapacity"] != request.tracking:
            raise CannotRun("Needs a third host-path driver, for a class that is tracked but not published.")
