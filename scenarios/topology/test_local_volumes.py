"""Volumes that one node can use, together with a pod's own rules."""

import pytest

from conformance import Ability, World, affinity, anti_affinity, container, prefers, scenario

POOL = {"conformance.test/pool": "fast"}
APP = {"app": "store"}


@scenario("topology.selector-against-volume-waits", needs=[Ability.CHANGE_NODE, Ability.DETECT_STALL])
def test_selector_and_volume_name_different_nodes(world: World) -> None:
    """A pod whose selector contradicts its volume's affinity waits until the volume's node is relabelled."""
    first, second = world.nodes(2)
    first.patch({"metadata": {"labels": POOL}})
    storage = world.static_storage(immediate=True)
    volume, claim = storage.volume(on=second), storage.claim()
    with world.given():
        claim.wait_bound(volume)
    pod = world.pod(claims=[claim], spec={"nodeSelector": POOL})
    pod.wait_parked()

    second.patch({"metadata": {"labels": POOL}})

    pod.wait_woken(second)


@scenario("topology.statefulset-obeys-its-rule", needs=[Ability.INSTALL_DRIVER])
@pytest.mark.parametrize("policy", ["ordered", "parallel"])
@pytest.mark.parametrize("rule", ["affinity", "anti-affinity"])
def test_local_volumes_are_chosen_by_the_pods_rule(world: World, rule: str, policy: str) -> None:
    """With enough local volumes on every node, a StatefulSet's rule between pods decides which it gets."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    for node in (first, first, second, second):
        storage.volume(on=node)
    # Each goes against the scores: a set's pods are spread by default, unless they prefer a node.
    apart = anti_affinity(APP)["affinity"] | prefers(first)["affinity"]
    rules = affinity(APP) if rule == "affinity" else {"affinity": apart}
    pod = {"metadata": {"labels": APP}, "spec": {"containers": [{"name": "main", **container()}], **rules}}
    size = {"requests": {"storage": "1Gi"}}
    claim = {"storageClassName": storage.name, "accessModes": ["ReadWriteOnce"], "resources": size}
    spec = {
        "replicas": 2,
        "podManagementPolicy": "OrderedReady" if policy == "ordered" else "Parallel",
        "selector": {"matchLabels": APP},
        "template": pod,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }

    manifest = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "store"}, "spec": spec}
    used = {each.wait_bound() for each in world.handle(world.create(manifest)).wait_ready()}

    wanted = 1 if rule == "affinity" else 2
    world.expect(len(used) == wanted, f"the two pods to use {wanted} of the nodes", f"they used {len(used)}")
