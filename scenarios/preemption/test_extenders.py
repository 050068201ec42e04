"""An extender has the last word on a preemptor's nodes and victims."""

import pytest

from conformance import Ability, World, scenario

HIGH = 100
NEEDS = [Ability.SIZE_NODE, Ability.HOLD_TERMINATION, Ability.HOLD_FILTER]


@scenario("preemption.extender-rules-out-a-node", needs=NEEDS)
@pytest.mark.parametrize("extender", ["with-cache", "without-cache", "behind-a-broken-one"])
def test_cheapest_node_is_passed_over(world: World, extender: str) -> None:
    """A preemptor passes over the node that an extender strikes out, although its victim is cheaper."""
    struck, node = world.nodes(2)
    if extender == "behind-a-broken-one":
        world.scheduler.add_extender(fails_once="preempt", fields={"ignorable": True})
    world.scheduler.add_extender(refuses=[struck], fields={"nodeCacheCapable": extender != "without-cache"})
    cheaper = world.pod("cheaper", share=0.6, on=struck)
    victim = world.pod("victim", share=0.6, on=node, priority=10)
    victim.hold_termination()

    preemptor = world.pod("preemptor", share=0.6, priority=HIGH)

    preemptor.wait_replacing(node, [victim], [cheaper])


@scenario(
    "preemption.extender-names-the-only-victim",
    since="1.38",
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/pull/135486"],
)
def test_extender_is_asked_although_no_plugin_wants_a_victim(world: World) -> None:
    """Where only an extender finds a node full, it is asked for victims, and those are evicted."""
    (node,) = world.nodes(1)
    with world.scheduler.stopped():
        bystander, victim = world.pod("bystander", on=node), world.pod("victim", on=node, priority=10)
        victim.hold_termination()
        world.scheduler.add_extender(blockers=[victim])

    preemptor = world.pod("preemptor", priority=HIGH)

    preemptor.wait_replacing(node, [victim], [bystander])
