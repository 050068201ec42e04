"""What a release does with its gates untouched, which is what most clusters run."""

from conformance import NOMINATE, World, scenario

INVISIBLE_IN_PREBIND = "https://github.com/kubernetes/kubernetes/issues/125491"


@scenario(
    "nomination.off-by-default", until="1.34", default_gates=[NOMINATE], upstream=[INVISIBLE_IN_PREBIND]
)
def test_nothing_names_the_node_of_a_held_pod(world: World) -> None:
    """Up to 1.34, by default, nothing on a pod in PreBind names the node that it is going to."""
    world.nodes(2)
    storage = world.storage(hold=True)
    pod, _, _ = world.pod_in_prebind(storage)

    world.wait_for_sentinel(storage)

    pod.expect_nominations()


@scenario("nomination.on-by-default", since="1.35", default_gates=[NOMINATE], upstream=[INVISIBLE_IN_PREBIND])
def test_held_pod_names_its_node_unasked(world: World) -> None:
    """From 1.35, by default, a pod in PreBind is nominated to the node that it is going to."""
    world.nodes(2)

    pod, _, node = world.pod_in_prebind(world.storage(hold=True))

    pod.wait_nominated(node)
