"""A preemptor is nominated while its victim terminates."""

import pytest

from conformance import NOMINATE, Ability, Node, Pod, World, anti_affinity, scenario

PREEMPTOR = 100
LABELS = {"role": "preemptor"}
STALL = [Ability.HOLD_TERMINATION, Ability.DETECT_STALL]


def preemptor_waiting_for_its_victim(world: World, share: float = 1) -> tuple[Node, Pod, Pod]:
    """The preemptor wants this share of the only node, of which the victim leaves 40 % free."""
    (node,) = world.nodes(1)
    victim = world.pod("victim", share=0.6, on=node)
    victim.hold_termination()
    with world.given():
        victim.wait_running()
    preemptor = world.pod("preemptor", share=share, priority=PREEMPTOR, labels=LABELS)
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


@scenario(
    "nomination.overtaken-preemptor-is-cleared",
    needs=[Ability.HOLD_TERMINATION],
    upstream=["https://github.com/kubernetes/kubernetes/issues/106780"],
)
def test_preemptor_that_can_no_longer_fit_loses_its_nomination(world: World) -> None:
    """When a higher-priority pod takes part of a preemptor's room, the preemptor's nomination is cleared."""
    with world.given():
        node, victim, preemptor = preemptor_waiting_for_its_victim(world, share=0.8)
        world.pod("rival", share=0.3, priority=PREEMPTOR + 1).wait_bound(node)

    victim.finish_termination()

    preemptor.wait_nomination_cleared()
    preemptor.expect_never_bound()


@scenario("nomination.deleted-preemptor-frees-room", needs=STALL)
def test_withdrawn_nomination_wakes_a_pod_that_lacked_room(world: World) -> None:
    """Deleting a nominated preemptor wakes the pod that was refused for the room kept for it."""
    with world.given():
        node, _, preemptor = preemptor_waiting_for_its_victim(world)
        blocked = world.pod("blocked", share=0.3)
        blocked.wait_parked()

    preemptor.delete()

    blocked.wait_woken(node)


@scenario("nomination.deleted-preemptor-lifts-anti-affinity", needs=STALL)
def test_withdrawn_nomination_wakes_a_pod_that_avoided_it(world: World) -> None:
    """Deleting a nominated preemptor wakes the pod that was refused for its anti-affinity to it."""
    with world.given():
        node, _, preemptor = preemptor_waiting_for_its_victim(world)
        blocked = world.pod("blocked", rules=[anti_affinity(LABELS)])
        blocked.wait_parked()

    preemptor.delete()

    blocked.wait_woken(node)


@scenario("nomination.preemptor-bound-elsewhere-frees-room", needs=[*STALL, Ability.RESTART_COMPONENT])
def test_nominee_that_lands_elsewhere_wakes_the_pod_that_it_blocked(world: World) -> None:
    """Binding a nominated preemptor to another node wakes the pod that was refused for its room."""
    with world.given():
        node, _, preemptor = preemptor_waiting_for_its_victim(world)
        with world.scheduler.stopped():
            (elsewhere,) = world.nodes(1)
            elsewhere.cordon()
        blocked = world.pod("blocked", share=0.3)
        blocked.wait_parked()

    preemptor.bind(elsewhere)

    blocked.wait_woken(node)
