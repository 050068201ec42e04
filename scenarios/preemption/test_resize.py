"""A running pod whose in-place resize the kubelet has deferred preempts on its own node."""

from contextlib import nullcontext

import pytest

from conformance import Ability, Node, Pod, World, scenario

HIGH = 100
NEEDS = [Ability.SIZE_NODE, Ability.HOLD_TERMINATION]
PREEMPT = "kube-scheduler:InPlacePodVerticalScalingSchedulerPreemption"


def crowded_pod(world: World, node: Node) -> tuple[Pod, Pod, Pod]:
    """A high pod of 1 CPU, on a full node with a victim and a bystander. It has asked for 3."""
    victim = world.pod("victim", requests={"cpu": "2"}, on=node, priority=10)
    bystander = world.pod("bystander", requests={"cpu": "1"}, on=node, priority=20)
    victim.hold_termination()
    bystander.hold_termination()
    grower = world.pod("grower", requests={"cpu": "1"}, on=node, priority=HIGH)
    grower.resize({"cpu": "3"})
    return grower, victim, bystander


def expect_room_made(grower: Pod, victim: Pod, *spared: Pod) -> None:
    victim.wait_evicted()
    victim.finish_termination()
    grower.wait_until(
        "to be told that its resize fits",
        lambda pod: any(
            each["type"] == "SchedulerEvaluationCompleted" for each in pod["status"]["conditions"]
        ),
    )
    grower.expect_nominations()
    for other in spared:
        other.expect_never_evicted()


@scenario(
    "preemption.deferred-resize-makes-room",
    since="1.38",
    gates={PREEMPT: True},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
@pytest.mark.parametrize("scheduler", ["running", "restarted"])
def test_resize_evicts_on_its_own_node(world: World, scheduler: str) -> None:
    """A deferred resize evicts what it must on its own node, although another node has a cheaper victim."""
    other, node = world.nodes(2)
    cheaper = world.pod("cheaper", share=1, on=other)
    grower, victim, bystander = crowded_pod(world, node)

    with world.scheduler.stopped() if scheduler == "restarted" else nullcontext():
        grower.postpone_resize()

    expect_room_made(grower, victim, bystander, cheaper)


@scenario(
    "preemption.resize-needs-its-gate",
    since="1.37",
    vary={"gate": PREEMPT},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
def test_resize_evicts_only_with_the_gate_on(world: World, gate: bool) -> None:
    """With the gate off a deferred resize evicts nobody, and it takes a new pod to preempt."""
    (node,) = world.nodes(1)
    grower, victim, bystander = crowded_pod(world, node)

    grower.postpone_resize()
    world.pod("sentinel").wait_bound(node)

    if gate:
        victim.wait_evicted()
        bystander.expect_never_evicted()
    else:
        victim.expect_never_evicted()
        world.pod("preemptor", share=0.25, priority=HIGH).wait_replacing(node, [victim, bystander])


@scenario(
    "preemption.node-can-forbid-resize-preemption",
    since="1.38",
    gates={PREEMPT: True},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
def test_resize_waits_for_the_policy_of_its_node(world: World) -> None:
    """A deferred resize evicts nobody while its node's policy forbids that, and is woken when it ends."""
    (node,) = world.nodes(1)
    node.patch({"spec": {"podPreemptionPolicy": {"disableResizePreemption": ["example.com/autoscaler"]}}})
    grower, victim, bystander = crowded_pod(world, node)

    grower.postpone_resize()
    grower.wait_event("FailedScheduling")
    world.wait_for_sentinel()
    victim.expect_never_evicted()

    node.patch({"spec": {"podPreemptionPolicy": None}})
    expect_room_made(grower, victim, bystander)
