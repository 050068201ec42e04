"""Taints, cordons and tolerations."""

import pytest

from conformance import Ability, Node, World, scenario

KEY, OTHER_KEY = "conformance.test/reserved", "conformance.test/other"
TAINT = {"key": KEY, "value": "red", "effect": "NoSchedule"}
OTHER_TAINT = TAINT | {"key": OTHER_KEY}
ANY = {"operator": "Exists"}
CORDON = ANY | {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
# These come first in their lists, and decide nothing.
SOFT_TAINT = {"key": "conformance.test/busy", "effect": "PreferNoSchedule"}
UNRELATED = ANY | {"key": "conformance.test/unrelated"}
# The node's taints, tolerations that fall short, and tolerations that suffice.
TOLERATIONS = {
    "value": ([TAINT], [TAINT | {"value": "blue"}], [TAINT]),
    "key": ([TAINT], [ANY | {"key": OTHER_KEY}], [ANY | {"key": KEY}]),
    "effect": ([TAINT | {"effect": "NoExecute"}], [TAINT], [{"key": KEY, "value": "red"}]),
    "every-taint": ([TAINT, OTHER_TAINT], [TAINT], [ANY]),
}


def add_taints(node: Node, taints: list[dict[str, str]]) -> None:
    node.patch({"spec": {"taints": [*node.latest["spec"].get("taints", []), *taints]}})


# NoExecute would empty a real node.
@scenario("filter.toleration-must-match", needs=[Ability.SIZE_NODE])
@pytest.mark.parametrize("by", TOLERATIONS)
def test_near_miss_is_refused(world: World, by: str) -> None:
    """A node takes a pod only if some toleration matches the key, value and effect of each hard taint."""
    taints, too_few, enough = TOLERATIONS[by]
    (node,) = world.nodes(1)
    add_taints(node, [SOFT_TAINT, *taints])

    world.pod("intolerant", spec={"tolerations": [UNRELATED, *too_few]}).wait_refused()
    world.pod("tolerant", spec={"tolerations": [UNRELATED, *enough]}).wait_accepted(node)


@scenario(
    "filter.refusal-hides-taint",
    needs=[Ability.CHANGE_NODE],
    upstream=["https://github.com/kubernetes/kubernetes/pull/134740"],
)
def test_pod_owner_learns_nothing_of_the_taint(world: World) -> None:
    """A refusal does not quote the taint, since the owner of a pod may have no right to read nodes."""
    (node,) = world.nodes(1)
    add_taints(node, [TAINT | {"value": "secret"}])
    world.pod("tolerant", spec={"tolerations": [ANY]}).wait_accepted(node)

    pod = world.pod("intolerant")
    pod.wait_refused()

    said = pod.scheduler_said
    world.expect(KEY not in said and "secret" not in said, "the refusal to hide the taint", f"it was: {said}")


@scenario("filter.lifted-taint-wakes-pod", needs=[Ability.CHANGE_NODE, Ability.DETECT_STALL])
@pytest.mark.parametrize("lifted", ["removed", "tolerated"])
@pytest.mark.parametrize("bar", ["taint", "cordon"])
def test_taint_or_cordon_stops_mattering(world: World, bar: str, lifted: str) -> None:
    """A pod that a taint or a cordon keeps out is woken when that is removed, or any toleration fits."""
    (node,) = world.nodes(1)
    before = {"taints": node.latest["spec"].get("taints"), "unschedulable": None}
    if bar == "taint":
        add_taints(node, [TAINT])
    else:
        node.cordon()
    blocked = world.pod("blocked")
    blocked.wait_parked()

    if lifted == "removed":
        node.patch({"spec": before})
    else:
        own = blocked.latest["spec"].get("tolerations", [])
        blocked.patch({"spec": {"tolerations": [*own, UNRELATED, TAINT if bar == "taint" else CORDON]}})

    blocked.wait_woken(node)
