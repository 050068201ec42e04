"""Autoscalers and people learn that a pod fits nowhere from its condition and the scheduler's metrics."""

import pytest

from conformance import Ability, World, scenario


@scenario(
    "queue.refusal-outlasts-a-failed-write",
    needs=[Ability.INJECT_FAULT],
    upstream=["https://github.com/kubernetes/kubernetes/issues/109796"],
)
@pytest.mark.parametrize("status", [500, 429])
def test_condition_is_written_again(world: World, status: int) -> None:
    """A pod that fits nowhere is reported Unschedulable, although the API server refuses the first try."""
    world.nodes(1)
    world.pod("first", share=0.6).wait_running()

    with world.scheduler.being_refused("pods/status", "second", status=status):
        pod = world.pod("second", share=0.6)

    pod.wait_refused()


@scenario("queue.refusal-outlasts-a-late-error", needs=[Ability.INJECT_FAULT, Ability.DELETE_NODE])
@pytest.mark.parametrize("report", ["slow", "prompt"])
def test_last_attempt_has_the_last_word(world: World, report: str) -> None:
    """A pod that fits nowhere stays Unschedulable, even if the status update of an earlier error is late."""
    world.nodes(2)
    pod, _, node = world.pod_in_prebind(world.storage(hold=True))

    if report == "slow":
        with world.scheduler.writing_late("pods/status", pod) as fault:
            node.delete()
            fault.wait_fired()
            with world.given():
                pod.wait_refused()
    else:
        node.delete()
        pod.wait_attempt_failed()
        pod.wait_refused()

    world.wait_for_sentinel()
    world.expect(pod.is_refused, f"pod {pod} to stay Unschedulable", "an earlier error replaced that")


@scenario(
    "queue.unschedulable-gauge-returns-to-zero",
    needs=[Ability.TRACE_SCHEDULER],
    upstream=["https://github.com/kubernetes/kubernetes/issues/120395"],
)
@pytest.mark.parametrize("pod_is", ["deleted", "bound"])
def test_gauge_counts_only_waiting_pods(world: World, pod_is: str) -> None:
    """A refused pod stops counting in scheduler_unschedulable_pods once it is deleted or bound."""
    gauge = "scheduler_unschedulable_pods"
    (node,) = world.nodes(1)
    resident = world.pod("resident", share=0.6, on=node)
    pod = world.pod("refused", share=0.6)
    pod.wait_refused()
    world.scheduler.wait_counted(gauge, plugin="NodeResourcesFit")

    if pod_is == "deleted":
        pod.delete(force=True)
        world.wait_for_sentinel()
    else:
        resident.delete(force=True)
        pod.wait_bound(node)

    count = world.scheduler.count(gauge, plugin="NodeResourcesFit")
    world.expect(count == 0, f"{gauge} to return to 0", f"it was {count:g}")


@scenario(
    "queue.deleted-woken-pod-leaves-the-gauge",
    needs=[Ability.TRACE_SCHEDULER, Ability.HOLD_FILTER],
    upstream=["https://github.com/kubernetes/kubernetes/issues/138444"],
)
def test_pod_is_deleted_before_its_next_attempt(world: World) -> None:
    """A woken pod that is deleted before its next attempt stops counting in scheduler_unschedulable_pods."""
    gauge = "scheduler_unschedulable_pods"
    (node,) = world.nodes(1)
    held = world.held_filter()
    resident = world.pod("resident", share=0.6, on=node)
    pod = world.pod("refused", share=0.6)
    pod.wait_refused()
    world.scheduler.wait_counted(gauge, plugin="NodeResourcesFit")

    # The woken pod stays in the active or the backoff queue for as long as another pod's attempt lasts.
    with held.holding("other"):
        other = world.pod("other")
        held.wait_reached()
        resident.delete(force=True)
        pod.delete(force=True)
    other.wait_bound()

    count = world.scheduler.count(gauge, plugin="NodeResourcesFit")
    world.expect(count == 0, f"{gauge} to return to 0", f"it was {count:g}")
