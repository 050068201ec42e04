"""Pieces of a pod's spec: placement rules, and containers."""

from collections.abc import Mapping, Sequence

from conformance.api.kinds import Object
from conformance.api.manifests import PAUSE_IMAGE
from conformance.api.objects import HOSTNAME, REQUIRED, ZONE


def spread(labels: Mapping[str, str], *, match_label_keys: Sequence[str] = ()) -> Object:
    """Pods with these labels may differ between zones by one."""
    constraint = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": dict(labels)},
        "matchLabelKeys": list(match_label_keys),
    }
    return {"topologySpreadConstraints": [constraint]}


def affinity(labels: Mapping[str, str]) -> Object:
    """Only on a node that has a pod with these labels."""
    return {"affinity": {"podAffinity": _same_node_as(labels)}}


def anti_affinity(labels: Mapping[str, str]) -> Object:
    """Never on a node that has a pod with these labels."""
    return {"affinity": {"podAntiAffinity": _same_node_as(labels)}}


def prefers(node: object) -> Object:
    """On this node if at all possible, so that going elsewhere cannot be put down to scoring."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [str(node)]}]}
    preferred = [{"weight": 100, "preference": term}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}


def container(requests: Mapping[str, str] | None = None, *, host_port: int | None = None) -> Object:
    """For a pod's `init` or `containers`, which give it its name."""
    requests = dict(requests or {})
    # These cannot be overcommitted, so the API server wants their limit.
    limits = {
        name: amount for name, amount in requests.items() if "/" in name or name.startswith("hugepages-")
    }
    ports = [{"containerPort": host_port, "hostPort": host_port}] if host_port else []
    resources = {"requests": requests, "limits": limits} if requests else {}
    return {"image": PAUSE_IMAGE, "resources": resources, "ports": ports}


def sidecar(requests: Mapping[str, str] | None = None, *, host_port: int | None = None) -> Object:
    """For a pod's `init`: a container that goes on running beside the later ones."""
    return {**container(requests, host_port=host_port), "restartPolicy": "Always"}


def _same_node_as(labels: Mapping[str, str]) -> Object:
    return {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": dict(labels)}}]}
