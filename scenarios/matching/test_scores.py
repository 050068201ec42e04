"""Capacity scoring of volumes that exist, and of a pod's claims of several classes."""

import pytest

from conformance import Ability, Claim, Node, Pod, World, scenario

SCORING = "kube-scheduler:StorageCapacityScoring"
KEP = "https://github.com/kubernetes/enhancements/issues/4049"

# For each claim: its size, and the room for it on the first node and on the second, which scores better.
ROOM = {
    "two-classes": [("5Gi", "100Gi", "10Gi"), ("5Gi", "5Gi", "50Gi")],
    "petabytes": [("100P", "100P", "400P")],
}


def pod_beside_ballast(world: World, claims: list[Claim], busier: Node) -> Pod:
    """The busier node loses by a little, unless capacity is scored in its favour."""
    world.pod("ballast", share=0.1, on=busier)
    return world.pod(claims=claims, share=0.1)


@scenario(
    "matching.scoring-ranks-static-volumes",
    since="1.33",
    vary={"gate": SCORING},
    needs=[Ability.EVEN_NODES],
    upstream=[KEP],
)
def test_roomier_volume_wins(world: World, gate: bool) -> None:
    """With capacity scoring on, the node whose volume leaves more room wins; with it off, it need not."""
    first, second = world.nodes(2)
    tight, roomy = (first, second) if gate else (second, first)
    storage = world.static_storage()
    storage.volume("6Gi", on=tight)
    storage.volume("100Gi", on=roomy)

    pod_beside_ballast(world, [storage.claim("5Gi")], busier=roomy).wait_accepted(second)


@scenario(
    "matching.scoring-goes-by-share-used",
    since="1.33",
    gates={SCORING: True},
    needs=[Ability.EVEN_NODES],
    upstream=[KEP],
)
@pytest.mark.parametrize("volumes", ROOM)
def test_mean_share_of_static_volumes(world: World, volumes: str) -> None:
    """The node wins whose volumes the claims would fill least, on average over their classes."""
    first, second = world.nodes(2)
    claims = []
    for size, on_first, on_second in ROOM[volumes]:
        storage = world.static_storage()
        storage.volume(on_first, on=first)
        storage.volume(on_second, on=second)
        claims.append(storage.claim(size))

    pod_beside_ballast(world, claims, busier=second).wait_accepted(second)


@scenario(
    "matching.scoring-averages-drivers",
    since="1.33",
    gates={SCORING: True},
    needs=[Ability.EVEN_NODES, Ability.PUBLISH_CAPACITY],
    upstream=[KEP],
)
def test_mean_share_of_pools(world: World) -> None:
    """The node wins whose pools the claims would fill least, on average over the drivers that publish any."""
    first, second = world.nodes(2)
    claims = [world.storage().claim()]
    for size, on_first, on_second in ROOM["two-classes"]:
        storage = world.storage(tracking=True)
        storage.set_pool(first, on_first)
        storage.set_pool(second, on_second)
        claims.append(storage.claim(size))

    pod_beside_ballast(world, claims, busier=second).wait_accepted(second)
