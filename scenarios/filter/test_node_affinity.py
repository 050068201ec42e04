"""Choosing nodes by their labels and names."""

from collections.abc import Callable
from typing import Any

import pytest

from conformance import Ability, Node, World, prefers, scenario

UPSTREAM = "https://github.com/kubernetes/kubernetes/pull"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SIZE = "conformance.test/size"
Fields = dict[str, Any]


def size(operator: str, *values: str) -> Fields:
    return {"key": SIZE, "operator": operator, "values": list(values)}


def name(operator: str, node: Node | str) -> Fields:
    return {"key": "metadata.name", "operator": operator, "values": [str(node)]}


def labelled(*expressions: Fields) -> Fields:
    return {"matchExpressions": list(expressions)}


def named(*fields: Fields) -> Fields:
    return {"matchFields": list(fields)}


def any_of(*terms: Fields) -> Fields:
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def label(node: Node, value: str | None) -> None:
    node.patch({"metadata": {"labels": {SIZE: value}}})


# A rule, the label of a node that it excludes, and that of a node that it allows.
BY_LABEL = {
    "in": (any_of(labelled(size("In", "2", "3"))), "1", "3"),
    "not-in": (any_of(labelled(size("NotIn", "1", "2"))), "2", None),
    "exists": (any_of(labelled(size("Exists"))), None, ""),
    "does-not-exist": (any_of(labelled(size("DoesNotExist"))), "", None),
    "greater": (any_of(labelled(size("Gt", "9"))), "9", "10"),
    "less": (any_of(labelled(size("Lt", "10"))), "small", "9"),
    "either-term": (any_of(labelled(size("In", "2")), labelled(size("In", "3"))), "1", "3"),
    "both-expressions": (any_of(labelled(size("Gt", "1"), size("Lt", "3"))), "3", "2"),
    "with-node-selector": (any_of(labelled(size("Exists"))) | {"nodeSelector": {SIZE: "2"}}, "1", "2"),
}
# For a pod that prefers the first of these nodes.
BY_NAME: dict[str, Callable[[Node, Node], Fields]] = {
    "in": lambda _, right: any_of(named(name("In", right))),
    "not-in": lambda wrong, _: any_of(named(name("NotIn", wrong))),
    "or-missing-node": lambda _, right: any_of(named(name("In", "no-such-node")), named(name("In", right))),
}
NOWHERE: dict[str, Callable[[Node], Fields]] = {
    "missing-node": lambda _: any_of(named(name("In", "no-such-node"))),
    "two-names": lambda node: any_of(named(name("In", node), name("In", "no-such-node"))),
    "empty-term": lambda _: any_of({}),
}
CONFINED = {
    "schedulerName": "confined",
    "pluginConfig": [
        {
            "name": "NodeAffinity",
            "args": {"addedAffinity": any_of(labelled(size("Exists")))["affinity"]["nodeAffinity"]},
        }
    ],
}
TWO_PROFILES = {"profiles": [{"schedulerName": "default-scheduler"}, CONFINED]}


@scenario("filter.node-affinity-reads-labels", needs=[Ability.CHANGE_NODE])
@pytest.mark.parametrize("rule", BY_LABEL)
def test_pod_leaves_its_preferred_node(world: World, rule: str) -> None:
    """A pod goes only to a node whose labels satisfy its node affinity, with every operator."""
    required, excluded, allowed = BY_LABEL[rule]
    wrong, right = world.nodes(2)
    label(wrong, excluded)
    label(right, allowed)

    world.pod(rules=[required, prefers(wrong)]).wait_accepted(right)


@scenario("filter.node-affinity-reads-names", upstream=[f"{UPSTREAM}/124559", f"{UPSTREAM}/124933"])
@pytest.mark.parametrize("rule", BY_NAME)
def test_pod_names_its_node(world: World, rule: str) -> None:
    """A pod goes only to a node whose name satisfies its matchFields, which may also name a missing one."""
    wrong, right = world.nodes(2)

    pod = world.pod(rules=[BY_NAME[rule](wrong, right), prefers(wrong)])

    pod.wait_attempted()
    world.expect(pod.is_bound, f"{pod} to be bound", f"the scheduler said: {pod.scheduler_said}", about=pod)
    pod.wait_bound(right)


