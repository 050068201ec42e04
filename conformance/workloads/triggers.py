"""Finds the triggers of clusters/defect-terms.yaml in the objects of a snapshot or of manifests."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from conformance.api import kinds, objects
from conformance.api.fields import has_field
from conformance.api.kinds import Object
from conformance.api.selectors import matches_labels
from conformance.base.data import cluster_data
from conformance.workloads.grouping import GroupedWorkload, namespace_of
from conformance.workloads.reading import CONTROLLERS, Snapshot

CLAIM, DEVICE_CLAIM = "claim", "device_claim"
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_CLAIM_KINDS = {
    "claimName": kinds.CLAIM,
    "resourceClaimName": kinds.DEVICE_CLAIM,
    "resourceClaimTemplateName": kinds.DEVICE_TEMPLATE,
}


def paths_of(key: str) -> dict[str, list[list[str]]]:
    """Return the paths under this key, such as `fields`, of each trigger that has it."""
    terms = cluster_data("defect-terms")["triggers"]
    return {name: [path.split() for path in each[key]] for name, each in terms.items() if key in each}


def triggers_in(subject: Object, paths: dict[str, list[list[str]]]) -> tuple[str, ...]:
    return tuple(name for name, own in paths.items() if any(has_field(subject, path) for path in own))


def cluster_triggers(found: Snapshot) -> tuple[str, ...]:
    """Return the triggers that nodes, volumes, drivers and other objects outside the workloads have."""
    handles = Counter(str(each["spec"]["csi"]) for each in found[kinds.VOLUME.name] if "csi" in each["spec"])
    derived = {"shares_handle": any(count > 1 for count in handles.values())}
    volumes = [*found[kinds.VOLUME.name], {"derived": derived}]
    return triggers_in({**found, kinds.VOLUME.name: volumes}, paths_of("objects"))


class WorkloadFields:
    """Builds, for each workload, the object in which the `fields` of the triggers are looked up."""

    def __init__(self, found: Snapshot, workloads: dict[str, GroupedWorkload]) -> None:
        self._named: dict[str, list[Object]] = defaultdict(list)
        for kind in (CONTROLLERS, *(each.name for each in _CLAIM_KINDS.values())):
            for each in found[kind]:
                self._named[f"{namespace_of(each)}/{each.get('kind', kind)}/{objects.name(each)}"].append(
                    each
                )
        self._conflicts = _Conflicts(found, workloads)

    def of(self, name: str, workload: GroupedWorkload) -> tuple[Object, set[str]]:
        """Return that object, and which of CLAIM and DEVICE_CLAIM the workload names but the input lacks."""
        pods = [*workload.templates, *workload.pods]
        spec, templates = _merged_spec(pods)
        volumes = [
            each.get("persistentVolumeClaim", {}) for pod in pods for each in pod["spec"].get("volumes", ())
        ]
        # Up to 1.30, the name of a device claim was inside `source`.
        references = [each.get("source", each) for each in spec["resourceClaims"]]
        claims, device_claims = (list(self._claims(pods[0], each)) for each in (volumes, references))
        # A ResourceClaimTemplate has the claim's spec inside its own.
        specs = [each["spec"].get("spec", each["spec"]) for own in device_claims for each in own]
        devices = [each.get("devices", {}) for each in specs]
        fields = {
            "spec": spec,
            "controller": [each["apps_spec"] for each in self._named[name]],
            CLAIM: [claims, templates],
            DEVICE_CLAIM: [{**each, "requests": _flattened(each.get("requests", []))} for each in devices],
            "derived": {
                "best_effort": any(map(_is_best_effort, pods)),
                "priority_conflict": self._conflicts.has_any(workload),
            },
        }
        return fields, {key for key, own in ((CLAIM, claims), (DEVICE_CLAIM, device_claims)) if not all(own)}

    def _claims(self, pod: Object, references: list[Object]) -> Iterator[list[Object]]:
        """Yield the objects of each name that is referred to. Manifests may have none, or several."""
        for key, kind in _CLAIM_KINDS.items():
            for name in {each[key] for each in references if key in each}:
                yield self._named[f"{namespace_of(pod)}/{kind.name}/{name}"]


class _Conflicts:
    """Tells whether a hard rule between pods can be a reason for preemption, which needs two priorities."""

    def __init__(self, found: Snapshot, workloads: dict[str, GroupedWorkload]) -> None:
        classes = found[kinds.PRIORITY_CLASS.name]
        self._default = next((each.get("value") for each in classes if each.get("globalDefault")), 0)
        specs = [each["spec"] for each in found[kinds.POD.name] if "priority" in each["spec"]]
        self._values = {each.get("priorityClassName"): each["priority"] for each in specs}
        self._values |= {objects.name(each): each.get("value") for each in classes}
        # The labels of the pods, by priority and namespace.
        self._labels: dict[object, dict[str, list[Object]]] = defaultdict(lambda: defaultdict(list))
        for workload in workloads.values():
            for pod in _samples(workload):
                self._labels[self._priority(pod)][namespace_of(pod)].append(objects.labels(pod))

    def has_any(self, workload: GroupedWorkload) -> bool:
        """Return whether a rule selects a pod of another priority, or only pods that the input lacks."""
        for pod in _samples(workload):
            own = self._priority(pod)
            for term in _hard_rules(pod["spec"]):
                selected = {each for each in self._labels if self._selects(term, pod, each)}
                if selected != {own}:
                    return True
        return False

    def _selects(self, term: Object, pod: Object, priority: object) -> bool:
        # The API server refuses any other operator, so such a rule selects nothing that is known.
        if any(
            each.get("operator") not in _OPERATORS
            for each in term["labelSelector"].get("matchExpressions", ())
        ):
            return False
        labels = self._labels[priority]
        is_local = not term.get("namespaces") and "namespaceSelector" not in term
        namespaces = [namespace_of(pod)] if is_local else list(labels)
        return any(
            matches_labels(term["labelSelector"], each) for name in namespaces for each in labels[name]
        )

    def _priority(self, pod: Object) -> object:
        """Return the pod's priority, or the name of its class if the input does not have that class."""
        if not (name := pod["spec"].get("priorityClassName")):
            return pod["spec"].get("priority", self._default)
        return pod["spec"].get("priority", self._values.get(name, name))


