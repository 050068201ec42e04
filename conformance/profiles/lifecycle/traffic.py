"""Work that is in flight while a component restarts, and that must all end well afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Protocol

from conformance.api import objects
from conformance.world import Ability, AttachableStorage, Node, Pod, ScriptedStorage, World

_PREEMPTOR = 100
_FIRST_PORT = 20000
# An inner batch has far smaller claims, so that room made for it never frees an outer one.
_SIZES_MI = (2**18, 2**12, 2**6, 1)


class _Work(Protocol):
    """Making one brings it to the point at which it waits."""

    pods: list[Pod]

    def expect_waiting(self) -> None: ...

    def unblock(self) -> None: ...

    def wait_done(self) -> None: ...


class Traffic:
    """Make it before the first pod, in a scenario that declares `Traffic.NEEDS`."""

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
        self._slow = world.storage(hold=True)
        self._untracked = _FullPool(world.storage(pool="0"), self._node)
        self._tracked = _FullPool(world.storage(pool="0", tracking=True), self._node)
        self._disks = world.attachable_storage()
        self._batches = count(1)
        self._depth = 0

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        """Through this block two pods are in PreBind, a preemptor waits for its victim, a claim is being
        rejected, a pod waits for capacity and a volume is detaching. Then each is let go, and must end well.

        Blocks can be nested four deep, so that one batch outlasts several others.
        """
        world, batch, size_mi = self._world, next(self._batches), _SIZES_MI[self._depth]
        with world.given():
            works: list[_Work] = [
                _InPreBind(world, self._slow, batch),
                _Preempting(world, self._node, batch),
                _Rejected(world, self._untracked, size_mi, f"rejected-{batch}"),
                _LackingCapacity(world, self._tracked, size_mi, f"lacking-capacity-{batch}"),
                _Detaching(world, self._disks, self._node, self._other, batch),
            ]
        self._depth += 1
        with world.keeping_objects():
            yield
        self._depth -= 1
        # Not a starting state: a scheduler that binds nothing after a restart has failed.
        sentinel = world.pod(f"sentinel-{batch}")
        sentinel.wait_bound()
        for work in works:
            work.expect_waiting()
            work.unblock()
        for work in works:
            work.wait_done()
        # A node takes only so many pods.
        for pod in (sentinel, *(pod for work in works for pod in work.pods)):
            pod.delete(force=True)


class _InPreBind:
    def __init__(self, world: World, storage: ScriptedStorage, batch: int) -> None:
        self._storage = storage
        self._held = [world.pod_in_prebind(storage, f"in-prebind-{batch}{each}") for each in "ab"]
        self.pods = [held.pod for held in self._held]

    def expect_waiting(self) -> None:
        for pod in self.pods:
            pod.expect_never_bound()

    def unblock(self) -> None:
        for held in self._held:
            self._storage.release(held.claim)

    def wait_done(self) -> None:
        for pod, claim, node in self._held:
            pod.wait_bound(node)
            claim.expect_selections(node)
            pod.wait_running()


class _Preempting:
    """The two contend for a host port, which leaves the node's room to the others."""

    def __init__(self, world: World, node: Node, batch: int) -> None:
        self._node, port = node, _FIRST_PORT + batch
        self._victim = world.pod(f"victim-{batch}", host_port=port, on=node)
        self._victim.hold_termination()
        self._victim.wait_running()
        self._preemptor = world.pod(
            f"preemptor-{batch}", host_port=port, priority=_PREEMPTOR, spec=_only(node)
        )
        self._preemptor.wait_nominated(node)
        self._victim.wait_terminating()
        self.pods = [self._preemptor]

    def expect_waiting(self) -> None:
        self._preemptor.expect_never_bound()
        self._preemptor.expect_nominations(self._node)

    def unblock(self) -> None:
        self._victim.finish_termination()

    def wait_done(self) -> None:
        self._victim.wait_gone()
        self._preemptor.wait_bound(self._node)


class _FullPool:
    """It grows by just what the next claim takes."""

    def __init__(self, storage: ScriptedStorage, node: Node) -> None:
        self.storage, self.node = storage, node
        self._size_mi = 0

    def grow(self, size_mi: int) -> None:
        self._size_mi += size_mi
        self.storage.set_pool(self.node, f"{self._size_mi}Mi")


class _WithoutRoom:
    def __init__(self, world: World, pool: _FullPool, size_mi: int, name: str) -> None:
        self._pool, self._size_mi = pool, size_mi
        self._claim = pool.storage.claim(f"{size_mi}Mi")
        self._pod = world.pod(name, claims=[self._claim], spec=_only(pool.node))
        self.pods = [self._pod]

    def expect_waiting(self) -> None:
        self._pod.expect_never_bound()

    def unblock(self) -> None:
        self._pool.grow(self._size_mi)

    def wait_done(self) -> None:
        self._pod.wait_bound(self._pool.node)
        self._pod.wait_running()


class _Rejected(_WithoutRoom):
    """Nothing tells the scheduler that the pool is full, so it tries and is rejected again and again."""

    def __init__(self, world: World, pool: _FullPool, size_mi: int, name: str) -> None:
        super().__init__(world, pool, size_mi, name)
        self._claim.wait_selected_node()
        self._claim.wait_unselected()


class _LackingCapacity(_WithoutRoom):
    def __init__(self, world: World, pool: _FullPool, size_mi: int, name: str) -> None:
        super().__init__(world, pool, size_mi, name)
        self._pod.wait_refused()

    def expect_waiting(self) -> None:
        super().expect_waiting()
        self._claim.expect_selections()


class _Detaching:
    """Afterwards the volume must be free to move."""

    def __init__(self, world: World, storage: AttachableStorage, node: Node, other: Node, batch: int) -> None:
        self._world, self._other, self._batch = world, other, batch
        pod, self._claim, self._attachment = world.pod_with_attachment(storage, node, f"leaving-{batch}")
        self._attachment.hold_detach()
        pod.delete()
        self._attachment.wait_detaching()
        pod.wait_gone()
        self._next = storage.attachment(self._claim, other)
        # The successor stays: its own detach would end at some moment of the next batch.
        self.pods: list[Pod] = []

    def expect_waiting(self) -> None:
        self._attachment.expect_times_listed(1)

    def unblock(self) -> None:
        self._attachment.allow_detach()

    def wait_done(self) -> None:
        self._attachment.wait_gone()
        successor = self._world.pod(f"successor-{self._batch}", claims=[self._claim], on=self._other)
        self._next.wait_listed()
        successor.wait_running()


def _only(node: Node) -> dict[str, object]:
    return {"nodeSelector": {objects.HOSTNAME: node.name}}
