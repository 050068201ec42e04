"""The pod that traits describe."""

from conformance.api import manifests, objects, rules
from conformance.api.kinds import Object
from conformance.steps import selectors
from conformance.steps.selectors import labels_of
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
    labels = labels_of(traits["labels"]) | ({_REVISION: str(traits[_REVISION])} if traits[_REVISION] else {})
    spec = {
        **_containers(traits),
        "volumes": _volumes(traits, storage_class),
        "resourceClaims": [{"name": each, "resourceClaimName": each} for each in traits["device_claims"]],
        "nodeName": traits["on"],
        "nodeSelector": labels_of(["special"] * traits["special"]),
        "tolerations": _tolerations(traits),
        "affinity": _affinity(traits, second_namespace),
        "topologySpreadConstraints": _spread(traits),
        "schedulingGates": [{"name": f"{_OURS}gate"}] * traits["gated"],
    }
    return {
        "metadata": {
            "namespace": second_namespace if traits["elsewhere"] else None,
            "labels": labels,
            "finalizers": KEEP * traits["finalizer"],
        },
        "spec": spec,
        "status": {"nominatedNodeName": traits["nominee"], "phase": "Succeeded" if traits["ended"] else None},
    }


def _containers(traits: Traits) -> Object:
    def container(name: str, role: str, amounts: dict[str, int]) -> Object:
        requests = {key: f"{n}Gi" if key == "memory" else str(n) for key, n in amounts.items() if n}
        made = {"name": name, **rules.container(requests, host_port=_PORT if role == port_of else None)}
        for port in made["ports"]:
            port.update(hostIP=traits["address"], protocol=traits["protocol"])
        return made

    port_of = traits["port"] and traits["port_of"]
    amounts = {"cpu": traits["cpu"], "memory": traits["memory"], WIDGET: traits["widgets"]}
    spec: Object = {"containers": [container("main", "container", amounts)], "initContainers": []}
    if traits["sidecar_cpu"] or port_of == "sidecar":
        sidecar = container("sidecar", "sidecar", {"cpu": traits["sidecar_cpu"]})
        spec["initContainers"].append({**sidecar, "restartPolicy": "Always"})
    if traits["init_cpu"] or port_of == "init container":
        spec["initContainers"].append(container("init", "init container", {"cpu": traits["init_cpu"]}))
    if traits["pod_cpu"]:
        # The API refuses less than the containers ask for.
        total = traits["pod_cpu"] + traits["sidecar_cpu"] + max(traits["cpu"], traits["init_cpu"])
        spec["resources"] = {"requests": {"cpu": str(total)}}
    return spec


def _volumes(traits: Traits, storage_class: str) -> list[Object]:
    volumes: list[Object] = manifests.pod_spec(traits["claims"])["volumes"]
    if traits["ephemeral"]:
        template = {"spec": manifests.claim("", storage_class, "1Gi")["spec"]}
        volumes.append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}})
    if traits["disk"]:
        volumes.append({"name": "disk", "iscsi": {**_DISK, "readOnly": traits["disk"] == "read-only"}})
    return volumes


def _tolerations(traits: Traits) -> list[Object]:
    tolerations: list[Object] = [{"operator": "Exists", "effect": "NoSchedule"}] * traits["tolerant"]
    if form := traits["toleration"]:
        tolerations.append(_TOLERATIONS.get(form, {**TAINT, "effect": form}))
    return tolerations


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
            # The API allows one of each sort for a kind of domain.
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
