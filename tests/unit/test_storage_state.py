"""What counts as left undone by the volume controllers."""

import pytest

from conformance.api import manifests
from conformance.api.manifests import merged
from conformance.steps.storage_state import StorageState

DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
PENDING = merged(
    manifests.claim("claim-1", "class", "1Gi"), {"metadata": {"uid": "1"}, "status": {"phase": "Pending"}}
)
FREE = merged(
    manifests.csi_volume("volume-1", "class", "2Gi", "driver", {}), {"status": {"phase": "Available"}}
)
BOUND = merged(
    PENDING,
    {
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": "volume-1"},
        "status": {"phase": "Bound"},
    },
)
TAKEN = merged(FREE, {"spec": {"claimRef": {"name": "claim-1", "uid": "1"}}, "status": {"phase": "Bound"}})
KEPT = merged(BOUND, {"metadata": {**DELETED, "finalizers": ["kubernetes.io/pvc-protection"]}})
USER = {"metadata": {"name": "pod-1"}, "spec": {**manifests.pod_spec(["claim-1"]), "nodeName": "node-1"}}
ATTACHMENT = {"spec": {"nodeName": "node-1", "source": {"persistentVolumeName": "volume-1"}}}
WAITING = {"class": {"metadata": {}, "volumeBindingMode": "WaitForFirstConsumer"}}


def causes(claims=(), volume=TAKEN, classes=None, attachments=(), pods=()):
    by_name = {f"claim-{number}": each for number, each in enumerate(claims, 1)}
    state = StorageState(by_name, {"volume-1": volume}, classes or {}, attachments, pods, {"node-1"}, str)
    return [each.cause for each in state.unsettled()]


@pytest.mark.parametrize(
    ("cause", "state", "mend"),
    [
        ("claim-not-bound", {"claims": [PENDING], "volume": FREE}, {"classes": WAITING}),
        (
            "claim-not-bound",
            {"claims": [PENDING], "volume": FREE},
            {"volume": merged(FREE, {"spec": {"capacity": {"storage": "1Mi"}}})},
        ),
        ("volume-shared", {"claims": [BOUND, BOUND]}, {"claims": [BOUND]}),
        ("volume-without-owner", {}, {"claims": [BOUND]}),
        ("finalizer-without-owner", {"claims": [KEPT]}, {"pods": [USER]}),
        ("attachment-without-owner", {"claims": [BOUND], "attachments": [ATTACHMENT]}, {"pods": [USER]}),
    ],
)
def test_a_state_and_its_sound_neighbour(cause, state, mend):
    assert causes(**state) == [cause]
    assert causes(**state | mend) == []
