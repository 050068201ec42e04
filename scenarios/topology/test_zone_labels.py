"""Bound volumes that say where they are by labels, as those from before CSI do."""

from collections.abc import Mapping

import pytest

from conformance import Ability, Claim, Node, World, prefers, scenario

ZONE, REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
NEEDS = [Ability.RELABEL_NODE, Ability.INSTALL_DRIVER]
WAKES = [*NEEDS, Ability.DETECT_STALL]

# The labels of the volume, of a node that cannot use it, and of one that can.
LABELS: dict[str, tuple[dict[str, str], dict[str, str], dict[str, str]]] = {
    "zone-and-region": ({ZONE: "a", REGION: "s"}, {ZONE: "a", REGION: "n"}, {ZONE: "a", REGION: "s"}),
    "several-zones": ({ZONE: "c__b"}, {ZONE: "a"}, {ZONE: "b"}),
    "beta-before-ga": ({BETA_ZONE: "b"}, {BETA_ZONE: "a", ZONE: "b"}, {BETA_ZONE: "b", ZONE: "a"}),
    "beta-zone-on-ga-nodes": ({BETA_ZONE: "b"}, {ZONE: "a"}, {ZONE: "b"}),
    "beta-region-on-ga-nodes": ({BETA_REGION: "s"}, {REGION: "n"}, {REGION: "s"}),
    "node-with-no-labels": ({ZONE: "b"}, {REGION: "s"}, {}),
    "malformed-zones": ({ZONE: "a____c", REGION: "s"}, {ZONE: "a", REGION: "n"}, {ZONE: "b", REGION: "s"}),
}

GCE = {"gcePersistentDisk": {"pdName": "disk"}}
VSPHERE = {"vsphereVolume": {"volumePath": "[store] disk.vmdk"}}

# The topology key of the CSI driver that has taken over each in-tree plugin, and a volume of that plugin.
MIGRATED = {
    "gce": ("topology.gke.io/zone", GCE),
    "ebs": ("topology.ebs.csi.aws.com/zone", {"awsElasticBlockStore": {"volumeID": "vol-1"}}),
    "cinder": ("topology.cinder.csi.openstack.org/zone", {"cinder": {"volumeID": "disk"}}),
}


def node_with(world: World, labels: dict[str, str]) -> Node:
    return world.node(fields={"metadata": {"labels": labels}})


def claim_of_volume_with(
    world: World, labels: dict[str, str], in_tree: Mapping[str, object] | None = None
) -> Claim:
    source = {"csi": None, **in_tree} if in_tree else {}
    claim = world.static_storage(immediate=True).bound_claim(volume_spec=source)
    claim.wait_bound().patch({"metadata": {"labels": labels}})
    return claim


@scenario("topology.zone-label-confines-pod", needs=[*NEEDS, Ability.SCRIPT_KUBELET])
@pytest.mark.parametrize("labels", LABELS)
def test_pod_goes_where_the_labels_agree(world: World, labels: str) -> None:
    """A node with any zone or region label must match each such label of a pod's bound volume."""
    of_volume, of_wrong, of_right = LABELS[labels]
    wrong, right = node_with(world, of_wrong), node_with(world, of_right)

    world.pod(claims=[claim_of_volume_with(world, of_volume)], rules=[prefers(wrong)]).wait_accepted(right)


@scenario("topology.every-zone-label-confines-pod", needs=[*NEEDS, Ability.SCRIPT_KUBELET])
def test_pod_with_several_labelled_volumes(world: World) -> None:
    """A pod goes only to a zone that the labels of each of its bound volumes allow."""
    left, middle, right = (node_with(world, {ZONE: zone}) for zone in "abc")
    claims = [claim_of_volume_with(world, labels) for labels in ({}, {ZONE: "a__b"}, {ZONE: "b__c"})]

    world.pod("by-last", claims=claims, rules=[prefers(left)]).wait_accepted(middle)
    world.pod("by-middle", claims=claims, rules=[prefers(right)]).wait_accepted(middle)


@scenario(
    "topology.zone-filter-needs-no-prefilter",
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
    scheduler={"profiles": [{"plugins": {"preFilter": {"disabled": [{"name": "VolumeZone"}]}}}]},
)
def test_profile_that_has_only_the_filter(world: World) -> None:
    """A profile from before VolumeZone had a PreFilter still confines pods, and only those with volumes."""
    first, second = node_with(world, {ZONE: "a"}), node_with(world, {ZONE: "b"})
    claim = claim_of_volume_with(world, {ZONE: "b"})

    world.pod(claims=[claim], rules=[prefers(first)]).wait_accepted(second)
    world.pod(rules=[prefers(first)]).wait_accepted(first)


@scenario("topology.matching-zone-wakes-pod", needs=[*WAKES, Ability.SCRIPT_KUBELET])
@pytest.mark.parametrize("change", ["volume-relabelled", "node-relabelled"])
def test_volume_is_in_a_zone_with_no_node(world: World, change: str) -> None:
    """A pod whose volume's zone label matches no node is refused, and woken as soon as one does."""
    node = node_with(world, {ZONE: "a"})
    claim = claim_of_volume_with(world, {ZONE: "b"})
    pod = world.pod(claims=[claim])
    pod.wait_parked()

    if change == "volume-relabelled":
        claim.wait_bound().patch({"metadata": {"labels": {ZONE: "a"}}})
    else:
        node.patch({"metadata": {"labels": {ZONE: "b"}}})

    pod.wait_woken(node)


@scenario("topology.migrated-volume-needs-driver-label", needs=[*NEEDS, Ability.SCRIPT_KUBELET])
@pytest.mark.parametrize("plugin", MIGRATED)
def test_zone_label_becomes_the_drivers_topology(world: World, plugin: str) -> None:
    """Where an in-tree plugin is migrated, a node must be in the volume's zone by the CSI driver's key."""
    key, source = MIGRATED[plugin]
    without, with_key = node_with(world, {ZONE: "a"}), node_with(world, {ZONE: "a", key: "a"})
    claim = claim_of_volume_with(world, {ZONE: "a"}, source)

    world.pod(claims=[claim], rules=[prefers(without)]).wait_accepted(with_key)


@scenario("topology.undone-migration-wakes-pod", needs=[*WAKES, Ability.SCRIPT_KUBELET])
def test_node_goes_back_to_the_in_tree_plugin(world: World) -> None:
    """A pod that lacks only the CSI driver's zone is woken when the node stops migrating its plugin."""
    node = node_with(world, {ZONE: "a"})
    pod = world.pod(claims=[claim_of_volume_with(world, {ZONE: "a"}, GCE)])
    pod.wait_parked()

    node.csi_node.set_migrated(["kubernetes.io/aws-ebs"])

    pod.wait_woken(node)


@scenario("topology.unmigrated-volume-keeps-its-zone", needs=[*NEEDS, Ability.SCRIPT_KUBELET])
@pytest.mark.parametrize("because", ["no-csi-node", "no-annotation", "vsphere"])
def test_in_tree_volume_that_is_not_translated(world: World, because: str) -> None:
    """Where the scheduler does not take an in-tree volume for migrated, its zone label alone decides."""
    wrong, right = node_with(world, {ZONE: "a"}), node_with(world, {ZONE: "b"})
    for node in (wrong, right):
        if because == "no-csi-node":
            node.csi_node.delete()
        elif because == "no-annotation":
            node.csi_node.set_migrated([])
    claim = claim_of_volume_with(world, {ZONE: "b"}, VSPHERE if because == "vsphere" else GCE)

    world.pod(claims=[claim], rules=[prefers(wrong)]).wait_accepted(right)
