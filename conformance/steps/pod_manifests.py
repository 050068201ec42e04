"""Turns the traits of a pod into its manifest."""

from collections.abc import Iterator

from conformance.api import manifests, objects
from conformance.api.kinds import Object
from conformance.steps import selectors
from conformance.steps.traits import Traits

_OURS = "conformance.test/"
KEEP = [f"{_OURS}keep"]
WIDGET = f"{_OURS}widget"
TAINT = {"key": f"{_OURS}taint", "value": "yes"}

_DOMAINS = {"node": objects.HOSTNAME, "zone": objects.ZONE, "rack": f"{_OURS}rack"}
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_PORT = 8080
_REVISION = "revision"
_TOLERATIONS: dict[str, Object] = {
    "value": TAINT,
    "wrong value": {**TAINT, "value": "no"},
    "key": {"key": TAINT["key"], "operator": "Exists"},
    "nothing": {"operator": "Exists"},
}
_DISK = {"targetPortal": "192.0.2.1:3260", "iqn": "iqn.2026-01.test.conformance:disk", "lun": 0}


def pod_manifest(traits: Traits, second_namespace: str, storage_class: str) -> Object:
    labels = dict.fromkeys(traits["labels"], selectors.TRUE)
    if traits[_REVISION]:
        labels[_REVISION] = str(traits[_REVISION])
    amounts = {"cpu": traits["cpu"], "memory": traits["memory"], WIDGET: traits["widgets"]}
    # No container of such a pod ever runs, and a claim may be a block device, so nothing is mounted.
    main = {**_container(traits, "container", amounts), "volumeMounts": []}
    spec = manifests.pod_spec(
        traits["claims"],
        main,
        init=list(_init_containers(traits)),
        device_claims=traits["device_claims"],
        gated=traits["gated"],
    )
    spec["volumes"] += _inline_volumes(traits, storage_class)
    spec |= {
        "nodeName": traits["on"],
        "nodeSelector": selectors.flag_label(traits, "special"),
        "tolerations": list(_tolerations(traits)),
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
    made = manifests.container(
        requests, host_port=_PORT if traits["port"] and traits["port_of"] == role else None
    )
    for port in made["ports"]:
        port.update(hostIP=traits["address"], protocol=traits["protocol"])
    return made


def _init_containers(traits: Traits) -> Iterator[Object]:
    sidecar = _container(traits, "sidecar", {"cpu": traits["sidecar_cpu"]})
    if sidecar["resources"] or sidecar["ports"]:
        yield {"name": "sidecar", "restartPolicy": "Always", **sidecar}
    init = _container(traits, "init container", {"cpu": traits["init_cpu"]})
    if init["resources"] or init["ports"]:
        yield {"name": "init", **init}


def _inline_volumes(traits: Traits, storage_class: str) -> Iterator[Object]:
    if traits["ephemeral"]:
        template = {"spec": manifests.claim("", storage_class, "1Gi")["spec"]}
        yield {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
    if traits["disk"]:
        yield {"name": "disk", "iscsi": {**_DISK, "readOnly": traits["disk"] == "read-only"}}


def _tolerations(traits: Traits) -> Iterator[Object]:
    if traits["tolerant"]:
        yield {"operator": "Exists", "effect": "NoSchedule"}
    if form := traits["toleration"]:
        yield _TOLERATIONS.get(form, {**TAINT, "effect": form})


def _affinity(traits: Traits, second_namespace: str) -> Object:
    match traits["namespaces"]:
        case "name" | "missing name" as how:
            scope: Object = {"namespaces": [second_namespace if how == "name" else "no-such-namespace"]}
        case operator:
            scope = {"namespaceSelector": selectors.by_label(operator, "red")}

    def between_pods(required: str, preferred: str) -> Object:
        hard, soft = ([_term(each, traits) | scope for each in traits[key]] for key in (required, preferred))
        return {objects.REQUIRED: hard, _PREFERRED: _weighted("podAffinityTerm", soft)}

    affinity = {
        "podAffinity": between_pods("affinity", "prefers"),
        "podAntiAffinity": between_pods("anti_affinity", "avoids"),
        "nodeAffinity": {
            objects.REQUIRED: selectors.of_nodes(traits["zone"], traits["node_terms"]),
            _PREFERRED: _weighted("preference", list(map(selectors.node_term, traits["preferred_nodes"]))),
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
    selector = selectors.by_label(traits["operator"], label)
    term: Object = {"labelSelector": selector, "topologyKey": _DOMAINS[domain]}
    if traits["label_keys"] and selector is not None:
        term[f"{traits['label_keys']}LabelKeys"] = [_REVISION]
    return term
