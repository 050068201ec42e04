"""A pod whose requests are being changed in place."""

from collections.abc import Sequence

import pytest

from conformance import Ability, Node, Pod, World, container, kinds, scenario

UPSTREAM = "https://github.com/kubernetes/kubernetes/pull"
IN_PLACE = {"InPlacePodVerticalScaling": True}
# The CPUs of each container as asked for, and as still in force. Each pod needs three.
RESIZES = {
    "shrinking": ([1], [3]),
    "growing": ([3], [1]),
    "no-requests": ([0], [3]),
    "swapping": ([1, 2], [2, 1]),
}


def report(pod: Pod, cpus: Sequence[int]) -> None:
    """Say what each container has, as a kubelet does."""
    statuses = [
        {**status, "allocatedResources": {"cpu": str(count)}, "resources": {"requests": {"cpu": str(count)}}}
        for status, count in zip(pod.latest["status"]["containerStatuses"], cpus, strict=True)
    ]
    pod.patch({"status": {"containerStatuses": statuses}})


def node_with_resizing_pod(world: World, resize: str) -> tuple[Node, Pod]:
    asked, in_force = RESIZES[resize]
    main, *others = ({"cpu": str(count)} if count else {} for count in asked)
    (node,) = world.nodes(1, resources={"cpu": "4"})
    with world.scheduler.stopped(), world.given():
        resident = world.pod("resident", requests=main, containers=list(map(container, others)), on=node)
        resident.wait_running()
        report(resident, in_force)
    return node, resident


@scenario(
    "filter.resizing-pod-counts-at-its-larger-size",
    since="1.33",
    gates=IN_PLACE,
    needs=[Ability.SIZE_NODE, Ability.RESTART_COMPONENT, Ability.SCRIPT_KUBELET],
    upstream=[f"{UPSTREAM}/132895", f"{UPSTREAM}/140047"],
)
@pytest.mark.parametrize("resize", RESIZES)
def test_resident_in_mid_resize(world: World, resize: str) -> None:
    """During a resize a pod holds the larger of what it asks for and what it has, and no more."""
    node, _ = node_with_resizing_pod(world, resize)

    world.pod("too-large", requests={"cpu": "1001m"}).wait_refused()
    world.pod("exact", requests={"cpu": "1"}).wait_accepted(node)


@scenario(
    "filter.shrinking-wakes-pod",
    since="1.33",
    gates=IN_PLACE,
    needs=[Ability.SIZE_NODE, Ability.RESTART_COMPONENT, Ability.DETECT_STALL, Ability.SCRIPT_KUBELET],
)
@pytest.mark.parametrize("shrinks", ["resident", "itself"])
def test_pod_fits_after_a_resize(world: World, shrinks: str) -> None:
    """A pod that lacks room is woken when a pod on the node has shrunk, or when it shrinks itself."""
    node, resident = node_with_resizing_pod(world, "shrinking")
    blocked = world.pod("blocked", requests={"cpu": "2"})
    blocked.wait_parked()

    if shrinks == "resident":
        report(resident, [1])
    else:
        smaller = {**blocked.latest["spec"]["containers"][0], "resources": {"requests": {"cpu": "1"}}}
        world.client.patch(kinds.POD, blocked.key, {"spec": {"containers": [smaller]}}, "resize")

    blocked.wait_woken(node)
