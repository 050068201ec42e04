"""The scripted provisioner keeps external-provisioner's contract."""

import pytest

from conformance.api import kinds, objects
from conformance.api.selectors import pinned_values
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


def allowing(key, *values):
    return {"allowedTopologies": [{"matchLabelExpressions": [{"key": key, "values": list(values)}]}]}


@pytest.mark.parametrize("lacking", ["reported key", "allowed value", "attributes class"])
def test_claim_is_refused_until_it_has_what_it_lacks(world, session, lacking):
    (node,) = world.nodes(1)
    fields = {
        "reported key": allowing(objects.ZONE, "zone-a"),
        "allowed value": allowing(TOPOLOGY_KEY, "other"),
    }
    storage = world.storage(fields=fields.get(lacking))
    claim = storage.claim(spec={} if lacking in fields else {"volumeAttributesClassName": "gold"})
    claim.select(node)

    claim.wait_event("ProvisioningFailed")
    assert not world.history.all(kinds.VOLUME)

    world.handle(kinds.STORAGE_CLASS, storage.name).patch(allowing(TOPOLOGY_KEY, node.name))
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttributesClass", "metadata": {"name": "gold"}}
    world.create(head | {"driverName": storage.driver, "parameters": {"tier": "gold"}})
    claim.wait_bound()
    claim.expect_selections(node)
    session.finalize()
    assert session.scope.unfit is None


def test_failure_after_a_forbidden_selection_is_kubernetes_own(session):
    (node,) = session.world.nodes(1)
    storage = session.world.storage(fields=allowing(TOPOLOGY_KEY, "other"))
    selected_claim(storage, node).wait_event("ProvisioningFailed")

    assert isinstance(session.conclude(AssertionError("no volume")), AssertionError)


@pytest.mark.parametrize(("zonal", "place"), [(False, "node-2"), (True, "zone-b")])
def test_immediate_volume_is_made_where_its_class_allows(world, zonal, place):
    world.nodes(3)
    fields = allowing(objects.ZONE, "zone-b")
    storage = world.storage(immediate=True, zonal=zonal, fields=fields, topology_keys=[objects.ZONE])

    volume = storage.claim().wait_bound()

    assert list(pinned_values(volume.latest["spec"]["nodeAffinity"]["required"])) == [place]


def test_applied_class_keeps_its_own_keys_and_attributes_class(world):
    world.nodes(1, labels={"disk.example.com/rack": "top"})

    applied = world.apply("""
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: racked}
provisioner: disk.example.com
allowedTopologies: [{matchLabelExpressions: [{key: disk.example.com/rack, values: [top]}]}]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: fast}
driverName: disk.example.com
parameters: {iops: "9000"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  storageClassName: racked
  volumeAttributesClassName: fast
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
""")

    assert applied["data"].wait_bound().latest["spec"]["volumeAttributesClassName"] == "fast"
