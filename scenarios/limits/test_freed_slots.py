"""A slot stays taken until both its pod and its VolumeAttachment are gone."""

from typing import Any

import pytest

from conformance import Ability, Handle, Node, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
WAKES = [*NEEDS, Ability.DETECT_STALL]
GCE = "pd.csi.storage.gke.io"


def new_volume(world: World, form: str) -> dict[str, Any]:
    """A pod's spec with one volume, which takes a slot of the GCE driver."""
    name = world.name("disk")
    if form == "inline":
        return {"volumes": [{"name": "data", "gcePersistentDisk": {"pdName": name}}]}
    source = {"csi": {"driver": GCE, "volumeHandle": name}}
    if form == "claim":
        claim = world.static_storage(immediate=True).bound_claim(volume_spec=source)
        return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim.name}}]}
    # Until a claim is bound, its driver is taken to be the provisioner of its class.
    storage = world.static_storage(fields={"provisioner": GCE})
    storage.volume(spec=source)
    size = {"requests": {"storage": "1Gi"}}
    spec = {"storageClassName": storage.name, "accessModes": ["ReadWriteOnce"], "resources": size}
    return {"volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]}


def left_attached(world: World, node: Node, form: str = "csi") -> Handle:
    """A VolumeAttachment that no pod needs. The attach/detach controller looks for those only at start."""
    csi = {"csi": {"driver": GCE, "volumeHandle": "left"}}
    if form == "in-tree-inline":
        source: dict[str, Any] = {"inlineVolumeSpec": {**csi, "accessModes": ["ReadWriteOnce"]}}
    else:
        spec = csi if form == "csi" else {"csi": None, "gcePersistentDisk": {"pdName": "left"}}
        source = {"persistentVolumeName": world.static_storage(immediate=True).volume(spec=spec).name}
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment"}
    fields = {"attacher": GCE, "nodeName": node.name, "source": source}
    made: Handle = world.handle(world.create({**head, "metadata": {"name": world.namespace}, "spec": fields}))
    return made


@scenario("limits.deleted-pod-frees-slot", needs=WAKES)
@pytest.mark.parametrize("its_volume", ["inline", "ephemeral"])
def test_pod_in_the_last_slot_is_deleted(world: World, its_volume: str) -> None:
    """A pod that waits at a volume limit is woken when a pod with any form of volume leaves the node."""
    (node,) = world.nodes(1)
    node.csi_node.set_limit(GCE, 1)
    # Where the attach/detach controller runs, an attachment that nobody answers would keep the slot.
    driver = {"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": GCE}}
    world.create({**driver, "spec": {"attachRequired": False}})
    of_resident, of_newcomer = new_volume(world, its_volume), new_volume(world, "claim")
    resident = world.pod("resident", spec=of_resident)
    with world.given():
        resident.wait_bound(node)
    pod = world.pod("newcomer", spec=of_newcomer)
    pod.wait_refused()

    resident.delete(force=True)

    pod.wait_woken(node)


@scenario("limits.ended-attachment-frees-slot", needs=WAKES)
@pytest.mark.parametrize("volume", ["claim", "inline", "ephemeral"])
def test_attachment_in_the_last_slot_is_deleted(world: World, volume: str) -> None:
    """A pod that waits at a volume limit is woken when a VolumeAttachment of any form of volume goes."""
    (node,) = world.nodes(1)
    node.csi_node.set_limit(GCE, 1)
    attachment = left_attached(world, node)
    pod = world.pod("newcomer", spec=new_volume(world, volume))
    # An ephemeral volume's pod may first be refused because its claim is yet to be made.
    pod.wait_until(
        "to be judged by its volume", lambda _: pod.is_bound or "volume count" in pod.scheduler_said
    )
    pod.wait_parked()

    attachment.delete()

    pod.wait_woken(node)


@scenario("limits.leftover-attachment-counts", needs=NEEDS)
@pytest.mark.parametrize("of", ["csi", "in-tree-claim", "in-tree-inline"])
def test_attachment_outlasts_its_pod(world: World, of: str) -> None:
    """A VolumeAttachment that has outlived its pod counts against the limit, also for a migrated volume."""
    first, second = world.nodes(2)
    first.csi_node.set_limit(GCE, 1)
    left_attached(world, first, of)
    volume = new_volume(world, "claim")
    # Or a scheduler that always takes the first node would pass for the known defect.
    world.pod("plain", rules=[prefers(second)]).wait_accepted(second)

    world.pod("newcomer", spec=volume, rules=[prefers(first)]).wait_accepted(second)
