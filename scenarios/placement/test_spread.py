"""Topology spread, the one filter that stops counting a pod as soon as it terminates."""

import pytest

from conformance import Ability, Node, Pod, World, prefers, scenario, spread

WEB = {"app": "web"}
TERMINATING_PODS = "https://github.com/kubernetes/kubernetes/issues/87621"


def one_pod_in_each_zone(world: World) -> tuple[Node, Node, Pod]:
    """Returns a node, another node, and the pod of that other one, whose termination is held."""
    nodes = world.nodes(3)
    *_, old = (world.pod(labels=WEB, on=node) for node in nodes)
    old.hold_termination()
    with world.given():
        old.wait_running()
    return nodes[0], nodes[-1], old


def pod_blocked_by_an_empty_zone(world: World) -> tuple[Node, Node, Pod, Pod]:
    """One zone has a pod; the other has none and is tainted, so a second pod fits nowhere."""
    usable, tainted = world.nodes(2)
    tainted.taint("conformance.test/reserved", "NoSchedule")
    resident = world.pod("resident", labels=WEB, on=usable)
    blocked = world.pod("blocked", labels=WEB, rules=[spread(WEB)], gated=True)
    with world.given():
        resident.wait_running()
        blocked.ungate()
        blocked.wait_parked()
    return usable, tainted, resident, blocked


@scenario(
    "placement.spread-ignores-terminating-pod", needs=[Ability.HOLD_TERMINATION], upstream=[TERMINATING_PODS]
)
def test_replacement_joins_the_terminating_pod(world: World) -> None:
    """A terminating pod does not count for spread, so its replacement goes to the same zone at once."""
    preferred, emptied, old = one_pod_in_each_zone(world)

    old.delete()
    world.wait_for_sentinel()

    world.pod(labels=WEB, rules=[spread(WEB), prefers(preferred)]).wait_accepted(emptied)


@scenario(
    "placement.spread-waits-for-cordoned-zone",
    needs=[Ability.HOLD_TERMINATION, Ability.RESTART_COMPONENT],
    upstream=["https://github.com/kubernetes/kubernetes/issues/86037", TERMINATING_PODS],
)
def test_replacement_does_not_pile_into_another_zone(world: World) -> None:
    """If the zone of a terminating pod is cordoned, the replacement waits for it and goes nowhere else."""
    _, emptied, old = one_pod_in_each_zone(world)
    # A sentinel would not show that the scheduler has heard of the cordon.
    with world.scheduler.stopped():
        emptied.cordon()
    old.delete()
    world.wait_for_sentinel()

    replacement = world.pod(labels=WEB, rules=[spread(WEB)])
    replacement.wait_refused()

    emptied.uncordon()
    replacement.wait_bound(emptied)


@scenario("placement.deployment-refills-zone", needs=[Ability.HOLD_TERMINATION], upstream=[TERMINATING_PODS])
@pytest.mark.parametrize("deletion", ["graceful", "forced"])
def test_deployment_does_not_wait_for_a_slow_kubelet(world: World, deletion: str) -> None:
    """Under spread, a Deployment refills a zone at once, whether the old pod lingers or is forced out."""
    preferred, emptied, _ = world.nodes(3)
    deployment = world.deployment(3, labels=WEB, rules=[spread(WEB), prefers(preferred)])
    with world.given():
        deployment.wait_ready()
    old = deployment.pod_on(emptied)
    old.hold_termination()

    old.delete(force=deletion == "forced")

    deployment.wait_new_pod().wait_accepted(emptied)


@scenario("placement.spread-woken-by-new-pod", needs=[Ability.DETECT_STALL])
def test_matching_pod_in_the_empty_zone_wakes_the_blocked_pod(world: World) -> None:
    """A pod that spread has blocked is woken when a matching pod appears in the empty zone."""
    usable, tainted, _, blocked = pod_blocked_by_an_empty_zone(world)

    world.pod("newcomer", labels=WEB, on=tainted)

    blocked.wait_woken(usable)


@scenario("placement.spread-woken-by-termination", needs=[Ability.HOLD_TERMINATION, Ability.DETECT_STALL])
def test_start_of_a_termination_wakes_the_blocked_pod(world: World) -> None:
    """A pod that spread has blocked is woken when a pod starts terminating, and so stops counting."""
    usable, _, resident, blocked = pod_blocked_by_an_empty_zone(world)
    resident.hold_termination()

    resident.delete()

    blocked.wait_woken(usable)
