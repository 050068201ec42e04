"""Which pods a preemptor evicts, and on which node."""

from typing import NamedTuple

import pytest

from conformance import Ability, Node, Pod, World, prefers, scenario

HIGH = 100
NEEDS = [Ability.SIZE_NODE, Ability.HOLD_TERMINATION]


class Resident(NamedTuple):
    """A running pod, on a node of 4 CPUs."""

    cpus: int
    priority: int
    started_in: int | None = None


def settle(world: World, name: str, resident: Resident, node: Node) -> Pod:
    pod = world.pod(name, requests={"cpu": str(resident.cpus)}, priority=resident.priority, on=node)
    pod.hold_termination()
    if resident.started_in:
        with world.given():
            pod.wait_running()
        pod.patch({"status": {"startTime": f"{resident.started_in}-01-01T00:00:00Z"}})
    return pod


# The victims and the spared, where the preemptor wants 2 CPUs.
ON_ONE_NODE = {
    "lowest": ([Resident(2, 10)], [Resident(2, 20)]),
    "two-low-for-one-high": ([Resident(1, 10), Resident(1, 20)], [Resident(2, 30)]),
    "lowest-is-reprieved": ([Resident(2, 20)], [Resident(1, 10), Resident(1, 30)]),
    "youngest": ([Resident(2, 10, started_in=2021)], [Resident(2, 10, started_in=2020)]),
}


@scenario("preemption.fewest-and-lowest-victims", needs=[*NEEDS, Ability.SCRIPT_KUBELET])
@pytest.mark.parametrize("victims", ON_ONE_NODE)
def test_only_the_least_important_pods_are_evicted(world: World, victims: str) -> None:
    """A preemptor evicts the lowest-priority pods, the youngest first, and no more than it needs to."""
    (node,) = world.nodes(1)
    doomed, safe = ON_ONE_NODE[victims]
    with world.scheduler.stopped():
        evicted = [settle(world, world.name("victim"), each, node) for each in doomed]
        spared = [settle(world, world.name("spared"), each, node) for each in safe]

    preemptor = world.pod("preemptor", requests={"cpu": "2"}, priority=HIGH)

    preemptor.wait_replacing(node, evicted, spared)


# The pods of the worse and of the better node. In each row, every later rule speaks for the worse.
BETWEEN_NODES = {
    "highest-priority": ([Resident(4, 30, 2021)], [Resident(2, 20, 2020), Resident(2, 20, 2020)]),
    "number": ([Resident(2, 20, 2021), Resident(2, -10, 2021)], [Resident(4, 20, 2020)]),
    "sum-of-priorities": (
        [Resident(2, 20, 2021), Resident(2, 15, 2021)],
        [Resident(2, 20, 2020), Resident(2, 10, 2020)],
    ),
    "start-time": ([Resident(4, 20, 2020)], [Resident(4, 20, 2021)]),
}


@scenario("preemption.cheapest-node-is-chosen", needs=[*NEEDS, Ability.SCRIPT_KUBELET])
@pytest.mark.parametrize("by", BETWEEN_NODES)
def test_nodes_are_ranked_by_their_victims(world: World, by: str) -> None:
    """Nodes rank by their highest victim, then by the number and priorities of all, then by start time."""
    worse, better = world.nodes(2)
    dear, cheap = BETWEEN_NODES[by]
    with world.scheduler.stopped():
        spared = [settle(world, world.name("spared"), each, worse) for each in dear]
        victims = [settle(world, world.name("victim"), each, better) for each in cheap]

    preemptor = world.pod("preemptor", requests={"cpu": "4"}, priority=HIGH, rules=[prefers(worse)])

    preemptor.wait_replacing(better, victims, spared)
