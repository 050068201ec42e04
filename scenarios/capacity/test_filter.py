"""Which capacity objects let a claim onto a node. Every pool has room, so only the objects decide."""

import pytest

from conformance import Ability, Node, Pod, ScriptedStorage, World, prefers, scenario

BY_HAND = [Ability.PUBLISH_CAPACITY]
NEEDED = "10Gi"
ONE_BYTE_SHORT = str(10 * 2**30 - 1)


def unpublished_storage(world: World) -> ScriptedStorage:
    return world.storage(tracking=True, publish=False)


def pod_preferring(world: World, node: Node, storage: ScriptedStorage) -> Pod:
    return world.pod(claims=[storage.claim(NEEDED)], rules=[prefers(node)])


def expect_no_room(world: World, storage: ScriptedStorage, node: Node) -> None:
    claim = storage.claim(NEEDED)
    pod = world.pod(claims=[claim])
    pod.wait_refused()
    claim.expect_selections()

    # Which shows that it lacked capacity, and nothing else.
    storage.publish(NEEDED, on=node)
    pod.wait_bound(node)


@scenario("capacity.ignored-without-opt-in", needs=BY_HAND)
@pytest.mark.parametrize("driver", ["missing", "opted-out"])
def test_capacity_counts_only_for_a_driver_that_asks(world: World, driver: str) -> None:
    """Without a CSIDriver that sets storageCapacity, a node that reports no room is used all the same."""
    full, roomy = world.nodes(2)
    storage = world.storage(tracking=False)
    storage.publish("0", on=full)
    storage.publish("100Gi", on=roomy)
    if driver == "missing":
        storage.delete_driver_object()

    pod_preferring(world, full, storage).wait_accepted(full)


@scenario("capacity.none-published", needs=BY_HAND)
def test_another_class_lends_no_room(world: World) -> None:
    """With no capacity object for its class, a claim fits nowhere, whatever other classes offer."""
    (node,) = world.nodes(1)
    storage, other = unpublished_storage(world), unpublished_storage(world)
    other.publish("100Gi", on=node)

    expect_no_room(world, storage, node)


@scenario("capacity.exact-fit", needs=BY_HAND)
def test_only_node_with_enough_is_picked(world: World) -> None:
    """The one node with enough capacity is picked: an exact fit passes, and one byte less does not."""
    short, exact, _ = world.nodes(3)
    storage = unpublished_storage(world)
    storage.publish(ONE_BYTE_SHORT, on=short, maximum=ONE_BYTE_SHORT)
    storage.publish(NEEDED, on=exact, maximum=NEEDED)

    pod_preferring(world, short, storage).wait_accepted(exact)


@scenario("capacity.maximum-overrides-capacity", needs=BY_HAND)
@pytest.mark.parametrize("maximum", ["larger", "smaller"])
def test_maximum_volume_size_alone_counts(world: World, maximum: str) -> None:
    """Where both sizes are set, only maximumVolumeSize counts, be it the larger or the smaller."""
    (node,) = world.nodes(1)
    storage = unpublished_storage(world)

    if maximum == "larger":
        storage.publish("1Gi", on=node, maximum="100Gi")
        pod_preferring(world, node, storage).wait_accepted(node)
    else:
        storage.publish("100Gi", on=node, maximum="1Gi")
        expect_no_room(world, storage, node)


@scenario("capacity.counts-without-maximum", needs=BY_HAND)
def test_capacity_is_the_limit_when_no_maximum_is_given(world: World) -> None:
    """Where only capacity is set, it is the limit."""
    small, large = world.nodes(2)
    storage = unpublished_storage(world)
    storage.publish("1Gi", on=small)
    storage.publish("100Gi", on=large)

    pod_preferring(world, small, storage).wait_accepted(large)


@scenario("capacity.sizeless-object-is-unusable", needs=BY_HAND)
def test_no_size_is_not_unlimited(world: World) -> None:
    """A capacity object with neither size offers nothing."""
    (node,) = world.nodes(1)
    storage = unpublished_storage(world)
    storage.publish(None, on=node)

    expect_no_room(world, storage, node)


@scenario("capacity.absent-topology-is-nowhere", needs=BY_HAND)
def test_object_without_topology_serves_no_node(world: World) -> None:
    """A capacity object with no nodeTopology applies to no node."""
    node, _ = world.nodes(2)
    storage = unpublished_storage(world)
    storage.publish("100Gi", on=None)

    expect_no_room(world, storage, node)


