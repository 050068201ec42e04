"""A driver stops tracking capacity while a pod waits for some."""

import pytest

from conformance import StepRunner, World, scenario


@scenario("capacity.opting-out-wakes-pod", needs=StepRunner.NEEDS)
@pytest.mark.parametrize("driver", ["updated", "deleted"])
def test_pod_no_longer_needs_published_capacity(world: World, driver: str) -> None:
    """A pod that waits for capacity is woken when its CSIDriver opts out of tracking, or is deleted."""
    runner = StepRunner(world)
    runner.create("node-1")
    runner.create("driver", tracking=True)
    runner.create("class")
    runner.create("claim-1")
    blocked = runner.blocked("pod-1", claims=["claim-1"])

    if driver == "updated":
        runner.update("driver", tracking=False)
    else:
        runner.delete("driver")

    blocked.wait_woken("node-1")
