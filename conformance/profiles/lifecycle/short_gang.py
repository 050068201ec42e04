"""Holds a pod at Permit, which only a gang can do among the scheduler's own plugins."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from conformance.base.gates import NOMINATE, Gates
from conformance.world import Ability, DeviceClaim, Gang, Node, Pod, World


class ShortGang:
    """A gang of two, of which one is made to wait at Permit.

    From 1.36 a gang that does not fit as a whole never gets that far. So the peer is there when the member's
    attempt begins, and is deleted before that attempt reaches Permit. From 1.38 the member is then bound.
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
