"""A VolumeAttachment that nobody wants any more must not be left behind."""

import pytest

from conformance import Ability, AttachableStorage, Attachment, Node, Pod, World, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]


def pod_in_mid_attach(world: World, storage: AttachableStorage, node: Node) -> tuple[Pod, Attachment]:
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)
    attachment.hold_attach()
    pod = world.pod(claims=[claim], on=node)
    with world.given():
        attachment.wait_requested()
        node.wait_until("to use a volume", lambda each: "volumesInUse" in each["status"])
    return pod, attachment


def delete_and_unmount(world: World, pod: Pod, node: Node) -> None:
    with world.given():
        pod.delete(force=True)
        node.wait_until("to use no volume", lambda each: "volumesInUse" not in each["status"])


@scenario(
    "attachment.orphan-removed-after-restart",
    needs=[*ATTACHER, Ability.RESTART_COMPONENT],
    upstream=["https://github.com/kubernetes/kubernetes/issues/77324"],
)
def test_new_controller_detaches_what_the_old_one_began(world: World) -> None:
    """An attach that ends while the controller manager is down and its pod is deleted is undone."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    pod, attachment = pod_in_mid_attach(world, storage, node)

    with world.controller_manager.stopped(), world.given():
        attachment.allow_attach()
        attachment.wait_attached()
        pod.delete(force=True)
    # The controller takes a volume that it finds for mounted, until the node next reports its status.
    world.wait_for_attach_sentinel(storage, node)

    attachment.wait_gone()


@scenario("attachment.orphan-removed-after-opt-out", slow=True, needs=[*ATTACHER, Ability.DETECT_STALL])
def test_driver_that_stops_requiring_attach_leaks_nothing(world: World) -> None:
    """An attachment that began before its driver stopped requiring attach is removed with its pod."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    pod, attachment = pod_in_mid_attach(world, storage, node)

    storage.replace_driver_object({"attachRequired": False})
    world.wait_at_rest()
    attachment.allow_attach()
    with world.given():
        pod.wait_event("SuccessfulAttachVolume")
    pod.delete()

    # The controller sweeps once a minute.
    with world.patience(60):
        attachment.wait_gone()


@scenario(
    "attachment.orphan-removed-after-failed-attach",
    needs=ATTACHER,
    upstream=["https://github.com/kubernetes/kubernetes/issues/117042"],
)
def test_volume_that_was_never_mounted_waits_for_no_unmount(world: World) -> None:
    """An attach that fails after its pod has gone is undone, although the node reports nothing further."""
    quiet, other = world.nodes(2)
    storage = world.attachable_storage()
    pod, attachment = pod_in_mid_attach(world, storage, quiet)
    delete_and_unmount(world, pod, quiet)
    world.wait_for_attach_sentinel(storage, other)

    attachment.fail_attach()
    with world.given():
        pod.wait_event("FailedAttachVolume")
    world.wait_for_attach_sentinel(storage, other)

    attachment.expect_detach_requested()
    attachment.wait_gone()


@scenario(
    "attachment.orphan-removed-after-opt-out-and-restart",
    needs=[*ATTACHER, Ability.RESTART_COMPONENT],
    upstream=["https://github.com/kubernetes/kubernetes/issues/129572"],
)
def test_new_controller_withdraws_a_request_that_nobody_will_answer(world: World) -> None:
    """A restarted controller removes a waiting attachment whose driver has since opted out of attach."""
    (node,) = world.nodes(1)
    storage, other = world.attachable_storage(), world.attachable_storage()
    storage.delete_driver_object()
    pod, attachment = pod_in_mid_attach(world, storage, node)

    with world.controller_manager.stopped():
        storage.replace_driver_object({"attachRequired": False})
        delete_and_unmount(world, pod, node)
    world.wait_for_attach_sentinel(other, node)

    attachment.expect_detach_requested()
    # An attacher starts no detach until its call to attach has ended.
    attachment.fail_attach()
    attachment.wait_gone()


@scenario(
    "attachment.detach-goes-on-after-crash",
    needs=[*ATTACHER, Ability.INJECT_FAULT],
    upstream=["https://github.com/kubernetes/kubernetes/pull/141385"],
)
def test_volume_that_is_unlisted_and_unused_is_detached(world: World) -> None:
    """A controller that is killed between unlisting a volume and detaching it detaches it on restart."""
    (node,) = world.nodes(1)
    pod, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)

    with world.controller_manager.killed_after("nodes/status"):
        pod.delete()

    attachment.wait_gone()


@scenario(
    "attachment.shared-handle-outlives-first-volume",
    needs=ATTACHER,
    upstream=["https://github.com/kubernetes/kubernetes/pull/141541"],
)
@pytest.mark.parametrize("first_volume", ["deleted", "kept"])
def test_second_volume_of_one_handle_is_attached(world: World, first_volume: str) -> None:
    """A volume is attached although an earlier one with its volumeHandle was deleted before its attach."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    share = {"csi": {"volumeHandle": "share"}}
    old, new = (storage.bound_claim(mode="ReadWriteMany", volume_spec=share) for _ in range(2))
    volume, attachment = old.wait_bound(), storage.attachment(new, node)
    attachment.fail_attach()
    with world.given():
        if first_volume == "deleted":
            # It stays for as long as its claim does, but an attacher refuses it from now on.
            volume.delete()
            volume.wait_until("to be terminating", lambda each: "deletionTimestamp" in each["metadata"])
        first = world.pod("first", claims=[old], on=node)
        first.wait_event("FailedAttachVolume")
        second = world.pod("second", claims=[new], on=node)
        second.wait_event("FailedAttachVolume")
        first.delete()
        old.delete()
        if first_volume == "deleted":
            volume.wait_gone()

    attachment.allow_attach()

    attachment.wait_attached()
    second.wait_running()
