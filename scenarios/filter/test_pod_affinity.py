"""Required affinity between pods: its domains, and what wakes a pod that it has blocked."""

from typing import Any

import pytest

from conformance import Ability, Pod, World, prefers, scenario

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOSTNAME, RACK = "kubernetes.io/hostname", "conformance.test/rack"
FAST_PATH = "kube-scheduler:InterPodAffinityHostnameFastPath"
WEB, DB, LONER, RED = {"app": "web"}, {"app": "db"}, {"app": "loner"}, {"team": "red"}
Fields = dict[str, Any]


def near(labels: dict[str, str], *keys: str, kind: str = "podAffinity", **fields: object) -> Fields:
    terms = [{"topologyKey": key, "labelSelector": {"matchLabels": labels}, **fields} for key in keys]
    return {"affinity": {kind: {REQUIRED: terms}}}


def far(labels: dict[str, str], *keys: str, **fields: Any) -> Fields:
    return near(labels, *keys, kind="podAntiAffinity", **fields)


def expect_domains_kept(world: World) -> None:
    outside, (home, neighbour) = world.nodes(1)[0], world.nodes(2, labels={RACK: "a"})
    # The first of a group may go to any node that has the key.
    first = world.pod("first", labels=WEB, rules=[near(WEB, HOSTNAME), prefers(home)])
    first.wait_accepted(home)
    world.pod("second", labels=WEB, rules=[near(WEB, HOSTNAME), prefers(neighbour)]).wait_accepted(home)
    world.pod("stranger", rules=[near(DB, HOSTNAME)]).wait_refused()
    world.pod("keyless", labels=LONER, rules=[near(LONER, "conformance.test/no-such-key")]).wait_refused()

    world.pod("same-rack", rules=[near(WEB, RACK), far(WEB, HOSTNAME)]).wait_accepted(neighbour)
    world.pod("both-keys", rules=[near(WEB, RACK, HOSTNAME), prefers(neighbour)]).wait_accepted(home)
    world.pod("other-rack", rules=[far(WEB, RACK), prefers(neighbour)]).wait_accepted(outside)

    world.pod("owner", rules=[far(LONER, RACK), prefers(home)]).wait_accepted(home)
    world.pod("repelled", labels=LONER, rules=[prefers(neighbour)]).wait_accepted(outside)
    world.pod("kept-off", labels=WEB, rules=[near(WEB, RACK), prefers(neighbour)]).wait_accepted(home)


@scenario("filter.affinity-spans-its-domain", needs=[Ability.CHANGE_NODE])
def test_rules_by_node_and_by_rack(world: World) -> None:
    """A rule between pods holds for every node with the same value of its key, and for no other node."""
    expect_domains_kept(world)


@scenario(
    "filter.hostname-fast-path-agrees", since="1.37", gates={FAST_PATH: True}, needs=[Ability.CHANGE_NODE]
)
def test_rules_with_the_fast_path(world: World) -> None:
    """The fast path for rules by hostname changes no placement, also beside rules by another key."""
    expect_domains_kept(world)


@scenario("filter.every-anti-affinity-term-counts", needs=[Ability.CHANGE_NODE])
@pytest.mark.parametrize("terms_of", ["resident", "newcomer"])
def test_pod_with_several_terms(world: World, terms_of: str) -> None:
    """Each required anti-affinity term keeps pods apart by its own key, in a bound pod or in a new one."""
    (home, neighbour), (outside,) = world.nodes(2, labels={RACK: "a"}), world.nodes(1, labels={RACK: "b"})
    terms = [
        {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
        for key, labels in ((RACK, LONER), (HOSTNAME, WEB), (RACK, DB))
    ]
    owner: Fields = {"spec": {"affinity": {"podAntiAffinity": {REQUIRED: terms}}}}
    # Neither the first pod of the node nor its first pod with a rule decides.
    world.pod("bystander", rules=[far(RED, HOSTNAME)], on=home)

    def pod_that_meets(name: str, labels: dict[str, str], *rules: Fields) -> Pod:
        matched: Fields = {"labels": labels}
        resident, newcomer = (owner, matched) if terms_of == "resident" else (matched, owner)
        world.pod(on=home, **resident)
        return world.pod(name, rules=rules, **newcomer)

    pod_that_meets("by-node", WEB, {"nodeSelector": {RACK: "a"}}, prefers(home)).wait_accepted(neighbour)
    pod_that_meets("by-rack", DB, prefers(neighbour)).wait_accepted(outside)


@scenario("filter.partner-wakes-pod", needs=[Ability.CHANGE_NODE, Ability.DETECT_STALL])
@pytest.mark.parametrize("partner", ["created", "given-a-domain"])
def test_affinity_comes_to_be_satisfied(world: World, partner: str) -> None:
    """A pod is woken when the pod that it must be near appears, or that pod's node gains the key."""
    (node,) = world.nodes(1, labels={RACK: "a"} if partner == "created" else {})
    world.pod("early", labels=WEB if partner == "created" else DB).wait_accepted(node)
    blocked = world.pod("blocked", rules=[near(DB, RACK)])
    blocked.wait_parked()

    if partner == "created":
        world.pod("partner", labels=DB)
    else:
        node.patch({"metadata": {"labels": {RACK: "a"}}})

    blocked.wait_woken(node)


@scenario(
    "filter.other-namespace-wakes-pod",
    needs=[Ability.ADD_NAMESPACE, Ability.DETECT_STALL],
    upstream=[
        "https://github.com/kubernetes/kubernetes/issues/141953",
        "https://github.com/kubernetes/kubernetes/pull/143261",
    ],
)
@pytest.mark.parametrize("change", ["partner-labelled", "namespace-labelled", "rival-deleted"])
def test_change_behind_a_namespace_selector(world: World, change: str) -> None:
    """A pod whose rule has a namespaceSelector is woken by a change in a namespace that it selects."""
    (node,) = world.nodes(1)
    (namespace,) = world.namespaces(1, labels={} if change == "namespace-labelled" else RED)
    other = world.pod(
        "other", labels={} if change == "partner-labelled" else DB, namespace=namespace, on=node
    )
    rule = far if change == "rival-deleted" else near
    blocked = world.pod("blocked", rules=[rule(DB, HOSTNAME, namespaceSelector={"matchLabels": RED})])
    blocked.wait_parked()

    if change == "partner-labelled":
        other.patch({"metadata": {"labels": DB}})
    elif change == "namespace-labelled":
        namespace.patch({"metadata": {"labels": RED}})
    else:
        other.delete(force=True)

    blocked.wait_woken(node)
