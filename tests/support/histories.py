"""Writing histories by hand."""

import itertools

from conformance import container
from conformance.api import manifests, objects

_versions = itertools.count(1)


def change(kind, item, how="MODIFIED"):
    metadata = {"uid": f"{kind}/{objects.name(item)}", "resourceVersion": str(next(_versions))}
    item = manifests.merged(item, {"metadata": metadata})
    return {"type": "change", "t": 0, "kind": kind, "change": how, "object": item}


def node(name, cpu="4", how="MODIFIED"):
    room = {"allocatable": {"cpu": cpu, "pods": "110"}}
    item = {"metadata": {"name": name, "labels": {"at": name}}, "spec": {}, "status": room}
    return change("Node", item, how)


def csi_node(name, limit, driver="driver"):
    drivers = [manifests.csi_node_driver(driver, name, "at", limit)]
    return change("CSINode", {"metadata": {"name": name}, "spec": {"drivers": drivers}})


def pod(name, on=None, claims=(), cpu=0, how="MODIFIED", spec=None, **status):
    usual = manifests.pod_spec(claims, container({"cpu": f"{cpu * 1000}m"} if cpu else {}))
    spec = usual | {"nodeName": on, **(spec or {})}
    return change("Pod", {"metadata": {"name": name}, "spec": spec, "status": status}, how)


def listening(**port):
    return {"containers": [{"name": "main", "ports": [{"hostPort": 80, **port}]}]}


def scheduled(name, on, **fields):
    return [pod(name, how="ADDED", **fields), pod(name, on, **fields)]


def claim(name, volume=None, complete=True, how="MODIFIED", mode=None):
    annotations = {objects.BIND_COMPLETED: "yes"} if volume and complete else {}
    item = {"metadata": {"name": name, "annotations": annotations}, "spec": {"volumeName": volume}}
    if mode:
        item["spec"]["accessModes"] = [mode]
    return change("PersistentVolumeClaim", item, how)


def volume(name, on, how="ADDED", is_provisioned=True):
    item = manifests.csi_volume(name, "class", "6", "driver", {"at": on})
    item["metadata"]["annotations"] = {objects.PROVISIONED_BY: "driver"} if is_provisioned else {}
    return change("PersistentVolume", item, how)


def shared_volume(name):
    return change(
        "PersistentVolume", {"metadata": {"name": name}, "spec": {"accessModes": ["ReadWriteMany"]}}
    )


def attachment(volume, on, how="ADDED", detaching=False):
    metadata = {"name": f"{volume}-{on}", **({"deletionTimestamp": "now"} if detaching else {})}
    spec = {"nodeName": on, "source": {"persistentVolumeName": volume}}
    return change("VolumeAttachment", {"metadata": metadata, "spec": spec, "status": {"attached": True}}, how)


def device_slice(cores=0, how="ADDED", **devices):
    spec = {
        "driver": "driver",
        "pool": {"name": "pool", "generation": 1},
        "devices": [{"name": name, **fields} for name, fields in devices.items()],
        "sharedCounters": [{"name": "set", "counters": {"cores": {"value": str(cores)}}}],
    }
    return change("ResourceSlice", {"metadata": {"name": "slice"}, "spec": spec}, how)


def allocation(name, *devices, how="MODIFIED", **fields):
    results = [{"driver": "driver", "pool": "pool", "device": each, **fields} for each in devices]
    status = {"allocation": {"devices": {"results": results}}} if devices else {}
    return change("ResourceClaim", {"metadata": {"name": name}, "spec": {}, "status": status}, how)


def interleavings(history):
    """The watch of any kind may lag behind any other."""
    kinds = sorted({each["kind"] for each in history if "kind" in each})
    if any(each["type"] == "component" for each in history):
        return [history]
    return [
        sorted(history, key=lambda each: order.index(each["kind"]) if "kind" in each else -1)
        for order in itertools.permutations(kinds)
    ]


def entry(entry_type, **fields):
    return {"type": entry_type, "t": 0, **fields}
