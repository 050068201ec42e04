"""What a pod asks of a node, and what a node has left."""

from typing import Any

import pytest

from conformance import Ability, World, container, prefers, scenario, sidecar

UPSTREAM = "https://github.com/kubernetes/kubernetes/pull"
# Each with the suffix of its amounts, and the least amount that is more than one such unit.
RESOURCES = {
    "cpu": ("cpu", "", "1001m"),
    "memory": ("memory", "Gi", str(2**30 + 1)),
    "ephemeral-storage": ("ephemeral-storage", "Gi", str(2**30 + 1)),
    "hugepages": ("hugepages-1Gi", "Gi", "2Gi"),
    "extended": ("conformance.test/widget", "", "2"),
}
AMPLE = "conformance.test/ample"
HALF = {"cpu": "500m"}
ONE, TWO, TINY = {"cpu": "1"}, {"cpu": "2"}, {"cpu": "1m"}
PODS_OF_TWO_CPUS: dict[str, dict[str, Any]] = {
    "two-containers": {"requests": ONE, "containers": [container(ONE)]},
    "init-containers": {"requests": ONE, "init": [container(ONE), container(TWO), container(ONE)]},
    "sidecar": {"requests": ONE, "init": [sidecar(HALF), sidecar(HALF)]},
    "init-after-sidecar": {"init": [sidecar(ONE), container(ONE)]},
    "init-before-sidecar": {"init": [container(TWO), sidecar(ONE)]},
}


def expect_two_cpus(world: World, shape: dict[str, Any]) -> None:
    """Both when it is placed and once it has its node, the pod counts for two CPUs."""
    (small,) = world.nodes(1, resources={"cpu": "1999m"})
    (large,) = world.nodes(1, resources={"cpu": "2001m"})

    world.pod("sized", rules=[prefers(small)], **shape).wait_accepted(large)
    world.pod("last", requests=TINY, rules=[prefers(large)]).wait_accepted(large)
    world.pod("surplus", requests=TINY, rules=[prefers(large)]).wait_accepted(small)


@scenario("filter.resource-is-counted", needs=[Ability.SIZE_NODE, Ability.SCRIPT_KUBELET])
@pytest.mark.parametrize("resource", RESOURCES)
def test_node_fills_up_exactly(world: World, resource: str) -> None:
    """A node takes pods up to exactly what it can allocate of each resource, and not a byte more."""
    name, unit, just_over = RESOURCES[resource]
    (node,) = world.nodes(1, resources={AMPLE: "10", name: f"3{unit}"})
    # Huge pages cannot be asked for alone, and an extended resource is to be one of two.
    others = TINY | {AMPLE: "1"}

    world.pod("first", requests=others | {name: f"2{unit}"}).wait_accepted(node)
    world.pod("too-large", requests=others | {name: just_over}).wait_refused()
    world.pod("exact", requests=others | {name: f"1{unit}"}).wait_accepted(node)


@scenario("filter.pod-size-adds-up", needs=[Ability.SIZE_NODE])
@pytest.mark.parametrize("pod", PODS_OF_TWO_CPUS)
def test_pod_needs_its_peak(world: World, pod: str) -> None:
    """A pod needs the most that all its containers, init containers and sidecars ask for at one time."""
    expect_two_cpus(world, PODS_OF_TWO_CPUS[pod])


@scenario("filter.overhead-is-counted", needs=[Ability.SIZE_NODE])
def test_runtime_class_adds_to_the_pod(world: World) -> None:
    """The overhead of a pod's RuntimeClass is added to its requests."""
    runtime = {"metadata": {"name": world.namespace}, "handler": "sandbox", "overhead": {"podFixed": ONE}}
    world.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", **runtime})

    expect_two_cpus(world, {"requests": ONE, "spec": {"runtimeClassName": world.namespace}})


@scenario("filter.pod-level-requests-are-counted", since="1.34", needs=[Ability.SIZE_NODE])
def test_pod_level_requests_replace_those_of_containers(world: World) -> None:
    """Requests of the whole pod count in place of its containers' requests."""
    expect_two_cpus(world, {"requests": ONE, "spec": {"resources": {"requests": TWO}}})


@scenario(
    "filter.huge-amount-does-not-wrap",
    needs=[Ability.SIZE_NODE, Ability.SCRIPT_KUBELET],
    upstream=[f"{UPSTREAM}/141328"],
)
@pytest.mark.parametrize("amount", ["request", "sum-of-residents"])
def test_amount_beyond_64_bits(world: World, amount: str) -> None:
    """An amount of memory that does not fit in 64 bits is not taken for a small one."""
    (node,) = world.nodes(1)
    world.pod("ordinary", requests={"memory": "1Gi"}).wait_accepted(node)
    world.pod("large", requests={"memory": "9E"}).wait_refused()

    for _ in range(2 if amount == "sum-of-residents" else 0):
        world.pod(requests={"memory": "5E"}, on=node)

    world.pod("surplus", requests={"memory": "10E" if amount == "request" else "1Gi"}).wait_refused()
