import json

from tests.controls.control import NO_ERROR, NOT_REFUSED, ON_FIRST, ON_SECOND, STALLED, Control, of_release
from tests.support.runs import NEWEST

LAST_WITH_TAINTS_OFF = "1.37.2"
FIRST_OF_CLAIM = "SeesOnlyFirstOfDeviceClaim"
NO_DEVICES = "Without DynamicResources"
REFUSED_BY_SECOND = "to be accepted by node-2, but it was refused"


def blind(field, says, **how):
    return Control(f"BlindToEvery {field}", says, **{"release": NEWEST, **how})


def sees_devices(*names):
    """Every slice has these, which are large, on one bus, and ready at once."""
    attributes = {"acme.test/size": {"string": "large"}, "acme.test/bus": {"string": "a"}}
    devices = [{"name": name, "attributes": attributes} for name in names]
    return f"Sees ResourceSlice.spec.devices {json.dumps(devices, separators=(',', ':'))}"


CONTROLS = {
    "devices.wait-for-volume-without-nomination": Control(
        "PreBindOrder DynamicResources VolumeBinding", "never to be allocated"
    ),
    "devices.wait-for-volume-despite-nomination": Control(
        "PreBindOrder DynamicResources VolumeBinding", "never to be allocated"
    ),
    "devices.allocated-while-volume-waits": of_release("to be allocated, but"),
    "devices.failure-cancels-volume-wait": of_release(NO_ERROR),
    "devices.request-decides-node[asks=selector]": Control(sees_devices("device-1"), ON_SECOND),
    "devices.newer-request-decides-node[asks=toleration]": Control(
        "SeesOnlyFirst ResourceSlice.spec.devices.taints", ON_SECOND, release=NEWEST
    ),
    "devices.all-of-a-pool[pool=spans-nodes]": of_release("is currently being updated"),
    "devices.huge-counts-are-an-error": of_release("kube-scheduler to keep running"),
    "devices.falls-back-to-later-choice[gate=off]": Control("Fault", REFUSED_BY_SECOND, told={"gate": True}),
    "devices.first-choice-scores-higher": of_release(ON_SECOND),
    "devices.lists-match-by-overlap[gate=on]": Control(
        sees_devices("device-1", "device-2"), ON_SECOND, release=NEWEST
    ),
    "devices.search-has-a-time-limit[gate=on]": Control(NO_DEVICES, "the search to time out"),
    "devices.shared-claim-keeps-pods-together": Control(NO_DEVICES, f"second {ON_SECOND}"),
    "devices.freed-device-wakes-pod[holder_is=deleted]": Control("BlindToUpdates ResourceClaim", STALLED),
    "devices.new-device-wakes-pod[change=slice-updated]": Control("BlindToUpdates ResourceSlice", STALLED),
    "devices.pod-waits-for-its-claim": Control(NO_DEVICES, "blocked never to be bound"),
    "devices.admin-access-takes-nothing-away[gate=on]": Control(
        "BlindToEvery ResourceClaim adminAccess", f"monitor {REFUSED_BY_SECOND}"
    ),
    "devices.preemption-frees-a-device[gate=off]": Control(
        "Fault", "preemptor to be nominated", told={"gate": True}, release=NEWEST
    ),
    "devices.partitions-share-counters[gate=on]": blind("ResourceSlice consumesCounters", NOT_REFUSED),
    "devices.capacity-is-shared-out[gate=on]": blind("ResourceSlice capacity", NOT_REFUSED),
    "devices.capacity-rounds-to-fractions[gate=on]": blind("ResourceSlice requestPolicy", NOT_REFUSED),
    "devices.capacity-by-full-name": blind(
        "ResourceSlice capacity", "to be accepted by a node, but it was refused"
    ),
    "devices.share-blocks-conflicting-claim[conflict=overlapping-partition]": blind(
        "ResourceSlice consumesCounters", ON_SECOND
    ),
    "devices.drivers-have-their-own-counters": blind("ResourceSlice sharedCounters", REFUSED_BY_SECOND),
    "devices.rejected-partition-returns-its-counters[racks=x-y-x]": of_release(REFUSED_BY_SECOND),
    "devices.all-partitions-are-allocated": of_release("kube-scheduler to keep running", "1.35.4"),
    "devices.tainted-device-is-avoided[gate=off]": Control(
        "Fault", ON_FIRST, told={"gate": True}, release=LAST_WITH_TAINTS_OFF
    ),
    "devices.huge-amounts-add-up[of=counters]": blind(
        "ResourceSlice consumesCounters", f"surplus {NOT_REFUSED}"
    ),
    "devices.huge-amount-does-not-wrap": of_release("greedy to be reported SchedulerError", "1.36.3"),
    "devices.negative-amount-is-an-error": of_release("greedy to be reported SchedulerError", "1.36.3"),
    "devices.shared-partition-counts-once": of_release(f"second {REFUSED_BY_SECOND}", "1.36.3"),
    "devices.lists-match-after-a-wrong-choice": of_release(REFUSED_BY_SECOND, "1.36.3"),
    "devices.resource-outlives-its-other-class": of_release(REFUSED_BY_SECOND, "1.37.2"),
    "devices.extended-resource-takes-node-cpu": blind("ResourceSlice nodeAllocatableResources", ON_SECOND),
    "devices.finished-pod-leaves-a-shared-claim": of_release("it was reserved again"),
    "devices.rule-taints-a-pool[gate=on]": blind("DeviceTaintRule deviceSelector", ON_SECOND),
    "devices.rule-without-selector-taints-nothing": Control(
        'Sees DeviceTaintRule.spec.deviceSelector {"pool":"node-2"}', REFUSED_BY_SECOND, release=NEWEST
    ),
    "devices.taint-evicts-unless-tolerated[tolerates=no-execute]": blind(
        "ResourceClaim tolerations", "tolerant never to be evicted", component="controller_manager"
    ),
    "devices.rule-evicts-from-extended-resource": blind(
        "Pod extendedResourceClaimStatus", "to be a DisruptionTarget", component="controller_manager"
    ),
    "devices.binding-waits-for-conditions[gate=on]": Control(
        sees_devices("device-1"), "never to be bound", release=NEWEST
    ),
    "devices.unready-device-is-given-up[device=fails]": Control(
        sees_devices("device-1"), ON_SECOND, release=NEWEST
    ),
    "devices.driver-reports-in-the-claim[gate=on]": Control(
        "Fault", "the report to be dropped", told={"gate": False}, release=LAST_WITH_TAINTS_OFF
    ),
    "devices.failed-prebind-keeps-its-device": Control(
        "BlindToEvery ResourceClaim allocation", "devices-3 never to be allocated"
    ),
    "devices.serve-an-extended-resource[gate=on]": blind(
        "DeviceClass extendedResourceName", REFUSED_BY_SECOND
    ),
    "devices.init-containers-reuse-devices": Control(
        "BlindTo Pod.spec.initContainers", ON_SECOND, release=NEWEST
    ),
    "devices.failed-binding-frees-extended-resource": Control(
        "BlindToDeletionOf ResourceClaim", "denied to be bound", release=NEWEST
    ),
    "devices.failed-claim-creation-is-retried[creation=unanswered]": of_release(STALLED, NEWEST),
    "devices.device-takes-node-cpu[gate=on]": blind("ResourceSlice nodeAllocatableResources", ON_FIRST),
    "devices.device-cpu-must-fit[as_its=overhead]": blind("ResourceSlice perContainer", NOT_REFUSED),
    "devices.node-must-know-to-skip-preparation[gate=on]": blind(
        "ResourceSlice skipNodeOperations", NOT_REFUSED
    ),
    "devices.every-claim-of-a-pod-counts": Control(
        "SeesOnlyFirst Pod.spec.resourceClaims", f"by-new {ON_SECOND}"
    ),
    "devices.request-decides-node[asks=second-selector]": Control(
        f"{FIRST_OF_CLAIM} requests.exactly.selectors", ON_SECOND
    ),
    "devices.request-decides-node[asks=second-request-one-short]": Control(
        f"{FIRST_OF_CLAIM} requests", ON_SECOND
    ),
    "devices.request-decides-node[asks=second-constraint]": Control(
        f"{FIRST_OF_CLAIM} constraints", ON_SECOND
    ),
}
