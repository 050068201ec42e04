"""Builds pieces of a pod's spec: placement rules and containers."""

from collections.abc import Mapping, Sequence

from conformance.api.kinds import Object
from conformance.api.manifests import PAUSE_IMAGE
from conformance.api.objects import HOSTNAME, REQUIRED, ZONE


def spread(labels: Mapping[str, str], *, match_label_keys: Sequence[str] = ()) -> Object:
    """Return a rule that spreads pods with these labels over zones, with a skew of at most one."""
    constraint = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": dict(labels)},
        "matchLabelKeys": list(match_label_keys),
    }
    return {"topologySpreadConstraints": [constraint]}


def affinity(labels: Mapping[str, str]) -> Object:
    """Return a rule that requires a node which has a pod with these labels."""
    return {"affinity": {"podAffinity": _same_node_as(labels)}}


def anti_affinity(labels: Mapping[str, str]) -> Object:
    """Return a rule that forbids any node which has a pod with these labels."""
    return {"affinity": {"podAntiAffinity": _same_node_as(labels)}}


def prefers(node: object) -> Object:
    """Return a strong preference for this node, so that scoring cannot explain any other placement."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [str(node)]}]}
    preferred = [{"weight": 100, "preference": term}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}


def container(requests: Mapping[str, str] | None = None, *, host_port: int | None = None) -> Object:
    """Return a container for a pod's `init` or `containers`. The pod gives it a name."""
    requests = dict(requests or {})
    # Extended resources and huge pages cannot be overcommitted, so the API server requires their limits.
    limits = {
        name: amount for name, amount in requests.items() if "/" in name or name.startswith("hugepages-")
    }
    ports = [{"containerPort": host_port, "hostPort": host_port}] if host_port else []
    resources = {"requests": requests, "limits": limits} if requests else {}
    return {"image": PAUSE_IMAGE, "resources": resources, "ports": ports}


def sidecar(requests: Mapping[str, str] | None = None, *, host_port: int | None = None) -> Object:
    """Return a container for a pod's `init` that keeps running beside the later ones."""
    return {**container(requests, host_port=host_port), "restartPolicy": "Always"}


def _same_node_as(labels: Mapping[str, str]) -> Object:
    return {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": dict(labels)}}]}
