"""Builds a pod's manifest from the fields (traits) of a step. Other kinds reuse the selector helpers."""

from collections.abc import Sequence

from conformance.api import manifests, objects
from conformance.api.kinds import Object
from conformance.steps.traits import Traits

_OURS = "conformance.test/"
KEEP = [f"{_OURS}keep"]
MIGRATED = "ebs.csi.aws.com"
WIDGET = f"{_OURS}widget"
TAINT = {"key": f"{_OURS}taint", "value": "yes"}

_DOMAINS = {"node": objects.HOSTNAME, "zone": objects.ZONE, "rack": f"{_OURS}rack"}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_PORT = 8080
_REVISION = "revision"
_TOLERATIONS: dict[str, Object] = {
    "value": TAINT,
    "wrong value": {**TAINT, "value": "no"},
    "key": {"key": TAINT["key"], "operator": "Exists"},
    "nothing": {"operator": "Exists"},
}
_DISK = {"targetPortal": "192.0.2.1:3260", "iqn": "iqn.2026-01.test.conformance:disk", "lun": 0}
_TRUE = "true"


def pod_manifest(traits: Traits, second_namespace: str, storage_class: str) -> Object:
    labels = dict.fromkeys(traits["labels"], _TRUE)
    if traits[_REVISION]:
        labels[_REVISION] = str(traits[_REVISION])
    amounts = {"cpu": traits["cpu"], "memory": traits["memory"], WIDGET: traits["widgets"]}
    # No container of such a pod ever runs, and a claim may be a block device, so nothing is mounted.
    main = {**_container(traits, "container", amounts), "volumeMounts": []}
    sidecar = _container(traits, "sidecar", {"cpu": traits["sidecar_cpu"]})
    init = _container(traits, "init container", {"cpu": traits["init_cpu"]})
    earlier = [{"name": "sidecar", "restartPolicy": "Always", **sidecar}, {"name": "init", **init}]
    earlier = [each for each in earlier if each["resources"] or each["ports"]]
    spec = manifests.pod_spec(
        traits["claims"], main, init=earlier, device_claims=traits["device_claims"], gated=traits["gated"]
    )
    if traits["ephemeral"]:
        template = {"spec": manifests.claim("", storage_class, "1Gi")["spec"]}
        spec["volumes"].append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}})
    if (disk := traits["disk"]) == "in-tree":
        spec["volumes"].append({"name": "disk", **in_tree_source("inline")})
    elif disk:
        spec["volumes"].append({"name": "disk", "iscsi": {**_DISK, "readOnly": disk == "read-only"}})
    tolerations = [{"operator": "Exists", "effect": "NoSchedule"}] if traits["tolerant"] else []
    if form := traits["toleration"]:
        tolerations.append(_TOLERATIONS.get(form, {**TAINT, "effect": form}))
    spec |= {
        "nodeName": traits["on"],
        "nodeSelector": flag_label(traits, "special"),
        "tolerations": tolerations,
        "affinity": _affinity(traits, second_namespace),
        "topologySpreadConstraints": _spread(traits),
    }
    if traits["pod_cpu"]:
        # The API server refuses a pod that requests less than its containers do.
        total = traits["pod_cpu"] + traits["sidecar_cpu"] + max(traits["cpu"], traits["init_cpu"])
        spec["resources"] = {"requests": {"cpu": str(total)}}
    return {
        "metadata": {
            "namespace": second_namespace if traits["elsewhere"] else None,
            "labels": labels,
            "finalizers": KEEP if traits["finalizer"] else [],
        },
        "spec": spec,
        "status": {"nominatedNodeName": traits["nominee"], "phase": "Succeeded" if traits["ended"] else None},
    }


def _container(traits: Traits, role: str, amounts: dict[str, int]) -> Object:
    requests = {key: f"{n}Gi" if key == "memory" else str(n) for key, n in amounts.items() if n}
    has_port = traits["port"] and traits["port_of"] == role
    made = manifests.container(requests, host_port=_PORT if has_port else None)
    for port in made["ports"]:
        port.update(hostIP=traits["address"], protocol=traits["protocol"])
    return made


