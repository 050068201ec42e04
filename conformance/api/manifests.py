"""Builders for the objects that the suite creates, and for the rules and containers in a pod's spec."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from datetime import UTC, datetime

from conformance.api import objects
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.images import Images

PAUSE_IMAGE = Images().pause


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def with_pods(item: Object, change: Callable[[Object], Object]) -> Object:
    """Return a copy of the object in which `change` was applied to the pod, or to every pod template."""
    if isinstance(spec := item.get("spec"), dict) and "containers" in spec:
        return change(item)
    return {
        key: with_pods(value, change) if isinstance(value, dict) else value for key, value in item.items()
    }


def merged(base: Object, changes: Mapping[str, object]) -> Object:
    """Return a copy of `base` with `changes` laid over it. Maps are merged, and any other value is replaced.

    Unlike in a JSON merge patch, a None is kept, so that two patches can be combined into one.
    """
    result = dict(base)
    for key, value in changes.items():
        old = result.get(key)
        result[key] = merged(old, value) if isinstance(old, dict) and isinstance(value, Mapping) else value
    return result


def template(name: str) -> Object:
    """Return a copy of an object in clusters/manifests.yaml."""
    return dict(deepcopy(cluster_data("manifests")[name]))


def undoing(item: Object, changes: Mapping[str, object]) -> Object:
    """Return the merge patch that restores `item` after `changes` have been applied to it."""
    return {
        key: undoing(item.get(key) or {}, value) if isinstance(value, Mapping) else item.get(key)
        for key, value in changes.items()
    }


def pod_spec(
    claims: Sequence[str] = (),
    main: Object | None = None,
    *,
    init: Sequence[Object] = (),
    containers: Sequence[Object] = (),
    device_claims: Sequence[str] = (),
    gated: bool = False,
) -> Object:
    """Return a pod spec. `main` holds extra fields for the pod's main container."""
    mounts = [{"name": claim, "mountPath": f"/{claim}"} for claim in claims]
    main = {"name": "main", "image": PAUSE_IMAGE, "volumeMounts": mounts, **(main or {})}
    return {
        "containers": [main, *numbered("extra", containers)],
        "initContainers": numbered("init", init),
        "volumes": [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims],
        "resourceClaims": [{"name": claim, "resourceClaimName": claim} for claim in device_claims],
        "schedulingGates": [{"name": "conformance.test/gate"}] if gated else [],
    }


def claim(name: str, storage_class: str, size: str, mode: str = "ReadWriteOnce") -> Object:
    return {
        "metadata": {"name": name},
        "spec": {
            "storageClassName": storage_class,
            "accessModes": [mode],
            "resources": {"requests": {"storage": size}},
        },
    }


def csi_volume(name: str, storage_class: str, size: str, driver: str, topology: Mapping[str, str]) -> Object:
    spec: Object = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
        "csi": {"driver": driver, "volumeHandle": name},
    }
    if topology:
        expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in topology.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}
    return {"metadata": {"name": name}, "spec": spec}


def csi_node_driver(driver: str, node: str, topology_key: str, limit: int | None) -> Object:
    entry = {"name": driver, "nodeID": node, "topologyKeys": [topology_key]}
    return entry if limit is None else {**entry, "allocatable": {"count": limit}}


def claim_reference(item: Object) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "namespace": item["metadata"]["namespace"],
        "name": objects.name(item),
        "uid": objects.uid(item),
    }


def priority_class(name: str, value: int, preempts: bool) -> Object:
    policy = "PreemptLowerPriority" if preempts else "Never"
    return {"metadata": {"name": name}, "value": value, "preemptionPolicy": policy}


