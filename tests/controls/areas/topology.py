from tests.controls.control import NOT_REFUSED, ON_SECOND, STALLED, STUCK, Control, of_release

ANY_TOPOLOGY = "BlindTo StorageClass.allowedTopologies"
FIRST_VOLUME = "SeesOnlyFirst Pod.spec.volumes"

CONTROLS = {
    "topology.class-confines-selection[allows=both-keys]": Control(
        ANY_TOPOLOGY, "to be selected for node-2, but"
    ),
    "topology.allowed-node-wakes-pod[change=class-widened]": Control("BlindToUpdates StorageClass", STALLED),
    # The scheduler selects the first node, which the provisioner refuses.
    "topology.late-class-wakes-pod[refused_by=volume-binding]": Control(ANY_TOPOLOGY, STUCK),
    "topology.zone-label-confines-pod[labels=zone-and-region]": Control("Without VolumeZone", ON_SECOND),
    "topology.zone-filter-needs-no-prefilter": Control("BlindTo PersistentVolume.metadata.labels", ON_SECOND),
    "topology.matching-zone-wakes-pod[change=volume-relabelled]": Control(
        "BlindToUpdates PersistentVolume", STALLED
    ),
    "topology.migrated-volume-needs-driver-label[plugin=gce]": Control(
        "BlindTo CSINode.metadata.annotations", ON_SECOND
    ),
    "topology.unmigrated-volume-keeps-its-zone[because=no-annotation]": Control(
        "Without VolumeZone", ON_SECOND
    ),
    "topology.bound-pod-gets-zone-label": of_release("to be labelled with its zone, but"),
    "topology.undone-migration-wakes-pod": Control("BlindToUpdates CSINode", STALLED),
    "topology.selector-against-volume-waits": Control("Without VolumeBinding", f"pod-1 {NOT_REFUSED} bound"),
    "topology.statefulset-obeys-its-rule[policy=parallel,rule=affinity]": Control(
        "Without InterPodAffinity", "to use 1 of the nodes, but they used 2"
    ),
    "topology.every-bound-volume-confines-pod": Control(FIRST_VOLUME, f"by-second {ON_SECOND}"),
    "topology.every-zone-label-confines-pod": Control(FIRST_VOLUME, f"by-last {ON_SECOND}"),
    "topology.volume-affinity-by-node-name": of_release(f"user {ON_SECOND}"),
    "topology.volume-affinity-is-read-in-full": Control(
        "SeesOnlyFirst PersistentVolume.spec.nodeAffinity.required.nodeSelectorTerms",
        "by-term to be accepted by node-2, but it was refused",
    ),
}
