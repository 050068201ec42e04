"""Reads the fields that the suite needs from API objects."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from conformance.api.kinds import Object

SYSTEM = "kube-system"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
MIRROR = "kubernetes.io/config.mirror"
MANAGED_ATTACH = "volumes.kubernetes.io/controller-managed-attach-detach"
NODE_LEASES = "kube-node-lease"
HOSTNAME = "kubernetes.io/hostname"
OS = "kubernetes.io/os"
TOUCHED = "conformance.test/touched"
"""An annotation that the suite writes only to make an object change."""
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RUN = "conformance.test/run"
"""The label of every object that a run creates on a cluster with real nodes."""
FIELD_MANAGER_PREFIX = "conformance-"
CHANGED_BY = "conformance.test/changed-by"
"""The label of a real node that a run has changed."""
UNDO = "conformance.test/undo"
"""The annotation of a real node that a run has changed. It holds a merge patch that undoes the changes."""

_PROVISIONERS = ("volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")
Resources = dict[str, Decimal]


def name(item: Object) -> str:
    return str(item["metadata"]["name"])


def namespace(item: Object) -> str:
    return str(item["metadata"].get("namespace") or "")


def uid(item: Object) -> str:
    return str(item["metadata"]["uid"])


def version(item: Object) -> int:
    return int(item["metadata"]["resourceVersion"])


def labels(item: Object) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def annotations(item: Object) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def controller(item: Object) -> str | None:
    """Return the kind of the object's controller, if it has one."""
    owners = item["metadata"].get("ownerReferences") or []
    return next((owner["kind"] for owner in owners if owner.get("controller")), None)


def is_terminating(item: Object) -> bool:
    return "deletionTimestamp" in item["metadata"]


def phase(item: Object) -> str | None:
    return item.get("status", {}).get("phase") or None


def has_ended(pod: Object) -> bool:
    return phase(pod) in ("Succeeded", "Failed")


def holds(item: Object, condition_type: str) -> bool:
    return (condition(item, condition_type) or {}).get("status") == "True"


def is_available(pod: Object) -> bool:
    return holds(pod, "Ready") and not is_terminating(pod)


def is_open(node: Object) -> bool:
    """Tell whether a pod with no tolerations can be scheduled on the node."""
    repels = any(taint["effect"] != "PreferNoSchedule" for taint in node["spec"].get("taints", []))
    return holds(node, "Ready") and not (repels or node["spec"].get("unschedulable"))


def bound_node(pod: Object) -> str | None:
    return pod["spec"].get("nodeName") or None


def nominated_node(pod: Object) -> str | None:
    return pod.get("status", {}).get("nominatedNodeName") or None


def condition(item: Object, condition_type: str) -> Object | None:
    conditions: list[Object] = item.get("status", {}).get("conditions") or []
    return next((entry for entry in conditions if entry["type"] == condition_type), None)


def unscheduled_reason(pod: Object) -> str | None:
    """Return the reason of the pod's PodScheduled condition if that is False, and otherwise None."""
    scheduled = condition(pod, "PodScheduled")
    return scheduled.get("reason") if scheduled and scheduled["status"] == "False" else None


def claim_names(pod: Object) -> list[str]:
    names = []
    for volume in pod["spec"].get("volumes") or []:
        if "persistentVolumeClaim" in volume:
            names.append(volume["persistentVolumeClaim"]["claimName"])
        elif "ephemeral" in volume:
            names.append(f"{name(pod)}-{volume['name']}")
    return names


def selected_node(claim: Object) -> str | None:
    return annotations(claim).get(SELECTED_NODE) or None


def asked_provisioner(claim: Object) -> str | None:
    return next(filter(None, map(annotations(claim).get, _PROVISIONERS)), None)


def bound_volume(claim: Object) -> str | None:
    """Return a PVC's volumeName, but only once the PVC has the bind-completed annotation."""
    return (claim["spec"].get("volumeName") or None) if BIND_COMPLETED in annotations(claim) else None


def reserved_for(volume: Object) -> str | None:
    """Return the name of the PVC in a PersistentVolume's claimRef."""
    return volume["spec"].get("claimRef", {}).get("name") or None


def node_affinity(volume: Object) -> Object | None:
    return volume["spec"].get("nodeAffinity", {}).get("required") or None


def claim_namespace(volume: Object) -> str:
    return str(volume["spec"].get("claimRef", {}).get("namespace", ""))


def is_attached(attachment: Object) -> bool:
    return bool(attachment.get("status", {}).get("attached"))


def attached_volume(attachment: Object) -> str:
    """Return a VolumeAttachment's PersistentVolume name, or its own name if the volume is inline."""
    return attachment["spec"]["source"].get("persistentVolumeName") or name(attachment)


def name_on_node(volume: Object) -> str:
    """Return the name that a CSI volume has in a node's volumesAttached and volumesInUse."""
    source = volume["spec"]["csi"]
    return f"kubernetes.io/csi/{source['driver']}^{source['volumeHandle']}"


def attachment_name(handle: str, driver: str, node: str) -> str:
    """Return the name that the attach/detach controller gives to a volume's VolumeAttachment."""
    return f"csi-{hashlib.sha256(f'{handle}{driver}{node}'.encode()).hexdigest()}"


def volumes_attached(node: Object) -> set[str]:
    return {each["name"] for each in node.get("status", {}).get("volumesAttached") or []}


def volumes_in_use(node: Object) -> set[str]:
    return set(node.get("status", {}).get("volumesInUse") or [])


@lru_cache(maxsize=1024)
def quantity(text: str | int) -> Decimal:
    # Imported here because it takes 0.3 s, which `--help` and `list` should not pay.
    from kubernetes.utils.quantity import parse_quantity

    return Decimal(parse_quantity(text))


def is_made_by(item: Object, run: str) -> bool:
    """Tell whether this run created the object. Operators copy labels, so check managedFields too."""
    managers = (entry.get("manager") for entry in item["metadata"].get("managedFields") or [])
    return labels(item).get(RUN) == run and FIELD_MANAGER_PREFIX + run in managers


def free_volumes(volumes: Iterable[Object], storage_class: str) -> list[str]:
    """Return the names of the PersistentVolumes of this StorageClass that have no claimRef."""
    return [
        name(volume)
        for volume in volumes
        if volume["spec"].get("storageClassName") == storage_class and not volume["spec"].get("claimRef")
    ]


def pod_requests(pod: Object) -> Resources:
    """Return the non-zero requests and `pods: 1`, counting init containers, sidecars and overhead."""
    spec = pod["spec"]
    running: Resources = defaultdict(Decimal)
    peak: Resources = defaultdict(Decimal)
    for container in spec.get("initContainers") or []:
        for name, amount in _requests(container).items():
            peak[name] = max(peak[name], running[name] + amount)
            if container.get("restartPolicy") == "Always":
                running[name] += amount
    for container in spec["containers"]:
        for name, amount in _requests(container).items():
            running[name] += amount
    total = {name: max(running[name], peak[name]) for name in {*running, *peak}} | _requests(spec)
    for name, amount in (spec.get("overhead") or {}).items():
        total[name] = total.get(name, Decimal()) + quantity(amount)
    return {name: amount for name, amount in total.items() if amount} | {"pods": Decimal(1)}


def _requests(holder: Object) -> Resources:
    return {name: quantity(text) for name, text in holder.get("resources", {}).get("requests", {}).items()}
