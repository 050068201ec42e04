"""A gang preempts as a whole, and may ask to be preempted as a whole."""

import pytest

from conformance import Ability, Gang, Node, World, scenario

FEATURE = ["https://github.com/kubernetes/enhancements/issues/5710"]
NEEDS = [*Gang.NEEDS, Ability.HOLD_TERMINATION]


def only_on(node: Node) -> dict[str, object]:
    label = "kubernetes.io/hostname"
    return {"nodeSelector": {label: node.latest["metadata"]["labels"][label]}}


@scenario(
    "gang.preemption-nominates-every-member", since="1.37", gates=Gang.GATES, needs=NEEDS, upstream=FEATURE
)
def test_gang_evicts_only_what_it_must(world: World) -> None:
    """A gang evicts only the pods in its way, nominates every member, and binds none until all have room."""
    nodes = world.nodes(2)
    victims = [world.pod(share=0.6, on=node) for node in nodes]
    bystander = world.pod("bystander", share=0.1, on=nodes[0])
    victims[1].wait_running()
    victims[1].hold_termination()
    gang = world.gang(2, priority=100)
    members = [world.pod(rules=[gang.rule, only_on(node)], share=0.6) for node in nodes]

    for member, node, victim in zip(members, nodes, victims, strict=True):
        member.wait_nominated(node)
        victim.wait_evicted()
    victims[0].wait_gone()
    world.wait_for_sentinel()
    members[0].expect_never_bound()

    victims[1].finish_termination()
    for member, node in zip(members, nodes, strict=True):
        member.wait_bound(node)
    bystander.expect_never_evicted()


@scenario("gang.preempts-only-if-all-then-fit", since="1.37", gates=Gang.GATES, needs=Gang.NEEDS)
def test_no_eviction_for_half_a_gang(world: World) -> None:
    """A gang evicts nobody while only some of its members could have room."""
    first, second = world.nodes(2)
    victim = world.pod("victim", share=0.6, on=first)
    superior = world.pod("superior", share=0.6, on=second, priority=200)
    gang = world.gang(2, priority=100)
    members = [world.pod(rules=[gang.rule], share=0.6) for _ in range(2)]
    for member in members:
        member.wait_refused()
    world.wait_for_sentinel()
    victim.expect_never_evicted()

    superior.delete(force=True)
    victim.wait_evicted()
    for member in members:
        member.wait_bound()


@scenario("gang.policy-forbids-preemption", since="1.38", gates=Gang.GATES, needs=Gang.NEEDS)
def test_gang_that_may_not_preempt(world: World) -> None:
    """A gang whose preemption policy is Never waits for room."""
    (node,) = world.nodes(1)
    holder = world.pod("holder", share=0.6, on=node)
    gang = world.gang(1, priority=100, preempts=False)
    member = world.pod(rules=[gang.rule], share=0.6)
    member.wait_refused()
    world.wait_for_sentinel()
    member.expect_nominations()
    holder.expect_never_evicted()

    holder.delete(force=True)
    member.wait_bound()


@scenario("gang.hopeless-gang-loses-nominations", since="1.38", gates=Gang.GATES, needs=NEEDS)
def test_stale_nominations_are_cleared(world: World) -> None:
    """Every member loses its nomination once preemption can no longer make room for the gang."""
    nodes = world.nodes(2)
    victim = world.pod("victim", share=0.6, on=nodes[1])
    victim.wait_running()
    victim.hold_termination()
    gang = world.gang(2, priority=100)
    members = [world.pod(rules=[gang.rule, only_on(node)], share=0.6) for node in nodes]
    for member, node in zip(members, nodes, strict=True):
        member.wait_nominated(node)

    world.pod("superior", share=0.6, on=nodes[0], priority=200)
    victim.finish_termination()

    for member in members:
        member.wait_nomination_cleared()


@scenario(
    "gang.preemption-displaces-lower-nominee",
    since="1.37",
    gates=Gang.GATES,
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/pull/142684"],
)
def test_lower_nominee_loses_the_node(world: World) -> None:
    """A pod of lower priority loses its nomination to a node on which a gang preempts."""
    (node,) = world.nodes(1)
    slow = world.pod("slow", share=0.4, on=node)
    world.pod("victim", share=0.4, on=node, priority=60)
    slow.wait_running()
    slow.hold_termination()
    nominee = world.pod("nominee", share=0.5, priority=50)
    with world.given():
        nominee.wait_nominated(node)
        slow.wait_terminating()
    gang = world.gang(1, priority=100)
    member = world.pod("member", rules=[gang.rule], share=0.9)

    member.wait_nominated(node)
    nominee.wait_nomination_cleared()

    slow.finish_termination()
    member.wait_bound(node)


@scenario("gang.disruption-mode", since="1.37", gates=Gang.GATES, needs=Gang.NEEDS, upstream=FEATURE)
@pytest.mark.parametrize("mode", ["single", "all"])
def test_victims_peer_follows_the_mode(world: World, mode: str) -> None:
    """Preempting one member evicts its peer on another node only if the group's disruption mode is `all`."""
    other, node = world.nodes(2)
    gang = world.gang(2, spec={"disruptionMode": {mode: {}}})
    world.pod("superior", share=0.6, on=other, priority=200)
    peer = world.pod("peer", rules=[gang.rule], on=other)
    victim = world.pod("victim", rules=[gang.rule], share=0.6, on=node)

    world.pod("preemptor", share=0.6, priority=100).wait_bound(node)

    victim.wait_evicted()
    if mode == "all":
        peer.wait_evicted()
    else:
        peer.expect_never_evicted()