def _affinity(traits: Traits, second_namespace: str) -> Object:
    match traits["namespaces"]:
        case "name" | "missing name" as how:
            scope: Object = {"namespaces": [second_namespace if how == "name" else "no-such-namespace"]}
        case operator:
            scope = {"namespaceSelector": by_label(operator, "red")}

    def between_pods(required: str, preferred: str) -> Object:
        hard, soft = ([_term(each, traits) | scope for each in traits[key]] for key in (required, preferred))
        return {objects.REQUIRED: hard, PREFERRED: _weighted("podAffinityTerm", soft)}

    affinity = {
        "podAffinity": between_pods("affinity", "prefers"),
        "podAntiAffinity": between_pods("anti_affinity", "avoids"),
        "nodeAffinity": {
            objects.REQUIRED: node_selector(traits["zone"], traits["node_terms"]),
            PREFERRED: _weighted("preference", list(map(_node_term, traits["preferred_nodes"]))),
        },
    }
    return {field: rule for field, rule in affinity.items() if any(rule.values())}


def _weighted(field: str, terms: list[Object]) -> list[Object]:
    return [{"weight": 10 * number, field: term} for number, term in enumerate(terms, 1)]


def _spread(traits: Traits) -> list[Object]:
    constraints = {}
    for key, otherwise in (("spread", "DoNotSchedule"), ("soft_spread", "ScheduleAnyway")):
        for text in traits[key]:
            term = _term(text, traits)
            term.pop("mismatchLabelKeys", None)
            # The API allows one hard and one soft constraint for each topology key.
            constraints[key, term["topologyKey"]] = {
                **term,
                "maxSkew": traits["max_skew"],
                "whenUnsatisfiable": otherwise,
                "minDomains": traits["min_domains"] if key == "spread" else None,
                "nodeTaintsPolicy": "Honor" if traits["honors_taints"] else "Ignore",
                "nodeAffinityPolicy": "Ignore" if traits["ignores_affinity"] else None,
            }
    return list(constraints.values())


def _term(text: str, traits: Traits) -> Object:
    label, _, domain = text.partition(" by ")
    selector = by_label(traits["operator"], label)
    term: Object = {"labelSelector": selector, "topologyKey": _DOMAINS[domain]}
    if traits["label_keys"] and selector is not None:
        term[f"{traits['label_keys']}LabelKeys"] = [_REVISION]
    return term


def in_tree_source(volume: str) -> Object:
    """Return a volume of an in-tree plugin, which the CSI driver MIGRATED has taken over."""
    return {"awsElasticBlockStore": {"volumeID": f"vol-{volume.replace('-', '')}"}}


def flag_label(traits: Traits, name: str) -> dict[str, str]:
    """Return a label of this name if the trait of this name is set."""
    return {name: _TRUE} if traits[name] else {}


def zone_label(zone: str | None) -> dict[str, str]:
    return {objects.ZONE: zone} if zone else {}


def by_label(operator: str | None, key: str, value: str = _TRUE) -> Object | None:
    match operator:
        case None | "absent":
            return None
        case "empty":
            return {}
        case "matchLabels":
            return {"matchLabels": {key: value}}
    values = [value] if operator in ("In", "NotIn") else []
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def _node_term(text: str) -> Object:
    if text == "empty":
        return {}
    key, operator, *values = text.split()
    keys = {"name": "metadata.name", "zone": objects.ZONE}
    requirement = {"key": keys.get(key, key), "operator": operator, "values": values}
    return {"matchFields" if key == "name" else "matchExpressions": [requirement]}


def node_selector(zone: str | None, terms: Sequence[str]) -> Object | None:
    """Return a selector of the nodes that are in the zone and match one of the terms."""
    in_zone = _node_term(f"zone In {zone}")["matchExpressions"] if zone else []
    alternatives = [
        {**each, "matchExpressions": [*each.get("matchExpressions", ()), *in_zone]}
        for each in list(map(_node_term, terms)) or [{}]
    ]
    return {"nodeSelectorTerms": alternatives} if zone or terms else None
