"""Every form of selector, in every rule that looks at other pods."""

from collections.abc import Callable
from typing import Any

import pytest

from conformance import Ability, Node, World, prefers, scenario

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOSTNAME = "kubernetes.io/hostname"
WEB, DB, CACHE = ({"app": name} for name in ("web", "db", "cache"))
Fields = dict[str, Any]


def expression(key: str, operator: str, *values: str) -> Fields:
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def rule(kind: str, selector: Fields | None, **fields: object) -> Fields:
    term = {"topologyKey": HOSTNAME, "labelSelector": selector, **fields}
    if kind == "spread":
        return {"topologySpreadConstraints": [{**term, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]}
    return {"affinity": {"podAffinity" if kind == "affinity" else "podAntiAffinity": {REQUIRED: [term]}}}


def only_on(node: Node) -> Fields:
    return {"nodeSelector": {HOSTNAME: node.latest["metadata"]["labels"][HOSTNAME]}}


# A selector, labels that it matches, and labels that it does not.
SELECTORS = {
    "in": (expression("app", "In", "web", "db"), DB, CACHE),
    "not-in": (expression("app", "NotIn", "web", "db"), {}, DB),
    "exists": (expression("app", "Exists"), WEB, {}),
    "does-not-exist": (expression("app", "DoesNotExist"), {}, WEB),
    "labels-and-expression": ({"matchLabels": WEB} | expression("tier", "Exists"), WEB | {"tier": ""}, WEB),
    "two-expressions": (
        {"matchExpressions": [{"key": key, "operator": "Exists"} for key in ("app", "tier")]},
        WEB | {"tier": ""},
        WEB,
    ),
}
# A term's fields, and which namespaces they select. Only `red` has a team.
NAMESPACES: dict[str, tuple[Callable[[str], Fields], list[str]]] = {
    "default": (lambda _: {}, ["own"]),
    "listed": (lambda red: {"namespaces": ["no-such-namespace", red]}, ["red"]),
    "selected": (lambda _: {"namespaceSelector": {"matchLabels": {"team": "red"}}}, ["red"]),
    "empty-selector": (lambda _: {"namespaceSelector": {}}, ["own", "red", "plain"]),
    "not-in": (lambda _: {"namespaceSelector": expression("team", "NotIn", "red")}, ["own", "plain"]),
    "listed-or-selected": (
        lambda red: {"namespaces": [red], "namespaceSelector": expression("team", "DoesNotExist")},
        ["own", "red", "plain"],
    ),
}


@scenario("filter.pod-selector-is-read")
@pytest.mark.parametrize("selector", SELECTORS)
def test_rules_tell_matching_pods_from_others(world: World, selector: str) -> None:
    """Spread, affinity and anti-affinity obey every form of selector, in a new pod or in a running one."""
    selects, matched, other = SELECTORS[selector]
    of_others, of_matched = world.nodes(2)
    for _ in range(2):
        world.pod(labels=other, on=of_others)
        world.pod(labels=matched, on=of_matched)

    for kind, preferred, right in (
        ("affinity", of_others, of_matched),
        ("spread", of_matched, of_others),
        ("anti-affinity", of_matched, of_others),
    ):
        world.pod(kind, labels=other, rules=[rule(kind, selects), prefers(preferred)]).wait_accepted(right)
    world.pod("repelled", labels=matched, rules=[prefers(of_others)]).wait_accepted(of_matched)
    world.pod("tolerated", labels=other, rules=[prefers(of_others)]).wait_accepted(of_others)


@scenario(
    "filter.empty-selector-matches-all", upstream=["https://github.com/kubernetes/kubernetes/pull/141340"]
)
@pytest.mark.parametrize("kind", ["affinity", "anti-affinity", "spread"])
def test_empty_and_absent_selectors_are_opposites(world: World, kind: str) -> None:
    """An empty selector matches every pod of the namespace, and an absent one matches none."""
    empty, taken = world.nodes(2)
    world.pod("resident", rules=[prefers(taken)]).wait_accepted(taken)
    preferred, right = (empty, taken) if kind == "affinity" else (taken, empty)

    absent = world.pod("absent", rules=[rule(kind, None), prefers(taken)])
    if kind == "affinity":
        absent.wait_refused()
    else:
        absent.wait_accepted(taken)

    world.pod("empty", rules=[rule(kind, {}), prefers(preferred)]).wait_accepted(right)


@scenario(
    "filter.affinity-selects-namespaces",
    # On a real cluster, other namespaces have pods too.
    needs=[Ability.ADD_NAMESPACE, Ability.EVEN_NODES],
    upstream=["https://github.com/kubernetes/kubernetes/issues/141526"],
)
@pytest.mark.parametrize("namespaces", NAMESPACES)
def test_only_pods_of_selected_namespaces_count(world: World, namespaces: str) -> None:
    """Affinity and anti-affinity count the pods of the listed and selected namespaces, or else their own."""
    (red,), (plain,) = world.namespaces(1, labels={"team": "red"}), world.namespaces(1)
    fields, selected = NAMESPACES[namespaces]
    homes = dict(zip(("own", "red", "plain"), world.nodes(3), strict=True))
    for (name, node), namespace in zip(homes.items(), (None, red, plain), strict=True):
        world.pod(name, labels=WEB, namespace=namespace, on=node)

    for name, node in homes.items():
        for kind in ("anti-affinity", "affinity"):
            rules = [rule(kind, {"matchLabels": WEB}, **fields(red.name)), only_on(node)]
            pod = world.pod(f"{kind}-to-{name}", rules=rules)
            if (name in selected) == (kind == "affinity"):
                pod.wait_accepted(node)
            else:
                pod.wait_refused()


@scenario("filter.affinity-label-keys", since="1.31")
@pytest.mark.parametrize("keys", ["match", "mismatch"])
def test_term_takes_a_value_from_its_pod(world: World, keys: str) -> None:
    """Each of matchLabelKeys narrows a term to the pod's own value, and mismatchLabelKeys to the others."""
    wrong, right = world.nodes(2)
    same, different = (right, wrong) if keys == "match" else (wrong, right)
    world.pod(labels=WEB | {"revision": "1"}, on=different)
    world.pod(labels=WEB | {"revision": "2"}, on=same)

    narrowed = rule("affinity", {"matchLabels": WEB}, **{f"{keys}LabelKeys": ["no-such-label", "revision"]})

    world.pod(labels={"revision": "2"}, rules=[narrowed, prefers(wrong)]).wait_accepted(right)
