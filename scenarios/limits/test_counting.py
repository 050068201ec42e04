"""What counts against a node's limit on the volumes of a driver."""

from typing import Any

import pytest

from conformance import Ability, Claim, Node, Storage, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
DRIVER = "limited.conformance.test"
GCE = "pd.csi.storage.gke.io"
AZURE_DISK = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/disk"

# The CSI driver that has taken over each in-tree plugin, and a volume of that plugin.
IN_TREE: dict[str, tuple[str, dict[str, Any]]] = {
    "gce": (GCE, {"gcePersistentDisk": {"pdName": "disk"}}),
    "ebs": ("ebs.csi.aws.com", {"awsElasticBlockStore": {"volumeID": "vol-1"}}),
    "cinder": ("cinder.csi.openstack.org", {"cinder": {"volumeID": "disk"}}),
    "azure": (
        "disk.csi.azure.com",
        {"azureDisk": {"diskName": "disk", "diskURI": AZURE_DISK, "kind": "Managed"}},
    ),
}


def using(*claims: Claim) -> list[dict[str, Any]]:
    return [{"name": each.name, "persistentVolumeClaim": {"claimName": each.name}} for each in claims]


def ephemeral(storage: Storage) -> list[dict[str, Any]]:
    size = {"requests": {"storage": "1Gi"}}
    spec = {"storageClassName": storage.name, "accessModes": ["ReadWriteOnce"], "resources": size}
    return [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]


def claim_of(world: World, source: dict[str, Any]) -> Claim:
    return world.static_storage(immediate=True).bound_claim(volume_spec={"csi": None, **source})


def csi_claim(world: World, driver: str) -> Claim:
    return claim_of(world, {"csi": {"driver": driver, "volumeHandle": world.name("handle")}})


def two_nodes(world: World, driver: str, limit: int = 1) -> list[Node]:
    nodes = world.nodes(2)
    for node in nodes:
        node.csi_node.set_limit(driver, limit)
    return nodes


@scenario("limits.ephemeral-and-persistent-share-limit", needs=NEEDS)
@pytest.mark.parametrize("resident", ["ephemeral", "persistent"])
def test_each_kind_takes_the_others_slot(world: World, resident: str) -> None:
    """A generic ephemeral volume and a claim of the same driver count against one limit."""
    first, second = world.nodes(2)
    storage = world.storage(limit=1)
    volumes = {"ephemeral": ephemeral(storage), "persistent": using(storage.claim())}
    with world.given():
        world.pod("resident", spec={"volumes": volumes.pop(resident)}, rules=[prefers(first)]).wait_bound(
            first
        )

    (other,) = volumes.values()
    world.pod("newcomer", spec={"volumes": other}, rules=[prefers(first)]).wait_bound(second)


@scenario("limits.unbound-claims-count", needs=NEEDS)
@pytest.mark.parametrize("provisioner", ["csi", "in-tree"])
def test_volumes_that_are_yet_to_be_made(world: World, provisioner: str) -> None:
    """A claim that is still being provisioned takes a slot of the driver that its class leads to."""
    first, second = two_nodes(world, GCE)
    storage = world.static_storage(
        fields={"provisioner": GCE if provisioner == "csi" else "kubernetes.io/gce-pd"}
    )
    earlier, later = storage.claim(), storage.claim()
    world.pod(claims=[earlier], rules=[prefers(first)])
    with world.given():
        earlier.wait_selected_node(first)

    world.pod(claims=[later], rules=[prefers(first)])

    later.wait_selected_node()
    later.expect_selections(second)


@scenario("limits.all-volumes-of-pod-must-fit", needs=NEEDS)
def test_one_slot_is_not_enough_for_two_volumes(world: World) -> None:
    """A pod with two volumes passes over a node with one free slot, which a pod with one then takes."""
    first, second = two_nodes(world, DRIVER, limit=2)
    resident, single, *pair = (csi_claim(world, DRIVER) for _ in range(4))
    world.pod("resident", claims=[resident], on=first)

    world.pod("pair", claims=pair, rules=[prefers(first)]).wait_accepted(second)
    world.pod("single", claims=[single], rules=[prefers(first)]).wait_accepted(first)


