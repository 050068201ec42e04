"""Which obstacles an eviction removes, and which it does not."""

from typing import Any

import pytest

from conformance import Ability, World, affinity, anti_affinity, prefers, scenario, sidecar, spread

HIGH = 100
NEEDS = [Ability.SIZE_NODE, Ability.HOLD_TERMINATION]
WEB = {"app": "web"}
GPU = {"example.com/gpu": "1"}
ISCSI = {"targetPortal": "portal.invalid", "iqn": "iqn.2001-04.test.conformance:disk", "lun": 0}
WITH_DISK = {"volumes": [{"name": "scratch"}, {"name": "disk", "iscsi": ISCSI}]}
ZONE, POOL = "topology.kubernetes.io/zone", "conformance.test/pool"

# How the victim and the preemptor are made.
CURABLE: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "memory": ({"requests": {"memory": "10Gi"}}, {"requests": {"memory": "10Gi"}}),
    "extended-resource": ({"requests": GPU}, {"requests": GPU}),
    "host-port": ({"host_port": 8080}, {"host_port": 8080}),
    "sidecar-cpu": (
        {"requests": {"cpu": "1"}, "init": [sidecar({"cpu": "1"})]},
        {"requests": {"cpu": "1"}, "init": [sidecar({"cpu": "2"})]},
    ),
    "sidecar-port": ({"init": [sidecar(host_port=8080)]}, {"host_port": 8080}),
    "inline-disk": ({"spec": WITH_DISK}, {"spec": WITH_DISK}),
    "anti-affinity": ({"labels": WEB}, {"rules": [anti_affinity(WEB)]}),
}


@scenario("preemption.evicts-what-is-in-the-way", needs=NEEDS)
@pytest.mark.parametrize("obstacle", CURABLE)
def test_only_the_pod_in_the_way_is_evicted(world: World, obstacle: str) -> None:
    """A preemptor evicts the pod whose resource, port, disk or rule is in its way, and no bystander."""
    (node,) = world.nodes(1, resources=GPU)
    of_victim, of_preemptor = CURABLE[obstacle]
    bystander = world.pod("bystander", on=node)
    victim = world.pod("victim", on=node, priority=10, **of_victim)
    victim.hold_termination()

    preemptor = world.pod("preemptor", priority=HIGH, **of_preemptor)

    preemptor.wait_replacing(node, [victim], [bystander])


@scenario(
    "preemption.evicts-the-rule-owner",
    needs=[*NEEDS, Ability.DETECT_STALL],
    upstream=["https://github.com/kubernetes/kubernetes/issues/134393"],
)
def test_pod_that_repels_it_is_evicted(world: World) -> None:
    """A preemptor evicts the pod whose anti-affinity repels it, and is woken when that one has gone."""
    (node,) = world.nodes(1)
    bystander = world.pod("bystander", on=node)
    victim = world.pod("victim", on=node, priority=10, rules=[anti_affinity(WEB)])
    victim.hold_termination()

    preemptor = world.pod("preemptor", priority=HIGH, labels=WEB)
    preemptor.wait_preempting(node, [victim], [bystander])
    victim.finish_termination()

    preemptor.wait_woken(node)
    bystander.expect_never_evicted()


@scenario(
    "preemption.frees-an-attach-slot", needs=[*NEEDS, Ability.SCRIPT_ATTACHER, Ability.RESTART_COMPONENT]
)
def test_pod_in_the_last_slot_is_evicted(world: World) -> None:
    """A preemptor evicts the pod whose attached volume takes the last slot of a node's volume limit."""
    (node,) = world.nodes(1)
    storage = world.attachable_storage(limit=1)
    claim = storage.bound_claim()
    victim, _, attachment = world.pod_with_attachment(storage, node, "victim")
    victim.hold_termination()
    world.wait_seen_by_scheduler(attachment)

    preemptor = world.pod("preemptor", claims=[claim], priority=HIGH)

    preemptor.wait_replacing(node, [victim])


@scenario("preemption.frees-a-slot-of-unattached-volumes", needs=[*NEEDS, Ability.INSTALL_DRIVER])
def test_pod_within_the_volume_limit_is_evicted(world: World) -> None:
    """At the volume limit of a driver that attaches nothing, a preemptor evicts one pod with a volume."""
    (node,) = world.nodes(1)
    storage = world.static_storage(immediate=True, limit=2)
    of_higher, of_victim, wanted = (storage.bound_claim() for _ in range(3))
    spared = [world.pod("bystander", on=node), world.pod("higher", claims=[of_higher], on=node, priority=20)]
    victim = world.pod("victim", claims=[of_victim], on=node, priority=10)
    victim.hold_termination()

    preemptor = world.pod("preemptor", claims=[wanted], priority=HIGH)

    preemptor.wait_replacing(node, [victim], spared)


@scenario("preemption.frees-a-place-for-a-pod", needs=NEEDS)
def test_node_has_all_the_pods_that_it_allows(world: World) -> None:
    """On a node that has as many pods as it allows, a preemptor evicts exactly one: the lowest."""
    (node,) = world.nodes(1, resources={"pods": "2"})
    higher, victim = world.pod("higher", on=node, priority=20), world.pod("victim", on=node, priority=10)
    victim.hold_termination()

    world.pod("preemptor", priority=HIGH).wait_replacing(node, [victim], [higher])


