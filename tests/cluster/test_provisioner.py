"""The scripted provisioner keeps external-provisioner's contract."""

import pytest

from conformance.api import kinds, objects
from conformance.backends.nodes.fake import TOPOLOGY_KEY
from conformance.backends.storage.provisioner import FINALIZER


def selected_claim(storage, node, size="1Gi"):
    claim = storage.claim(size)
    claim.select(node)
    return claim


def test_volume_is_made_for_the_claim_on_the_selected_node(world):
    _, node = world.nodes(2)
    storage = world.storage()
    claim = selected_claim(storage, node, "3Gi")

    volume = claim.wait_bound()
    volume.wait_reserved(claim)

    spec, uid = volume.latest["spec"], objects.uid(claim.latest)
    assert (volume.name, spec["claimRef"]["uid"]) == (f"pvc-{uid}", uid)
    assert (spec["capacity"]["storage"], spec["csi"]["driver"]) == ("3Gi", storage.driver)
    assert spec["nodeAffinity"]["required"]["nodeSelectorTerms"] == [
        {"matchExpressions": [{"key": TOPOLOGY_KEY, "operator": "In", "values": [node.name]}]}
    ]
    assert objects.annotations(volume.latest)[objects.PROVISIONED_BY] == storage.driver
    assert FINALIZER in volume.latest["metadata"]["finalizers"]
    claim.wait_event("Provisioning")
    claim.wait_event("ProvisioningSucceeded")


def test_held_and_unselected_claims_are_left_alone(world):
    (node,) = world.nodes(1)
    storage = world.storage(hold=True)
    held, unselected, last = selected_claim(storage, node), storage.claim(), selected_claim(storage, node)
    held.wait_event("ExternalProvisioning")

    storage.release(unselected)
    storage.release(last)
    last.wait_bound()

    assert not any(map(objects.bound_volume, held.past() + unselected.past()))


def test_full_pool_rejects_until_a_volume_is_deleted(world):
    (node,) = world.nodes(1)
    storage = world.storage(pool="10Gi")
    first = selected_claim(storage, node, "8Gi")
    volume = first.wait_bound()

    second = selected_claim(storage, node, "8Gi")
    second.wait_until("to be rejected", lambda claim: not objects.selected_node(claim))
    second.wait_event("ProvisioningFailed")

    first.delete()
    volume.wait_gone()
    second.select(node)
    second.wait_bound()


def test_other_errors_keep_the_selection_and_are_retried(world):
    (node,) = world.nodes(1)
    storage = world.storage(hold=True)
    claim = selected_claim(storage, node)

    storage.fail(claim, "DeadlineExceeded")
    storage.release(claim)

    claim.wait_bound()
    claim.wait_event("ProvisioningFailed")
    claim.expect_selections(node)


@pytest.mark.parametrize(("lacking", "is_kept"), [("CSINode", False), ("label", True)])
def test_node_without_topology(world, session, lacking, is_kept):
    (node,) = world.nodes(1)
    storage = world.storage()
    if lacking == "CSINode":
        session.cluster.client.delete(kinds.CSI_NODE.path(name=node.name))
    else:
        node.patch({"metadata": {"labels": {TOPOLOGY_KEY: None}}})

    claim = selected_claim(storage, node)

    claim.wait_event("ProvisioningFailed", times=2 if is_kept else 1)
    claim.wait_until("to be settled", lambda each: bool(objects.selected_node(each)) == is_kept)
    claim.expect_selections(*([node] if is_kept else [node, None]))


def test_capacity_follows_the_pools(world, session):
    node, _ = world.nodes(2)
    storage = world.storage(pool="10Gi", tracking=True)

    selected_claim(storage, node, "4Gi").wait_bound()

    published = session.cluster.client.request("GET", kinds.CAPACITY.path())["items"]
    room = {each["nodeTopology"]["matchLabels"][TOPOLOGY_KEY]: each["capacity"] for each in published}
    assert {name: objects.quantity(size) / 2**30 for name, size in room.items()} == {
        "node-1": 6,
        "node-2": 10,
    }
