"""A node's limit on volumes changes while a pod waits for a slot."""

import pytest

from conformance import StepRunner, World, scenario


@scenario("attachment.changed-limit-wakes-pod", needs=StepRunner.NEEDS)
@pytest.mark.parametrize("limit", ["raised", "removed"])
def test_driver_registers_again_with_more_slots(world: World, limit: str) -> None:
    """A pod at a node's volume limit is woken when the driver registers with a higher limit, or with none."""
    runner = StepRunner(world)
    runner.create("node-1", volume_limit=1)
    for number in (1, 2):
        runner.create(f"volume-{number}")
        runner.create(f"claim-{number}", volume=f"volume-{number}")
    runner.create("pod-1", on="node-1", claims=["claim-1"])
    blocked = runner.blocked("pod-2", claims=["claim-2"])

    runner.update("node-1", volume_limit=2 if limit == "raised" else None)

    blocked.wait_woken("node-1")
