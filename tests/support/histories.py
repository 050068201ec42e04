"""Writing histories by hand."""

import itertools

from conformance import container
from conformance.api import manifests, objects

_versions = itertools.count(1)


def change(kind, item, how="MODIFIED"):
    metadata = {"uid": f"{kind}/{objects.name(item)}", "resourceVersion": str(next(_versions))}
    item = manifests.merged(item, {"metadata": metadata})
    return {"type": "change", "t": 0, "kind": kind, "change": how, "object": item}


def node(name, cpu="4"):
    room = {"allocatable": {"cpu": cpu, "pods": "110"}}
    return change("Node", {"metadata": {"name": name, "labels": {"at": name}}, "spec": {}, "status": room})


def pod(name, on=None, claims=(), cpu=0, how="MODIFIED", **status):
    spec = manifests.pod_spec(claims, container({"cpu": f"{cpu * 1000}m"} if cpu else {})) | {"nodeName": on}
    return change("Pod", {"metadata": {"name": name}, "spec": spec, "status": status}, how)


def scheduled(name, on, **fields):
    return [pod(name, how="ADDED", **fields), pod(name, on, **fields)]


def claim(name, volume=None, complete=True, how="MODIFIED"):
    annotations = {objects.BIND_COMPLETED: "yes"} if volume and complete else {}
    item = {"metadata": {"name": name, "annotations": annotations}, "spec": {"volumeName": volume}}
    return change("PersistentVolumeClaim", item, how)


def volume(name, on, how="ADDED"):
    item = manifests.csi_volume(name, "class", "6", "driver", {"at": on})
    item["metadata"]["annotations"] = {objects.PROVISIONED_BY: "driver"}
    return change("PersistentVolume", item, how)


def shared_volume(name):
    return change(
        "PersistentVolume", {"metadata": {"name": name}, "spec": {"accessModes": ["ReadWriteMany"]}}
    )


def attachment(volume, on, how="ADDED", detaching=False):
    metadata = {"name": f"{volume}-{on}", **({"deletionTimestamp": "now"} if detaching else {})}
    spec = {"nodeName": on, "source": {"persistentVolumeName": volume}}
    return change("VolumeAttachment", {"metadata": metadata, "spec": spec, "status": {"attached": True}}, how)


def entry(entry_type, **fields):
    return {"type": entry_type, "t": 0, **fields}
