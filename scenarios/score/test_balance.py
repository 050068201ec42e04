"""Scoring nodes by how evenly their CPU and memory are used."""

from conformance import Ability, Node, World, scenario

NEEDS = [Ability.SIZE_NODE, Ability.EVEN_NODES]
BY_CHANGE = "https://github.com/kubernetes/kubernetes/pull/135573"
EVEN, MOSTLY_MEMORY = {"cpu": "4", "memory": "4Gi"}, {"memory": "8Gi"}


def loaded_nodes(world: World, *loads: dict[str, str], has: dict[str, str]) -> list[Node]:
    nodes = world.nodes(len(loads), resources=has)
    for node, load in zip(nodes, loads, strict=True):
        world.pod(requests=load, on=node)
    return nodes


def expect_second_node(world: World, *loads: dict[str, str]) -> None:
    _, right = loaded_nodes(world, *loads, has={"cpu": "10", "memory": "10Gi"})

    world.pod("scored", requests={"cpu": "2"}).wait_accepted(right)


@scenario("score.balance-evens-out-node", needs=NEEDS)
def test_pod_complements_the_residents(world: World) -> None:
    """A pod that wants only CPU joins pods that want only memory, although their node is a little fuller."""
    expect_second_node(world, {"cpu": "4"}, {"memory": "5Gi"})


@scenario("score.balance-judges-result", until="1.35", needs=NEEDS, upstream=[BY_CHANGE])
def test_node_that_ends_more_even(world: World) -> None:
    """Up to 1.35 a pod goes to the node that ends up best balanced, even if the pod worsens that balance."""
    expect_second_node(world, MOSTLY_MEMORY, EVEN)


@scenario("score.balance-judges-change", since="1.36", needs=NEEDS, upstream=[BY_CHANGE])
def test_node_that_becomes_more_even(world: World) -> None:
    """From 1.36 a pod goes to the node whose balance it improves, even if another stays better balanced."""
    expect_second_node(world, EVEN, MOSTLY_MEMORY)


@scenario(
    "score.best-effort-pods-ignore-balance",
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/issues/129138"],
)
def test_pods_without_requests(world: World) -> None:
    """Pods with no requests change no node's balance, so they go to the emptier node, however uneven."""
    loads = {"cpu": "1500m", "memory": "6Gi"}, {"cpu": "2"}
    _, emptier = loaded_nodes(world, *loads, has={"cpu": "4", "memory": "16Gi"})

    for number in range(1, 5):
        world.pod(f"best-effort-{number}").wait_accepted(emptier)
