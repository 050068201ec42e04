"""A rolling update under a spread constraint."""

import pytest

from conformance import Node, Pod, World, prefers, scenario, spread

WEB = {"app": "web"}
GATED = {"schedulingGates": [{"name": "conformance.test/gate"}]}
SKEW_AFTER_ROLLOUT = [
    "https://github.com/kubernetes/kubernetes/issues/98215",
    "https://github.com/kubernetes/kubernetes/issues/105661",
]
MERGE_GATE = "kube-apiserver:MatchLabelKeysInPodTopologySpreadSelectorMerge"
MERGE = "https://github.com/kubernetes/kubernetes/pull/129874"


def place(pod: Pod) -> Node:
    pod.ungate()
    return pod.wait_bound()


def stored_selector(world: World) -> object:
    pod = world.pod(labels=WEB | {"revision": "2"}, rules=[spread(WEB, match_label_keys=["revision"])])
    return pod.latest["spec"]["topologySpreadConstraints"][0]["labelSelector"]


@scenario("placement.rollout-counts-old-pods", upstream=SKEW_AFTER_ROLLOUT)
def test_surge_pod_avoids_the_zone_of_the_old_pod(world: World) -> None:
    """An old pod that is not yet terminating counts, so the surge pod has to go to another zone."""
    preferred, other = world.nodes(2)
    deployment = world.deployment(1, labels=WEB, rules=[spread(WEB), prefers(preferred)])
    with world.given():
        deployment.wait_ready()[0].wait_bound(preferred)

    deployment.roll()

    deployment.wait_new_pod().wait_accepted(other)


@scenario("placement.rollout-evenness", upstream=SKEW_AFTER_ROLLOUT)
@pytest.mark.parametrize("keys", ["none", "pod-template-hash"])
def test_only_match_label_keys_keep_a_rollout_even(world: World, keys: str) -> None:
    """A rollout can end with every pod in one zone, unless matchLabelKeys spreads each revision apart."""
    preferred, other = world.nodes(2)
    constraint = spread(WEB, match_label_keys=[] if keys == "none" else [keys])
    # The gates put each placement after the removal that it would otherwise race.
    deployment = world.deployment(2, labels=WEB, rules=[constraint, prefers(preferred), GATED])
    with world.given():
        for _ in range(2):
            place(deployment.wait_new_pod())
        deployment.wait_ready()
    first_to_go = deployment.pod_on(preferred)
    deployment.pod_on(other).patch(
        {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "1"}}}
    )

    deployment.roll()
    place(deployment.wait_new_pod())
    with world.given():
        first_to_go.wait_gone()
    world.wait_for_sentinel()
    place(deployment.wait_new_pod())

    used = sorted(pod.wait_bound().name for pod in deployment.wait_ready())
    wanted = [preferred.name, (preferred if keys == "none" else other).name]
    world.expect(
        used == wanted, f"the rollout to end on {' and '.join(wanted)}", f"it ended on {' and '.join(used)}"
    )


@scenario(
    "placement.label-keys-merged-into-selector", since="1.34", default_gates=[MERGE_GATE], upstream=[MERGE]
)
def test_api_server_resolves_match_label_keys(world: World) -> None:
    """From 1.34 the API server writes a constraint's matchLabelKeys into its selector."""
    selector = stored_selector(world)

    merged = {
        "matchLabels": WEB,
        "matchExpressions": [{"key": "revision", "operator": "In", "values": ["2"]}],
    }
    world.expect(selector == merged, "the stored selector to name the revision", f"it was {selector}")


@scenario("placement.label-keys-left-to-scheduler", until="1.33", upstream=[MERGE])
def test_api_server_leaves_match_label_keys_alone(world: World) -> None:
    """Up to 1.33 the API server stores a constraint's selector as it was written."""
    selector = stored_selector(world)

    world.expect(
        selector == {"matchLabels": WEB}, "the stored selector to be unchanged", f"it was {selector}"
    )
