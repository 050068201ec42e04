"""Scoring nodes by the pods that they have: preferred affinity, and soft spread."""

from typing import Any

import pytest

from conformance import Ability, Node, World, prefers, scenario

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
CONSTRAINTS = "topologySpreadConstraints"
HOSTNAME, RACK = "kubernetes.io/hostname", "conformance.test/rack"
WEB, DB, RED = {"app": "web"}, {"app": "db"}, {"team": "red"}
NEEDS = [Ability.EVEN_NODES, Ability.CHANGE_NODE]
Fields = dict[str, Any]


def term(labels: dict[str, str], **fields: object) -> Fields:
    return {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": labels}, **fields}


def wish(kind: str, *weighted: tuple[int, Fields]) -> Fields:
    terms = [{"weight": weight, "podAffinityTerm": each} for weight, each in weighted]
    return {"affinity": {kind: {PREFERRED: terms}}}


def soft_spread(selector: Fields, key: str = HOSTNAME) -> Fields:
    own = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector}
    return {CONSTRAINTS: [own]}


def idle_and_busy(world: World) -> tuple[Node, Node]:
    """Unless some other score says otherwise, a pod goes to the first."""
    idle, busy = world.nodes(2)
    world.pod("ballast", share=0.3, rules=[prefers(busy)]).wait_accepted(busy)
    return idle, busy


# It matches no pod, and comes before the term that decides.
IDLE_TERM = term({"app": "cache"})
# A resident's rule about pods labelled `web`, and whether it draws them.
OF_RESIDENT = {
    "preferred-affinity": (wish("podAffinity", (1, IDLE_TERM), (1, term(WEB))), True),
    "required-affinity": ({"affinity": {"podAffinity": {REQUIRED: [IDLE_TERM, term(WEB)]}}}, True),
    "preferred-anti-affinity": (wish("podAntiAffinity", (1, IDLE_TERM), (1, term(WEB))), False),
}
NOT_RED = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["red"]}]}
# A selector, and whether it selects the red namespace or the other.
NAMESPACE_SELECTORS = {"labels": ({"matchLabels": RED}, True), "not-in": (NOT_RED, False)}


@scenario("score.pod-preferences-add-up", needs=NEEDS)
def test_pod_weighs_the_residents(world: World) -> None:
    """Each preferred term draws or repels a pod, by its weight for each pod that it matches."""
    idle, busy = idle_and_busy(world)
    for labels, node in ((DB, idle), (WEB, busy), (WEB, busy)):
        world.pod(labels=labels, on=node)

    world.pod("by-count", rules=[wish("podAffinity", (30, term(DB)), (20, term(WEB)))]).wait_accepted(busy)
    world.pod("by-weight", rules=[wish("podAffinity", (50, term(DB)), (20, term(WEB)))]).wait_accepted(idle)
    world.pod("repelled", rules=[wish("podAntiAffinity", (1, IDLE_TERM), (1, term(DB)))]).wait_accepted(busy)


@scenario("score.resident-rule-steers-pod", needs=NEEDS)
@pytest.mark.parametrize("rule", OF_RESIDENT)
def test_rules_are_symmetric(world: World, rule: str) -> None:
    """Each affinity term of a bound pod attracts a pod with no rule, and each anti-affinity term repels."""
    idle, busy = idle_and_busy(world)
    own, draws = OF_RESIDENT[rule]
    world.pod("resident", rules=[own], on=busy if draws else idle)

    world.pod("matching", labels=WEB).wait_accepted(busy)
    world.pod("other", labels=DB).wait_accepted(idle)


@scenario(
    "score.preference-selects-namespaces",
    needs=[*NEEDS, Ability.ADD_NAMESPACE],
    upstream=["https://github.com/kubernetes/kubernetes/issues/141526"],
)
@pytest.mark.parametrize("selector", NAMESPACE_SELECTORS)
def test_only_pods_of_selected_namespaces_count(world: World, selector: str) -> None:
    """Preferred affinity and anti-affinity count only the pods of the namespaces that they select."""
    selects, is_red = NAMESPACE_SELECTORS[selector]
    (red,), (plain,) = world.namespaces(1, labels=RED), world.namespaces(1)
    selected, other = (red, plain) if is_red else (plain, red)
    idle, busy = idle_and_busy(world)
    for namespace, labels, node in (
        (selected, WEB, busy),
        (other, WEB, idle),
        (selected, DB, idle),
        (other, DB, busy),
    ):
        world.pod(labels=labels, namespace=namespace, on=node)

    for name, kind, labels in (("drawn", "podAffinity", WEB), ("repelled", "podAntiAffinity", DB)):
        world.pod(name, rules=[wish(kind, (1, term(labels, namespaceSelector=selects)))]).wait_accepted(busy)


@scenario("score.soft-spread-prefers-emptier-domain", needs=[*NEEDS, Ability.MANY_NODES])
def test_soft_constraint_by_rack(world: World) -> None:
    """Each soft constraint sends a pod to the domain with the fewest matching pods, and bars no node."""
    (keyless,), (spare, taken) = world.nodes(1), world.nodes(2, labels={RACK: "a"})
    (busy,) = world.nodes(1, labels={RACK: "b"})
    world.pod("ballast", share=0.3, on=busy)
    world.pod(labels=WEB, on=taken)
    by_rack = soft_spread({"matchLabels": WEB}, RACK)
    by_rack[CONSTRAINTS][:0] = soft_spread({"matchLabels": DB})[CONSTRAINTS]

    world.pod("spread", rules=[by_rack]).wait_accepted(busy)
    for node in (spare, keyless):
        pinned = {"nodeSelector": {HOSTNAME: node.latest["metadata"]["labels"][HOSTNAME]}}
        world.pod(labels=WEB, rules=[by_rack, pinned]).wait_accepted(node)


@scenario(
    "score.soft-spread-reads-selector",
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/pull/141340"],
)
@pytest.mark.parametrize("selector", ["labels", "empty"])
def test_soft_constraint_by_node(world: World, selector: str) -> None:
    """Soft spread counts the pods that its selector matches, and an empty selector matches all."""
    idle, busy = idle_and_busy(world)
    for _ in range(3):
        world.pod(labels=WEB, on=idle)

    by_node = soft_spread({"matchLabels": WEB} if selector == "labels" else {})

    world.pod("spread", rules=[by_node]).wait_accepted(busy)


@scenario("score.workload-spreads-by-default", needs=[Ability.EVEN_NODES, Ability.RESTART_COMPONENT])
@pytest.mark.parametrize("kind", ["replica-set", "stateful-set"])
def test_pods_of_one_owner(world: World, kind: str) -> None:
    """The pods of a ReplicaSet or a StatefulSet are spread over nodes without asking for it."""
    idle, busy = world.nodes(2)
    # So that the scheduler knows the owner before it tries a pod.
    with world.scheduler.stopped(), world.given():
        world.pod("ballast", share=0.3, on=busy)
        workload = (world.deployment if kind == "replica-set" else world.stateful_set)(2, labels=WEB)
        pods = [workload.wait_new_pod() for _ in range(2)]

    used = sorted(pod.wait_bound().name for pod in pods)

    wanted = sorted([idle.name, busy.name])
    world.expect(used == wanted, "one pod on each node", f"they went to {' and '.join(used)}")
