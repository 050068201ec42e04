"""A pod whose claims must all be served on one node."""

from conformance import Ability, World, prefers, scenario


@scenario("matching.static-claims-share-a-node")
def test_each_claim_needs_a_volume_of_its_own(world: World) -> None:
    """A pod with two claims goes to the node that has a volume for each, and each gets the one that fits."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    storage.volume("10Gi", on=first)
    large, small = storage.volume("5Gi", on=second), storage.volume("2Gi", on=second)
    for_large, for_small = storage.claim("4Gi"), storage.claim("1Gi")

    world.pod(claims=[for_large, for_small], rules=[prefers(first)]).wait_accepted(second)

    for_large.wait_bound(large)
    for_small.wait_bound(small)


@scenario("matching.neither-claim-binds-alone")
def test_volumes_are_on_different_nodes(world: World) -> None:
    """If no node has volumes for both its claims, a pod is refused and takes neither volume."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    volumes = [storage.volume(on=first), storage.volume(on=second)]
    claims, single = [storage.claim(), storage.claim()], storage.claim()

    world.pod("pair", claims=claims).wait_refused()

    for volume in volumes:
        volume.expect_never("to be reserved", lambda each: "claimRef" in each["spec"])
    world.pod("single", claims=[single], rules=[prefers(second)]).wait_accepted(second)


@scenario("matching.provisioned-claim-follows-static")
def test_one_static_and_one_provisioned_claim(world: World) -> None:
    """A pod's new volume is made on the node where its other claim finds a volume."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    volume, static, provisioned = storage.volume(on=second), storage.claim(), world.storage().claim()

    world.pod(claims=[provisioned, static], rules=[prefers(first)]).wait_accepted(second)

    static.wait_bound(volume)
    provisioned.expect_selections(second)


@scenario("matching.delayed-claim-follows-immediate", needs=[Ability.DETECT_STALL])
def test_one_immediate_and_one_delayed_claim(world: World) -> None:
    """A pod waits for its Immediate claim, and its delayed claim then binds on the node of that volume."""
    first, second = world.nodes(2)
    at_once, later = world.static_storage(immediate=True), world.static_storage()
    later.volume(on=first)
    beside, delayed = later.volume(on=second), later.claim()
    pod = world.pod(claims=[delayed, at_once.claim()], rules=[prefers(first)])
    pod.wait_parked()

    at_once.volume(on=second)

    pod.wait_woken(second)
    delayed.wait_bound(beside)
