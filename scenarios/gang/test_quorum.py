"""A gang is not tried until its group and enough of its members exist."""

import pytest

from conformance import Ability, Gang, ShortGang, World, prefers, scenario

FEATURE = ["https://github.com/kubernetes/enhancements/issues/4671"]


@scenario("gang.waits-for-last-member", since="1.35", gates=Gang.GATES, needs=Gang.NEEDS, upstream=FEATURE)
def test_no_member_is_bound_before_the_last_exists(world: World) -> None:
    """No member is bound until the gang is complete, and a member that comes later is bound alone."""
    world.nodes(1)
    gang = world.gang(2)
    first = world.pod("first", rules=[gang.rule])
    world.wait_for_sentinel()
    first.expect_never_bound()

    world.pod("second", rules=[gang.rule]).wait_bound()
    first.wait_bound()

    world.pod("late", rules=[gang.rule]).wait_bound()


@scenario("gang.waits-for-its-group", since="1.36", gates=Gang.GATES, needs=Gang.NEEDS)
@pytest.mark.parametrize("group", ["missing", "deleted"])
def test_member_of_no_group_waits(world: World, group: str) -> None:
    """A pod waits for as long as the group that it names does not exist."""
    _, node = world.nodes(2)
    old = world.gang(2, name="crew").group if group == "deleted" else None
    pod = world.pod(rules=[prefers(node)], spec={"schedulingGroup": {"podGroupName": "crew"}})
    world.wait_for_sentinel()
    if old:
        old.remove_finalizers()
        old.delete()
        old.wait_gone()
    pod.expect_never_bound()

    world.gang(1, name="crew")
    pod.wait_bound(node)


@scenario("gang.completion-wakes-member", since="1.37", gates=Gang.GATES, needs=Gang.NEEDS)
@pytest.mark.parametrize("change", ["member-ungated", "size-lowered"])
def test_gang_is_completed_by_an_update(world: World, change: str) -> None:
    """A waiting member is bound once its gated peer is ungated, or the gang is made small enough."""
    _, node = world.nodes(2)
    gang = world.gang(2)
    gated = world.pod("gated", rules=[gang.rule], gated=True) if change == "member-ungated" else None
    ready = world.pod("ready", rules=[gang.rule, prefers(node)])
    world.wait_for_sentinel()
    ready.expect_never_bound()

    if gated:
        gated.ungate()
    else:
        gang.resize(1)
    ready.wait_bound(node)


@scenario("gang.members-share-one-priority", since="1.37", gates=Gang.GATES, needs=Gang.NEEDS)
def test_odd_member_stops_the_gang(world: World) -> None:
    """A member whose priority is not its group's is an error, and the gang binds once it is replaced."""
    _, node = world.nodes(2)
    gang = world.gang(2)
    member, odd = world.pod("member", rules=[gang.rule]), world.pod("odd", rules=[gang.rule], priority=100)
    member.wait_attempt_failed()
    odd.wait_attempt_failed()

    odd.delete(force=True)
    world.pod("replacement", rules=[gang.rule, prefers(node)]).wait_bound(node)
    member.wait_bound()


@scenario(
    "gang.no-wait-at-permit",
    since="1.38",
    gates=Gang.GATES,
    needs=[*ShortGang.NEEDS, Ability.TRACE_SCHEDULER],
    upstream=["https://github.com/kubernetes/kubernetes/pull/141182"],
)
def test_gang_is_counted_once_in_an_attempt(world: World) -> None:
    """From 1.38 a member is bound even if its gang loses a peer in the middle of the attempt."""
    other, node = world.nodes(2)
    member = ShortGang(world, other).waiting_member([world.device_claim(on=node)])

    member.wait_bound(node)
    member.expect_no_failed_attempt()
