"""Whom the volume controller asks for a volume, and what it says when there is nobody to ask."""

import pytest

from conformance import Ability, Handle, World, scenario

MADE_UP = [Ability.INSTALL_DRIVER]
MIGRATED_TO = "pv.kubernetes.io/migrated-to"

# The provisioner of a class, the class that the claim names in its place, and the claim's event.
UNSERVABLE = {
    "no-class": ("conformance.test/absent", "", "FailedBinding"),
    "missing-class": ("conformance.test/absent", "missing", "ProvisioningFailed"),
    "unknown-plugin": ("kubernetes.io/made-up", None, "ProvisioningFailed"),
    "disabled-plugin": ("kubernetes.io/host-path", None, "ProvisioningFailed"),
    "absent-provisioner": ("conformance.test/absent", None, "ExternalProvisioning"),
}
DRIVERS = {"gce-pd": "pd.csi.storage.gke.io", "aws-ebs": "ebs.csi.aws.com"}


def wait_annotated(item: Handle, key: str, value: str | None) -> None:
    item.wait_until(
        f"to have {key} {value or 'removed'}",
        lambda each: each["metadata"].get("annotations", {}).get(key) == value,
    )


@scenario("volumes.unserved-claim-says-why", needs=MADE_UP)
@pytest.mark.parametrize("cause", UNSERVABLE)
def test_volume_made_by_hand_ends_the_wait(world: World, cause: str) -> None:
    """A claim that nobody provisions has an event that says so, and takes a volume that is made by hand."""
    provisioner, class_name, reason = UNSERVABLE[cause]
    storage = world.static_storage(immediate=True, fields={"provisioner": provisioner})
    spec = {} if class_name is None else {"storageClassName": class_name}
    world.wait_seen_by_volume_controller()

    claim = storage.claim(spec=spec)
    claim.wait_event(reason)

    claim.wait_bound(storage.volume(spec=spec))


@scenario("volumes.in-tree-claim-goes-to-csi-driver", needs=MADE_UP)
@pytest.mark.parametrize("plugin", DRIVERS)
def test_old_class_is_served_by_the_new_driver(world: World, plugin: str) -> None:
    """A claim whose class names a migrated in-tree plugin is handed to that plugin's CSI driver."""
    storage = world.static_storage(immediate=True, fields={"provisioner": f"kubernetes.io/{plugin}"})

    claim = storage.claim()

    wait_annotated(claim, "volume.kubernetes.io/storage-provisioner", DRIVERS[plugin])


@scenario("volumes.migration-annotation-is-corrected", needs=MADE_UP)
@pytest.mark.parametrize("annotation", ["missing", "stale"])
def test_old_objects_say_who_serves_them_now(world: World, annotation: str) -> None:
    """Claims and volumes are marked as migrated to a CSI driver exactly if their provisioner has been."""
    storage = world.static_storage(immediate=True)
    is_migrated, driver = annotation == "missing", DRIVERS["gce-pd"]
    plugin = "kubernetes.io/gce-pd" if is_migrated else "kubernetes.io/made-up"
    old = {} if is_migrated else {MIGRATED_TO: driver}

    volume = storage.volume(metadata={"annotations": {"pv.kubernetes.io/provisioned-by": plugin, **old}})
    claim = storage.claim(
        metadata={"annotations": {"volume.kubernetes.io/storage-provisioner": plugin, **old}}
    )

    for each in (volume, claim):
        wait_annotated(each, MIGRATED_TO, driver if is_migrated else None)
