"""Topology spread as a filter: which pods and which domains count."""

from typing import Any

import pytest

from conformance import Ability, World, prefers, scenario

WEB = {"app": "web"}
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
RACK, POOL = "conformance.test/rack", {"conformance.test/pool": "web"}
POLICIES = "kube-scheduler:NodeInclusionPolicyInPodTopologySpread"
LABEL_KEYS = "kube-scheduler:MatchLabelKeysInPodTopologySpread"
MERGE = "MatchLabelKeysInPodTopologySpreadSelectorMerge"
# The field, and what holds while its gate is off.
INCLUSION = {"taints": ("nodeTaintsPolicy", "Ignore"), "affinity": ("nodeAffinityPolicy", "Honor")}
BY_ZONE = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
BY_DEFAULT = {
    "name": "PodTopologySpread",
    "args": {"defaultingType": "List", "defaultConstraints": [BY_ZONE | {"topologyKey": HOSTNAME}]},
}


def spread_by(*constraints: dict[str, Any]) -> dict[str, Any]:
    own = [{**BY_ZONE, "labelSelector": {"matchLabels": WEB}, **each} for each in constraints]
    return {"topologySpreadConstraints": own}


@scenario("filter.spread-allows-max-skew", needs=[Ability.ADD_NAMESPACE])
def test_zone_may_lead_by_max_skew(world: World) -> None:
    """A zone may have exactly maxSkew more pods than another, and pods of other namespaces do not count."""
    preferred, other = world.nodes(2)
    world.pod("foreign", labels=WEB, namespace=world.namespaces(1)[0], on=preferred)

    for right in (preferred, preferred, other, preferred, other):
        world.pod(labels=WEB, rules=[spread_by({"maxSkew": 2}), prefers(preferred)]).wait_accepted(right)


@scenario("filter.spread-keeps-every-constraint", needs=[Ability.CHANGE_NODE, Ability.MANY_NODES])
def test_two_constraints(world: World) -> None:
    """A pod with two constraints keeps both, and neither uses nor counts a node that lacks one's key."""
    keyless, (first, second) = world.nodes(1)[0], world.nodes(2, labels={RACK: "a"})
    (alone,) = world.nodes(1, labels={RACK: "b"})
    both = spread_by({"topologyKey": RACK}, {"topologyKey": HOSTNAME})
    world.pod(labels=WEB, on=first)

    world.pod("by-rack", labels=WEB, rules=[both, prefers(second)]).wait_accepted(alone)
    world.pod("by-node", labels=WEB, rules=[both, prefers(first)]).wait_accepted(second)
    world.pod("by-key", labels=WEB, rules=[both, prefers(keyless)]).wait_accepted(alone)


@scenario("filter.spread-waits-for-min-domains", needs=[Ability.ADD_NODE, Ability.DETECT_STALL])
def test_pod_waits_for_a_third_zone(world: World) -> None:
    """With fewer zones than minDomains each takes only maxSkew pods, and a new zone wakes the next."""
    three_zones = spread_by({"minDomains": 3})
    for node in world.nodes(2):
        world.pod(labels=WEB, rules=[three_zones, prefers(node)]).wait_accepted(node)
    blocked = world.pod("blocked", labels=WEB, rules=[three_zones])
    blocked.wait_parked()

    (third,) = world.nodes(1)

    blocked.wait_woken(third)


@scenario("filter.spread-min-domains-is-met-exactly", needs=[Ability.CHANGE_NODE])
def test_min_domains_around_the_number_of_racks(world: World) -> None:
    """minDomains holds a pod back only if it is greater than the number of domains, and not if equal."""
    (first, _), (second,) = world.nodes(2, labels={RACK: "a"}), world.nodes(1, labels={RACK: "b"})
    for node in (first, second):
        world.pod(labels=WEB, on=node)
    below, equal, above = (spread_by({"topologyKey": RACK, "minDomains": count}) for count in (1, 2, 3))

    world.pod("above", labels=WEB, rules=[above]).wait_refused()
    world.pod("equal", labels=WEB, rules=[equal, prefers(second)]).wait_accepted(second)
    world.pod("below", labels=WEB, rules=[below, prefers(first)]).wait_accepted(first)


