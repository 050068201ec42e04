"""What the scheduler counts as taken while a pod is resized in place, or its node is replaced."""

from conformance import Ability, Node, Pod, World, scenario

NEEDS = [Ability.SIZE_NODE, Ability.DETECT_STALL]
WHOLE = "InPlacePodLevelResourcesVerticalScaling"


def expect_room_once_shrunk(world: World, node: Node, shrinking: Pod, gate: bool) -> None:
    """It is going from 3 CPUs to 1, of 4."""
    world.scheduler.start()
    pod = world.pod("next", requests={"cpu": "2"})
    if gate:
        pod.wait_refused()
        shrinking.finish_resize()
        pod.wait_woken(node)
    else:
        pod.wait_accepted(node)
    world.pod("surplus", requests={"cpu": "2"}).wait_refused()


@scenario(
    "queue.shrinking-container-keeps-its-room",
    since="1.33",
    vary={"gate": "kube-scheduler:InPlacePodVerticalScaling"},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
def test_room_is_free_once_the_kubelet_says_so(world: World, gate: bool) -> None:
    """A shrinking container keeps its room until the kubelet is done; with the gate off its spec counts."""
    (node,) = world.nodes(1)
    world.scheduler.stop()
    shrinking = world.pod("shrinking", requests={"cpu": "3"}, on=node)

    shrinking.resize({"cpu": "1"})

    expect_room_once_shrunk(world, node, shrinking, gate)


@scenario(
    "queue.shrinking-pod-keeps-its-room",
    since="1.36",
    vary={"gate": f"kube-scheduler:{WHOLE}"},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
def test_room_of_a_whole_pod_is_free_once_the_kubelet_says_so(world: World, gate: bool) -> None:
    """A pod whose pod-level requests shrink keeps its room until the kubelet has finished the resize."""
    node = world.node(fields={"status": {"declaredFeatures": [WHOLE]}})
    world.scheduler.stop()
    shrinking = world.pod("shrinking", spec={"resources": {"requests": {"cpu": "3"}}}, on=node)

    shrinking.resize({"cpu": "1"}, whole=True)

    expect_room_once_shrunk(world, node, shrinking, gate)


@scenario(
    "queue.infeasible-resize-takes-no-room",
    since="1.33",
    gates={"InPlacePodVerticalScaling": True},
    needs=[Ability.SIZE_NODE, Ability.SCRIPT_KUBELET],
)
def test_pod_counts_for_no_more_than_it_can_have(world: World) -> None:
    """A pod whose resize the kubelet has found infeasible counts for what it has, not for what it asks."""
    (node,) = world.nodes(1)
    with world.scheduler.stopped():
        resized = world.pod("resized", requests={"cpu": "2"}, on=node)
        resized.resize({"cpu": "4"})
        resized.postpone_resize("Infeasible")

    world.pod("surplus", requests={"cpu": "2100m"}).wait_refused()
    world.pod("next", requests={"cpu": "2"}).wait_accepted(node)


@scenario("queue.returning-node-keeps-its-pods", needs=[*NEEDS, Ability.DELETE_NODE, Ability.ADD_NODE])
def test_pods_outlast_their_node_object(world: World) -> None:
    """A node that is deleted and registered again still has its pods counted against it, until they end."""
    (node,) = world.nodes(1)
    resident = world.pod("resident", share=0.6, on=node)

    node.delete()
    returned = world.node(node.name)
    world.wait_seen_by_scheduler(returned)

    pod = world.pod(share=0.6)
    pod.wait_refused()
    resident.delete(force=True)
    pod.wait_woken(returned)
