"""A member of a gang waits at Permit for its peer, and the scheduler restarts. 1.38 has no such wait."""

from conformance import Ability, ShortGang, World, scenario

NEEDS = [*ShortGang.NEEDS, Ability.RESTART_COMPONENT, Ability.TRACE_SCHEDULER]
FEATURES = [f"https://github.com/kubernetes/enhancements/issues/{number}" for number in (4671, 5278)]


@scenario(
    "lifecycle.nominated-at-permit",
    profile="lifecycle",
    since="1.35",
    until="1.37",
    gates=ShortGang.GATES,
    needs=NEEDS,
    upstream=FEATURES,
)
def test_member_is_nominated_and_keeps_its_node(world: World) -> None:
    """A pod that waits at Permit is nominated, and after a scheduler restart waits and binds on that node."""
    node, busy = world.nodes(2)
    pair = ShortGang(world, busy)
    ballast = world.pod("ballast", share=0.7, on=busy)
    member = pair.waiting_member()
    member.wait_nominated(node)

    # Scoring alone would now choose the other node.
    ballast.delete(force=True)
    world.pod("new-ballast", share=0.7, on=node)
    pair.restart_scheduler()
    world.wait_for_sentinel()
    member.expect_never_bound()
    member.expect_nominations(node)

    pair.complete().wait_bound()
    member.wait_bound(node)
    member.expect_no_failed_attempt()


@scenario(
    "lifecycle.nominated-at-permit-before-allocation",
    profile="lifecycle",
    since="1.35",
    until="1.37",
    gates=ShortGang.GATES,
    needs=NEEDS,
    upstream=FEATURES,
)
def test_nomination_comes_before_the_device(world: World) -> None:
    """At Permit a pod is nominated while its device claim is not yet allocated, across a restart too."""
    node, other = world.nodes(2)
    devices = world.device_claim(on=node)
    pair = ShortGang(world, other)
    member = pair.waiting_member([devices])
    member.wait_nominated(node)
    world.wait_for_sentinel()
    devices.expect_never_allocated()

    pair.restart_scheduler()
    world.wait_for_sentinel()
    member.expect_nominations(node)
    devices.expect_never_allocated()

    pair.complete().wait_bound()
    devices.wait_allocated()
    member.wait_bound(node)
