"""A nominated pod counts as if it were on its node, so a change to it can free the pods that it blocked."""

from conformance import Pod, StepRunner, World, scenario


def with_waiting_preemptor(world: World) -> StepRunner:
    """pod-2 is nominated to node-1, where its victim never finishes terminating."""
    runner = StepRunner(world)
    runner.create("node-1")
    runner.create("pod-1", on="node-1", port=True)
    runner.create("pod-2", port=True, priority=1, cpu=3, labels=["red"], finalizer=True)
    with world.given():
        world.handle(Pod, "pod-2").wait_nominated("node-1")
    return runner


@scenario("nomination.relabelled-preemptor-wakes-pod", needs=StepRunner.NEEDS)
def test_nominee_loses_the_label_that_a_pod_avoids(world: World) -> None:
    """A pod whose anti-affinity a nominated pod blocks is woken when that one loses its label."""
    runner = with_waiting_preemptor(world)
    blocked = runner.blocked("pod-3", anti_affinity=["red by node"])

    runner.update("pod-2", labels=[])

    blocked.wait_woken("node-1")


@scenario("nomination.terminating-preemptor-frees-room", needs=StepRunner.NEEDS)
def test_nominee_is_deleted_and_kept_by_a_finalizer(world: World) -> None:
    """A nominated pod that starts terminating gives up its room, and that wakes the pod that lacked it."""
    runner = with_waiting_preemptor(world)
    blocked = runner.blocked("pod-3", cpu=2)

    runner.delete("pod-2")

    blocked.wait_woken("node-1")
