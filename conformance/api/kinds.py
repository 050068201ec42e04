"""The kinds of object that the suite uses, and where the API serves them."""

from dataclasses import dataclass
from typing import Any

Object = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str
    plural: str
    namespaced: bool = False

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        """Return the URL path of an object or a list. A name may be written as namespace/name."""
        if name and "/" in name:
            namespace, name = name.split("/", 1)
        scope = f"/namespaces/{namespace}" if self.namespaced and namespace else ""
        return f"{group_path(self.api_version)}{scope}/{self.plural}" + (f"/{name}" if name else "")

    def path_of(self, item: Object) -> str:
        return self.path(item["metadata"].get("namespace"), item["metadata"]["name"])


def group_path(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"


_STORAGE = "storage.k8s.io/v1"

POD = Kind("Pod", "v1", "pods", namespaced=True)
CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", namespaced=True)
VOLUME = Kind("PersistentVolume", "v1", "persistentvolumes")
NODE = Kind("Node", "v1", "nodes")
EVENT = Kind("Event", "v1", "events", namespaced=True)
NAMESPACE = Kind("Namespace", "v1", "namespaces")
ATTACHMENT = Kind("VolumeAttachment", _STORAGE, "volumeattachments")
CAPACITY = Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", namespaced=True)
CSI_DRIVER = Kind("CSIDriver", _STORAGE, "csidrivers")
CSI_NODE = Kind("CSINode", _STORAGE, "csinodes")
STORAGE_CLASS = Kind("StorageClass", _STORAGE, "storageclasses")
PRIORITY_CLASS = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses")
RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")
SERVICE_ACCOUNT = Kind("ServiceAccount", "v1", "serviceaccounts", namespaced=True)
LEASE = Kind("Lease", "coordination.k8s.io/v1", "leases", namespaced=True)
DAEMON_SET = Kind("DaemonSet", "apps/v1", "daemonsets", namespaced=True)
CONFIG_MAP = Kind("ConfigMap", "v1", "configmaps", namespaced=True)
SERVICE = Kind("Service", "v1", "services", namespaced=True)
SECRET = Kind("Secret", "v1", "secrets", namespaced=True)
DEVICE_CLAIM = Kind("ResourceClaim", "resource.k8s.io/v1", "resourceclaims", namespaced=True)
DEVICE_TEMPLATE = Kind(
    "ResourceClaimTemplate", "resource.k8s.io/v1", "resourceclaimtemplates", namespaced=True
)
DEVICE_CLASS = Kind("DeviceClass", "resource.k8s.io/v1", "deviceclasses")
DEVICE_SLICE = Kind("ResourceSlice", "resource.k8s.io/v1", "resourceslices")
DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments", namespaced=True)
REPLICA_SET = Kind("ReplicaSet", "apps/v1", "replicasets", namespaced=True)
STATEFUL_SET = Kind("StatefulSet", "apps/v1", "statefulsets", namespaced=True)
REVISION = Kind("ControllerRevision", "apps/v1", "controllerrevisions", namespaced=True)
BUDGET = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", namespaced=True)
JOB = Kind("Job", "batch/v1", "jobs", namespaced=True)
WEBHOOK = Kind(
    "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"
)