def _samples(workload: GroupedWorkload) -> list[Object]:
    """Return the pods that stand for the workload. An operator's pods have no template, and may differ."""
    if workload.templates:
        return [*workload.templates, *workload.pods[:1], *workload.pods[-1:]]
    return workload.pods


def _hard_rules(spec: Object) -> list[Object]:
    repelling = spec.get("affinity", {}).get("podAntiAffinity", {}).get(objects.REQUIRED, [])
    terms = [*repelling, *spec.get("topologySpreadConstraints", [])]
    return [
        each
        for each in terms
        if "labelSelector" in each and each.get("whenUnsatisfiable") != "ScheduleAnyway"
    ]


def _is_best_effort(pod: Object) -> bool:
    holders = [pod["spec"], *pod["spec"].get("containers", ()), *pod["spec"].get("initContainers", ())]
    return not any(has_field(holders, ["resources", "*", each]) for each in ("cpu", "memory"))


def _flattened(requests: list[Object]) -> list[object]:
    """Return the device requests and their subrequests, since the API versions nest the same fields."""
    return [[each, each.get("exactly"), each.get("firstAvailable")] for each in requests]


def _merged_spec(pods: list[Object]) -> tuple[Object, list[Object]]:
    """Return a spec in which each field lists its values in all of the pods, and their claim templates."""
    spec: dict[str, list[Any]] = defaultdict(list)
    # The pods of a workload share their equal parts, so each part is looked at once.
    parts = {(key, id(part)): part for pod in pods for key, part in pod["spec"].items()}
    for (key, _), value in parts.items():
        spec[key] += value if isinstance(value, list) else [value]
    templates = [each.get("ephemeral", {}).get("volumeClaimTemplate", {}) for each in spec["volumes"]]
    # A StatefulSet's claim template became an ephemeral volume. It differs from real ones by its metadata.
    spec["volumes"] = [
        {"persistentVolumeClaim": True} if "metadata" in template else volume
        for volume, template in zip(spec["volumes"], templates, strict=True)
    ]
    for key in ("containers", "initContainers"):
        # On the host's network, the API server makes every port a host port.
        if any(spec["hostNetwork"]) and has_field(spec[key], ["ports"]):
            spec[key].append({"ports": {"hostPort": True}})
    return spec, templates
