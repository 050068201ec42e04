"""Disks and claims that two pods must not use at once."""

from typing import Any

import pytest

from conformance import Ability, World, prefers, scenario

# The disks are made up, so only a fake node can have them.
NEEDS = [Ability.INSTALL_DRIVER]

Disk = dict[str, Any]


def gce(*, read_only: bool = False) -> Disk:
    return {"gcePersistentDisk": {"pdName": "disk", "readOnly": read_only}}


def ebs(volume: str = "vol-1", *, read_only: bool = False) -> Disk:
    return {"awsElasticBlockStore": {"volumeID": volume, "readOnly": read_only}}


def iscsi(*, read_only: bool = False) -> Disk:
    target = {"targetPortal": "portal.invalid", "iqn": "iqn.2001-04.test.conformance:disk", "lun": 0}
    return {"iscsi": {**target, "readOnly": read_only}}


def rbd(*monitors: str, read_only: bool = False) -> Disk:
    return {
        "rbd": {"monitors": [f"{each}.invalid" for each in monitors], "image": "disk", "readOnly": read_only}
    }


def having(*disks: Disk) -> dict[str, Any]:
    named = [{"name": f"disk-{number}", **disk} for number, disk in enumerate(disks, 1)]
    return {"volumes": [{"name": "scratch"}, *named]}


CONFLICTING = {
    "gce-writer-and-reader": (gce(), gce(read_only=True)),
    "ebs-readers": (ebs(read_only=True), ebs(read_only=True)),
    "iscsi-reader-and-writer": (iscsi(read_only=True), iscsi()),
    "rbd-one-common-monitor": (rbd("a", "b"), rbd("b", "c", "d")),
}

COMPATIBLE = {
    "gce-readers": (gce(read_only=True), gce(read_only=True)),
    "ebs-other-volume": (ebs(), ebs("vol-2")),
    "iscsi-readers": (iscsi(read_only=True), iscsi(read_only=True)),
    "rbd-no-common-monitor": (rbd("a"), rbd("b")),
}


@scenario("limits.conflicting-disks-stay-apart", needs=NEEDS)
@pytest.mark.parametrize("disks", CONFLICTING)
def test_disk_that_is_in_use_on_the_node(world: World, disks: str) -> None:
    """Two pods with any inline disk in common share no node if either writes to it, or if it is EBS."""
    of_holder, of_newcomer = CONFLICTING[disks]
    first, second = world.nodes(2)
    world.pod("bystander", spec=having(ebs("vol-3")), on=first)
    world.pod("holder", spec=having(ebs("vol-4"), of_holder), on=first)

    newcomer = world.pod("newcomer", spec=having(ebs("vol-5"), of_newcomer), rules=[prefers(first)])

    newcomer.wait_accepted(second)


@scenario("limits.compatible-disks-share-a-node", needs=NEEDS)
@pytest.mark.parametrize("disks", COMPATIBLE)
def test_disk_that_is_only_read_or_is_another(world: World, disks: str) -> None:
    """Two pods may share a node if both only read a GCE, iSCSI or RBD disk, or if their disks differ."""
    of_holder, of_newcomer = COMPATIBLE[disks]
    _, second = world.nodes(2)
    world.pod("holder", spec=having(of_holder), on=second)

    world.pod("newcomer", spec=having(of_newcomer), rules=[prefers(second)]).wait_accepted(second)


@scenario("limits.free-disk-wakes-pod", needs=[*NEEDS, Ability.DETECT_STALL, Ability.ADD_NAMESPACE])
@pytest.mark.parametrize("change", ["holder-deleted", "holder-in-other-namespace-deleted", "node-added"])
def test_disk_conflict_ends(world: World, change: str) -> None:
    """A pod whose disk is in use is woken when its user in any namespace is gone, or a node is added."""
    (node,) = world.nodes(1)
    namespace = world.namespaces(1)[0] if "namespace" in change else None
    holder = world.pod("holder", spec=having(iscsi()), on=node, namespace=namespace)
    pod = world.pod("newcomer", spec=having(iscsi()))
    pod.wait_refused()

    if change == "node-added":
        (node,) = world.nodes(1)
    else:
        holder.delete(force=True)

    pod.wait_woken(node)


@scenario("limits.every-single-pod-claim-is-exclusive", needs=NEEDS)
def test_second_claim_is_in_use(world: World) -> None:
    """A pod is refused if any of its ReadWriteOncePod claims is among those of a pod on any node."""
    first, second = world.nodes(2)
    storage = world.static_storage(immediate=True)
    own, wanted, free = (storage.bound_claim(mode="ReadWriteOncePod") for _ in range(3))
    world.pod("holder", claims=[own, wanted], on=second)

    world.pod("rival", claims=[free, wanted], rules=[prefers(first)]).wait_refused()
    world.pod("modest", claims=[free], rules=[prefers(second)]).wait_accepted(second)


@scenario("limits.only-claim-holder-is-preempted", needs=[Ability.HOLD_TERMINATION, Ability.ADD_NAMESPACE])
@pytest.mark.parametrize("bystanders_claim", ["other-name", "same-name"])
def test_bystander_in_another_namespace(world: World, bystanders_claim: str) -> None:
    """For a ReadWriteOncePod claim its holder is preempted, and no pod that has a claim of its own."""
    (first, second), (elsewhere,) = world.nodes(2), world.namespaces(1)
    storage = world.static_storage(immediate=True)
    wanted = storage.bound_claim(mode="ReadWriteOncePod", name="data")
    own = storage.bound_claim(name="data" if bystanders_claim == "same-name" else "logs", namespace=elsewhere)
    bystander = world.pod("bystander", claims=[own], on=first, namespace=elsewhere)
    world.pod("neighbour", on=second, spec={"volumes": [{"name": "scratch"}]})
    holder = world.pod("holder", claims=[wanted], on=second, priority=100)
    for each in (bystander, holder):
        each.hold_termination()

    pod = world.pod("preemptor", claims=[wanted], priority=200)

    pod.wait_until("to be nominated", lambda each: "nominatedNodeName" in each["status"])
    pod.expect_nominations(second)
    holder.wait_evicted()
