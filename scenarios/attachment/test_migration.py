"""Volumes of in-tree plugins, which CSI drivers attach in their place."""

from typing import Any

import pytest

from conformance import Ability, Node, World, kinds, scenario

ATTACHER = [Ability.SCRIPT_ATTACHER]


def wait_attachment(world: World, node: Node, driver: str) -> dict[str, Any]:
    """Returns the source of the world's only VolumeAttachment."""

    def asked() -> list[tuple[str, str]]:
        specs = (each["spec"] for each in world.history.all(kinds.ATTACHMENT))
        return [(spec["attacher"], spec["nodeName"]) for spec in specs]

    world.wait_until(
        f"{driver} to be asked to attach a volume to {node}",
        lambda: asked() == [(driver, node.name)],
        lambda: f"the requests were {asked()}",
    )
    return dict(world.history.all(kinds.ATTACHMENT)[0]["spec"]["source"])


@scenario("attachment.in-tree-volume-is-attached-by-csi", needs=ATTACHER)
@pytest.mark.parametrize("volume", ["persistent", "inline"])
def test_request_goes_to_the_driver(world: World, volume: str) -> None:
    """An in-tree disk gets a VolumeAttachment for its CSI driver, by volume name or as an inline spec."""
    (node,) = world.nodes(1)
    disk = {"gcePersistentDisk": {"pdName": "disk"}}
    claim = world.static_storage(immediate=True).bound_claim(volume_spec={"csi": None, **disk})
    source = disk if volume == "inline" else {"persistentVolumeClaim": {"claimName": claim.name}}

    world.pod(on=node, spec={"volumes": [{"name": "data", **source}]})

    given = list(wait_attachment(world, node, "pd.csi.storage.gke.io"))
    wanted = "inlineVolumeSpec" if volume == "inline" else "persistentVolumeName"
    world.expect(given == [wanted], f"the request to have {wanted}", f"it had {given}")


@scenario(
    "attachment.inline-storage-policy-reaches-attacher",
    needs=[*ATTACHER, Ability.OWN_CLUSTER],
    upstream=["https://github.com/kubernetes/kubernetes/pull/144314"],
)
def test_inline_vsphere_volume_does_not_crash_the_controller_manager(world: World) -> None:
    """The storage policy of an inline vSphere volume is passed to the CSI driver, and nothing crashes."""
    (node,) = world.nodes(1)
    disk = {"volumePath": "[store] disk.vmdk", "storagePolicyName": "gold"}

    world.pod(on=node, spec={"volumes": [{"name": "data", "vsphereVolume": disk}]})

    source = wait_attachment(world, node, "csi.vsphere.vmware.com")
    given = source["inlineVolumeSpec"]["csi"].get("volumeAttributes")
    world.expect(given == {"storagepolicyname": "gold"}, "the request to name the policy", f"it had {given}")