@scenario("filter.spread-constraint-has-its-own-fields")
def test_second_constraint_differs_from_the_first(world: World) -> None:
    """Each constraint of a pod has its own selector, maxSkew, minDomains and whenUnsatisfiable."""
    preferred, other = world.nodes(2)
    for node in (preferred, preferred, preferred, other):
        world.pod(labels=WEB, on=node)
    # These pods do not match their own selector, so the zones keep three pods and one.
    by_node = {"topologyKey": HOSTNAME}
    constraints: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "by-selector": ({"labelSelector": {"matchLabels": {"app": "db"}}}, by_node),
        "by-max-skew": ({"maxSkew": 2}, by_node),
        "by-min-domains": ({"maxSkew": 2}, by_node | {"maxSkew": 2, "minDomains": 3}),
        "by-hardness": ({"whenUnsatisfiable": "ScheduleAnyway", "maxSkew": 100}, by_node),
    }

    for name, (met, unmet) in constraints.items():
        world.pod(name, rules=[spread_by(met, unmet), prefers(preferred)]).wait_accepted(other)
    with_tier = {"matchExpressions": [{"key": key, "operator": "Exists"} for key in ("app", "tier")]}
    both_met = spread_by({"labelSelector": with_tier}, by_node | {"maxSkew": 2})
    world.pod("both-met", rules=[both_met, prefers(preferred)]).wait_accepted(preferred)


@scenario("filter.spread-policy-decides-zones", vary={"gate": POLICIES}, needs=[Ability.CHANGE_NODE])
@pytest.mark.parametrize("policy", INCLUSION)
def test_unusable_zone_counts_only_if_ignored(world: World, gate: bool, policy: str) -> None:
    """With the gate on, nodeTaintsPolicy and nodeAffinityPolicy say whether an unusable zone counts."""
    field, fixed = INCLUSION[policy]
    unusable, usable = world.nodes(1)[0], world.nodes(1, labels=POOL)[0]
    if policy == "taints":
        unusable.taint("conformance.test/reserved", "NoSchedule")
    barred = {"nodeSelector": POOL} if policy == "affinity" else {}
    world.pod("resident", labels=WEB, spec=barred).wait_accepted(usable)

    for value in ("Ignore", "Honor"):
        pod = world.pod(value.lower(), labels=WEB, rules=[spread_by({field: value}), barred])
        if (value if gate else fixed) == "Ignore":
            pod.wait_refused()
        else:
            pod.wait_accepted(usable)


@scenario(
    "filter.spread-label-keys",
    since="1.34",
    vary={"gate": LABEL_KEYS, "merge": f"kube-apiserver:{MERGE}"},
    # The scheduler does not read it, but refuses to have it on while the other is off.
    gates={f"kube-scheduler:{MERGE}": False},
)
def test_revision_spreads_apart(world: World, gate: bool, merge: bool) -> None:
    """Any of matchLabelKeys leaves other revisions out, if the API server or the scheduler reads them."""
    other, preferred = world.nodes(2)
    world.pod("old", labels=WEB | {"revision": "1"}, rules=[prefers(preferred)]).wait_accepted(preferred)

    rules = [spread_by({"matchLabelKeys": ["no-such-label", "revision"]}), prefers(preferred)]
    first, second = (preferred, other) if gate or merge else (other, preferred)

    world.pod("first", labels=WEB | {"revision": "2"}, rules=rules).wait_accepted(first)
    world.pod("second", labels=WEB | {"revision": "2"}, rules=rules).wait_accepted(second)


@scenario("filter.default-constraint-holds-service", scheduler={"profiles": [{"pluginConfig": [BY_DEFAULT]}]})
def test_scheduler_spreads_pods_that_do_not_ask(world: World) -> None:
    """A hard default constraint spreads the pods of a Service, unless they have constraints of their own."""
    preferred, other = world.nodes(2)
    service = {"metadata": {"name": "web"}, "spec": {"clusterIP": "None", "selector": WEB}}
    world.create({"apiVersion": "v1", "kind": "Service", **service})
    loose = spread_by({"topologyKey": HOSTNAME, "maxSkew": 5})

    world.pod("first", labels=WEB, rules=[prefers(preferred)]).wait_accepted(preferred)
    world.pod("own-rule", labels=WEB, rules=[loose, prefers(preferred)]).wait_accepted(preferred)
    world.pod("no-service", rules=[prefers(preferred)]).wait_accepted(preferred)
    world.pod("second", labels=WEB, rules=[prefers(preferred)]).wait_accepted(other)
