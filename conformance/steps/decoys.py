"""Puts a decoy first in each list of a manifest, to show up code that reads only a list's first item."""

from typing import Any

from conformance.api import manifests, objects
from conformance.api.kinds import Object
from conformance.steps.pod_manifests import PREFERRED

_KEY = "conformance.test/decoy"
_NO_NODE = {"matchExpressions": [{"key": _KEY, "operator": "Exists"}]}
_NO_POD = {"labelSelector": _NO_NODE, "topologyKey": objects.HOSTNAME}
# Every node has the same operating system, so this constraint is always met.
_EVEN = {"maxSkew": 1, "topologyKey": objects.OS, "whenUnsatisfiable": "DoNotSchedule"}
_DECOYS: dict[str, Any] = {
    "allowedTopologies": {"matchLabelExpressions": [{"key": objects.ZONE, "values": ["decoy"]}]},
    "containers": {"name": "decoy", "image": f"{manifests.PAUSE_IMAGE}-decoy"},
    "images": {"names": ["decoy"], "sizeBytes": 1},
    "initContainers": {"name": "init-decoy", "image": f"{manifests.PAUSE_IMAGE}-decoy"},
    "matchExpressions": {"key": _KEY, "operator": "DoesNotExist"},
    "nodeSelectorTerms": _NO_NODE,
    "taints": {"key": _KEY, "effect": "PreferNoSchedule"},
    "tolerations": {"key": f"{_KEY}-toleration", "operator": "Exists"},
    "topologySpreadConstraints": {**_EVEN, "labelSelector": _NO_NODE},
    "volumes": {"name": "decoy", "emptyDir": {}},
}


def with_decoys(item: Object, field: str = "") -> Object:
    """Return a copy of the manifest. No decoy makes a node fit a pod, or keeps it from fitting."""
    padded = {}
    for key, value in item.items():
        if isinstance(value, dict):
            value = with_decoys(value, key)
        elif value and isinstance(value, list):
            items = [with_decoys(each, key) if isinstance(each, dict) else each for each in value]
            value = [*filter(None, [_decoy(field, key, item, items[0])]), *items]
        padded[key] = value
    return padded


def _decoy(field: str, key: str, holder: Object, first: Any) -> Any:
    match field, key:
        case "podAffinity", objects.REQUIRED:
            # One pod has to match every term, so this term repeats the first over a wider topology.
            return {**first, "topologyKey": objects.OS}
        case "podAntiAffinity", objects.REQUIRED:
            return _NO_POD
        case "nodeAffinity", _ if key == PREFERRED:
            return {"weight": 1, "preference": _NO_NODE}
        case _ if key == PREFERRED:
            return {"weight": 1, "podAffinityTerm": _NO_POD}
        case "matchExpressions" | "matchLabelExpressions", "values":
            return "decoy" if holder.get("operator") not in ("Gt", "Lt") else None
        case _, "ports":
            # A pod with this decoy has the real port too, at the same address, so no new conflict arises.
            return {**first, "containerPort": first["hostPort"] + 1, "hostPort": first["hostPort"] + 1}
    return _DECOYS.get(key)
