"""A volume's size and attributes: the controllers check and hand over, and the driver does the work."""

from typing import Any

import pytest

from conformance import Ability, Claim, SetupError, World, scenario

MADE_UP = [Ability.INSTALL_DRIVER]
RESIZER = "volume.kubernetes.io/storage-resizer"

# A volume's source, and the driver that its claim has to name.
SOURCES: dict[str, tuple[dict[str, Any], str | None]] = {
    "csi": ({}, None),
    "in-tree": ({"csi": None, "gcePersistentDisk": {"pdName": "disk"}}, "pd.csi.storage.gke.io"),
}


def expandable_claim(world: World, source: dict[str, Any]) -> Claim:
    storage = world.static_storage(immediate=True, fields={"allowVolumeExpansion": True})
    return storage.bound_claim(volume_spec=source)


def ask_for(claim: Claim, size: str) -> None:
    claim.patch({"spec": {"resources": {"requests": {"storage": size}}}})


@scenario("volumes.expansion-is-left-to-driver", controllers=["persistentvolume-expander"], needs=MADE_UP)
@pytest.mark.parametrize("volume", SOURCES)
def test_claim_reports_no_room_that_it_lacks(world: World, volume: str) -> None:
    """A grown claim is handed to its CSI driver, and reports its old size until the driver says otherwise."""
    source, resizer = SOURCES[volume]
    claim = expandable_claim(world, source)

    ask_for(claim, "2Gi")
    claim.wait_event("ExternalExpanding")
    claim.wait_until(
        f"to name resizer {resizer}", lambda each: each["metadata"]["annotations"].get(RESIZER) == resizer
    )

    claim.wait_bound().patch({"spec": {"capacity": {"storage": "2Gi"}}})
    world.wait_seen_by_volume_controller()
    claim.expect_never("to report 2Gi", lambda each: each["status"].get("capacity") == {"storage": "2Gi"})


@scenario(
    "volumes.expansion-can-be-lowered",
    since="1.32",
    vary={"gate": "RecoverVolumeExpansionFailure"},
    needs=MADE_UP,
)
def test_request_that_was_too_large_is_not_final(world: World, gate: bool) -> None:
    """With the gate on, a pending expansion can be lowered but not undone; with it off, neither works."""
    claim = expandable_claim(world, {})
    ask_for(claim, "9Gi")

    for size, wanted in (("2Gi", "accepted" if gate else "refused"), ("1Gi", "refused")):
        try:
            ask_for(claim, size)
            answer = "accepted"
        except SetupError as error:
            if "can not be less than" not in str(error):
                raise
            answer = "refused"
        world.expect(answer == wanted, f"a request for {size} to be {wanted}", f"it was {answer}")


@scenario(
    "volumes.attributes-class-is-bound-with-volume",
    since="1.34",
    vary={"gate": "kube-controller-manager:VolumeAttributesClass"},
    needs=MADE_UP,
)
def test_named_volume_must_have_the_same_attributes(world: World, gate: bool) -> None:
    """A claim binds to a named volume of its attributes class and reports it, only with the gate on."""
    storage = world.static_storage(immediate=True)
    volume = storage.volume(spec={"volumeAttributesClassName": "gold"})

    silver, gold = (
        storage.claim(name=name, spec={"volumeName": volume.name, "volumeAttributesClassName": name})
        for name in ("silver", "gold")
    )

    silver.wait_event("VolumeMismatch")
    if gate:
        gold.wait_until(
            "to report its class",
            lambda each: each["status"].get("currentVolumeAttributesClassName") == "gold",
        )
    else:
        gold.wait_event("VolumeMismatch")
        gold.expect_never_in_phase("Bound")
