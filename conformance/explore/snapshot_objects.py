"""Creates a snapshot's objects in a cluster whose controllers are stopped, so that nothing changes them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

import orjson

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Kind, Object
from conformance.base.data import cluster_data
from conformance.workloads.grouping import NextPod, is_running, namespace_of, pod_terms
from conformance.workloads.reading import RUNTIME_CLASS, Snapshot

_LOADED = (
    *(kinds.NAMESPACE, kinds.SERVICE_ACCOUNT, RUNTIME_CLASS, kinds.NODE, kinds.CSI_NODE, kinds.CSI_DRIVER),
    *(kinds.STORAGE_CLASS, kinds.CAPACITY, kinds.VOLUME, kinds.CLAIM, kinds.ATTACHMENT, kinds.POD),
)
_WRITERS = 8
_BATCH = 2000
_REFUSED = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)


def to_load(snapshot: Snapshot, workloads: Sequence[NextPod]) -> dict[Kind, list[Object]]:
    """Return the objects to create, with the namespaces, ServiceAccounts and RuntimeClasses they need."""
    items = {kind: list(snapshot[kind.name]) for kind in _LOADED}
    pods = [*items[kinds.POD], *(each.pod for each in workloads)]
    items[kinds.POD] = list(filter(is_running, items[kinds.POD]))
    for pod in pods:
        # Call this only to detect a malformed pod early. Keeping its results would take most of the memory.
        as_created(pod)
    items[kinds.CLAIM] += (claim for each in workloads for claim in each.claims)
    sources = {"csi", *cluster_data("snapshot")["parts"]["disks"]}
    for index, volume in enumerate(items[kinds.VOLUME]):
        # Other volume sources were dropped on reading. The scheduler treats them like a hostPath.
        if sources.isdisjoint(volume["spec"]):
            items[kinds.VOLUME][index] = manifests.merged(volume, {"spec": {"hostPath": {"path": "/fake"}}})
    items[kinds.ATTACHMENT] = [each for each in items[kinds.ATTACHMENT] if each["spec"].get("source")]
    runtimes: dict[str, Object] = {}
    for spec in sorted((each["spec"] for each in pods), key=lambda each: "overhead" in each):
        if name := spec.get("runtimeClassName"):
            overhead = {"podFixed": spec.get("overhead")}
            runtimes[name] = {"metadata": {"name": name}, "handler": "fake", "overhead": overhead}
    runtimes |= {objects.name(each): each for each in items[RUNTIME_CLASS]}
    items[RUNTIME_CLASS] = list(runtimes.values())
    namespaced = (*pods, *items[kinds.CLAIM], *items[kinds.CAPACITY])
    labels: dict[str, Object] = {namespace_of(each): {} for each in namespaced}
    for each in items[kinds.NAMESPACE]:
        # The pods' security contexts were dropped on reading, so Pod Security admission would refuse them.
        own = {key: text for key, text in objects.labels(each).items() if not key.startswith("pod-security.")}
        labels[objects.name(each)] = own
    items[kinds.NAMESPACE] = [{"metadata": {"name": name, "labels": own}} for name, own in labels.items()]
    items[kinds.SERVICE_ACCOUNT] = [{"metadata": {"name": "default", "namespace": name}} for name in labels]
    return items


def load(client: Client, items: dict[Kind, list[Object]]) -> dict[str, str]:
    """Create the objects. Return the API server's message for each that it refuses, by kind and name."""
    refused: dict[str, str] = {}
    with ThreadPoolExecutor(_WRITERS, "load") as writers:
        for kind, own in items.items():
            for at in range(0, len(own), _BATCH):
                results = writers.map(partial(_create, client, kind), own[at : at + _BATCH])
                refused.update(filter(None, results))
    return refused


def remove(client: Client, pods: Sequence[Object]) -> None:
    paths = (kinds.POD.path(namespace_of(each), objects.name(each)) for each in pods)
    with ThreadPoolExecutor(_WRITERS, "remove") as writers:
        list(writers.map(partial(client.delete, gracePeriodSeconds=0), paths))


def as_created(pod: Object) -> Object:
    """Return the pod without the fields that the API server adds itself, and refuses in a new pod."""
    spec = orjson.loads(orjson.dumps(pod["spec"]))
    for key in ("overhead", "resourceClaims", "schedulingGroup", "workloadRef"):
        spec.pop(key, None)
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        container["image"] = manifests.PAUSE_IMAGE
    for term in pod_terms(spec):
        keys = {*(term.get("matchLabelKeys") or ()), *(term.get("mismatchLabelKeys") or ())}
        if keys and (selector := term.get("labelSelector")):
            expressions = selector.get("matchExpressions") or ()
            selector["matchExpressions"] = [each for each in expressions if each["key"] not in keys]
    for volume in spec.get("volumes", ()):
        # A snapshot does not keep which image a volume has, so it becomes an emptyDir.
        volume.pop("image", None)
        # The scheduler would refuse an ephemeral volume whose claim has another owner than this copy.
        if volume.pop("ephemeral", None):
            volume["persistentVolumeClaim"] = {"claimName": f"{objects.name(pod)}-{volume['name']}"}
    return {**pod, "spec": spec}


def _create(client: Client, kind: Kind, item: Object) -> tuple[str, str] | None:
    if kind == kinds.POD:
        item = as_created(item)
    metadata = {key: item["metadata"].get(key) for key in ("name", "labels", "annotations")}
    namespace, name = namespace_of(item), objects.name(item)
    path, body = kind.path(namespace, name), {**item, "metadata": metadata}
    try:
        # Let an older API server drop the fields that it does not know.
        created = client.request("POST", kind.path(namespace), body, {"fieldValidation": "Ignore"})
        if kind == kinds.NODE and created["spec"].get("taints") != item["spec"].get("taints"):
            client.patch(path, {"spec": {"taints": item["spec"].get("taints")}})
        if kind == kinds.VOLUME and objects.phase(item) not in (None, "Bound"):
            client.patch(f"{path}/status", {"status": item["status"]})
        if kind == kinds.POD and objects.is_terminating(item):
            client.delete(path)
    except ApiError as error:
        if error.status == HTTPStatus.CONFLICT:
            client.patch(path, {"metadata": metadata})
        elif error.status in _REFUSED:
            return f"{kind.name} {f'{namespace}/{name}' if kind.namespaced else name}", error.message
        else:
            raise
    return None
