"""A VolumeAttachment that nobody wants any more must not be left behind."""

from conformance import Ability, AttachableStorage, Attachment, Node, Pod, World, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]


def pod_in_mid_attach(world: World, storage: AttachableStorage, node: Node) -> tuple[Pod, Attachment]:
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)
    attachment.hold_attach()
    pod = world.pod(claims=[claim], on=node)
    with world.given():
        attachment.wait_requested()
    return pod, attachment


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


@scenario("attachment.orphan-removed-after-opt-out", slow=True, needs=ATTACHER)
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
