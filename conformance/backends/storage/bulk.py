"""Fake storage for thousands of claims. It follows no script, and its cost per claim is constant."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.loop import Loop, ignoring_conflict, reporting_errors
from conformance.backends.scope import Scope
from conformance.backends.storage.pools import Pools

_WORKERS = 8


class PacedPools(Pools):
    """Publishes from a queue in which the changes of one node are merged, as external-provisioner does."""

    _queue: Loop | None = None

    def pace(self, delay_s: float, writes_per_s: float) -> None:
        """Start to use the queue. Before this call, changes are published at once."""
        self._delay_s, self._interval_s = delay_s, 1 / writes_per_s
        self._stopping = threading.Event()
        self._queue = Loop("capacity publisher", self._recorder)

    def stop(self) -> None:
        if self._queue:
            self._stopping.set()
            self._queue.stop()

    def _publish(self, node: str) -> None:
        if not self._queue:
            super()._publish(node)
        elif self._tracking:
            self._queue.queue(self._write_paced, node, self._delay_s)

    def _write_paced(self, node: str) -> None:
        began = time.monotonic()
        super()._publish(node)
        self._stopping.wait(began + self._interval_s - time.monotonic())


class BulkProvisioner:
    """Creates each claim's volume or removes its selected node. It writes no events."""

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
            with ignoring_conflict():
                self._client.create(kinds.VOLUME, volume)
        else:
            unselected = {"metadata": {"annotations": {objects.SELECTED_NODE: None}}}
            self._client.patch(kinds.CLAIM.path_of(claim), unselected)

    def _reclaim(self, volume: Object) -> None:
        self._client.delete(kinds.VOLUME.path_of(volume))
        self._pools.give_back(objects.name(volume))