@scenario("filter.node-rules-hold-together", needs=[Ability.CHANGE_NODE])
def test_labels_and_names_in_one_rule(world: World) -> None:
    """Every key of a nodeSelector and every part of a term must hold, and any one of the terms suffices."""
    pool = {"conformance.test/pool": "web"}
    wrong, right = (world.nodes(1, labels=pool | {SIZE: value})[0] for value in "12")
    rules = {
        "by-second-key": {"nodeSelector": pool | {SIZE: "2"}},
        "by-name-beside-label": any_of(labelled(size("Exists")) | named(name("NotIn", wrong))),
        "by-label-beside-name": any_of(labelled(size("In", "2")) | named(name("NotIn", "no-such-node"))),
        "by-second-name": any_of(named(name("NotIn", "no-such-node"), name("NotIn", wrong))),
        "by-term-without-name": any_of(
            labelled(size("In", "3")) | named(name("In", wrong)), labelled(size("In", "2"))
        ),
        "by-affinity-beside-selector": any_of(labelled(size("In", "2"))) | {"nodeSelector": pool},
    }

    for pod, rule in rules.items():
        world.pod(pod, rules=[rule, prefers(wrong)]).wait_accepted(right)


@scenario("filter.refusal-names-node-affinity", since="1.32", upstream=[f"{UPSTREAM}/126022"])
def test_nodes_ruled_out_by_name_have_a_reason(world: World) -> None:
    """From 1.32 a refusal names NodeAffinity for the nodes that it has ruled out before the filters."""
    _, named = world.nodes(2)
    terms = {"nodeSelectorTerms": [{"matchFields": [name("In", named)]}]}

    pod = world.pod(rules=[{"affinity": {"nodeAffinity": {REQUIRED: terms}}}], requests={"cpu": "100k"})
    pod.wait_refused()

    said = pod.scheduler_said
    world.expect("NodeAffinity" in said, "the refusal to name NodeAffinity", f"it was: {said}")


# On real nodes the suite adds to every term, so that none is empty.
@scenario(
    "filter.impossible-node-affinity-is-refused",
    needs=[Ability.SIZE_NODE],
    upstream=[f"{UPSTREAM}/124559", f"{UPSTREAM}/124933"],
)
@pytest.mark.parametrize("rule", NOWHERE)
def test_no_node_can_match(world: World, rule: str) -> None:
    """A pod whose node affinity no node can satisfy is refused, with no error, and holds up no other."""
    (node,) = world.nodes(1)

    pod = world.pod(rules=[NOWHERE[rule](node)])

    pod.wait_attempted()
    world.expect(
        pod.is_refused, f"{pod} to be refused", f"the scheduler said: {pod.scheduler_said}", about=pod
    )
    world.pod("plain").wait_accepted(node)


@scenario("filter.added-affinity-confines-profile", scheduler=TWO_PROFILES, needs=[Ability.CHANGE_NODE])
def test_profile_has_its_own_nodes(world: World) -> None:
    """A profile's addedAffinity confines the pods of that profile, and no others."""
    inside, outside = world.nodes(2)
    label(inside, "1")

    world.pod("confined", rules=[prefers(outside)], spec={"schedulerName": "confined"}).wait_accepted(inside)
    world.pod("free", rules=[prefers(outside)]).wait_accepted(outside)


@scenario(
    "filter.node-label-wakes-pod",
    needs=[Ability.CHANGE_NODE, Ability.CONFIGURE_SCHEDULER, Ability.DETECT_STALL],
)
@pytest.mark.parametrize("rule_of", ["pod", "profile"])
def test_node_comes_to_match(world: World, rule_of: str) -> None:
    """A pod is woken when a node gains the label that the pod, or its profile, requires."""
    world.scheduler.configure(TWO_PROFILES)
    first, second = world.nodes(2)
    world.pod("free", rules=[prefers(second)]).wait_accepted(second)
    spec = {"nodeSelector": {SIZE: "1"}} if rule_of == "pod" else {"schedulerName": "confined"}
    blocked = world.pod("blocked", spec=spec)
    blocked.wait_parked()

    label(first, "1")

    blocked.wait_woken(first)