@scenario("capacity.empty-topology-is-everywhere", needs=BY_HAND)
def test_object_with_an_empty_selector_serves_every_node(world: World) -> None:
    """A capacity object with an empty nodeTopology applies to every node."""
    nodes = world.nodes(3)
    storage = unpublished_storage(world)
    storage.publish("100Gi", on=None, fields={"nodeTopology": {}})
    claims = {node: storage.claim(NEEDED) for node in nodes}

    pods = {node: world.pod(claims=[claim], rules=[prefers(node)]) for node, claim in claims.items()}

    for node, pod in pods.items():
        pod.wait_accepted(node)


@scenario("capacity.one-object-in-any-namespace-suffices", needs=BY_HAND)
def test_one_sufficient_object_is_enough(world: World) -> None:
    """Of several objects for a node, one that is large enough suffices, in whichever namespace it is."""
    (node,) = world.nodes(1)
    storage = unpublished_storage(world)
    storage.publish("1Gi", on=node)
    storage.publish_elsewhere("100Gi", on=node)

    pod_preferring(world, node, storage).wait_accepted(node)


@scenario("capacity.objects-are-not-added-up", needs=BY_HAND)
def test_two_small_objects_do_not_make_a_large_one(world: World) -> None:
    """Objects for one node are never added up, since a volume cannot span pools."""
    (node,) = world.nodes(1)
    storage = unpublished_storage(world)
    storage.publish("6Gi", on=node)
    storage.publish("6Gi", on=node)

    expect_no_room(world, storage, node)


@scenario("capacity.not-checked-without-provisioning", needs=BY_HAND)
@pytest.mark.parametrize("volume", ["immediate", "bound", "static"])
def test_only_a_claim_that_the_scheduler_has_provisioned_is_checked(world: World, volume: str) -> None:
    """An Immediate claim, a bound claim and one that a static volume matches need no capacity."""
    (node,) = world.nodes(1)
    storage = world.storage(tracking=True, publish=False, immediate=volume == "immediate")
    storage.publish("0", on=node)
    if volume == "static":
        storage.volume(on=node)
    claim = storage.bound_claim() if volume == "bound" else storage.claim()
    if volume == "immediate":
        with world.given():
            claim.wait_bound()
    checked = (unpublished_storage(world) if volume == "immediate" else storage).claim(NEEDED)

    world.pod(claims=[claim]).wait_accepted(node)

    # Which shows that capacity is checked at all.
    world.pod(claims=[checked]).wait_refused()


@scenario("capacity.nothing-is-reserved", needs=BY_HAND)
def test_two_pods_are_promised_the_same_room(world: World) -> None:
    """Two pods whose claims fit one by one but not together both get the node: nothing is subtracted."""
    (node,) = world.nodes(1)
    storage = world.storage(hold=True, tracking=True, pool="10Gi")
    claims = storage.claim("6Gi"), storage.claim("6Gi")

    for claim in claims:
        world.pod(claims=[claim])
        claim.wait_selected_node(node)


def expect_larger_pool_for(world: World, *sizes: str) -> None:
    """A pod with claims of these sizes prefers a node that has 10Gi."""
    small, large = world.nodes(2)
    storage = world.storage(hold=True, tracking=True)
    storage.set_pool(small, "10Gi")
    claims = [storage.claim(size) for size in sizes]

    world.pod(claims=claims, rules=[prefers(small)])

    selected = claims[0].wait_selected_node()
    world.expect(
        selected == large,
        f"both claims to go to {large}, where they fit together",
        f"{selected} was selected",
    )


@scenario("capacity.claims-of-one-pod-must-fit-together", needs=BY_HAND)
def test_pod_is_not_sent_where_only_half_of_its_volumes_fit(world: World) -> None:
    """A pod is not sent to a node where its two claims fit one by one but not together."""
    expect_larger_pool_for(world, "6Gi", "6Gi")


@scenario("capacity.every-claim-of-one-pod-must-fit", needs=BY_HAND)
def test_pod_is_not_sent_where_its_second_volume_is_too_large(world: World) -> None:
    """A pod is not sent to a node where its first claim fits but its second does not."""
    expect_larger_pool_for(world, "1Gi", "11Gi")
