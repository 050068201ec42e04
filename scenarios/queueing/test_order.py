"""Which pods the scheduler takes from its queue, and in which order."""

import pytest

from conformance import Ability, World, prefers, scenario

HELD = [Ability.HOLD_FILTER, Ability.TRACE_SCHEDULER]


@scenario("queue.higher-then-older-goes-first", needs=HELD)
def test_pods_are_tried_by_priority_and_then_by_arrival(world: World) -> None:
    """Queued pods are tried by priority and then by age, so the first of them gets the last free room."""
    (node,) = world.nodes(1)
    held = world.held_filter()
    arrivals = {"low": -10, "plain": 0, "older": 10, "newer": 10}

    with held.holding("plug"):
        world.pod("plug")
        held.wait_reached()
        low, plain, older, newer = (
            world.pod(name, share=0.6, priority=priority, preempts=False)
            for name, priority in arrivals.items()
        )

    older.wait_accepted(node)
    for loser in (newer, plain, low):
        loser.wait_refused()
    order = ", ".join(dict.fromkeys(world.scheduler.attempted()))
    world.expect(
        order == "plug, older, newer, plain, low", "attempts by priority and age", f"they were {order}"
    )


@scenario("queue.deleted-pod-takes-no-room", needs=HELD)
@pytest.mark.parametrize("pod", ["gone", "kept-by-finalizer"])
def test_pod_that_is_deleted_in_the_queue_is_not_placed(world: World, pod: str) -> None:
    """A pod that is deleted while it is queued is not tried, and its room goes to the next."""
    (node,) = world.nodes(1)
    held = world.held_filter()
    finalizers = ["conformance.test/keep"] if pod == "kept-by-finalizer" else []

    with held.holding("plug"):
        world.pod("plug")
        held.wait_reached()
        deleted = world.pod("deleted", share=0.6, metadata={"finalizers": finalizers})
        second, third = world.pod("second", share=0.6), world.pod("third", share=0.6)
        deleted.delete()

    second.wait_accepted(node)
    third.wait_refused()
    world.expect(deleted.name not in world.scheduler.attempted(), "the deleted pod not to be tried", "it was")


@scenario("queue.last-gate-releases-pod", needs=[Ability.CHANGE_NODE])
def test_pod_waits_for_all_its_gates(world: World) -> None:
    """A pod is not tried until its last gate is gone, and then goes where it was steered meanwhile."""
    liked, chosen = world.nodes(2)
    chosen.patch({"metadata": {"labels": {"pool": "chosen"}}})
    gates = [{"name": "example.com/quota"}, {"name": "example.com/placement"}]
    pod = world.pod(rules=[prefers(liked)], spec={"schedulingGates": gates})

    pod.patch({"spec": {"schedulingGates": gates[1:], "nodeSelector": {"pool": "chosen"}}})
    world.wait_for_sentinel()
    pod.expect_never(
        "to be tried", lambda each: each["status"]["conditions"][0].get("reason") != "SchedulingGated"
    )

    pod.ungate()
    pod.wait_accepted(chosen)


@scenario(
    "queue.gated-pod-says-since-when",
    gates={"PodSchedulingReadiness": True},
    upstream=["https://github.com/kubernetes/kubernetes/pull/122636"],
)
def test_condition_of_a_gated_pod_has_a_time(world: World) -> None:
    """The condition of a gated pod has a transition time, from which its wait can be measured."""
    _, liked = world.nodes(2)
    pod = world.pod(gated=True, rules=[prefers(liked)])
    (condition,) = pod.latest["status"]["conditions"]

    pod.ungate()
    pod.wait_bound(liked)

    world.expect(bool(condition["lastTransitionTime"]), "the gated condition to have a time", "it had none")


@scenario("queue.new-toleration-wakes-pod", needs=[Ability.CHANGE_NODE, Ability.DETECT_STALL])
def test_pod_is_tried_again_as_it_now_is(world: World) -> None:
    """A refused pod that is given a toleration is woken, and bound to the node that it now tolerates."""
    first, second = world.nodes(2)
    first.taint("example.com/broken", "NoSchedule")
    second.taint("example.com/reserved", "NoSchedule")
    pod = world.pod()
    pod.wait_refused()

    own = pod.latest["spec"].get("tolerations", [])
    pod.patch({"spec": {"tolerations": [*own, {"key": "example.com/reserved", "operator": "Exists"}]}})

    pod.wait_woken(second)
