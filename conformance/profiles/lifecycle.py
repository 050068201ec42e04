"""Scheduling and storage work that is in progress while a component restarts, and must finish afterwards.

`Traffic` makes that work from pods and volumes, and `ShortGang` adds a pod that waits at Permit.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import ClassVar

from conformance.api import objects
from conformance.base.gates import NOMINATE, Gates
from conformance.world import Ability, DeviceClaim, Gang, Node, Pod, ScriptedStorage, World

_PREEMPTOR = 100
_FIRST_PORT = 20000
# Claim sizes by nesting depth of `in_flight`. Room made for an inner claim never fits an outer one.
_SIZES_MI = (2**18, 2**12, 2**6, 1)

_Work = Iterator[None]
"""One piece of work, in three phases with a `yield` between them: reach the point at which it waits; check
that it is still waiting and unblock it; wait until it is done. It lists the pods that are to be deleted."""


class Traffic:
    """Keeps pods and volumes mid-operation. Create it before the first pod, and declare `Traffic.NEEDS`."""

    NEEDS = (
        Ability.HOLD_DETACH,
        Ability.HOLD_ONE_CLAIM,
        Ability.HOLD_TERMINATION,
        Ability.RESTART_COMPONENT,
        Ability.SCRIPT_PROVISIONER,
    )

    def __init__(self, world: World) -> None:
        self._world = world
        self._node, self._other = world.nodes(2)
        self._pin = {"nodeSelector": {objects.HOSTNAME: self._node.name}}
        self._slow = world.storage(hold=True)
        self._untracked = world.storage(pool="0")
        self._tracked = world.storage(pool="0", tracking=True)
        self._pool_mi: Counter[ScriptedStorage] = Counter()
        self._disks = world.attachable_storage()
        self._batches = count(1)
        self._depth = 0

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        """Keep work waiting during this block, then unblock all of it and expect it to finish.

        Two pods are in PreBind, a preemptor waits for its victim, a claim is being rejected, a pod waits for
        capacity and a volume is detaching. Blocks can be nested four deep.
        """
        world, batch, size_mi = self._world, next(self._batches), _SIZES_MI[self._depth]
        pods: list[Pod] = []
        works = [
            self._in_prebind(batch, pods),
            self._preempting(batch, pods),
            self._without_room(self._untracked, size_mi, f"rejected-{batch}", pods),
            self._without_room(self._tracked, size_mi, f"lacking-capacity-{batch}", pods),
            self._detaching(batch),
        ]
        with world.given():
            _run_next_phase(works)
        self._depth += 1
        with world.keeping_objects():
            yield
        self._depth -= 1
        # This is outside `given`: a scheduler that binds nothing after a restart has failed.
        sentinel = world.pod(f"sentinel-{batch}")
        sentinel.wait_bound()
        # All work is released first, and only then does each piece wait for its end.
        _run_next_phase(works)
        for work in works:
            list(work)
        # Delete the pods, so that later batches stay within the node's pod limit.
        for pod in (sentinel, *pods):
            pod.delete(force=True)

    def _in_prebind(self, batch: int, pods: list[Pod]) -> _Work:
        held = [self._world.pod_in_prebind(self._slow, f"in-prebind-{batch}{each}") for each in "ab"]
        pods += [each.pod for each in held]
        yield
        for each in held:
            each.pod.expect_never_bound()
        for each in held:
            self._slow.release(each.claim)
        yield
        for pod, claim, node in held:
            pod.wait_bound(node)
            claim.expect_selections(node)
            pod.wait_running()

    def _preempting(self, batch: int, pods: list[Pod]) -> _Work:
        """Keep a preemptor waiting for its victim. They contend for a host port, so they use no CPU."""
        world, node, port = self._world, self._node, _FIRST_PORT + batch
        victim = world.pod(f"victim-{batch}", host_port=port, on=node)
        victim.hold_termination()
        victim.wait_running()
        preemptor = world.pod(f"preemptor-{batch}", host_port=port, priority=_PREEMPTOR, spec=self._pin)
        pods.append(preemptor)
        preemptor.wait_nominated(node)
        victim.wait_terminating()
        yield
        preemptor.expect_never_bound()
        preemptor.expect_nominations(node)
        victim.finish_termination()
        yield
        victim.wait_gone()
        preemptor.wait_bound(node)

    def _without_room(self, storage: ScriptedStorage, size_mi: int, name: str, pods: list[Pod]) -> _Work:
        """Keep a pod waiting for storage capacity, and then add exactly the size of its claim."""
        claim = storage.claim(f"{size_mi}Mi")
        pod = self._world.pod(name, claims=[claim], spec=self._pin)
        pods.append(pod)
        if storage is self._tracked:
            pod.wait_refused()
        else:
            # Nothing tells the scheduler that the pool is full, so the claim is rejected again and again.
            claim.wait_selected_node()
            claim.wait_unselected()
        yield
        pod.expect_never_bound()
        if storage is self._tracked:
            claim.expect_selections()
        self._pool_mi[storage] += size_mi
        storage.set_pool(self._node, f"{self._pool_mi[storage]}Mi")
        yield
        pod.wait_bound(self._node)
        pod.wait_running()

    def _detaching(self, batch: int) -> _Work:
        """Keep a volume detaching, and afterwards expect it to attach to another node."""
        pod, claim, attachment = self._world.pod_with_attachment(self._disks, self._node, f"leaving-{batch}")
        attachment.hold_detach()
        pod.delete()
        attachment.wait_detaching()
        pod.wait_gone()
        next_attachment = self._disks.attachment(claim, self._other)
        yield
        attachment.expect_times_listed(1)
        attachment.allow_detach()
        yield
        attachment.wait_gone()
        # The successor is not deleted: its own detach would end at some moment of the next batch.
        successor = self._world.pod(f"successor-{batch}", claims=[claim], on=self._other)
        next_attachment.wait_listed()
        successor.wait_running()


def _run_next_phase(works: list[_Work]) -> None:
    for work in works:
        next(work, None)


class ShortGang:
    """A gang of two that lacks one pod, so its member waits at Permit. Only gang scheduling waits there.

    From 1.36 a gang that does not fit as a whole never reaches Permit. So a second pod exists when the
    member's attempt begins, and is deleted before it reaches Permit. From 1.38 the member is then bound.
    """

    GATES: ClassVar[Gates] = {**Gang.GATES, NOMINATE: True}
    NEEDS = (*Gang.NEEDS, Ability.HOLD_FILTER)

    def __init__(self, world: World, peer_node: Node) -> None:
        self._world, self._peer_node = world, peer_node
        self._filter = world.held_filter()
        self._gang = world.gang(2)

    def waiting_member(self, devices: Sequence[DeviceClaim] = ()) -> Pod:
        with self._losing_peer():
            return self._world.pod("member", rules=[self._gang.rule], share=0.1, device_claims=devices)

    def restart_scheduler(self) -> None:
        self._world.scheduler.stop()
        with self._losing_peer():
            self._world.scheduler.start()

    def complete(self) -> Pod:
        return self._world.pod("last", rules=[self._gang.rule])

    @contextmanager
    def _losing_peer(self) -> Iterator[None]:
        peer = self._world.pod("peer", rules=[self._gang.rule], on=self._peer_node)
        with self._filter.holding("member"):
            yield
            self._filter.wait_reached()
            peer.delete(force=True)
