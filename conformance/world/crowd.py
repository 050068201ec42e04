"""Hundreds or thousands of pods, with one volume each or none, that a scenario handles as one."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from conformance.actors.bulk import BulkNodes
from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError
from conformance.history.tally import Tally
from conformance.providers.abilities import Ability
from conformance.world.bulk_storage import bulk_storage, check_can_serve
from conformance.world.rows import POOL_BYTES, Row
from conformance.world.stage import Stage
from conformance.world.world import World

IN_FLIGHT = 150
"""PreBind looks at its claims once a second, so this also caps the rate of pods with volumes."""

_WRITERS = 8
# A batch's claims come before its pods, lest the scheduler refuse a pod whose claim it has not seen.
_BATCH = 10
_PROGRESS_S = 0.5
_COLLECT_AFTER = 100_000
_NAME_LENGTHS = 16
_VOLUME = "v"


class Crowd:
    """It adds the row's nodes, and storage with a pool of 100Gi on each."""

    NEEDS = (Ability.BEAR_LOAD,)

    def __init__(self, world: World, row: Row, *, tracking: bool = True, volumes: bool = True) -> None:
        self.world, self.row = world, row
        self._stage: Stage = world._stage
        self._stage.require(Ability.BEAR_LOAD)
        if not isinstance(nodes := self._stage.nodes, BulkNodes):
            raise SetupError("An experiment has to be declared: needs=Experiment.NEEDS.")
        if volumes:
            check_can_serve(self._stage, row)
        # The record holds every object, and visiting them all would cost more per pod as it grows.
        self._stage.actors.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_COLLECT_AFTER)
        self.tally = Tally()
        self.sizes: dict[str, int] = {}
        """Of every pod that it has now, in bytes."""
        self.waiting: set[str] = set()
        """Those of them that are not bound."""
        self.asked = self.created = 0
        self.planned = row.pods
        """How many bindings the progress bar counts up to."""
        self.has_stalled = False
        self._changed = threading.Condition()
        self._moved_at = self._told_at = 0.0
        for kind in (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.CAPACITY):
            self._stage.recorder.subscribe(kind, partial(self._on_change, kind))
        nodes.make_room_for(max(POOL_BYTES // row.volume_bytes, row.pods // row.nodes + 1))
        self.nodes = [node.name for node in world.nodes(row.nodes)]
        self._class = bulk_storage(self._stage, row, tracking).name if volumes else ""
        self.patience_s = self._stage.timeout_s + row.staleness_s * (volumes and tracking)
        """It gives up when no pod has been bound for this long."""

    @property
    def bound(self) -> list[str]:
        with self._changed:
            return [pod for pod in self.sizes if pod not in self.waiting]

    def free(self, node: str) -> int:
        return POOL_BYTES - self.tally.used[node]

    def claim_of(self, pod: str) -> str:
        return f"{pod}-{_VOLUME}" if self.row.ephemeral else pod

    def add(self, sizes: Sequence[int], *, in_flight: int = IN_FLIGHT) -> None:
        """A pod for each volume size, 0 being none. Return once all that fit are bound, or on a stall."""
        self.world.scheduler.before_pod()
        self.create(sizes, in_flight=in_flight)
        self.settle()

    def create(self, sizes: Sequence[int], *, in_flight: int) -> None:
        """The same, without the wait at the end."""
        self.asked += len(sizes)
        batch = min(_BATCH, in_flight)
        with self._writing(f"create {len(sizes)} pods") as write:
            for first in range(0, len(sizes), batch):
                if not self.wait(lambda: len(self.placeable()) + batch <= in_flight):
                    return
                write(partial(self._create, [self._enlist(size) for size in sizes[first : first + batch]]))

    def settle(self) -> None:
        self._moved_at = self._stage.recorder.now()
        self.wait(lambda: not self.placeable())

    def delete(self, pods: Sequence[str]) -> None:
        """Force-delete these pods and their claims, and return once their room is free."""
        claims = {self.claim_of(pod) for pod in pods if self.sizes[pod]}
        with self._writing(f"delete {len(pods)} pods") as write:
            for pod in pods:
                with self._changed:
                    self.waiting.discard(pod)
                    write(partial(self._delete, pod, self.sizes.pop(pod)))
        self._moved_at = self._stage.recorder.now()
        if not self.wait(lambda: claims.isdisjoint(self.tally.provided)):
            raise SetupError(f"The volumes of {len(pods)} deleted pods were not all released in time.")

    def wait(self, holds: Callable[[], bool]) -> bool:
        """False if it does not come to hold before the crowd has stalled."""
        recorder = self._stage.recorder
        with self._changed:
            while not holds():
                if recorder.trouble:
                    raise SetupError(recorder.trouble)
                self.has_stalled |= recorder.now() - self._moved_at > self.patience_s
                if self.has_stalled:
                    return False
                self._changed.wait(_PROGRESS_S)
                if recorder.now() - self._told_at >= _PROGRESS_S:
                    self._told_at = recorder.now()
                    self._stage.on_progress(len(self.tally.bound_at), self.planned)
        return True

    def placeable(self) -> list[str]:
        """The unbound pods that have their volume, or for which some node has room."""
        most, provided = max(map(self.free, self.nodes)), self.tally.provided
        return [pod for pod in self.waiting if self.sizes[pod] <= most or self.claim_of(pod) in provided]

    @contextmanager
    def _writing(self, action: str) -> Iterator[Callable[[Callable[[], None]], object]]:
        recorder = self._stage.recorder

        def guarded(request: Callable[[], None]) -> None:
            try:
                request()
            except Exception as error:
                recorder.report_trouble(f"Could not {action}: {error}")

        self._moved_at = recorder.now()
        with self._stage.action(action):
            writers = ThreadPoolExecutor(_WRITERS, "crowd")
            try:
                yield lambda request: writers.submit(guarded, request)
                writers.shutdown()
            finally:
                writers.shutdown(wait=False, cancel_futures=True)
        if recorder.trouble:
            raise SetupError(recorder.trouble)

    def _enlist(self, size: int) -> str:
        # For each node, the scheduler compares a claim's name with that on every volume, by length first.
        name = f"p{self.created}" + "x" * (self.created % _NAME_LENGTHS)
        with self._changed:
            self.created += 1
            self.sizes[name] = size
            self.waiting.add(name)
        return name

    def _create(self, pods: Sequence[str]) -> None:
        client, namespace = self._stage.client, self._stage.namespace
        sources: dict[str, Object] = {}
        for pod in filter(self.sizes.get, pods):
            claim = manifests.claim(pod, self._class, str(self.sizes[pod]))
            if self.row.ephemeral:
                sources[pod] = {"ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"]}}}
            else:
                client.create(kinds.CLAIM, claim, namespace)
                sources[pod] = {"persistentVolumeClaim": {"claimName": pod}}
        for pod in pods:
            spec = manifests.pod_spec()
            spec["volumes"] = [{"name": _VOLUME, **sources[pod]}] if pod in sources else []
            client.create(kinds.POD, {"metadata": {"name": pod}, "spec": spec}, namespace)

    def _delete(self, pod: str, size: int) -> None:
        client, namespace = self._stage.client, self._stage.namespace
        client.delete(kinds.POD.path(namespace, pod), gracePeriodSeconds=0)
        if size:
            # No garbage collector is running, so an ephemeral claim needs this too.
            client.delete(kinds.CLAIM.path(namespace, self.claim_of(pod)))

    def _on_change(self, kind: Kind, item: Object) -> None:
        recorder, name = self._stage.recorder, objects.name(item)
        gone = recorder.latest(kind, name) is None
        with self._changed:
            self.tally.on_change(recorder.now(), kind, item, gone)
            if kind == kinds.POD and objects.bound_node(item) and name in self.waiting:
                self.waiting.remove(name)
                self._moved_at = recorder.now()
                # Only then is there room for a batch. Whatever else is awaited shows at the next look.
                if len(self.waiting) % _BATCH == 0:
                    self._changed.notify()
            elif objects.is_terminating(item) or gone:
                self._changed.notify()
