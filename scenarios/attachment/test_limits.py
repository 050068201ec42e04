"""The scheduler and a node's limit on attached volumes."""

from conformance import Ability, Attachment, Pod, World, prefers, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]


def leave_detaching(world: World, pod: Pod, attachment: Attachment) -> None:
    """The pod is gone, as the scheduler already knows, but its VolumeAttachment lingers."""
    attachment.hold_detach()
    pod.delete()
    with world.given():
        pod.wait_gone()
        attachment.wait_detaching()
    world.wait_for_sentinel()


@scenario("attachment.limit-is-kept", needs=ATTACHER)
def test_node_takes_no_more_volumes_than_its_limit(world: World) -> None:
    """A node at its attach limit is passed over, and when all are, the pod is refused."""
    full, free = world.nodes(2)
    storage = world.attachable_storage(limit=1)
    second, third = storage.bound_claim(), storage.bound_claim()
    world.pod_with_attachment(storage, full)

    world.pod(claims=[second], rules=[prefers(full)]).wait_accepted(free)

    world.pod(claims=[third]).wait_refused()


@scenario("attachment.limit-counts-detaching-volume", needs=[*ATTACHER, Ability.DETECT_STALL])
def test_slot_is_free_only_when_the_detach_has_ended(world: World) -> None:
    """A volume that is still detaching counts against the limit, and the end of that wakes the next pod."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage(limit=1)
    other = storage.bound_claim()
    old, _, attachment = world.pod_with_attachment(storage, node)
    leave_detaching(world, old, attachment)

    pod = world.pod("successor", claims=[other])
    pod.wait_parked()

    attachment.allow_detach()
    pod.wait_woken(node)


@scenario("attachment.limit-counts-own-volume-once", needs=ATTACHER)
def test_replacement_needs_no_second_slot_for_the_same_volume(world: World) -> None:
    """A volume that is still detaching does not count against a pod that wants that very volume."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage(limit=1)
    other = storage.bound_claim()
    old, claim, attachment = world.pod_with_attachment(storage, node)
    stranger = world.pod("stranger", claims=[other])
    with world.given():
        stranger.wait_refused()
    stranger.delete()
    leave_detaching(world, old, attachment)

    world.pod("successor", claims=[claim]).wait_accepted(node)
