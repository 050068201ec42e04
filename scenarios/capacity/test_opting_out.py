"""A driver stops tracking capacity while a pod waits for some."""

import pytest

from conformance import Play, World, scenario


@scenario("capacity.opting-out-wakes-pod", needs=Play.NEEDS)
@pytest.mark.parametrize("driver", ["updated", "deleted"])
def test_pod_no_longer_needs_published_capacity(world: World, driver: str) -> None:
    """A pod that waits for capacity is woken when its CSIDriver opts out of tracking, or is deleted."""
    play = Play(world)
    play.create("node-1")
    play.create("driver", tracking=True)
    play.create("class")
    play.create("claim-1")
    blocked = play.blocked("pod-1", claims=["claim-1"])

    if driver == "updated":
        play.update("driver", tracking=False)
    else:
        play.delete("driver")

    blocked.wait_woken("node-1")
