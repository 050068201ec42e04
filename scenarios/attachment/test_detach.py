"""How a volume comes to be detached, and what the node says of it meanwhile."""

from conformance import Ability, World, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]
RELISTED = "https://github.com/kubernetes/kubernetes/issues/120571"


@scenario("attachment.detach-waits-for-unmount", needs=ATTACHER)
def test_volume_in_use_outlasts_its_pod(world: World) -> None:
    """While the node reports a volume in use it is not detached, although its pod is gone."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    pod, _, attachment = world.pod_with_attachment(storage, node)
    attachment.hold_unmount()

    pod.delete()
    pod.wait_gone()
    world.wait_for_attach_sentinel(storage, node)
    attachment.expect_never_detaching()

    attachment.finish_unmount()
    attachment.wait_gone()


@scenario(
    "attachment.unlisted-before-detach",
    needs=ATTACHER,
    upstream=["https://github.com/gardener/machine-controller-manager/issues/468"],
)
def test_volumes_attached_is_no_proof_of_a_detach(world: World) -> None:
    """A volume leaves the node's volumesAttached before its detach is even asked for."""
    (node,) = world.nodes(1)
    pod, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)
    attachment.hold_detach()

    pod.delete()

    unlisted, asked = (
        int(change["metadata"]["resourceVersion"])
        for change in (attachment.wait_unlisted(), attachment.wait_detaching())
    )
    world.expect(unlisted < asked, f"{node} to drop the volume before the detach", "the detach came first")


@scenario("attachment.failed-detach-stays-unlisted", needs=ATTACHER, upstream=[RELISTED])
def test_uncertain_volume_does_not_flap(world: World) -> None:
    """After a detach error the volume does not return to volumesAttached, and the detach can still end."""
    node, other = world.nodes(2)
    storage = world.attachable_storage()
    pod, _, attachment = world.pod_with_attachment(storage, node)
    attachment.fail_detach()

    pod.delete()
    attachment.wait_detach_failed()
    attachment.wait_unlisted()
    world.wait_for_attach_sentinel(storage, other)
    # A retry leaves no trace in the API. The first two come within this time.
    attachment.expect_times_listed(1, for_s=3)

    attachment.allow_detach()
    attachment.wait_gone()


@scenario("attachment.failed-detach-needs-fresh-attach", needs=ATTACHER, upstream=[RELISTED])
def test_uncertain_volume_is_not_handed_to_a_new_pod(world: World) -> None:
    """After a detach error, a new pod on the same node gets the volume only through a fresh attach."""
    (node,) = world.nodes(1)
    old, claim, attachment = world.pod_with_attachment(world.attachable_storage(), node)
    attachment.fail_detach()
    old.delete()
    with world.given():
        attachment.wait_detach_failed()

    pod = world.pod(claims=[claim])
    pod.wait_event("FailedAttachVolume")
    attachment.expect_times_listed(1)
    pod.expect_never("to run", lambda each: each["status"]["phase"] == "Running")

    attachment.allow_detach()
    # An attach that has just found the old attachment waits out its two minutes if that goes unseen.
    with world.patience(120):
        attachment.wait_attached()
    pod.wait_running()


@scenario("attachment.out-of-service-node-is-detached", needs=[*ATTACHER, Ability.FAIL_NODE])
def test_taint_ends_the_wait_for_a_dead_kubelet(world: World) -> None:
    """The out-of-service taint removes a dead node's terminating pod and detaches its volume at once."""
    dead, healthy = world.nodes(2)
    storage = world.attachable_storage()
    pod, _, attachment = world.pod_with_attachment(storage, dead)
    dead.fail()
    pod.delete()
    world.wait_for_attach_sentinel(storage, healthy)
    attachment.expect_never_detaching()

    dead.taint("node.kubernetes.io/out-of-service", "NoExecute")

    # The pod garbage collector runs every 20 s.
    with world.patience(20):
        pod.wait_gone()
    attachment.wait_gone()


@scenario(
    "attachment.finished-pod-is-detached", needs=[*ATTACHER, Ability.END_POD, Ability.RESTART_COMPONENT]
)
def test_volume_stays_for_as_long_as_its_pod_runs(world: World) -> None:
    """A restarted controller leaves a running pod's volume attached, and detaches it when the pod ends."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    pod, _, attachment = world.pod_with_attachment(storage, node)
    world.controller_manager.restart()
    world.wait_for_attach_sentinel(storage, node)
    attachment.expect_never_detaching()
    attachment.expect_times_listed(1)

    pod.succeed()

    attachment.wait_gone()


@scenario(
    "attachment.detached-at-once-from-deleted-node",
    since="1.38",
    needs=[*ATTACHER, Ability.DELETE_NODE],
    upstream=["https://github.com/kubernetes/kubernetes/pull/136029"],
)
def test_deleted_node_has_nothing_mounted(world: World) -> None:
    """From 1.38 a volume that was in use when its Node was deleted is detached as soon as its pod is gone."""
    deleted, other = world.nodes(2)
    storage = world.attachable_storage()
    pod, _, attachment = world.pod_with_attachment(storage, deleted)
    deleted.delete()
    world.wait_for_attach_sentinel(storage, other)
    attachment.expect_never_detaching()

    pod.delete(force=True)
    world.wait_for_attach_sentinel(storage, other)

    attachment.expect_detach_requested()
    attachment.wait_gone()
