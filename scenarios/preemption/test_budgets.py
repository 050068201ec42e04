"""Preemption spares disruption budgets where it can."""

from collections.abc import Mapping
from typing import Any

import pytest

from conformance import Ability, Node, Pod, World, scenario

HIGH = 1000
NEEDS = [Ability.SIZE_NODE, Ability.HOLD_TERMINATION]
WEB = {"app": "web"}


def resident(world: World, node: Node, share: float, priority: int, labels: Mapping[str, str]) -> Pod:
    pod = world.pod(world.name("resident"), share=share, on=node, priority=priority, labels=labels)
    pod.hold_termination()
    if not labels:
        # From 1.35 admission gives a bound pod its node's zone as a label.
        pod.patch({"metadata": {"labels": None}})
    return pod


def expression(operator: str, *values: str) -> dict[str, Any]:
    return {"matchExpressions": [{"key": "app", "operator": operator, "values": list(values)}]}


# A selector, and the labels of pods that it matches.
SELECTORS: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
    "labels": ({"matchLabels": WEB}, WEB),
    "in": (expression("In", "web", "db"), WEB),
    "exists": (expression("Exists"), WEB),
    "not-in": (expression("NotIn", "db"), WEB),
    "not-in-unlabelled": (expression("NotIn", "db"), {}),
    "does-not-exist-unlabelled": (expression("DoesNotExist"), {}),
    "empty": ({}, WEB),
    "empty-unlabelled": ({}, {}),
}


@scenario(
    "preemption.budget-decides-the-node",
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/pull/141785"],
)
@pytest.mark.parametrize("selector", SELECTORS)
def test_node_within_the_budget_is_chosen(world: World, selector: str) -> None:
    """If a budget allows one disruption, one higher-priority victim is chosen over two lower ones."""
    first, second = world.nodes(2)
    matching, labels = SELECTORS[selector]
    with world.scheduler.stopped(), world.given():
        pair = [resident(world, first, 0.5, 100, labels) for _ in range(2)]
        single = resident(world, second, 1, 200, labels)
        world.budget({}, min_available=2, spec={"selector": matching}).wait_allows(1, of=3)

    preemptor = world.pod("preemptor", share=1, priority=HIGH)

    preemptor.wait_replacing(second, [single], pair)


@scenario("preemption.idle-budget-decides-nothing", needs=[*NEEDS, Ability.ADD_NAMESPACE])
@pytest.mark.parametrize("budget", ["allows-both", "other-labels", "other-namespace", "no-selector"])
def test_budget_that_is_not_at_stake_is_passed_over(world: World, budget: str) -> None:
    """Two low-priority victims are chosen over a higher one if no disruption budget forbids that."""
    first, second = world.nodes(2)
    (elsewhere,) = world.namespaces(1) if budget == "other-namespace" else (None,)
    with world.scheduler.stopped(), world.given():
        single = resident(world, first, 1, 200, {})
        pair = [resident(world, second, 0.5, 100, WEB) for _ in range(2)]
        world.budget(
            {"app": "db"} if budget == "other-labels" else WEB,
            min_available=0,
            namespace=elsewhere,
            spec={"selector": None} if budget == "no-selector" else {},
        ).wait_allows(2 if budget == "allows-both" else 0)

    preemptor = world.pod("preemptor", share=1, priority=HIGH)

    preemptor.wait_replacing(second, pair, [single])


@scenario("preemption.every-budget-counts", needs=NEEDS)
def test_pods_under_two_budgets(world: World) -> None:
    """A pod is spared if any of its budgets allows no disruption, although another one allows it."""
    first, second, third = world.nodes(3)
    tiers = {first: {"tier": "front"}, second: {"tier": "back"}}
    with world.scheduler.stopped(), world.given():
        spared = [resident(world, node, 1, 100, WEB | tier) for node, tier in tiers.items()]
        victim = resident(world, third, 1, 200, WEB)
        world.budget(WEB, min_available=2).wait_allows(1, of=3)
        for tier in tiers.values():
            world.budget(tier, min_available=1).wait_allows(0, of=1)

    preemptor = world.pod("preemptor", share=1, priority=HIGH)

    preemptor.wait_replacing(third, [victim], spared)


@scenario("preemption.budget-decides-the-victim", needs=NEEDS)
def test_protected_pod_goes_last(world: World) -> None:
    """A higher-priority pod is evicted before one that a budget protects, which is the last resort."""
    (node,) = world.nodes(1)
    with world.scheduler.stopped(), world.given():
        protected, higher = resident(world, node, 0.5, 100, WEB), resident(world, node, 0.5, 200, {})
        world.budget(WEB, min_available=1).wait_allows(0, of=1)

    world.pod("first", share=0.5, priority=HIGH).wait_replacing(node, [higher], [protected])

    world.pod("second", share=0.5, priority=HIGH).wait_replacing(node, [protected])


@scenario(
    "preemption.equal-breaches-go-by-priority",
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/pull/128307"],
)
def test_highest_victim_counts_although_no_budget_has_it(world: World) -> None:
    """Of two nodes that breach a budget alike, the one whose highest victim is lower is chosen."""
    first, second = world.nodes(2)
    with world.scheduler.stopped(), world.given():
        spared = [resident(world, first, 0.5, 100, WEB), resident(world, first, 0.5, 300, {})]
        victim = resident(world, second, 1, 200, WEB)
        world.budget(WEB, min_available=2).wait_allows(0, of=2)

    preemptor = world.pod("preemptor", share=1, priority=HIGH)

    preemptor.wait_replacing(second, [victim], spared)
