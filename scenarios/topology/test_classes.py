"""Where a StorageClass lets its volumes be made."""

from typing import Any

import pytest

from conformance import Ability, World, kinds, prefers, scenario

ZONE, RACK = "topology.kubernetes.io/zone", "conformance.test/rack"
NEEDS = [Ability.SCRIPT_PROVISIONER, Ability.RELABEL_NODE]
WAKES = [*NEEDS, Ability.DETECT_STALL]


def allowing(*terms: dict[str, list[str]]) -> dict[str, Any]:
    expressions = ([{"key": key, "values": values} for key, values in term.items()] for term in terms)
    return {"allowedTopologies": [{"matchLabelExpressions": each} for each in expressions]}


ONLY_SECOND_NODE = {
    "either-term": allowing({ZONE: ["zone-z"]}, {ZONE: ["zone-y", "zone-b"]}),
    "both-keys": allowing({RACK: ["top"], ZONE: ["zone-b"]}),
}


@scenario("topology.class-confines-selection", needs=NEEDS)
@pytest.mark.parametrize("allows", ONLY_SECOND_NODE)
def test_selected_node_is_one_that_the_class_allows(world: World, allows: str) -> None:
    """A claim is provisioned only for a node that matches every key of one term of allowedTopologies."""
    first, second = world.nodes(2, labels={RACK: "top"})
    claim = world.storage(fields=ONLY_SECOND_NODE[allows]).claim()

    world.pod(claims=[claim], rules=[prefers(first)]).wait_accepted(second)

    claim.expect_selections(second)


@scenario("topology.allowed-node-wakes-pod", needs=WAKES)
@pytest.mark.parametrize("change", ["class-widened", "node-relabelled"])
def test_pod_outside_the_allowed_topologies(world: World, change: str) -> None:
    """A pod that selects a node which its class does not allow is refused, and woken once it does."""
    _, second = world.nodes(2)
    storage = world.storage(fields=allowing({ZONE: ["zone-a"]}))
    pod = world.pod(claims=[storage.claim()], spec={"nodeSelector": {world.topology_key: second.name}})
    pod.wait_parked()

    if change == "class-widened":
        world.handle(kinds.STORAGE_CLASS, storage.name).patch(allowing({ZONE: ["zone-a", "zone-b"]}))
    else:
        second.patch({"metadata": {"labels": {ZONE: "zone-a"}}})

    pod.wait_woken(second)


@scenario("topology.late-class-wakes-pod", needs=[*WAKES, Ability.CONFIGURE_SCHEDULER])
@pytest.mark.parametrize("refused_by", ["volume-binding", "volume-zone"])
def test_class_is_created_after_the_pod(world: World, refused_by: str) -> None:
    """A pod whose claim names a missing class is woken by that class, whichever plugin had refused it."""
    if refused_by == "volume-zone":
        world.scheduler.configure(
            {"profiles": [{"plugins": {"preFilter": {"enabled": [{"name": "VolumeZone"}]}}}]}
        )
    first, second = world.nodes(2)
    storage = world.static_storage()
    late = f"late-{storage.name}"
    pod = world.pod(claims=[storage.claim(spec={"storageClassName": late})], rules=[prefers(first)])
    pod.wait_parked()

    fields = {"provisioner": storage.driver, "volumeBindingMode": "WaitForFirstConsumer"}
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": late}}
    world.provisioner(world.create(head | fields | allowing({ZONE: ["zone-b"]})))

    pod.wait_woken(second)