@scenario("preemption.frees-single-pod-claims", needs=NEEDS)
@pytest.mark.parametrize("claims", [1, 2])
def test_holders_of_its_claims_are_evicted(world: World, claims: int) -> None:
    """A preemptor evicts the holder of each of its ReadWriteOncePod claims, and not that of another."""
    _, node = world.nodes(2)
    storage = world.static_storage()
    other, *wanted = (storage.bound_claim(mode="ReadWriteOncePod") for _ in range(claims + 1))
    bystander = world.pod("bystander", claims=[other], on=node)
    holders = [world.pod(world.name("holder"), claims=[each], on=node, priority=10) for each in wanted]
    for holder in holders:
        holder.hold_termination()

    preemptor = world.pod("preemptor", claims=wanted, priority=HIGH)

    preemptor.wait_replacing(node, holders, [bystander])


@scenario("preemption.evens-out-spread", needs=NEEDS)
def test_pods_that_skew_its_zone_are_evicted(world: World) -> None:
    """A preemptor evicts as many matching pods as its zone has too many, although their node has room."""
    full, node = world.nodes(2)
    world.pod("ballast", labels=WEB, share=1, on=full, priority=HIGH)
    spared = [world.pod("bystander", on=node), world.pod("peer", labels=WEB, on=node, priority=20)]
    victims = [world.pod(world.name("victim"), labels=WEB, on=node, priority=10) for _ in range(2)]
    for victim in victims:
        victim.hold_termination()

    preemptor = world.pod("preemptor", labels=WEB, rules=[spread(WEB)], share=0.1, priority=HIGH)

    preemptor.wait_replacing(node, victims, spared)


# How a pod differs from one that evicts the resident, which has priority 10 and the label.
FUTILE: dict[str, dict[str, Any]] = {
    "policy-never": {"preempts": False},
    "equal-priority": {"priority": 10},
    "too-large": {"share": 1.1},
    "node-selector": {"spec": {"nodeSelector": {"disk": "ssd"}}},
    "affinity-to-victim": {"rules": [affinity(WEB)]},
}


@scenario("preemption.evicts-nobody-in-vain", needs=NEEDS)
@pytest.mark.parametrize("hindrance", FUTILE)
def test_pod_that_cannot_gain_evicts_nobody(world: World, hindrance: str) -> None:
    """A pod evicts nobody if it may not preempt or would not fit, but a priority higher by one suffices."""
    (node,) = world.nodes(1)
    resident = world.pod("resident", labels=WEB, share=0.6, on=node, priority=10)
    resident.hold_termination()
    able: dict[str, Any] = {"share": 0.6, "priority": 11}

    hindered = world.pod("hindered", **able | FUTILE[hindrance])
    hindered.wait_refused()
    world.wait_for_sentinel()
    hindered.expect_nominations()
    resident.expect_never_evicted()

    hindered.delete(force=True)
    world.pod("preemptor", **able).wait_replacing(node, [resident])


@scenario(
    "preemption.passes-over-unusable-nodes",
    needs=[*NEEDS, Ability.RELABEL_NODE, Ability.INSTALL_DRIVER, Ability.MANY_NODES],
)
def test_cheaper_victims_are_on_nodes_that_it_cannot_use(world: World) -> None:
    """A preemptor spares lower pods on nodes that a taint, a cordon or one of its volumes rules out."""
    places = [("a", "web"), ("a", "web"), ("b", "web"), ("a", "db"), ("a", "web")]
    *unusable, usable = (world.nodes(1, labels={ZONE: zone, POOL: pool})[0] for zone, pool in places)
    unusable[0].taint("conformance.test/reserved", "NoSchedule")
    unusable[1].cordon()
    storage = world.static_storage(immediate=True)
    in_pool = {"matchExpressions": [{"key": POOL, "operator": "In", "values": ["web"]}]}
    by_zone = storage.bound_claim()
    by_zone.wait_bound().patch({"metadata": {"labels": {ZONE: "a"}}})
    by_pool = storage.bound_claim(
        volume_spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [in_pool]}}}
    )
    spared = [world.pod(world.name("spared"), share=0.6, on=node) for node in unusable]
    victim = world.pod("victim", share=0.6, on=usable, priority=10)
    victim.hold_termination()

    preemptor = world.pod("preemptor", claims=[by_zone, by_pool], share=0.6, priority=HIGH)

    preemptor.wait_replacing(usable, [victim], spared)


@scenario("preemption.is-the-last-resort", needs=NEEDS)
def test_free_room_is_used_first(world: World) -> None:
    """A high-priority pod takes free room on a node that it prefers less, and only the next pod preempts."""
    liked, free = world.nodes(2)
    resident = world.pod("resident", share=0.6, on=liked)
    resident.hold_termination()

    world.pod("first", share=0.6, priority=HIGH, rules=[prefers(liked)]).wait_accepted(free)
    resident.expect_never_evicted()

    world.pod("second", share=0.6, priority=HIGH).wait_replacing(liked, [resident])
