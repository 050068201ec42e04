"""A single-node volume is wanted on another node."""

from conformance import Ability, Attachment, World, prefers, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]


@scenario("attachment.move-waits-for-detach", needs=ATTACHER)
def test_second_node_waits_for_the_first(world: World) -> None:
    """A pod whose volume is attached elsewhere is scheduled and warned, and waits for the detach."""
    first, second = world.nodes(2)
    storage = world.attachable_storage()
    old_pod, claim, old = world.pod_with_attachment(storage, first)
    new = storage.attachment(claim, second)
    old.hold_detach()

    pod = world.pod(claims=[claim], rules=[prefers(second)])
    pod.wait_accepted(second)
    pod.wait_event("FailedAttachVolume")
    old_pod.delete()
    old.wait_detaching()
    world.wait_for_attach_sentinel(storage, second)
    new.expect_never_requested()

    old.allow_detach()
    pod.wait_running()


def attachment_wanted_in_mid_detach(world: World, *, detach_fails: bool) -> Attachment:
    """A pod on a second node asks for the volume when its detach from the first has begun."""
    first, second = world.nodes(2)
    storage = world.attachable_storage()
    old_pod, claim, old = world.pod_with_attachment(storage, first)
    new = storage.attachment(claim, second)
    (old.fail_detach if detach_fails else old.hold_detach)()
    old_pod.delete()
    with world.given():
        (old.wait_detach_failed if detach_fails else old.wait_detaching)()
    world.pod(claims=[claim], on=second)
    world.wait_for_attach_sentinel(storage, first)
    return new


@scenario("attachment.move-waits-for-failed-detach", needs=ATTACHER)
def test_detach_error_does_not_free_the_volume(world: World) -> None:
    """A single-node volume whose detach has failed gets no VolumeAttachment for a second node."""
    new = attachment_wanted_in_mid_detach(world, detach_fails=True)

    # While a retry of the detach is under way, nothing else is done with the volume.
    new.expect_never_requested(for_s=5)


@scenario("attachment.move-waits-for-slow-detach", needs=ATTACHER)
def test_unanswered_detach_does_not_free_the_volume(world: World) -> None:
    """A single-node volume whose detach has no answer yet gets no VolumeAttachment for a second node."""
    new = attachment_wanted_in_mid_detach(world, detach_fails=False)

    new.expect_never_requested(for_s=5)


@scenario("attachment.move-waits-for-detach-across-restart", needs=[*ATTACHER, Ability.RESTART_COMPONENT])
def test_restart_does_not_free_the_volume(world: World) -> None:
    """A controller that starts in the middle of a detach attaches that volume to no second node."""
    new = attachment_wanted_in_mid_detach(world, detach_fails=False)

    world.controller_manager.restart()

    new.expect_never_requested(for_s=5)


@scenario("attachment.forced-deletion-does-not-free-volume", needs=[*ATTACHER, Ability.RESTART_COMPONENT])
def test_statefulset_pod_moves_before_its_volume(world: World) -> None:
    """A force-deleted pod is replaced on another node at once, but its volume follows only when unmounted."""
    first, second = world.nodes(2)
    storage = world.attachable_storage(delay_s=1)
    claim = storage.bound_claim()
    old, new = (storage.attachment(claim, node) for node in (first, second))
    stateful_set = world.stateful_set(1, claims=[claim], rules=[prefers(first)])
    with world.given():
        (old_pod,) = stateful_set.wait_ready()
        old_pod.wait_bound(first)
    old.hold_unmount()
    with world.scheduler.stopped():
        first.cordon()

    old_pod.delete(force=True)
    pod = stateful_set.wait_new_pod()
    pod.wait_accepted(second)
    world.wait_for_attach_sentinel(storage, second)
    old.expect_never_detaching()
    new.expect_never_requested()
    pod.wait_event("FailedAttachVolume")

    old.finish_unmount()
    pod.wait_running()
