"""Someone other than the scheduler nominates a pod before its first attempt."""

import pytest

from conformance import NOMINATE, Ability, World, scenario


@scenario("nomination.outsider-beats-scoring", vary={"gate": NOMINATE}, needs=[Ability.EVEN_NODES])
def test_feasible_nominated_node_is_tried_first(world: World) -> None:
    """A pod goes to the feasible node that it was nominated to, although another scores better."""
    busy, empty = world.nodes(2)
    world.pod("ballast", share=0.7, on=busy)
    with world.given():
        world.pod("control", share=0.1).wait_bound(empty)
    pod = world.pod(share=0.1, gated=True)

    pod.nominate(busy)
    pod.ungate()

    pod.wait_bound(busy)


@scenario("nomination.unusable-node-is-passed-over", vary={"gate": NOMINATE})
@pytest.mark.parametrize("node", ["missing", "full"])
def test_nomination_is_only_a_hint(world: World, node: str) -> None:
    """A pod that is nominated to a missing or full node is bound elsewhere."""
    full, empty = world.nodes(2)
    world.pod("ballast", share=1, on=full)
    pod = world.pod(share=0.1, gated=True)

    pod.nominate(full if node == "full" else "no-such-node")
    pod.ungate()

    pod.wait_bound(empty)


@scenario("nomination.cleared-when-nothing-fits", vary={"gate": NOMINATE})
def test_hopeless_nomination_is_cleared(world: World) -> None:
    """A nominated pod that fits nowhere and finds no victim loses its nomination."""
    (full,) = world.nodes(1)
    ballast = world.pod("ballast", share=1, on=full)
    pod = world.pod(share=0.5, gated=True)

    pod.nominate(full)
    pod.ungate()

    pod.wait_refused()
    pod.expect_nominations(full, None)

    # Which shows that it lacked room, and nothing else.
    ballast.delete()
    pod.wait_bound(full)


@scenario("nomination.kept-when-pod-may-not-preempt", vary={"gate": NOMINATE})
def test_only_preemption_clears_a_hopeless_nomination(world: World) -> None:
    """A nominated pod that fits nowhere keeps its nomination if its preemptionPolicy is Never."""
    (full,) = world.nodes(1)
    ballast = world.pod("ballast", share=1, on=full)
    pod = world.pod(share=0.5, gated=True, preempts=False)

    pod.nominate(full)
    pod.ungate()

    pod.wait_refused()
    pod.expect_nominations(full)

    # Which shows that it lacked room, and nothing else.
    ballast.delete()
    pod.wait_bound(full)


@scenario("nomination.gated-pod-keeps-room", needs=[Ability.RESTART_COMPONENT])
def test_nomination_of_a_gated_pod_counts(world: World) -> None:
    """A scheduler that starts keeps the nominated room of a gated pod from a pod of lower priority."""
    (node,) = world.nodes(1)
    with world.scheduler.stopped():
        world.pod("nominee", share=0.6, priority=100, gated=True).nominate(node)
    # Neither verdict on the rival means anything unless the scheduler goes by room.
    with world.given():
        world.pod("oversized", share=1.5).wait_refused()
        world.pod("small", share=0.1).wait_bound(node)

    rival = world.pod("rival", share=0.6)

    rival.wait_refused()
