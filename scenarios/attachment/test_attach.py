"""How a volume comes to be attached."""

import pytest

from conformance import Ability, World, prefers, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]


@scenario("attachment.listed-only-once-attached", needs=ATTACHER)
def test_node_lists_a_volume_after_the_attacher_has_answered(world: World) -> None:
    """A bound pod gets a VolumeAttachment, and its node lists the volume only once it is attached."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)
    attachment.hold_attach()

    pod = world.pod(claims=[claim])
    attachment.wait_requested()
    world.wait_for_attach_sentinel(storage, node)
    attachment.expect_times_listed(0)

    attachment.allow_attach()
    attachment.wait_listed()
    pod.wait_running()


@scenario("attachment.failed-attach-is-retried", needs=ATTACHER)
def test_attach_error_is_reported_and_outlived(world: World) -> None:
    """An attach error is reported on the pod, which runs once the attacher has recovered."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)
    attachment.fail_attach()

    pod = world.pod(claims=[claim])
    pod.wait_event("FailedAttachVolume")
    attachment.expect_times_listed(0)

    attachment.allow_attach()
    pod.wait_running()


@scenario("attachment.skipped-when-not-required", needs=[*ATTACHER, Ability.RESTART_COMPONENT])
def test_driver_can_opt_out(world: World) -> None:
    """The volume of a driver with attachRequired false gets no VolumeAttachment."""
    (node,) = world.nodes(1)
    storage, other = world.attachable_storage(), world.attachable_storage()
    with world.controller_manager.stopped():
        storage.replace_driver_object({"attachRequired": False})
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)

    world.pod(claims=[claim], on=node)
    world.wait_for_attach_sentinel(other, node)

    attachment.expect_never_requested()


@scenario("attachment.shared-volume-attaches-twice", needs=ATTACHER)
@pytest.mark.parametrize("mode", ["ReadWriteMany", "ReadOnlyMany"])
def test_many_node_volume_needs_no_detach(world: World, mode: str) -> None:
    """A volume that many nodes may use is attached to a second one beside the first, with no warning."""
    first, second = world.nodes(2)
    storage = world.attachable_storage()
    _, claim, old = world.pod_with_attachment(storage, first, mode=mode)
    new = storage.attachment(claim, second)

    pod = world.pod(claims=[claim], rules=[prefers(second)])

    new.wait_listed()
    pod.wait_event("SuccessfulAttachVolume")
    pod.expect_no_event("FailedAttachVolume")
    old.expect_never_detaching()


@scenario("attachment.driver-without-object-is-attached", needs=ATTACHER)
def test_attaching_is_the_default(world: World) -> None:
    """The volume of a driver that has no CSIDriver object gets a VolumeAttachment."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    world.wait_for_attach_sentinel(storage, node)
    storage.delete_driver_object()
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)

    world.pod(claims=[claim], on=node)

    attachment.wait_requested()
    attachment.wait_listed()


@scenario("attachment.late-bound-claim-is-attached", needs=ATTACHER)
def test_pod_can_precede_its_volume(world: World) -> None:
    """A claim that is bound only after its pod was placed is attached, with no further change to the pod."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    claim = storage.claim("2Gi", name="late")
    pod = world.pod(claims=[claim], on=node)
    world.wait_for_attach_sentinel(storage, node)

    reference = {key: claim.latest["metadata"][key] for key in ("namespace", "name", "uid")}
    claim.wait_bound(storage.volume("2Gi", spec={"claimRef": reference}))

    storage.attachment(claim, node).wait_listed()
    pod.wait_running()


@scenario(
    "attachment.deleted-attachment-is-restored",
    controller_manager=["--attach-detach-reconcile-sync-period=1s"],
    needs=[*ATTACHER, Ability.VERIFY_ATTACHMENTS],
)
def test_controller_checks_what_it_has_attached(world: World) -> None:
    """When somebody deletes the VolumeAttachment of a running pod, the volume is attached again."""
    (node,) = world.nodes(1)
    _, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)

    attachment.delete()
    attachment.wait_detaching()

    attachment.wait_attached()
