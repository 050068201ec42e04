"""Creating a snapshot's objects in a cluster whose controllers are stopped, so that they stay as they are."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from http import HTTPStatus

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Kind, Object
from conformance.base.data import cluster_data
from conformance.explore.snapshot.reading import Snapshot
from conformance.explore.snapshot.workloads import NextPod

RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")
LOADED = (
    *(kinds.NAMESPACE, kinds.SERVICE_ACCOUNT, RUNTIME_CLASS, kinds.NODE, kinds.CSI_NODE, kinds.CSI_DRIVER),
    *(kinds.STORAGE_CLASS, kinds.CAPACITY, kinds.VOLUME, kinds.CLAIM, kinds.ATTACHMENT, kinds.POD),
)
_WRITERS = 8
_REFUSED = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)


def to_load(snapshot: Snapshot, workloads: Sequence[NextPod]) -> dict[Kind, list[Object]]:
    """With what they need and the snapshot lacks."""
    items = {kind: list(snapshot[kind.name]) for kind in LOADED}
    pods = [*items[kinds.POD], *(each.pod for each in workloads)]
    items[kinds.POD] = [
        as_created(each)
        for each in items[kinds.POD]
        if objects.bound_node(each) and not objects.has_ended(each)
    ]
    items[kinds.CLAIM] += (claim for each in workloads for claim in each.claims)
    items[kinds.VOLUME] = list(map(_with_source, items[kinds.VOLUME]))
    items[kinds.ATTACHMENT] = [each for each in items[kinds.ATTACHMENT] if each["spec"].get("source")]
    runtimes = {
        name: {
            "metadata": {"name": name},
            "handler": "fake",
            "overhead": {"podFixed": pod["spec"].get("overhead")},
        }
        for pod in sorted(pods, key=lambda each: "overhead" in each["spec"])
        if (name := pod["spec"].get("runtimeClassName"))
    }
    items[RUNTIME_CLASS] = list(
        (runtimes | {objects.name(each): each for each in items[RUNTIME_CLASS]}).values()
    )
    labels: dict[str, dict[str, str]] = {
        objects.namespace(each) or "default": {}
        for each in (*pods, *items[kinds.CLAIM], *items[kinds.CAPACITY])
    }
    for each in items[kinds.NAMESPACE]:
        # Pods have lost their security contexts.
        labels[objects.name(each)] = {
            k: v for k, v in objects.labels(each).items() if not k.startswith("pod-security.")
        }
    items[kinds.NAMESPACE] = [{"metadata": {"name": name, "labels": own}} for name, own in labels.items()]
    items[kinds.SERVICE_ACCOUNT] = [{"metadata": {"name": "default", "namespace": name}} for name in labels]
    return items


def load(client: Client, items: dict[Kind, list[Object]]) -> Iterator[str]:
    """A sentence for each object that the API server refuses."""
    with ThreadPoolExecutor(_WRITERS, "load") as writers:
        for kind, own in items.items():
            yield from filter(None, writers.map(partial(_create, client, kind), own))


def as_created(pod: Object) -> Object:
    """Without what the API server adds, and would refuse to be sent."""
    spec = {
        key: value
        for key, value in deepcopy(pod["spec"]).items()
        if key not in ("overhead", "resourceClaims")
    }
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        container["image"] = manifests.PAUSE_IMAGE
    for term in _pod_terms(spec):
        keys = {*(term.get("matchLabelKeys") or ()), *(term.get("mismatchLabelKeys") or ())}
        if keys and (selector := term.get("labelSelector")):
            selector["matchExpressions"] = [
                e for e in selector.get("matchExpressions") or () if e["key"] not in keys
            ]
    for volume in spec.get("volumes", ()):
        # The new pod would not own the claim.
        if volume.pop("ephemeral", None):
            volume["persistentVolumeClaim"] = {"claimName": f"{objects.name(pod)}-{volume['name']}"}
    return {**pod, "spec": spec}


def _pod_terms(value: object) -> Iterator[Object]:
    if isinstance(value, dict) and "topologyKey" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _pod_terms(each)


def _with_source(volume: Object) -> Object:
    """To the scheduler, all other sources are alike."""
    has_source = volume["spec"].keys() & {"csi", *cluster_data("snapshot")["parts"]["disks"]}
    return volume if has_source else manifests.merged(volume, {"spec": {"hostPath": {"path": "/fake"}}})


def _create(client: Client, kind: Kind, item: Object) -> str | None:
    metadata = {key: item["metadata"].get(key) for key in ("name", "labels", "annotations")}
    namespace, name = objects.namespace(item) or "default", objects.name(item)
    path = kind.path(namespace, name)
    try:
        # A release drops the fields that it does not know.
        created = client.request(
            "POST", kind.path(namespace), {**item, "metadata": metadata}, {"fieldValidation": "Ignore"}
        )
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
            return f"{kind.name} {f'{namespace}/' * kind.namespaced}{name} was refused: {error.message}"
        else:
            raise
    return None
