import pytest

from conformance.history.invariants import INVARIANTS, check
from tests.support.histories import (
    allocation,
    attachment,
    claim,
    csi_node,
    device_slice,
    entry,
    interleavings,
    listening,
    node,
    pod,
    scheduled,
    shared_volume,
    volume,
)


def clearing(on, name="kube-apiserver"):
    gates = {"ClearingNominatedNodeNameAfterBinding": on}
    return entry("component", name=name, state="running", gates=gates)


API_SERVER_STOPS = entry("component", name="kube-apiserver", state="stopped")
POOL = entry("pool", storage_class="class", node="a", bytes=10)
DISK = {"volumes": [{"name": "disk", "gcePersistentDisk": {"pdName": "disk"}}]}

BREAKING = {
    "no-component-crashed": [entry("component", name="kube-scheduler", state="crashed", detail="died")],
    "claims-bound-first": [
        *(node("a"), claim("c", "v", complete=False)),
        *scheduled("p", "a", claims=["c"]),
        claim("c", "v"),
    ],
    "pod-beside-volumes": [node("a"), volume("v", "b"), claim("c", "v"), *scheduled("p", "a", claims=["c"])],
    "volume-given-once": [claim("c", "v"), claim("d", "v")],
    "volume-attached-once": [volume("v", "a"), attachment("v", "a"), attachment("v", "b")],
    "bound-once": [node("a"), *scheduled("p", "a"), pod("p", "b")],
    "nodes-not-overcommitted": [node("a"), *scheduled("p", "a", cpu=3), *scheduled("q", "a", cpu=2)],
    "host-port-given-once": [
        node("a"),
        *scheduled("p", "a", spec=listening()),
        *scheduled("q", "a", spec=listening()),
    ],
    "inline-disk-given-once": [node("a"), *scheduled("p", "a", spec=DISK), *scheduled("q", "a", spec=DISK)],
    "single-pod-claim-given-once": [
        *(node("a"), node("b"), claim("c", "v", mode="ReadWriteOncePod")),
        *(*scheduled("p", "a", claims=["c"]), *scheduled("q", "b", claims=["c"])),
    ],
    "volume-limits-kept": [
        *(node("a"), csi_node("a", 1), volume("v", "a"), volume("w", "a"), claim("c", "v"), claim("d", "w")),
        *(*scheduled("p", "a", claims=["c"]), *scheduled("q", "a", claims=["d"])),
    ],
    "device-given-once": [allocation("c", "d"), allocation("e", "d")],
    "devices-not-overdrawn": [
        device_slice(d={"capacity": {"memory": {"value": "3"}}}),
        *(allocation(name, "d", shareID=name, consumedCapacity={"memory": "2"}) for name in "ce"),
    ],
    "bound-pods-not-nominated": [clearing(True), node("a"), *scheduled("p", "a", nominatedNodeName="a")],
    "pools-not-overdrawn": [POOL, volume("v", "a"), volume("w", "a")],
}

SOUND = {
    "a whole binding": [node("a"), volume("v", "a"), claim("c", "v"), *scheduled("p", "a", claims=["c"])],
    "a stop that was asked for": [entry("component", name="kube-scheduler", state="stopped")],
    "a binding by hand": [node("a"), entry("hand-binding", uid="Pod/p"), *scheduled("p", "a", cpu=9)],
    "a pod created on its node": [node("a"), claim("c"), pod("p", "a", ["c"], cpu=9, how="ADDED")],
    "an exact fit": [node("a"), *scheduled("p", "a", cpu=2), *scheduled("q", "a", cpu=2)],
    "room that was freed": [
        *(node("a"), *scheduled("p", "a", cpu=3), pod("p", "a", how="DELETED")),
        *(*scheduled("q", "a", cpu=3), pod("q", "a", phase="Succeeded"), *scheduled("r", "a", cpu=3)),
    ],
    "a node that shrank later": [node("a"), *scheduled("p", "a", cpu=3), node("a", cpu="1")],
    "a volume that was passed on": [claim("c", "v"), claim("c", "v", how="DELETED"), claim("d", "v")],
    "a nomination from when clearing was off": [
        *(clearing(False), node("a"), *scheduled("p", "a", nominatedNodeName="a")),
        *(clearing(True), pod("p", "a", nominatedNodeName="a")),
    ],
    "a nomination kept by an API server that is just back with clearing off": [
        *(clearing(True), node("a"), API_SERVER_STOPS),
        *(*scheduled("p", "a", nominatedNodeName="a"), clearing(False)),
    ],
    "a nomination kept by the older of two API servers": [
        *(clearing(False, "kube-apiserver-2"), clearing(True), node("a")),
        *scheduled("p", "a", nominatedNodeName="a"),
    ],
    "a volume that many nodes may use": [shared_volume("v"), attachment("v", "a"), attachment("v", "b")],
    "a volume that moved": [attachment("v", "a"), attachment("v", "a", "DELETED"), attachment("v", "b")],
    "a move during a detach": [
        *(attachment("v", "a"), attachment("v", "a", "MODIFIED", detaching=True)),
        attachment("v", "b"),
    ],
    "a pool that was refilled": [POOL, volume("v", "a"), volume("v", "a", "DELETED"), volume("w", "a")],
}


@pytest.mark.parametrize("name", [invariant.name for invariant in INVARIANTS])
def test_each_invariant_has_a_history_that_breaks_it_alone(name):
    for history in interleavings(BREAKING[name]):
        (finding,) = check(history)

        assert finding.invariant == name
        assert finding.text.startswith("Expected ")
        assert ", but " in finding.text
        assert next(each for each in INVARIANTS if each.name == name).demand in finding.text
        assert finding.is_failure == (name != "pools-not-overdrawn")


@pytest.mark.parametrize("name", SOUND)
def test_sound_histories_pass(name):
    for history in interleavings(SOUND[name]):
        assert check(history) == []


@pytest.mark.parametrize("name", BREAKING)
def test_without_one_clock_only_the_order_across_kinds_is_given_up(name):
    findings = check([entry("header", one_clock=False), *BREAKING[name]])

    assert [each.invariant for each in findings] == ([] if name == "claims-bound-first" else [name])


def test_without_one_clock_a_claim_must_still_be_bound_at_some_time():
    history = [entry("header", one_clock=False), node("a"), claim("c"), *scheduled("p", "a", claims=["c"])]

    assert [each.invariant for each in check(history)] == ["claims-bound-first"]


def test_a_restart_that_keeps_clearing_on_excuses_nothing():
    *before, binding = BREAKING["bound-pods-not-nominated"]

    (finding,) = check([*before, API_SERVER_STOPS, binding, clearing(True)])

    assert finding.invariant == "bound-pods-not-nominated"


def test_a_gap_leaves_the_invariants_that_it_touches_undecided():
    findings = check([*BREAKING["volume-given-once"], entry("gap", kind="PersistentVolume", reason="410")])

    assert {finding.invariant: finding.is_failure for finding in findings} == {
        "pod-beside-volumes": False,
        "pools-not-overdrawn": False,
        "volume-attached-once": False,
        "volume-given-once": True,
        "volume-limits-kept": False,
    }
