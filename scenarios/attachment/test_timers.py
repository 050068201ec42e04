"""The controller's long timers. No flag shortens them, so these are outside the core profile."""

from conformance import Ability, Attachment, Node, Pod, World, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]
FORCED_DETACH_S = 360
DETACH_TIMEOUT_S = 120
MARGIN_S = 20


def pod_with_mounted_volume(world: World) -> tuple[Node, Pod, Attachment]:
    """The node is going to report the volume in use, whatever becomes of the pod."""
    (node,) = world.nodes(1)
    pod, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)
    attachment.hold_unmount()
    return node, pod, attachment


def expect_detach_after_six_minutes(world: World, attachment: Attachment) -> None:
    attachment.expect_never_detaching(for_s=FORCED_DETACH_S - MARGIN_S)
    with world.patience(MARGIN_S):
        attachment.wait_gone()


@scenario(
    "attachment.never-forced-from-ready-node",
    profile="rollout",
    needs=ATTACHER,
    upstream=["https://github.com/kubernetes/kubernetes/issues/106710"],
)
def test_ready_node_is_believed_for_ever(world: World) -> None:
    """A volume that a Ready node reports in use is not detached, even after six minutes."""
    _, pod, attachment = pod_with_mounted_volume(world)

    pod.delete(force=True)
    attachment.expect_never_detaching(for_s=FORCED_DETACH_S + MARGIN_S)

    attachment.finish_unmount()
    attachment.wait_gone()


@scenario(
    "attachment.forced-from-dead-node",
    profile="rollout",
    needs=[*ATTACHER, Ability.FAIL_NODE, Ability.FORCE_DETACH],
)
def test_dead_node_is_believed_for_six_minutes(world: World) -> None:
    """A volume in use on a node that is not Ready is detached six minutes after its pod has gone."""
    node, pod, attachment = pod_with_mounted_volume(world)
    node.fail()

    pod.delete(force=True)

    expect_detach_after_six_minutes(world, attachment)


@scenario(
    "attachment.forcing-can-be-disabled",
    since="1.30",
    profile="rollout",
    controller_manager=["--disable-force-detach-on-timeout"],
    needs=[*ATTACHER, Ability.FAIL_NODE],
)
def test_flag_keeps_the_volume_on_a_dead_node(world: World) -> None:
    """With --disable-force-detach-on-timeout, a volume in use stays on a dead node past six minutes."""
    node, pod, attachment = pod_with_mounted_volume(world)
    node.fail()

    pod.delete(force=True)
    attachment.expect_never_detaching(for_s=FORCED_DETACH_S + MARGIN_S)

    attachment.finish_unmount()
    node.recover()
    attachment.wait_gone()


@scenario(
    "attachment.forced-from-deleted-node",
    until="1.37",
    profile="rollout",
    needs=[*ATTACHER, Ability.DELETE_NODE, Ability.FORCE_DETACH],
    upstream=[
        "https://github.com/kubernetes/kubernetes/pull/136029",
        "https://github.com/gardener/machine-controller-manager/issues/781",
        "https://github.com/kubernetes-sigs/karpenter/pull/1294",
    ],
)
def test_deleting_the_node_saves_no_time(world: World) -> None:
    """Up to 1.37 a volume that was in use when its Node was deleted waits six minutes for its detach."""
    node, pod, attachment = pod_with_mounted_volume(world)
    node.delete()

    pod.delete(force=True)

    expect_detach_after_six_minutes(world, attachment)


@scenario(
    "attachment.stuck-detach-stays-unlisted",
    profile="rollout",
    needs=ATTACHER,
    upstream=["https://github.com/kubernetes/kubernetes/issues/120571"],
)
def test_detach_that_times_out_does_not_flap(world: World) -> None:
    """A volume whose detach gets no answer for two minutes does not return to volumesAttached."""
    (node,) = world.nodes(1)
    pod, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)
    attachment.hold_detach()

    pod.delete()
    attachment.wait_unlisted()
    attachment.expect_times_listed(1, for_s=DETACH_TIMEOUT_S + MARGIN_S)

    attachment.allow_detach()
    attachment.wait_gone()
