"""The invariants about host ports, disks, single-pod claims, attach slots and devices, at their edges."""

import pytest

from conformance import container, sidecar
from conformance.history.invariants import check
from conformance.history.redaction import Redaction
from tests.support.histories import (
    allocation,
    claim,
    csi_node,
    device_slice,
    entry,
    interleavings,
    listening,
    node,
    pod,
    scheduled,
    volume,
)

PORT, DISK, CLAIM = "host-port-given-once", "inline-disk-given-once", "single-pod-claim-given-once"
SLOTS, DEVICE, AMOUNTS = "volume-limits-kept", "device-given-once", "devices-not-overdrawn"
HTTP, ONE_POD = listening(), "ReadWriteOncePod"
SHARED = {"capacity": {"memory": {"value": "2Gi"}}}
PARTITION = {"consumesCounters": [{"counterSet": "set", "counters": {"cores": {"value": "2"}}}]}


def neighbours(first, second):
    return [node("a"), *scheduled("p", "a", spec=first), *scheduled("q", "a", spec=second)]


def disk(source, **fields):
    return {"volumes": [{"name": "disk", source: fields}]}


def gce(read_only):
    return disk("gcePersistentDisk", pdName="d", readOnly=read_only)


def rbd(*monitors):
    return disk("rbd", image="i", pool="rbd", monitors=list(monitors))


def two_volumes(**fields):
    return [node("a"), volume("v", "a", **fields), volume("w", "a", **fields), claim("c", "v")]


def user(name, of, on="a"):
    return scheduled(name, on, claims=[of])


def share(name, amount, of="memory", device="d"):
    return allocation(name, device, shareID=name, consumedCapacity={of: amount})


def written_by_hand(allocated):
    claim = allocated["object"]
    answer = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": claim["metadata"]}
    return entry("write", method="PATCH", path="/c/status", body={"status": claim["status"]}, answer=answer)


BREAKING = {
    "a port on one address and on all": (PORT, neighbours(listening(hostIP="10.0.0.1"), HTTP)),
    "a port on all addresses and on one": (
        PORT,
        neighbours(listening(hostIP="0.0.0.0"), listening(hostIP="10.0.0.1")),
    ),
    "a sidecar's port": (PORT, neighbours({"initContainers": [sidecar(host_port=80)]}, HTTP)),
    "the port of a pod that was bound by hand earlier": (
        PORT,
        [node("a"), pod("p", "a", spec=HTTP, how="ADDED"), *scheduled("q", "a", spec=HTTP)],
    ),
    "a disk's reader and its writer": (DISK, neighbours(gce(True), gce(False))),
    "two readers of an EBS volume": (
        DISK,
        neighbours(*[disk("awsElasticBlockStore", volumeID="v", readOnly=True)] * 2),
    ),
    "one iSCSI target": (DISK, neighbours(disk("iscsi", iqn="t", lun=0), disk("iscsi", iqn="t", lun=1))),
    "an RBD image with a common monitor": (DISK, neighbours(rbd("m", "n"), rbd("n", "o"))),
    "a single-pod claim on one node": (
        CLAIM,
        [node("a"), claim("c", "v", mode=ONE_POD), *user("p", "c"), *user("q", "c")],
    ),
    "a limit of zero": (SLOTS, [csi_node("a", 0), *two_volumes(), *user("p", "c")]),
    "a volume that was provisioned while its pod waited": (
        SLOTS,
        [
            *(csi_node("a", 1), *two_volumes(), *user("p", "c"), claim("d")),
            *(pod("q", claims=["d"], how="ADDED"), claim("d", "w"), pod("q", "a", ["d"])),
        ],
    ),
    "a whole device after a share": (DEVICE, [share("c", "1Gi"), allocation("e", "d")]),
    "a share after the whole device": (DEVICE, [allocation("c", "d"), share("e", "1Gi")]),
    "one device twice in a claim": (DEVICE, [allocation("c", "d", "d")]),
    "a device that was allocated before the record began": (
        DEVICE,
        [allocation("c", "d", how="ADDED"), allocation("e", "d")],
    ),
    "a capacity by its short and its full name": (
        AMOUNTS,
        [device_slice(d=SHARED), share("c", "1Gi"), share("e", "2Gi", "driver/memory")],
    ),
    "partitions beyond their counters": (
        AMOUNTS,
        [device_slice(cores=3, d=PARTITION, e=PARTITION), allocation("c", "d"), allocation("f", "e")],
    ),
}

