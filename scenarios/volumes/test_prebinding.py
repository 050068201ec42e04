"""A claim that names its volume, or a volume that names its claim."""

from typing import Any

import pytest

from conformance import Ability, World, scenario

MADE_UP = [Ability.INSTALL_DRIVER]

MISMATCHES: dict[str, dict[str, Any]] = {
    "size": {"resources": {"requests": {"storage": "2Gi"}}},
    "class": {"storageClassName": "another"},
    "access-mode": {"accessModes": ["ReadWriteMany"]},
    "volume-mode": {"volumeMode": "Block"},
}

# A volume's annotations, its phase afterwards, and what then remains of its claim reference.
SURPLUS = {
    "user": ({}, "Available", ["name", "namespace"]),
    "controller": ({"pv.kubernetes.io/bound-by-controller": "yes"}, "Available", []),
    "provisioner": (
        {"pv.kubernetes.io/provisioned-by": "conformance.test/absent"},
        "Released",
        ["name", "namespace", "uid"],
    ),
}


@scenario("volumes.prebinding-beats-best-fit")
@pytest.mark.parametrize("named_by", ["claim", "volume"])
def test_either_side_can_name_the_other(world: World, named_by: str) -> None:
    """A claim and a volume bind if either names the other, although a smaller volume would do."""
    storage = world.static_storage(immediate=True)
    storage.volume("1Gi")
    reference = {"claimRef": {"namespace": world.namespace, "name": "chosen"}}
    large = storage.volume("5Gi", spec=reference if named_by == "volume" else {})

    claim = storage.claim(
        "1Gi", name="chosen", spec={"volumeName": large.name} if named_by == "claim" else {}
    )

    claim.wait_bound(large)
    large.wait_phase("Bound")
    claim.wait_until("to report 5Gi", lambda each: each["status"].get("capacity") == {"storage": "5Gi"})


@scenario("volumes.named-volume-must-match")
@pytest.mark.parametrize("differs_in", MISMATCHES)
def test_naming_a_volume_waives_no_check(world: World, differs_in: str) -> None:
    """A claim that names an unsuitable volume gets a warning, and the volume stays free for another claim."""
    storage = world.static_storage(immediate=True)
    volume = storage.volume("1Gi")

    claim = storage.claim(spec={"volumeName": volume.name, **MISMATCHES[differs_in]})
    storage.claim(name="suited", spec={"volumeName": volume.name}).wait_bound(volume)

    claim.wait_event("VolumeMismatch")
    claim.expect_never_in_phase("Bound")


@scenario("volumes.reserved-volume-must-match-mode")
def test_reservation_does_not_turn_a_file_system_into_a_device(world: World) -> None:
    """A claim for a block device is warned of a file system that is reserved for it, and is not bound."""
    storage = world.static_storage(immediate=True)
    volume, claim = storage.volume(), storage.claim(spec={"volumeMode": "Block"})

    volume.reserve(claim)
    world.wait_seen_by_volume_controller()

    claim.expect_never_in_phase("Bound")
    claim.wait_event("VolumeMismatch")


@scenario("volumes.surplus-volume-is-given-up", needs=MADE_UP)
@pytest.mark.parametrize("reserved_by", SURPLUS)
def test_claim_keeps_its_first_volume(world: World, reserved_by: str) -> None:
    """A second volume for a bound claim is freed, kept or released, depending on who had reserved it."""
    annotations, phase, remains = SURPLUS[reserved_by]
    storage = world.static_storage(immediate=True)
    claim = storage.bound_claim()
    reference = {key: claim.latest["metadata"][key] for key in ("namespace", "name", "uid")}

    surplus = storage.volume(
        metadata={"annotations": annotations},
        spec={"persistentVolumeReclaimPolicy": "Delete", "claimRef": reference},
    )

    surplus.wait_phase(phase)
    left = sorted(surplus.latest["spec"].get("claimRef", {}))
    world.expect(left == remains, f"its claim reference to have {remains}", f"it had {left}")
    claim.expect_never_in_phase("Lost")
