"""What the scheduler publishes for an autoscaler. These need no autoscaler to run."""

from conformance import NOMINATE, Ability, World, scenario

NOMINATION = "https://github.com/kubernetes/enhancements/issues/5278"
CAPACITY = "https://github.com/kubernetes/enhancements/issues/1472"


@scenario(
    "autoscaling.binding-pod-stops-asking-for-a-node",
    profile="autoscaling",
    since="1.34",
    gates={NOMINATE: True},
    needs=[Ability.ADD_NODE],
    upstream=[NOMINATION],
)
def test_refused_pod_names_its_new_node(world: World) -> None:
    """A pod in slow PreBind stays nominated to the node that was added for it until its volume is made."""
    world.nodes(1)[0].cordon()
    storage = world.storage(hold=True)
    claim = storage.claim()
    pod = world.pod(claims=[claim])
    with world.given():
        pod.wait_refused()

    (node,) = world.nodes(1)

    pod.wait_nominated(node)
    storage.release(claim)
    pod.wait_bound(node)


@scenario(
    "autoscaling.new-node-waits-for-its-capacity",
    profile="autoscaling",
    needs=[Ability.ADD_NODE, Ability.PUBLISH_CAPACITY],
    upstream=[CAPACITY],
)
def test_node_is_unusable_until_its_capacity_is_published(world: World) -> None:
    """A new node takes a pod without volumes at once, and one with a volume once it has published room."""
    storage = world.storage(tracking=True, publish=False)
    claim = storage.claim()
    pod = world.pod(claims=[claim])
    with world.given():
        pod.wait_refused()

    (node,) = world.nodes(1)
    world.wait_for_sentinel()
    pod.wait_until("to be refused for lack of storage", lambda _: "free storage" in pod.scheduler_said)
    claim.expect_selections()

    storage.publish("100Gi", on=node)
    pod.wait_bound(node)


@scenario("autoscaling.oversized-claim-is-unschedulable", profile="autoscaling", upstream=[CAPACITY])
def test_lack_of_storage_is_reported_as_lack_of_room(world: World) -> None:
    """A claim larger than any node's pool leaves its pod Unschedulable and alive, with no node selected."""
    world.nodes(2)
    storage = world.storage(tracking=True)
    claim, small = storage.claim("101Gi"), storage.claim("1Gi")
    pod = world.pod(claims=[claim])

    pod.wait_refused()

    # Which shows that it was refused for its size, and nothing else.
    world.pod("twin", claims=[small]).wait_bound()
    claim.expect_selections()
    pod.expect_never_failed()