@scenario("limits.each-driver-has-its-own-limit", needs=NEEDS)
def test_second_driver_is_at_its_limit(world: World) -> None:
    """Each volume of each pod counts once against its own driver's limit, which it may reach exactly."""
    first, second = two_nodes(world, GCE, limit=10)
    for node in (first, second):
        node.csi_node.set_limit(DRIVER, 3)
    ample, one, two, exact, surplus = (csi_claim(world, each) for each in (GCE, *[DRIVER] * 4))
    world.pod("resident", claims=[ample, one], on=first)
    world.pod("neighbour", claims=[one, two], on=first)

    world.pod("exact", claims=[ample, exact], rules=[prefers(first)]).wait_accepted(first)
    world.pod("surplus", claims=[ample, surplus], rules=[prefers(first)]).wait_accepted(second)


@scenario("limits.migrated-volume-counts", needs=NEEDS)
@pytest.mark.parametrize("volume", ["gce-inline", "ebs-claim", "cinder-claim", "azure-claim"])
def test_in_tree_volume_takes_a_slot_of_the_csi_driver(world: World, volume: str) -> None:
    """An in-tree volume, inline or in a claim, counts against the limit of its replacement CSI driver."""
    plugin, form = volume.split("-")
    driver, source = IN_TREE[plugin]
    first, second = two_nodes(world, driver)
    resident, last = csi_claim(world, driver), csi_claim(world, driver)
    volumes = [{"name": "data", **source}] if form == "inline" else using(claim_of(world, source))
    world.pod("resident", claims=[resident], on=first)

    world.pod("migrated", spec={"volumes": volumes}, rules=[prefers(first)]).wait_accepted(second)
    world.pod("last", claims=[last]).wait_refused()


@scenario("limits.full-node-takes-what-needs-no-slot", needs=NEEDS)
@pytest.mark.parametrize("volume", ["shared-claim", "other-driver", "not-csi", "inline-csi"])
def test_volume_that_takes_no_further_slot(world: World, volume: str) -> None:
    """A node at its volume limit still takes a pod whose volume is already there, or does not count."""
    _, full = two_nodes(world, DRIVER)
    resident = csi_claim(world, DRIVER)
    volumes = {
        "shared-claim": using(resident),
        "other-driver": using(csi_claim(world, "other.conformance.test")),
        "not-csi": using(claim_of(world, {"hostPath": {"path": "/data"}})),
        "inline-csi": [{"name": "data", "csi": {"driver": DRIVER}}],
    }[volume]
    world.pod("resident", claims=[resident], on=full)

    pod = world.pod(spec={"volumes": [{"name": "scratch"}, *volumes]}, rules=[prefers(full)])

    pod.wait_accepted(full)


@scenario("limits.broken-resident-blocks-nobody", needs=NEEDS)
@pytest.mark.parametrize("its_claim", ["missing", "classless", "foreign"])
def test_bound_pod_whose_volume_cannot_be_told(world: World, its_claim: str) -> None:
    """A bound pod whose claim has no volume does not stop another pod from being placed on another node."""
    first, second = two_nodes(world, DRIVER)
    storage, claim = world.static_storage(), csi_claim(world, DRIVER)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "resident-data"}}]
    if its_claim != "missing":
        storage.claim(name="resident-data", spec={"storageClassName": ""})
    world.pod(
        "resident", spec={"volumes": ephemeral(storage) if its_claim == "foreign" else volumes}, on=first
    )

    pod = world.pod(claims=[claim], rules=[prefers(second)])

    pod.wait_attempted()
    pod.expect_no_failed_attempt()
    pod.wait_bound(second)
