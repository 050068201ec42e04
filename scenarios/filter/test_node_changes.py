"""A pod that fits nowhere is woken by a new or larger node."""

from typing import Any

import pytest

from conformance import Ability, World, anti_affinity, scenario

WEB = {"app": "web"}
ONE_TO_A_NODE: dict[str, dict[str, Any]] = {
    "cpu": {"share": 0.6},
    "host-port": {"host_port": 28080},
    "anti-affinity": {"labels": WEB, "rules": [anti_affinity(WEB)]},
}
GROWING = {"cpu": "cpu", "extended": "conformance.test/widget", "pods": "pods"}


@scenario("filter.new-node-wakes-pod", needs=[Ability.ADD_NODE, Ability.CHANGE_NODE, Ability.DETECT_STALL])
@pytest.mark.parametrize("barred_by", ONE_TO_A_NODE)
def test_cluster_grows(world: World, barred_by: str) -> None:
    """A pod that cannot share the only node with an identical pod is woken when a second node appears."""
    (first,) = world.nodes(1)
    world.pod("twin", **ONE_TO_A_NODE[barred_by]).wait_accepted(first)
    blocked = world.pod("blocked", **ONE_TO_A_NODE[barred_by])
    blocked.wait_parked()

    (second,) = world.nodes(1)

    blocked.wait_woken(second)


@scenario(
    "filter.larger-node-wakes-pod", needs=[Ability.SIZE_NODE, Ability.DETECT_STALL, Ability.SCRIPT_KUBELET]
)
@pytest.mark.parametrize("resource", GROWING)
def test_node_grows(world: World, resource: str) -> None:
    """A pod that a full node has refused is woken when that node can allocate more."""
    name = GROWING[resource]
    requests = {} if resource == "pods" else {name: "1"}
    (node,) = world.nodes(1, resources={name: "1"})
    world.pod("twin", requests=requests).wait_accepted(node)
    blocked = world.pod("blocked", requests=requests)
    blocked.wait_parked()

    node.resize({name: "2"})

    blocked.wait_woken(node)
