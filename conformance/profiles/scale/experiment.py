"""A scale experiment, which creates, awaits and checks thousands of pods with at most one volume each."""

import gc
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError
from conformance.history import narrative
from conformance.profiles.scale.meter import Meter, ScaleStats
from conformance.profiles.scale.rows import GIB, POOL_BYTES, Row
from conformance.world import Ability, World

IN_FLIGHT = 150
"""The most pods that wait at once. PreBind polls once a second, so this also caps pods per second."""

_WRITERS = 8
# A batch's claims are created before its pods, so that the scheduler has seen them by then.
_BATCH = 10
_PROGRESS_S = 0.5
_COLLECT_AFTER = 100_000
_NAME_LENGTHS = 16
_VOLUME = "v"


class Experiment:
    """A scale experiment of the size in `row`. The constructor adds its nodes, with 100Gi of storage each.

    Declare `needs=Experiment.NEEDS`, and `profile="scale"` so that no other case runs at the same time.
    scenarios/scale/test_fill.py is the shortest example. A pool is one node's storage, and a rejection is the
    provisioner removing a claim's selected node.

    It differs from the published experiment behind storage capacity tracking in three ways. No kubelet runs,
    so times end at the binding and not at Running. The fake provisioner is central, answers at once and
    writes no events. The control plane is tuned, and clusters/load.yaml lists each change.
    """

    NEEDS = (Ability.BEAR_LOAD,)

    def __init__(self, world: World, row: Row, *, tracking: bool = True, volumes: bool = True) -> None:
        self.world, self.row = world, row
        world.require(Ability.BEAR_LOAD, declared_as="Experiment.NEEDS")
        # The history holds every object, so frequent garbage collection would make large runs slower per pod.
        world.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(_COLLECT_AFTER)
        self.tally = ScaleStats()
        self.sizes: dict[str, int] = {}
        """The volume size of every current pod, in bytes."""
        self.waiting: set[str] = set()
        """The current pods that are not bound."""
        self.planned = row.pods
        """How many bindings the progress bar counts up to."""
        self.has_stalled = False
        self._changed = threading.Condition()
        self._moved_at = self._reported_at = 0.0
        for kind in (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.CAPACITY):
            self.world.history.subscribe(kind, partial(self._on_change, kind))
        with world.step(f"add {row.nodes} nodes"):
            self.nodes = [world.node(fields=_node_fields(row, number)).name for number in range(row.nodes)]
        self.meter = Meter(world, self.tally, row.nodes, self.add)
        self._class = ""
        if volumes:
            pacing = row.capacity_delay_s, row.capacity_writes_per_s
            self._class = world.bulk_storage(*pacing, pool=str(POOL_BYTES), tracking=tracking).name
        self.patience_s = self.world.timeout_s + (row.staleness_s if volumes and tracking else 0)
        """A wait gives up when no pod is bound for this long: 20 s, plus the staleness with tracking."""

    @property
    def bound(self) -> list[str]:
        with self._changed:
            return [pod for pod in self.sizes if pod not in self.waiting]

    def free(self, node: str) -> int:
        """Return the bytes that are left in the node's pool."""
        return POOL_BYTES - self.tally.used[node]

    def claim_of(self, pod: str) -> str:
        return f"{pod}-{_VOLUME}" if self.row.ephemeral else pod

    def add(self, sizes: Sequence[int], *, in_flight: int = IN_FLIGHT) -> None:
        """Add a pod per volume size (0 for none). Wait until all that fit are bound, or binding stops.

        At most `in_flight` pods that could be placed are unbound at a time. PreBind checks its claims once a
        second, so the default of 150 also caps the rate at about 150 pods a second.
        """
        self.world.scheduler.before_pod()
        self.create(sizes, in_flight=in_flight)
        self.settle()

    def create(self, sizes: Sequence[int], *, in_flight: int) -> None:
        """Create the pods like `add`, without the wait at the end."""
        self.tally.asked += len(sizes)
        batch = min(_BATCH, in_flight)
        with self._writing(f"create {len(sizes)} pods") as write:
            for first in range(0, len(sizes), batch):
                if not self.wait(lambda: len(self.placeable()) + batch <= in_flight):
                    return
                pods = [self._register_pod(size) for size in sizes[first : first + batch]]
                write(partial(self._create, pods))

    def settle(self) -> None:
        """Wait until every pod that fits is bound, or binding stops."""
        self._moved_at = self.world.history.now()
        self.wait(lambda: not self.placeable())

    def delete(self, pods: Sequence[str]) -> None:
        """Force-delete these pods and their claims, and wait until their volumes are deleted."""
        claims = {self.claim_of(pod) for pod in pods if self.sizes[pod]}
        with self._writing(f"delete {len(pods)} pods") as write:
            for pod in pods:
                with self._changed:
                    self.waiting.discard(pod)
                    write(partial(self._delete, pod, self.sizes.pop(pod)))
        self._moved_at = self.world.history.now()
        if not self.wait(lambda: claims.isdisjoint(self.tally.provided)):
            raise SetupError(f"The volumes of {len(pods)} deleted pods were not all released in time.")

    def wait(self, holds: Callable[[], bool]) -> bool:
        """Wait until `holds` is true. Return False if no pod is bound for `patience_s` before that."""
        recorder = self.world.history
        with self._changed:
            while not holds():
                recorder.raise_if_aborted()
                self.has_stalled |= recorder.now() - self._moved_at > self.patience_s
                if self.has_stalled:
                    return False
                self._changed.wait(_PROGRESS_S)
                if recorder.now() - self._reported_at >= _PROGRESS_S:
                    self._reported_at = recorder.now()
                    self.world.report.progress(len(self.tally.bound_at), self.planned)
        return True

    def placeable(self) -> list[str]:
        """Return the unbound pods that have their volume, or for which some node has room."""
        most, provided = max(map(self.free, self.nodes)), self.tally.provided
        return [pod for pod in self.waiting if self.sizes[pod] <= most or self.claim_of(pod) in provided]

    def expect_placed(self) -> None:
        """Expect that a pod is bound whenever some node has enough storage for it."""
        with self._changed:
            stuck = sorted(self.placeable(), key=lambda pod: self.tally.pending.get(pod, math.inf))
        seen = (
            f"{len(self.tally.bound_at)} of {self.tally.asked} were, and then none for "
            f"{self.patience_s:g} s, after {len(self.tally.rejected_at)} rejections"
        )
        self._expect(not (stuck or self.has_stalled), "every pod that has room to be bound", seen, stuck)

    def expect_placed_but_for_chance(self) -> None:
        """Without capacity tracking, expect that only a few pods are unbound, and that they are retried.

        The last pods find a node with room only by chance. At most 10 * sqrt(nodes) + 1 may be left, enough
        must be bound to fill one pool, and each pod that is left must have been rejected within `patience_s`.
        """
        with self._changed:
            left, bound = sorted(self.placeable()), len(self.tally.bound_at)
            since = self.world.history.now() - self.patience_s
            untried = [pod for pod in left if not self.tally.was_rejected(self.claim_of(pod), since)]
        # A node that is ten pods short of full outscores the full ones. So w pods that go on missing have
        # room on w/10 nodes or more, and their ten tries each all miss with a chance of exp(-w * w / nodes).
        unlucky = math.isqrt(100 * self.row.nodes) + 1
        # No node can reject a claim before its pool is full.
        least = max(self.tally.asked - unlucky, min(self.tally.asked, POOL_BYTES // self.row.volume_bytes))
        expected = f"at least {least} of {self.tally.asked} pods to be bound"
        self._expect(bound >= least or not self.has_stalled, expected, f"{bound} were", left)
        seen = f"{len(untried)} had no rejection in the last {self.patience_s:g} s"
        self._expect(not untried, "the pods that are left to be tried again and again", seen, untried)

    def expect_beside_volumes(self) -> None:
        """Expect each bound pod to be on its volume's node. A pod that has no volume fails this too."""
        recorder = self.world.history
        recorder.catch_up(kinds.VOLUME, self.world.timeout_s)
        with self._changed:
            homes = {placed.claim: placed.node for placed in self.tally.volumes.values()}
        nodes = {objects.name(pod): objects.bound_node(pod) for pod in recorder.all(kinds.POD)}
        astray = [pod for pod in self.bound if nodes.get(pod) != homes.get(self.claim_of(pod))]
        self._expect(not astray, "every bound pod to be beside its volume", f"{len(astray)} were not", astray)

    def expect_few_rejections(self) -> None:
        """Expect few rejected claims, and none on a node whose CSIStorageCapacity has long been too small.

        "Long" is 10 s, which --timeout-scale multiplies. "Few" is at most one for each pod, or
        150 * (1 + `Row.staleness_s`) if that is more.
        """
        grace_s = self.world.timeouts.stale_capacity_s
        with self._changed:
            needless = list(self.tally.needless_rejections(grace_s))
        seen = ""
        if needless:
            selection, since_s = needless[0]
            seen = (
                f"that happened {len(needless)} times, first when {selection.node} was selected for "
                f"claim {selection.claim} after {since_s:.1f} s"
            )
        expected = f"no node to be selected once its lack of room had been published for {grace_s:g} s"
        self._expect(not needless, expected, seen)
        # While a capacity is stale, each pod in flight can be rejected about once a second.
        most = max(self.tally.asked, round(IN_FLIGHT * (1 + self.row.staleness_s)))
        count = len(self.tally.rejected_at)
        self._expect(count <= most, f"at most {most} rejections", f"there were {count}")

    def expect_true_capacities(self) -> None:
        """Expect each node's published capacity to end up equal to its free space."""

        def untrue() -> list[str]:
            return [node for node in self.nodes if self.tally.published(node) != self.free(node)]

        def seen() -> str:
            node = next(iter(untrue()), self.nodes[0])
            published = self.tally.published(node)
            offer = "nothing" if published is None else f"{published / GIB:g}Gi"
            return f"{node} published {offer} with {self.free(node) / GIB:g}Gi free"

        with self.world.patience(self.row.staleness_s):
            expected = "the published capacities to end as what is free"
            self.world.wait_until(expected, lambda: not untrue(), seen)

    def _expect(self, holds: bool, expected: str, seen: str, pods: Sequence[str] = ()) -> None:
        """Fail if `holds` is false, and show the first of `pods` as an example."""
        self.world.expect(holds, expected, seen, "\n".join(self._states(pods[0])) if pods else "")

    def _states(self, pod: str) -> Iterator[str]:
        yield "One of them:"
        for kind, name in ((kinds.POD, pod), (kinds.CLAIM, self.claim_of(pod))):
            if item := self.world.history.latest(kind, name):
                yield f"  {narrative.noun(kind.name)} {name}: {narrative.state_of(kind.name, item)}"
                if why := (objects.condition(item, "PodScheduled") or {}).get("message"):
                    yield f"    {why}"

    @contextmanager
    def _writing(self, action: str) -> Iterator[Callable[[Callable[[], None]], object]]:
        recorder = self.world.history

        def guarded(request: Callable[[], None]) -> None:
            try:
                request()
            except Exception as error:
                recorder.abort(f"Could not {action}: {error}")

        self._moved_at = recorder.now()
        with self.world.step(action):
            writers = ThreadPoolExecutor(_WRITERS, "pods")
            try:
                yield lambda request: writers.submit(guarded, request)
                writers.shutdown()
            finally:
                writers.shutdown(wait=False, cancel_futures=True)
        recorder.raise_if_aborted()

    def _register_pod(self, size: int) -> str:
        # The scheduler compares claim names very often, and names of different lengths compare fastest.
        name = f"p{self.tally.created}" + "x" * (self.tally.created % _NAME_LENGTHS)
        with self._changed:
            self.tally.created += 1
            self.sizes[name] = size
            self.waiting.add(name)
        return name

    def _create(self, pods: Sequence[str]) -> None:
        client = self.world.client
        sources: dict[str, Object] = {}
        for pod in filter(self.sizes.get, pods):
            claim = manifests.claim(pod, self._class, str(self.sizes[pod]))
            if self.row.ephemeral:
                sources[pod] = {"ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"]}}}
            else:
                client.create(kinds.CLAIM, claim, wait=False)
                sources[pod] = {"persistentVolumeClaim": {"claimName": pod}}
        for pod in pods:
            spec = manifests.pod_spec()
            spec["volumes"] = [{"name": _VOLUME, **sources[pod]}] if pod in sources else []
            client.create(kinds.POD, {"metadata": {"name": pod}, "spec": spec}, wait=False)

    def _delete(self, pod: str, size: int) -> None:
        self.world.client.delete(kinds.POD, pod, force=True)
        if size:
            # No garbage collector is running, so an ephemeral claim needs this too.
            self.world.client.delete(kinds.CLAIM, self.claim_of(pod))

    def _on_change(self, kind: Kind, item: Object) -> None:
        recorder, name = self.world.history, objects.name(item)
        gone = recorder.latest(kind, name) is None
        with self._changed:
            self.tally.on_change(recorder.now(), kind, item, gone)
            if kind == kinds.POD and objects.bound_node(item) and name in self.waiting:
                self.waiting.remove(name)
                self._moved_at = recorder.now()
                # Only now is there room for another batch. Other waits notice at their next poll.
                if len(self.waiting) % _BATCH == 0:
                    self._changed.notify()
            elif objects.is_terminating(item) or gone:
                self._changed.notify()


def _node_fields(row: Row, number: int) -> Object:
    """Return a Node's zone and capacity, with 10 % more pod slots than the most pods it could get."""
    pods = max(POOL_BYTES // row.volume_bytes, row.pods // row.nodes + 1)
    room = {"cpu": "64", "memory": "256Gi", "pods": str(max(110, pods + pods // 10))}
    labels = {objects.ZONE: f"zone-{'abc'[number % 3]}"}
    return {"metadata": {"labels": labels}, "status": {"capacity": room, "allocatable": room}}
