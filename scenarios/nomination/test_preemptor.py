"""A preemptor is nominated while its victim terminates."""

import pytest

from conformance import NOMINATE, Ability, Node, Pod, World, scenario

PREEMPTOR = 100


def preemptor_waiting_for_its_victim(world: World) -> tuple[Node, Pod, Pod]:
    """The preemptor wants the whole node, of which the victim leaves 40 % free."""
    (node,) = world.nodes(1)
    victim = world.pod("victim", share=0.6, on=node)
    victim.hold_termination()
    with world.given():
        victim.wait_running()
    preemptor = world.pod("preemptor", share=1, priority=PREEMPTOR)
    preemptor.wait_nominated(node)
    victim.wait_terminating()
    return node, victim, preemptor


@scenario("nomination.preemptor-keeps-room", vary={"gate": NOMINATE}, needs=[Ability.HOLD_TERMINATION])
@pytest.mark.parametrize("rival", ["lower", "equal"])
def test_nominated_room_is_kept_from_other_pods(world: World, rival: str) -> None:
    """While a preemptor waits for its victim, a pod of equal or lower priority cannot take its room."""
    node, victim, preemptor = preemptor_waiting_for_its_victim(world)

    other = world.pod("rival", share=0.3, priority=PREEMPTOR if rival == "equal" else PREEMPTOR - 1)
    other.wait_refused()

    victim.finish_termination()
    preemptor.wait_bound(node)
    other.expect_never_bound()


@scenario("nomination.preemptor-yields-room", vary={"gate": NOMINATE}, needs=[Ability.HOLD_TERMINATION])
def test_nominated_room_is_not_kept_from_a_higher_pod(world: World) -> None:
    """While a preemptor waits for its victim, a pod of higher priority can take its room."""
    node, _, preemptor = preemptor_waiting_for_its_victim(world)

    world.pod("rival", share=0.3, priority=PREEMPTOR + 1).wait_bound(node)

    preemptor.expect_never_bound()
