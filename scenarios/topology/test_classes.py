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


@scenario("topology.class-confines-selection", needs=NEEDS)
@pytest.mark.parametrize("allows", ["either-term", "both-keys"])
def test_selected_node_is_one_that_the_class_allows(world: World, allows: str) -> None:
    """A claim is provisioned only for a node that matches every key of one term of allowedTopologies."""
    first, second = world.nodes(2, labels={RACK: "top"})
    storage = world.storage()
    ((key, at_first),), at_second = storage.topology(first).items(), storage.topology(second)
    # The first node matches one key of each of the terms that have two.
    unmatched = {
        "either-term": [{key: ["nowhere"]}],
        "both-keys": [{RACK: ["top"], key: ["nowhere"]}, {RACK: ["bottom"], key: [at_first]}],
    }
    # The provisioner needs a term that has only the driver's key.
    allowed = allowing(*unmatched[allows], {key: ["elsewhere", at_second[key]]})
    world.handle(kinds.STORAGE_CLASS, storage.name).patch(allowed)
    claim = storage.claim()

    pod = world.pod(claims=[claim], rules=[prefers(first)])

    claim.wait_selected_node(second)
    pod.wait_accepted(second)
    claim.expect_selections(second)


@scenario("topology.allowed-node-wakes-pod", needs=WAKES)
@pytest.mark.parametrize("change", ["class-widened", "node-relabelled"])
def test_pod_outside_the_allowed_topologies(world: World, change: str) -> None:
    """A pod that selects a node which its class does not allow is refused, and woken once it does."""
    (first,), (second,) = world.nodes(1), world.nodes(1, labels={RACK: "top"})
    storage = world.storage()
    ((key, at_first),), at_second = storage.topology(first).items(), storage.topology(second)
    storage_class, both = world.handle(kinds.STORAGE_CLASS, storage.name), [at_first, at_second[key]]
    if change == "class-widened":
        storage_class.patch(allowing({key: [at_first]}))
    else:
        storage_class.patch(allowing({key: both}))
        second.patch({"metadata": {"labels": {key: "elsewhere"}}})
    pod = world.pod(claims=[storage.claim()], spec={"nodeSelector": {RACK: "top"}})
    pod.wait_parked()

    if change == "class-widened":
        storage_class.patch(allowing({key: both}))
    else:
        second.patch({"metadata": {"labels": at_second}})

    pod.wait_woken(second)


@scenario("topology.late-class-wakes-pod", needs=[*WAKES, Ability.CONFIGURE_SCHEDULER])
@pytest.mark.parametrize("refused_by", ["volume-binding", "volume-zone"])
def test_class_is_created_after_the_pod(world: World, refused_by: str) -> None:
    """A pod whose claim names a missing class is woken by that class, whichever plugin had refused it."""
    if refused_by == "volume-zone":
        world.scheduler.configure(
            {"profiles": [{"plugins": {"preFilter": {"enabled": [{"name": "VolumeZone"}]}}}]}
        )
    first, second = world.nodes(2, labels={RACK: "top"})
    storage = world.static_storage()
    late = f"late-{storage.name}"
    pod = world.pod(claims=[storage.claim(spec={"storageClassName": late})], rules=[prefers(first)])
    pod.wait_parked()

    fields = {"provisioner": storage.driver, "volumeBindingMode": "WaitForFirstConsumer"}
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": late}}
    created = world.create(head | fields | allowing({RACK: ["top"], ZONE: ["zone-b"]}))
    world.provisioner(created, topology_keys=[RACK, ZONE])

    pod.wait_woken(second)
