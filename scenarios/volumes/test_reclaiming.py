"""What becomes of a volume whose claim has gone, and of a claim whose volume has."""

from typing import Any

import pytest

from conformance import Ability, Volume, World, scenario

MADE_UP = [Ability.INSTALL_DRIVER]
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
# No plugin can delete or scrub it, so nothing outside the API is touched.
FIBRE_CHANNEL = {"csi": None, "fc": {"wwids": ["made-up"]}}


def released(world: World, policy: str, annotations: dict[str, str], source: dict[str, Any]) -> Volume:
    storage = world.static_storage(immediate=True)
    spec = {"persistentVolumeReclaimPolicy": policy, **source}
    volume, claim = storage.volume(metadata={"annotations": annotations}, spec=spec), storage.claim()
    with world.given():
        claim.wait_phase("Bound")
    claim.delete()
    volume.wait_phase("Released")
    return volume


@scenario("volumes.retained-volume-waits-for-administrator")
@pytest.mark.parametrize("successor", ["namesake", "stranger"])
def test_old_data_goes_to_no_new_claim(world: World, successor: str) -> None:
    """A retained volume is Released with its claim, and binds again only once its claimRef is removed."""
    storage = world.static_storage(immediate=True)
    old = storage.bound_claim(name="namesake")
    volume = old.wait_bound()
    old.delete()
    old.wait_gone()
    volume.wait_phase("Released")

    claim = storage.claim(name=successor, spec={"volumeName": volume.name})
    world.wait_seen_by_volume_controller()
    phase = volume.latest["status"]["phase"]
    world.expect(phase == "Released", f"{volume} to stay Released", f"it was {phase}")
    claim.wait_event("FailedBinding")

    volume.reserve(None)
    claim.wait_bound(volume)


@scenario(
    "volumes.deletion-is-left-to-driver",
    needs=MADE_UP,
    upstream=["https://github.com/kubernetes/kubernetes/pull/125767"],
)
@pytest.mark.parametrize("made_by", ["provisioner", "hand"])
def test_csi_volume_waits_for_its_provisioner(world: World, made_by: str) -> None:
    """A CSI volume with policy Delete stays Released, which is the phase that its provisioner acts on."""
    annotations = {PROVISIONED_BY: "conformance.test/absent"} if made_by == "provisioner" else {}

    volume = released(world, "Delete", annotations, {})
    world.wait_seen_by_volume_controller()

    volume.expect_never_in_phase("Failed")


@scenario("volumes.unreclaimable-volume-fails", needs=MADE_UP)
@pytest.mark.parametrize("policy", ["delete", "recycle"])
def test_policy_that_no_plugin_can_follow(world: World, policy: str) -> None:
    """A released volume that no plugin can delete or recycle is Failed, and can be made Available by hand."""
    volume = released(world, policy.title(), {}, FIBRE_CHANNEL)
    volume.wait_phase("Failed")

    volume.reserve(None)

    volume.wait_phase("Available")


@scenario("volumes.deletion-finalizer-follows-policy", since="1.31", needs=MADE_UP)
def test_in_tree_volume_cannot_skip_its_deleter(world: World) -> None:
    """A volume of an in-tree provisioner has the controller's finalizer while its policy is Delete."""

    def is_guarded(volume: dict[str, Any]) -> bool:
        return "kubernetes.io/pv-controller" in volume["metadata"].get("finalizers", [])

    metadata = {"annotations": {PROVISIONED_BY: "kubernetes.io/made-up"}}
    volume = world.static_storage(immediate=True).volume(metadata=metadata, spec=FIBRE_CHANNEL)
    volume.expect_never("to have the finalizer under Retain", is_guarded)

    volume.patch({"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
    volume.wait_until("to gain the finalizer", is_guarded)

    volume.patch({"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    volume.wait_until("to lose the finalizer", lambda each: not is_guarded(each))


@scenario("volumes.claim-is-lost-with-its-volume")
def test_restored_volume_is_bound_again(world: World) -> None:
    """A claim whose volume is removed by force is Lost, and is Bound again when one of that name appears."""
    storage = world.static_storage(immediate=True)
    claim = storage.bound_claim()
    volume = claim.wait_bound()

    volume.delete()
    volume.remove_finalizers()
    claim.wait_phase("Lost")
    claim.wait_event("ClaimLost")

    storage.volume(name=volume.name).wait_reserved(claim)
    claim.wait_phase("Bound")


@scenario("volumes.misbound-claim-is-lost")
def test_volume_decides_whose_it_is(world: World) -> None:
    """A claim whose volume comes to refer to another claim is Lost, until that reference is put right."""
    claim = world.static_storage(immediate=True).bound_claim()
    volume = claim.wait_bound()

    volume.patch({"spec": {"claimRef": {"uid": "of-another-claim"}}})
    claim.wait_phase("Lost")
    claim.wait_event("ClaimMisbound")

    volume.reserve(claim)
    claim.wait_phase("Bound")
