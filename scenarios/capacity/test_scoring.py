"""Free capacity as a score between nodes that all have enough."""

from conformance import Ability, Node, Pod, World, scenario

SCORING = "kube-scheduler:StorageCapacityScoring"
KEP = "https://github.com/kubernetes/enhancements/issues/4049"
BY_HAND = [Ability.PUBLISH_CAPACITY]
SCORED = [*BY_HAND, Ability.EVEN_NODES]
FULLEST_FIRST = {"shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]}


def pod_between(world: World, *, tight: Node, roomy: Node, busier: Node) -> Pod:
    """The busier node loses by a little, unless capacity is scored in its favour."""
    storage = world.storage(tracking=True)
    storage.set_pool(tight, "6Gi")
    storage.set_pool(roomy, "100Gi")
    claim = storage.claim("5Gi")
    world.pod("ballast", share=0.1, on=busier)
    world.wait_for_sentinel()
    return world.pod(claims=[claim], share=0.1)


def pod_between_maximums(world: World, capacity: str | None) -> Pod:
    """Two nodes pass the filter by their maximumVolumeSize, so both are scored."""
    storage = world.storage(tracking=True, publish=False)
    for node in world.nodes(2):
        storage.publish(capacity, on=node, maximum="100Gi")
    return world.pod(claims=[storage.claim()])


@scenario(
    "capacity.scoring-prefers-free-room", since="1.33", gates={SCORING: True}, needs=SCORED, upstream=[KEP]
)
def test_emptier_pool_wins(world: World) -> None:
    """With capacity scoring on, the node with more free storage wins."""
    tight, roomy = world.nodes(2)

    pod_between(world, tight=tight, roomy=roomy, busier=roomy).wait_accepted(roomy)


@scenario(
    "capacity.scoring-follows-shape",
    since="1.33",
    gates={SCORING: True},
    scheduler={"profiles": [{"pluginConfig": [{"name": "VolumeBinding", "args": FULLEST_FIRST}]}]},
    needs=SCORED,
    upstream=[KEP],
)
def test_shape_can_pack_the_pools(world: World) -> None:
    """An inverted shape in VolumeBindingArgs makes the node with less free storage win."""
    tight, roomy = world.nodes(2)

    pod_between(world, tight=tight, roomy=roomy, busier=tight).wait_accepted(tight)


@scenario(
    "capacity.scoring-off-by-default", until="1.36", default_gates=[SCORING], needs=SCORED, upstream=[KEP]
)
def test_free_room_is_no_advantage(world: World) -> None:
    """Up to 1.36, by default, more free storage than a claim needs gives a node no advantage."""
    tight, roomy = world.nodes(2)

    pod_between(world, tight=tight, roomy=roomy, busier=roomy).wait_accepted(tight)


@scenario(
    "capacity.scoring-on-by-default", since="1.37", default_gates=[SCORING], needs=SCORED, upstream=[KEP]
)
def test_emptier_pool_wins_unasked(world: World) -> None:
    """From 1.37, by default, the node with more free storage wins."""
    tight, roomy = world.nodes(2)

    pod_between(world, tight=tight, roomy=roomy, busier=roomy).wait_accepted(roomy)


@scenario(
    "capacity.scoring-survives-missing-capacity",
    since="1.33",
    gates={SCORING: True},
    needs=[*BY_HAND, Ability.OWN_CLUSTER],
    upstream=[KEP],
)
def test_object_with_only_a_maximum_does_not_crash_the_scheduler(world: World) -> None:
    """Objects with maximumVolumeSize and no capacity, which the API allows, can be scored."""
    pod_between_maximums(world, capacity=None).wait_bound()


@scenario(
    "capacity.scoring-takes-both-sizes", since="1.33", gates={SCORING: True}, needs=BY_HAND, upstream=[KEP]
)
def test_object_with_a_maximum_and_a_capacity_is_scored(world: World) -> None:
    """Objects with both maximumVolumeSize and capacity can be scored."""
    pod_between_maximums(world, capacity="100Gi").wait_bound()