SOUND = {
    "another protocol": neighbours(HTTP, listening(protocol="UDP")),
    "another address": neighbours(listening(hostIP="10.0.0.1"), listening(hostIP="10.0.0.2")),
    "an init container's port": neighbours({"initContainers": [container(host_port=80)]}, HTTP),
    "another node": [node("a"), node("b"), *scheduled("p", "a", spec=HTTP), *scheduled("q", "b", spec=HTTP)],
    "a port that was passed on": [
        *(node("a"), *scheduled("p", "a", spec=HTTP), pod("p", "a", phase="Failed")),
        *(pod("p", "a", how="DELETED"), *scheduled("q", "a", spec=HTTP), pod("q", "a", how="DELETED")),
        *scheduled("r", "a", spec=HTTP),
    ],
    "a port that was taken by hand": [entry("hand-binding", uid="Pod/q"), *neighbours(HTTP, HTTP)],
    "a port that was taken by hand while a pod was being bound": [
        *(node("a"), pod("q", spec=HTTP, how="ADDED"), pod("p", "a", spec=HTTP, how="ADDED")),
        pod("q", "a", spec=HTTP),
    ],
    "two readers of a disk": neighbours(gce(True), gce(True)),
    "RBD images with no common monitor": neighbours(rbd("m"), rbd("n")),
    "a claim that pods may share": [node("a"), claim("c", "v"), *user("p", "c"), *user("q", "c")],
    "a single-pod claim whose holder has lost its node": [
        *(node("a"), node("b"), claim("c", "v", mode=ONE_POD), *user("p", "c")),
        *(node("a", how="DELETED"), *user("q", "c", "b")),
    ],
    "a single-pod claim that was passed on": [
        *(node("a"), claim("c", "v", mode=ONE_POD), *user("p", "c")),
        *(pod("p", "a", how="DELETED"), *user("q", "c")),
    ],
    "a volume that a full node has already": [
        *(csi_node("a", 1), *two_volumes(), *user("p", "c")),
        *(csi_node("a", 0), *user("q", "c")),
    ],
    "a slot that was freed": [
        *(csi_node("a", 1), *two_volumes(), claim("d", "w"), *user("p", "c")),
        *(pod("p", "a", how="DELETED"), *user("q", "d")),
    ],
    "another driver's limit": [csi_node("a", 0, "other"), *two_volumes(), *user("p", "c")],
    "a limit that was lifted": [csi_node("a", 0), csi_node("a", None), *two_volumes(), *user("p", "c")],
    "a limit that came while a pod was being bound": [
        *(*two_volumes(), pod("p", claims=["c"], how="ADDED"), csi_node("a", 0), pod("p", "a", ["c"])),
    ],
    "a static volume whose driver was unknown until it was matched": [
        *(csi_node("a", 0), *two_volumes(is_provisioned=False), claim("d")),
        *(pod("q", claims=["d"], how="ADDED"), claim("d", "w"), pod("q", "a", ["d"])),
    ],
    "admin access": [allocation("c", "d"), allocation("e", "d", adminAccess=True)],
    "a device that was passed on": [
        *(allocation("c", "d"), allocation("c", "d"), allocation("c"), allocation("e", "d")),
        *(allocation("e", "d", how="DELETED"), allocation("f", "d")),
    ],
    "an allocation by hand": [allocation("c", "d"), (own := allocation("e", "d")), written_by_hand(own)],
    "shares that fill a device": [
        *(device_slice(d=SHARED), share("c", "1Gi"), share("e", "1Gi")),
        *(allocation("c"), share("f", "1Gi")),
    ],
    "two shares of one partition": [
        *(device_slice(cores=2, d=SHARED | PARTITION), share("c", "1Gi"), share("e", "1Gi")),
    ],
    "counters that were returned": [
        *(device_slice(cores=2, d=PARTITION, e=PARTITION), allocation("c", "d")),
        *(allocation("c"), allocation("f", "e")),
    ],
    "a device that shrank later": [
        *(device_slice(d={"capacity": {"memory": {"value": "4Gi"}}}), share("c", "3Gi")),
        device_slice(d=SHARED, how="MODIFIED"),
    ],
}


@pytest.mark.parametrize("name", BREAKING)
def test_what_is_handed_out_twice_is_found(name):
    invariant, history = BREAKING[name]

    for order in interleavings(history):
        assert [(each.invariant, each.is_failure) for each in check(order)] == [(invariant, True)]


@pytest.mark.parametrize("name", BREAKING)
def test_a_stored_history_has_the_fields_that_show_it(name):
    _, history = BREAKING[name]
    redaction = Redaction()
    redaction.note_history(history)

    assert check(map(redaction.entry, history)) == check(history)


@pytest.mark.parametrize("name", SOUND)
def test_sound_histories_pass(name):
    for order in interleavings(SOUND[name]):
        assert check(order) == []


def test_a_kind_that_is_recorded_on_demand_may_be_missing():
    always = ["Pod", "PersistentVolumeClaim", "PersistentVolume", "Node", "VolumeAttachment"]

    assert check([*two_volumes(), *user("p", "c"), entry("end", kinds=always)]) == []


def test_a_gap_in_such_a_kind_leaves_its_invariants_undecided():
    findings = check([entry("gap", kind="ResourceClaim", reason="410")])

    assert [(each.invariant, each.is_failure) for each in findings] == [(DEVICE, False), (AMOUNTS, False)]
