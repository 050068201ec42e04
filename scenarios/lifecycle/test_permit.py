"""A member of a gang waits at Permit for its peer, and the scheduler restarts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from conformance import NOMINATE, Ability, DeviceClaim, Gang, HeldFilter, Node, Pod, World, scenario

GANGS = {"GenericWorkload": True, "GangScheduling": True, NOMINATE: True}
NEEDS = [Ability.SERVE_ALL_APIS, Ability.HOLD_FILTER, Ability.RESTART_COMPONENT, Ability.TRACE_SCHEDULER]
FEATURES = [f"https://github.com/kubernetes/enhancements/issues/{number}" for number in (4671, 5278)]


class Pair:
    """A gang of two, of which one is made to wait at Permit.

    From 1.36 a gang that does not fit as a whole never gets that far. So the peer is there when the member's
    attempt begins, and is deleted before that attempt reaches Permit.
    """

    def __init__(self, world: World, peer_node: Node) -> None:
        self._world, self._peer_node = world, peer_node
        self._filter: HeldFilter = world.held_filter()
        self._gang: Gang = world.gang(2)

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


@scenario(
    "lifecycle.nominated-at-permit",
    profile="lifecycle",
    since="1.35",
    gates=GANGS,
    needs=NEEDS,
    upstream=FEATURES,
)
def test_member_is_nominated_and_keeps_its_node(world: World) -> None:
    """A pod that waits at Permit is nominated, and after a scheduler restart waits and binds on that node."""
    node, busy = world.nodes(2)
    pair = Pair(world, busy)
    ballast = world.pod("ballast", share=0.7, on=busy)
    member = pair.waiting_member()
    member.wait_nominated(node)

    # Scoring alone would now choose the other node.
    ballast.delete(force=True)
    world.pod("new-ballast", share=0.7, on=node)
    pair.restart_scheduler()
    world.wait_for_witness()
    member.expect_never_bound()
    member.expect_nominations(node)

    pair.complete().wait_bound()
    member.wait_bound(node)
    member.expect_no_failed_attempt()


@scenario(
    "lifecycle.nominated-at-permit-before-allocation",
    profile="lifecycle",
    since="1.35",
    gates=GANGS,
    needs=NEEDS,
    upstream=FEATURES,
)
def test_nomination_comes_before_the_device(world: World) -> None:
    """At Permit a pod is nominated while its device claim is not yet allocated, across a restart too."""
    node, other = world.nodes(2)
    devices = world.device_claim(on=node)
    pair = Pair(world, other)
    member = pair.waiting_member([devices])
    member.wait_nominated(node)
    world.wait_for_witness()
    devices.expect_never_allocated()

    pair.restart_scheduler()
    world.wait_for_witness()
    member.expect_nominations(node)
    devices.expect_never_allocated()

    pair.complete().wait_bound()
    devices.wait_allocated()
    member.wait_bound(node)
