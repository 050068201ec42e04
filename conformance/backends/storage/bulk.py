"""Fake storage for thousands of claims. It follows no script, and a claim costs the same at any size."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.backends.loop import Loop, reporting_errors
from conformance.backends.nodes.protocol import Topology
from conformance.backends.scope import Scope
from conformance.backends.storage.pools import Pools
from conformance.backends.storage.protocol import StorageClass

_WORKERS = 8


class PacedPools(Pools):
    """Like external-provisioner, it publishes from a queue, where the changes of one node merge."""

    _queue: Loop | None = None

    def pace(self, delay_s: float, writes_per_s: float) -> None:
        """Until now it has published at once."""
        self._delay_s, self._interval_s = delay_s, 1 / writes_per_s
        self._stopping = threading.Event()
        self._queue = Loop("capacity publisher", self._recorder)

    def stop(self) -> None:
        if self._queue:
            self._stopping.set()
            self._queue.stop()

    def publish(self, node: str) -> None:
        if not self._queue:
            super().publish(node)
        elif self._tracking:
            self._queue.queue(self._write_paced, node, self._delay_s)

    def _write_paced(self, node: str) -> None:
        began = time.monotonic()
        self._write(node)
        self._stopping.wait(began + self._interval_s - time.monotonic())


class BulkProvisioner:
    """It makes the volume or gives the claim back, and writes no events."""

    def __init__(self, scope: Scope, nodes: Topology, storage_class: StorageClass, pools: Pools) -> None:
        self._client, self._recorder, self._nodes, self._pools = (
            scope.fakes_client,
            scope.recorder,
            nodes,
            pools,
        )
        self._class, self._driver = storage_class.name, storage_class.driver
        self._answered: dict[str, str] = {}
        """The selected node of each unbound claim, once that selection has been taken up."""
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

        # It refuses work once it has been stopped.
        with suppress(RuntimeError):
            self._workers.submit(work)

    def _provision(self, claim: Object) -> None:
        name, size = f"pvc-{objects.uid(claim)}", claim["spec"]["resources"]["requests"]["storage"]
        node = self._pools.take(
            name, objects.annotations(claim)[objects.SELECTED_NODE], int(objects.quantity(size))
        )
        if not node:
            self._client.patch(
                kinds.CLAIM.path_of(claim), {"metadata": {"annotations": {objects.SELECTED_NODE: None}}}
            )
            return
        volume = manifests.csi_volume(name, self._class, size, self._driver, self._nodes.topology(node))
        volume["metadata"]["annotations"] = {objects.PROVISIONED_BY: self._driver}
        volume["spec"] |= {
            "claimRef": manifests.claim_reference(claim),
            "persistentVolumeReclaimPolicy": "Delete",
        }
        try:
            self._client.create(kinds.VOLUME, volume)
        except ApiError as error:
            # The scheduler has selected a node again for a claim that has its volume.
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _reclaim(self, volume: Object) -> None:
        self._client.delete(kinds.VOLUME.path_of(volume))
        self._pools.give_back(objects.name(volume))
