"""Enough of a gang's members are bound, or none."""

from typing import Any

import pytest

from conformance import Ability, Gang, World, anti_affinity, scenario

APP = {"app": "crew"}
SEEN_BY_PEERS = ["https://github.com/kubernetes/kubernetes/pull/139054"]
ONE_TO_A_NODE: dict[str, dict[str, Any]] = {
    "cpu": {"share": 0.6},
    "anti-affinity": {"labels": APP, "spec": anti_affinity(APP)},
}


@scenario(
    "gang.binds-all-or-none",
    since="1.36",
    gates=Gang.GATES,
    needs=[*Gang.NEEDS, Ability.ADD_NODE],
    upstream=SEEN_BY_PEERS,
)
@pytest.mark.parametrize("conflict", ONE_TO_A_NODE)
def test_members_that_exclude_each_other(world: World, conflict: str) -> None:
    """Two members that cannot share the only node both wait, and both bind once there is another."""
    world.nodes(1)
    gang = world.gang(2)
    members = [world.pod(rules=[gang.rule], **ONE_TO_A_NODE[conflict]) for _ in range(2)]
    for member in members:
        member.wait_refused()
    gang.wait_reported("Unschedulable")

    world.nodes(1)
    first, second = (member.wait_bound() for member in members)
    world.expect(first != second, "the members to be on two nodes", f"both were on {first}")
    gang.wait_reported("Scheduled")


@scenario(
    "gang.refused-gang-holds-no-room",
    since="1.37",
    gates={"kube-apiserver:GenericWorkload": True, "kube-controller-manager:GenericWorkload": True},
    vary={"gate": "kube-scheduler:GenericWorkload"},
    needs=Gang.NEEDS,
)
def test_room_stays_free_for_others(world: World, gate: bool) -> None:
    """A gang that does not fit leaves the room to others. With the gate off, its first member takes it."""
    world.nodes(1)
    gang = world.gang(2)
    first, second = (world.pod(rules=[gang.rule], share=0.6) for _ in range(2))
    second.wait_refused()

    outsider = world.pod("outsider", share=0.6)
    if gate:
        outsider.wait_accepted()
        first.expect_never_bound()
        first.expect_nominations()
    else:
        outsider.wait_refused()
        first.wait_bound()


@scenario(
    "gang.surplus-member-waits-alone",
    since="1.36",
    gates=Gang.GATES,
    needs=[*Gang.NEEDS, Ability.RESTART_COMPONENT],
)
@pytest.mark.parametrize("policy", ["gang", "basic"])
def test_group_does_not_need_every_member(world: World, policy: str) -> None:
    """A member that does not fit holds up neither a gang that is complete without it, nor a basic group."""
    (node,) = world.nodes(1)
    gang = world.gang(2 if policy == "gang" else None)
    with world.scheduler.stopped():
        ballast = world.pod("ballast", share=0.5, on=node)
        large = world.pod("large", rules=[gang.rule], share=0.6)
        small = [world.pod(rules=[gang.rule], share=0.1) for _ in range(2)]

    for member in small:
        member.wait_bound()
    large.wait_refused()

    ballast.delete(force=True)
    large.wait_bound()


@scenario("gang.single-pod-claims", since="1.36", gates=Gang.GATES, needs=Gang.NEEDS, upstream=SEEN_BY_PEERS)
def test_members_cannot_share_a_single_pod_claim(world: World) -> None:
    """A gang that shares one ReadWriteOncePod claim binds nobody, and one with a claim each binds."""
    (node,) = world.nodes(1)
    storage = world.static_storage(immediate=True)
    shared, *own = (storage.bound_claim(mode="ReadWriteOncePod") for _ in range(3))
    sharing, separate = world.gang(2), world.gang(2)

    for member in [world.pod(rules=[sharing.rule], claims=[shared]) for _ in range(2)]:
        member.wait_refused()

    for member in [world.pod(rules=[separate.rule], claims=[claim]) for claim in own]:
        member.wait_bound(node)


@scenario("gang.refused-gang-provisions-nothing", since="1.36", gates=Gang.GATES, needs=Gang.NEEDS)
def test_volumes_wait_for_the_whole_gang(world: World) -> None:
    """No member's claim gets a node until the whole gang fits."""
    (node,) = world.nodes(1)
    storage, gang = world.storage(), world.gang(2)
    claims = [storage.claim(), storage.claim()]
    ballast = world.pod("ballast", share=0.5, on=node)
    members = [world.pod(rules=[gang.rule], claims=[claim], share=0.4) for claim in claims]
    for member, claim in zip(members, claims, strict=True):
        member.wait_refused()
        claim.expect_selections()

    ballast.delete(force=True)
    for member in members:
        member.wait_bound(node)
