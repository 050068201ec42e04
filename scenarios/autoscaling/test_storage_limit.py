"""Scaling up where tracked storage, and not CPU, is what pods lack.

Where a pod must get a new node for its storage, a case does not limit how many nodes are added, since
`late-capacity-adds-no-more-nodes` tests that. `whole-node-volumes` measures the `rounds` of scale-up and
`nodes_added`. Its `linear_rounds` is for as many pods that wait for CPU, which the autoscaler does subtract.
"""

import pytest

from conformance import Ability, Autoscaler, Pod, World, scenario

FUTURE_NODES = "https://github.com/kubernetes/autoscaler/pull/3887"
CAPACITY = "https://github.com/kubernetes/enhancements/issues/1472"
POOL = "100Gi"


def expect_node_for(pod: Pod, autoscaler: Autoscaler) -> None:
    autoscaler.start()
    autoscaler.expect_scale_up()
    pod.wait_bound()
    pod.expect_never_failed()


def rounds_for_cpu(world: World, autoscaler: Autoscaler, count: int) -> int:
    """The autoscaler's model of CPU is linear: it subtracts each pod's share from its node."""
    autoscaler.stop()
    for node in autoscaler.added:
        node.cordon()
    world.scheduler.restart()
    pods = [world.pod(share=0.9) for _ in range(count)]
    with world.given():
        for pod in pods:
            pod.wait_refused()
        autoscaler.start()
        for pod in pods:
            pod.wait_bound()
    return autoscaler.rounds


@scenario("autoscaling.from-zero", profile="autoscaling", needs=Autoscaler.NEEDS, upstream=[FUTURE_NODES])
@pytest.mark.parametrize("storage", ["node-local", "zonal"])
def test_empty_group_in_an_empty_zone(world: World, storage: str) -> None:
    """A pod with a claim on tracked storage gets the first node of a group, and of its zone."""
    autoscaler = Autoscaler(world)
    claim = world.storage(tracking=True, zonal=storage == "zonal").claim()
    pod = world.pod(claims=[claim])
    with world.given():
        pod.wait_refused()

    expect_node_for(pod, autoscaler)


@scenario(
    "autoscaling.from-zero-in-known-zone", profile="autoscaling", needs=Autoscaler.NEEDS, upstream=[CAPACITY]
)
def test_zone_whose_capacity_is_published(world: World) -> None:
    """With zonal storage, an empty group grows if a node of another group has made its zone's pool known."""
    world.nodes(1)[0].cordon()
    autoscaler = Autoscaler(world, zone="zone-a")
    pod = world.pod(claims=[world.storage(tracking=True, zonal=True).claim()])
    with world.given():
        pod.wait_refused()

    expect_node_for(pod, autoscaler)


@scenario(
    "autoscaling.from-zero-on-a-promise",
    profile="autoscaling",
    needs=Autoscaler.NEEDS,
    upstream=[FUTURE_NODES],
)
def test_capacity_published_for_future_nodes(world: World) -> None:
    """With node-local storage, an empty group grows if an operator has published what its nodes will have."""
    autoscaler, storage = Autoscaler(world), world.storage(tracking=True)
    autoscaler.promise(storage, POOL)
    pod = world.pod(claims=[storage.claim()])
    with world.given():
        pod.wait_refused()

    expect_node_for(pod, autoscaler)


@scenario(
    "autoscaling.late-capacity-adds-no-more-nodes",
    profile="autoscaling",
    needs=[*Autoscaler.NEEDS, Ability.PUBLISH_CAPACITY],
    upstream=[FUTURE_NODES],
)
def test_new_node_is_waited_for(world: World) -> None:
    """While a new node is Ready but has not yet published its capacity, no further node is added."""
    autoscaler, storage = Autoscaler(world), world.storage(tracking=True, publish=False)
    autoscaler.promise(storage, POOL)
    world.pod(claims=[storage.claim()])
    autoscaler.start()
    with world.given():
        autoscaler.wait_added()

    autoscaler.expect_added(1)


@scenario(
    "autoscaling.oversized-claim-adds-no-node",
    profile="autoscaling",
    needs=Autoscaler.NEEDS,
    upstream=[CAPACITY],
)
def test_request_that_no_node_could_serve(world: World) -> None:
    """A claim larger than a new node's pool adds no node, while one that fills the pool exactly does."""
    autoscaler, storage = Autoscaler(world), world.storage(tracking=True)
    autoscaler.promise(storage, POOL)
    oversized = world.pod("oversized", claims=[storage.claim("101Gi")])
    with world.given():
        oversized.wait_refused()
    autoscaler.start()
    autoscaler.expect_added(0)

    world.pod("fitting", claims=[storage.claim(POOL)]).wait_bound()

    oversized.expect_never_bound()
    oversized.expect_never_failed()


@scenario(
    "autoscaling.whole-node-volumes", profile="autoscaling", needs=Autoscaler.NEEDS, upstream=[CAPACITY]
)
def test_each_pod_needs_a_node_of_its_own(world: World) -> None:
    """Six pods that each need a node's whole pool all get one, in however many rounds, and none fails."""
    autoscaler, storage = Autoscaler(world), world.storage(tracking=True)
    autoscaler.promise(storage, POOL)
    pods = [world.pod(claims=[storage.claim(POOL)]) for _ in range(6)]
    with world.given():
        for pod in pods:
            pod.wait_refused()

    autoscaler.start()

    for count in range(1, len(pods) + 1):
        autoscaler.wait_added(count)
    for pod in pods:
        pod.wait_bound()
        pod.expect_never_failed()
    world.measure("nodes_added", len(autoscaler.added))
    world.measure("rounds", autoscaler.rounds)
    world.measure("linear_rounds", rounds_for_cpu(world, autoscaler, len(pods)))
