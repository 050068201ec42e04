"""Someone other than the scheduler decides where the volume goes."""

import pytest

from conformance import NOMINATE, Ability, World, scenario


@scenario("binding.follows-overwritten-selection", vary={"gate": NOMINATE})
def test_overwritten_selection_moves_the_pod(world: World) -> None:
    """Overwriting the selected node fails the attempt, and from then on only that node is feasible."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, first = world.pod_in_prebind(storage)
    other = world.node_other_than(first)
    other.cordon()

    claim.select(other)
    pod.wait_attempt_failed()
    pod.wait_refused()

    other.uncordon()
    storage.release(claim)
    pod.wait_bound(other)
    claim.expect_selections(first, other)


@scenario("binding.preselected-node-is-used", needs=[Ability.HOLD_ONE_CLAIM])
def test_earlier_selection_beats_scoring(world: World) -> None:
    """A claim that already has a selected node takes its pod there, however badly that node scores."""
    busy, *_ = world.nodes(3)
    storage = world.storage(hold=True)
    claim = storage.claim()
    claim.select(busy)
    world.pod("ballast", share=0.7, on=busy)

    pod = world.pod(claims=[claim], share=0.1)
    world.wait_for_sentinel(storage)
    storage.release(claim)

    pod.wait_bound(busy)
    claim.expect_selections(busy)


@scenario("binding.preselected-node-unusable")
@pytest.mark.parametrize("node", ["missing", "full"])
def test_earlier_selection_is_never_withdrawn(world: World, node: str) -> None:
    """If a claim's selected node is missing or full, the pod is refused and the selection stays."""
    full, empty = world.nodes(2)
    selected = full if node == "full" else "no-such-node"
    storage = world.storage(hold=True)
    claim, unselected = storage.claim(), storage.claim()
    claim.select(selected)
    world.pod("ballast", share=1, on=full)

    pod = world.pod(claims=[claim], share=0.1)

    pod.wait_refused()

    # Which shows that it was refused for the selection, and nothing else.
    world.pod("twin", claims=[unselected], share=0.1)
    unselected.wait_selected_node(empty)
    claim.expect_selections(selected)


@scenario("binding.follows-misplaced-volume", vary={"gate": NOMINATE}, needs=[Ability.SCRIPT_PROVISIONER])
def test_volume_on_another_node_fails_the_attempt(world: World) -> None:
    """A volume that excludes the selected node fails the attempt, and the pod goes where the volume is."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, selected = world.pod_in_prebind(storage)
    elsewhere = world.node_other_than(selected)

    storage.release(claim, on=elsewhere)

    pod.wait_attempt_failed()
    pod.wait_bound(elsewhere)


@scenario("binding.cleared-selection-wakes-pod", needs=[Ability.DETECT_STALL])
def test_one_change_of_the_claim_is_enough(world: World) -> None:
    """Clearing a selection that names a missing node wakes the refused pod, five times out of five."""
    (node,) = world.nodes(1)
    storage = world.storage(hold=True)

    def clear_a_selection() -> None:
        claim = storage.claim()
        claim.select("no-such-node")
        pod = world.pod(claims=[claim])
        with world.given():
            pod.wait_refused()
        claim.select(None)
        storage.release(claim)
        pod.wait_woken(node)

    world.race(5, clear_a_selection)
