"""Which of the volumes that exist the scheduler takes for a claim."""

from typing import Any

import pytest

from conformance import Ability, World, prefers, scenario

FAST = {"speed": "fast"}
MANY = {"accessModes": ["ReadWriteMany"]}
BOTH = {"accessModes": ["ReadWriteOnce", "ReadWriteMany"]}

# The claim's spec, and the arguments of a volume that does not suit it and of one that does.
SUITS: dict[str, tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "selector": ({"selector": {"matchLabels": FAST}}, {}, {"metadata": {"labels": FAST}}),
    "access-mode": (MANY, {}, {"spec": BOTH}),
    "second-access-mode": (BOTH, {}, {"spec": BOTH}),
    "volume-mode": ({}, {"spec": {"volumeMode": "Block"}}, {}),
}

# The claim's size, and volumes that are too small, just large enough, and larger.
SIZES = {
    "mixed-units": ("1Gi", ["1073M", "1.074e9", "1025Mi"]),
    "one-byte-apart": ("1Gi", [str(2**30 - 1), "1Gi", str(2**30 + 1)]),
    "beyond-int64": ("10E", ["9E", "11E", "20E"]),
}


@scenario("matching.volume-must-suit-claim")
@pytest.mark.parametrize("by", SUITS)
def test_unsuitable_volume_is_passed_over(world: World, by: str) -> None:
    """A pod leaves the node that it prefers if the volume there does not suit its claim."""
    of_claim, unsuitable, suitable = SUITS[by]
    first, second = world.nodes(2)
    storage = world.static_storage()
    storage.volume(on=first, **unsuitable)
    volume, claim = storage.volume(on=second, **suitable), storage.claim(spec=of_claim)

    world.pod(claims=[claim], rules=[prefers(first)]).wait_accepted(second)

    claim.wait_bound(volume)


@scenario("matching.smallest-volume-wins")
@pytest.mark.parametrize("sizes", SIZES)
def test_smallest_that_suffices(world: World, sizes: str) -> None:
    """Of the volumes on one node, a claim gets the smallest that is large enough."""
    wanted, offered = SIZES[sizes]
    _, second = world.nodes(2)
    storage = world.static_storage()
    _, enough, _ = (storage.volume(size, on=second) for size in offered)
    claim = storage.claim(wanted)

    world.pod(claims=[claim]).wait_accepted(second)

    claim.wait_bound(enough)


@scenario("matching.reserved-volume-is-kept")
def test_volume_that_names_a_claim(world: World) -> None:
    """A volume whose claimRef names a claim that does not exist yet goes to that claim and to no other."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    reserved = storage.volume(on=first, spec={"claimRef": {"namespace": world.namespace, "name": "owner"}})
    storage.volume(on=second)

    world.pod("stranger", claims=[storage.claim()], rules=[prefers(first)]).wait_accepted(second)

    storage.claim(name="owner").wait_bound(reserved)


@scenario(
    "matching.attributes-class-must-agree",
    since="1.34",
    vary={"gate": "kube-scheduler:VolumeAttributesClass"},
    needs=[Ability.INSTALL_DRIVER],
)
def test_volumes_of_several_attributes_classes(world: World, gate: bool) -> None:
    """A claim gets a volume of the same attributes class; with the gate off, only if neither has a class."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    storage.volume(on=first, spec={"volumeAttributesClassName": "silver"})
    # Each claim would take the smaller one, if it could.
    gold = storage.volume("1Gi", on=second, spec={"volumeAttributesClassName": "gold"})
    plain = storage.volume("2Gi", on=second)
    for_plain, for_gold = storage.claim(), storage.claim(spec={"volumeAttributesClassName": "gold"})

    world.pod(claims=[for_plain], rules=[prefers(first)]).wait_accepted(second)
    for_plain.wait_bound(plain)

    pod = world.pod(claims=[for_gold], rules=[prefers(first)])
    if gate:
        pod.wait_accepted(second)
        for_gold.wait_bound(gold)
    else:
        pod.wait_attempt_failed()


@scenario("matching.attributes-class-is-provisioned", since="1.34", needs=[Ability.SCRIPT_PROVISIONER])
def test_no_volume_has_the_attributes_class(world: World) -> None:
    """A claim whose attributes class no free volume has is provisioned, and then reports that class."""
    (node,) = world.nodes(1)
    storage = world.storage()
    storage.volume(on=node)
    gold = f"gold-{world.namespace}"
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttributesClass", "metadata": {"name": gold}}
    world.create(head | {"driverName": storage.driver, "parameters": {"tier": "gold"}})
    claim = storage.claim(spec={"volumeAttributesClassName": gold})

    pod = world.pod(claims=[claim])

    claim.wait_selected_node(node)
    pod.wait_accepted(node)
    claim.expect_selections(node)
    claim.wait_until(
        "to be gold", lambda each: each["status"].get("currentVolumeAttributesClassName") == gold
    )