def denial(name: str, namespace: str, resources: Sequence[str], condition: str) -> Object:
    """Return a ValidatingWebhookConfiguration that denies requests that match the CEL `condition`."""
    webhook = template("denying_webhook")
    webhook["clientConfig"]["service"]["namespace"], webhook["rules"][0]["resources"] = namespace, resources
    webhook["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    webhook["matchConditions"] = [{"name": "denied", "expression": condition}]
    return {"metadata": {"name": name}, "webhooks": [webhook]}


def device_class(name: str) -> Object:
    """Return a DeviceClass that matches the devices of `device_slice`."""
    selector = {"cel": {"expression": f'device.driver == "{device_driver(name)}"'}}
    return {"metadata": {"name": name}, "spec": {"selectors": [selector]}}


def device_slice(name: str, of_class: str, node: str, spec: Object) -> Object:
    """Return a ResourceSlice that by default is the only slice of a pool named after its node."""
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    own = {"driver": device_driver(of_class), "nodeName": node, "pool": pool}
    return {"metadata": {"name": name}, "spec": merged(own, spec)}


def device_claim_spec(
    of_class: str, requests: Sequence[Object], constraints: Sequence[Object] = ()
) -> Object:
    """Return a ResourceClaim's spec. Each request has the fields of `exactly`, or has `firstAvailable`."""

    def completed(request: Object) -> Object:
        if "firstAvailable" not in request:
            return {"exactly": {"deviceClassName": of_class, **request}}
        choices = [{"deviceClassName": of_class, **each} for each in request["firstAvailable"]]
        return {"firstAvailable": numbered("choice", choices)}

    own = numbered("request", [completed(each) for each in requests or [{}]])
    return {"devices": {"requests": own, "constraints": list(constraints)}}


def numbered(stem: str, items: Sequence[Object]) -> list[Object]:
    return [{"name": f"{stem}-{number}", **each} for number, each in enumerate(items, 1)]


def device_driver(of_class: str) -> str:
    return f"{of_class}.conformance.test"


def spread(labels: Mapping[str, str], *, match_label_keys: Sequence[str] = ()) -> Object:
    """Return pod spec fields that spread the pods with these labels over zones, with a maxSkew of 1."""
    constraint = {
        "maxSkew": 1,
        "topologyKey": objects.ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": dict(labels)},
        "matchLabelKeys": list(match_label_keys),
    }
    return {"topologySpreadConstraints": [constraint]}


def affinity(labels: Mapping[str, str]) -> Object:
    """Return a required podAffinity: the node must have a pod with these labels."""
    return {"affinity": {"podAffinity": _same_node_as(labels)}}


def anti_affinity(labels: Mapping[str, str]) -> Object:
    """Return a required podAntiAffinity: the node must have no pod with these labels."""
    return {"affinity": {"podAntiAffinity": _same_node_as(labels)}}


def prefers(node: object) -> Object:
    """Return a preferred nodeAffinity for this node, with the highest weight so that it decides scoring."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [str(node)]}]}
    preferred = [{"weight": 100, "preference": term}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}


def container(requests: Mapping[str, str] | None = None, *, host_port: int | None = None) -> Object:
    """Return a container for the `init` or `containers` argument of `world.pod`, which names it."""
    requests = dict(requests or {})
    # Extended resources and huge pages cannot be overcommitted, so the API server requires their limits.
    limits = {name: requests[name] for name in requests if "/" in name or name.startswith("hugepages-")}
    ports = [{"containerPort": host_port, "hostPort": host_port}] if host_port else []
    resources = {"requests": requests, "limits": limits} if requests else {}
    return {"image": PAUSE_IMAGE, "resources": resources, "ports": ports}


def sidecar(requests: Mapping[str, str] | None = None, *, host_port: int | None = None) -> Object:
    """Return a sidecar: an init container with restartPolicy Always, for the `init` of `world.pod`."""
    return {**container(requests, host_port=host_port), "restartPolicy": "Always"}


def _same_node_as(labels: Mapping[str, str]) -> Object:
    return {
        objects.REQUIRED: [{"topologyKey": objects.HOSTNAME, "labelSelector": {"matchLabels": dict(labels)}}]
    }
