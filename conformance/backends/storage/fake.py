"""Fake storage: a fake provisioner, and a pool (an amount of free space) on each node or in each zone."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ignoring
from conformance.api.kinds import Object
from conformance.backends.loop import reporting_errors
from conformance.backends.scope import Scope
from conformance.backends.storage.pools import Pools
from conformance.backends.storage.protocol import StorageBackend, StorageClass, StorageRequest
from conformance.backends.storage.provisioner import FakeProvisioner

_WORKERS = 8


class FakeStorage(StorageBackend):
    def storage_class(self, request: StorageRequest) -> StorageClass:
        scope, nodes = self._scope, self._nodes
        made = self.create_class(request, topology_key=objects.ZONE if request.zonal else "")
        pools = Pools(scope, nodes, made, request.publishes)
        if request.bulk:
            for node in nodes.names:
                pools.resize(node, request.pool_bytes)
            if request.publishes:
                pools.pace(request.bulk)
            BulkProvisioner(scope, made.driver, pools)
            return made
        nodes.on_change(lambda node: pools.resize(node, request.pool_bytes), pools.remove)
        provisioner = FakeProvisioner(scope, nodes, made, pools, request)
        return replace(made, scripts=provisioner.scripts, resize=pools.resize)


class BulkProvisioner:
    """Provisions thousands of claims at a constant cost each. It cannot be scripted and writes no Events."""

    def __init__(self, scope: Scope, driver: str, pools: Pools) -> None:
        self._client, self._recorder = scope.fakes_client, scope.recorder
        self._driver, self._pools = driver, pools
        self._answered: dict[str, str] = {}
        """Maps each unbound claim's uid to the selected node that has already been handled."""
        self._workers = ThreadPoolExecutor(_WORKERS, "provisioner")
        scope.cleanup.callback(self._workers.shutdown, cancel_futures=True)
        scope.recorder.subscribe(kinds.CLAIM, self._on_claim)
        scope.recorder.subscribe(kinds.VOLUME, self._on_volume)

    def _on_claim(self, claim: Object) -> None:
        uid, node = objects.uid(claim), objects.selected_node(claim)
        if not node or claim["spec"].get("volumeName"):
            self._answered.pop(uid, None)
        elif self._answered.get(uid) != node and objects.asked_provisioner(claim) == self._driver:
            self._answered[uid] = node
            self._submit(self._provision, claim)

    def _on_volume(self, volume: Object) -> None:
        is_ours = objects.annotations(volume).get(objects.PROVISIONED_BY) == self._driver
        if is_ours and objects.phase(volume) == "Released" and not objects.is_terminating(volume):
            self._submit(self._reclaim, volume)

    def _submit(self, handle: Callable[[Object], None], item: Object) -> None:
        def work() -> None:
            with reporting_errors("provisioner", objects.name(item), self._recorder):
                handle(item)

        # The executor raises RuntimeError once it has been shut down.
        with suppress(RuntimeError):
            self._workers.submit(work)

    def _provision(self, claim: Object) -> None:
        if volume := self._pools.take(claim, objects.annotations(claim)[objects.SELECTED_NODE]):
            volume["spec"]["persistentVolumeReclaimPolicy"] = "Delete"
            # The scheduler may select a node again for a claim that already has its volume.
            with ignoring(HTTPStatus.CONFLICT):
                self._client.create(kinds.VOLUME, volume)
        else:
            unselected = {"metadata": {"annotations": {objects.SELECTED_NODE: None}}}
            self._client.patch(kinds.CLAIM.path_of(claim), unselected)

    def _reclaim(self, volume: Object) -> None:
        self._client.delete(kinds.VOLUME.path_of(volume))
        self._pools.give_back(objects.name(volume))
