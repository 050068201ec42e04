"""Scoring nodes by how full they are."""

from typing import Any

import pytest

from conformance import Ability, World, container, prefers, scenario, sidecar

UPSTREAM = "https://github.com/kubernetes/kubernetes/pull"
NEEDS = [Ability.SIZE_NODE, Ability.EVEN_NODES]
WIDGET = "conformance.test/widget"
POD_LEVEL = "kube-scheduler:PodLevelResources"
DEPENDENT_GATES = [
    "InPlacePodLevelResourcesVerticalScaling",
    "PodLevelResourcesFixDefaulting",
    "PodLevelResourcesFixKubeletQOSClass",
]
Fields = dict[str, Any]


def size(cpus: float) -> dict[str, str]:
    """In the proportions of a node, so that balance plays no part."""
    return {"cpu": str(cpus), "memory": f"{4 * cpus}Gi"}


PEAK_AT_HALF = [{"utilization": used, "score": score} for used, score in ((20, 0), (50, 10), (80, 0))]
WEIGHTS = [
    {"name": "cpu", "weight": 1},
    {"name": "ephemeral-storage", "weight": 1},
    {"name": WIDGET, "weight": 5},
]
# A strategy, and the load of three nodes of ten CPUs, of which it chooses the second.
STRATEGIES: dict[str, tuple[Fields, list[dict[str, str]]]] = {
    "least": ({"type": "LeastAllocated"}, [size(4), size(1), size(7)]),
    "most": ({"type": "MostAllocated"}, [size(4), size(7), size(1)]),
    "ratio": (
        {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": PEAK_AT_HALF}},
        [size(2), size(4), size(8)],
    ),
    "weighted": (
        {"type": "MostAllocated", "resources": WEIGHTS},
        [size(8), size(2) | {WIDGET: "3"}, size(1)],
    ),
}
PODS_OF_THREE: dict[str, Fields] = {
    "init-container": {"requests": size(1), "init": [container(size(3))]},
    # Taken for init containers, these must not come to two CPUs, which would be a tie.
    "sidecars": {"requests": size(1.125), "init": [sidecar(size(1)), sidecar(size(0.875))]},
}
WHOLE_POD: Fields = {"requests": size(1), "spec": {"resources": {"requests": size(3)}}}


def expect_resident_to_count(world: World, shape: Fields, *, in_full: bool) -> None:
    """It has three CPUs in full and under two in its main container, and the other node's pod has two."""
    first, second = world.nodes(2, resources=size(4))
    world.pod("resident", on=first if in_full else second, **shape)
    world.pod("ballast", requests=size(2), on=second if in_full else first)

    world.pod("scored", requests=size(1)).wait_accepted(second)


def expect_large_pod_on_large_node(world: World, shape: Fields) -> None:
    """A pod of one CPU leaves more of the small node free, and one of three more of the large node."""
    world.nodes(1, resources=size(4))
    (large,) = world.nodes(1, resources=size(16))
    world.pod("ballast", requests=size(4), rules=[prefers(large)]).wait_accepted(large)

    world.pod("sized", **shape).wait_accepted(large)


@scenario("score.strategy-chooses-node", needs=[*NEEDS, Ability.CONFIGURE_SCHEDULER])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_configured_strategy(world: World, strategy: str) -> None:
    """The scoring strategy and its weights decide whether a pod goes to an empty, full or half-full node."""
    scoring, loads = STRATEGIES[strategy]
    arguments = {"name": "NodeResourcesFit", "args": {"scoringStrategy": scoring}}
    world.scheduler.configure({"profiles": [{"pluginConfig": [arguments]}]})
    nodes = world.nodes(3, resources=size(10) | {WIDGET: "10"})
    for node, load in zip(nodes, loads, strict=True):
        world.pod(requests=load, on=node)

    world.pod("scored", requests=size(1) | {WIDGET: "1"}).wait_accepted(nodes[1])


@scenario("score.resident-counts-in-full", needs=NEEDS, upstream=[f"{UPSTREAM}/127878"])
@pytest.mark.parametrize("resident", PODS_OF_THREE)
def test_resident_with_init_containers(world: World, resident: str) -> None:
    """The init containers and sidecars of a node's pods count towards how full it is."""
    expect_resident_to_count(world, PODS_OF_THREE[resident], in_full=True)


@scenario("score.pod-counts-in-full", needs=NEEDS)
@pytest.mark.parametrize("pod", PODS_OF_THREE)
def test_pod_with_init_containers(world: World, pod: str) -> None:
    """A pod's own init containers and sidecars count towards how full it would leave a node."""
    expect_large_pod_on_large_node(world, PODS_OF_THREE[pod])


@scenario("score.pod-level-requests-of-pod", since="1.34", needs=NEEDS, upstream=[f"{UPSTREAM}/143765"])
def test_pod_with_pod_level_requests(world: World) -> None:
    """The requests of a whole pod count towards how full it would leave a node."""
    expect_large_pod_on_large_node(world, WHOLE_POD)


@scenario("score.pod-level-requests-of-resident", since="1.34", gates={POD_LEVEL: True}, needs=NEEDS)
def test_resident_with_pod_level_requests(world: World) -> None:
    """The pod-level requests of a bound pod count towards how full its node is."""
    expect_resident_to_count(world, WHOLE_POD, in_full=True)


@scenario(
    "score.pod-level-requests-follow-gate",
    since="1.34",
    until="1.37",
    vary={"gate": POD_LEVEL},
    gates={f"kube-scheduler:{name}": False for name in DEPENDENT_GATES},
    needs=NEEDS,
)
def test_gate_decides(world: World, gate: bool) -> None:
    """Until the gate is locked, turning it off makes a bound pod count by its containers' requests."""
    expect_resident_to_count(world, WHOLE_POD, in_full=gate)
