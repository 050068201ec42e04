"""Groups pods and controllers into workloads, and builds the next pod of each.

A workload is an object of any kind that has a pod template, any other controller of a pod, or a pod that has
no controller. A ReplicaSet counts as its owner, and a Job as its CronJob. Each of several templates is named
`name#1` and so on, and each further spec among an operator's own pods is named `name#POD`.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.workloads.reading import CONTROLLERS, Snapshot

# An object of these kinds counts as part of the workload that owns it.
_PARTS = (kinds.POD.name, kinds.REPLICA_SET.name, "ReplicationController")
_DEEPEST_OWNER = 6


@dataclass
class GroupedWorkload:
    pods: list[Object] = field(default_factory=list)
    """The workload's pods, oldest first."""
    templates: list[Object] = field(default_factory=list)
    """Its pod templates, in the form of pods. Claim templates have become ephemeral volumes."""

    @property
    def is_readable(self) -> bool:
        return any(each["spec"].get("containers") for each in (*self.pods, *self.templates))


class NextPod(NamedTuple):
    name: str
    """The name of the workload, as namespace/Kind/name."""
    pod: Object
    claims: list[Object]
    """The claims that would be created for that pod."""
    replaced: list[Object]
    """The running pods to delete before trying `replacement`: all pods of a DaemonSet, or else the newest."""
    replacement: Object | None
    """A copy of the newest running pod, which uses the same claims."""
    is_daemon_set: bool


def controllers_by_name(snapshot: Snapshot) -> dict[str, Object]:
    return {_name(each["kind"], each): each for each in snapshot[CONTROLLERS]}


def grouped(snapshot: Snapshot) -> dict[str, GroupedWorkload]:
    """Return the workloads by namespace/Kind/name. Objects that share a name are one workload."""
    owners = controllers_by_name(snapshot)
    found: dict[str, GroupedWorkload] = defaultdict(GroupedWorkload)
    for each in sorted(snapshot[CONTROLLERS], key=_created):
        name = workload_name(each["kind"], each, owners)
        templates = [_as_pod(each, template) for template in each["templates"]]
        if name == _name(each["kind"], each):
            found[name].templates += templates
        elif not owners.get(name, {}).get("templates"):
            # The file lacks the owner's template, so the newest revision stands for it.
            found[name].templates = templates
    for pod in sorted(snapshot[kinds.POD.name], key=_created):
        # Static pods, which a node owns, are never scheduled.
        if objects.controller(pod) != kinds.NODE.name:
            found[workload_name(kinds.POD.name, pod, owners)].pods.append(pod)
    return dict(sorted(found.items()))


def workloads_of(snapshot: Snapshot) -> list[NextPod]:
    """Return the pod that each workload would create next: a copy of its newest pod, or of its template."""
    claims = {(namespace_of(each), objects.name(each)): each for each in snapshot[kinds.CLAIM.name]}
    modes = {objects.name(each): each.get("volumeBindingMode") for each in snapshot[kinds.STORAGE_CLASS.name]}
    waiting = {name for name, mode in modes.items() if mode == "WaitForFirstConsumer"}
    found: list[NextPod] = []
    for name, workload in grouped(snapshot).items():
        running = list(filter(is_running, workload.pods))
        is_daemon_set = name.split("/")[1] == kinds.DAEMON_SET.name
        templates = [each for each in workload.templates if each["spec"].get("containers")]
        models: dict[str, tuple[Object, list[Object]]] = {}
        for number, template in enumerate(templates, 1):
            # A pod does not name its template, so each of several templates is checked separately.
            models[f"{name}#{number}" if len(templates) > 1 else name] = (template, [])
        if workload.pods:
            models[name] = (workload.pods[-1], running if is_daemon_set else running[-1:])
        for other in _other_roles(name, workload.pods):
            models[f"{name}#{objects.name(other)}"] = (other, [other] if is_running(other) else [])
        for own_name, (like, replaced) in models.items():
            stem = f"next-{len(found) + 1}"
            pod, new_claims = _pod_like(own_name, like, stem, claims, waiting)
            replacement = _pod_like(own_name, replaced[-1], stem, claims, set())[0] if replaced else None
            found.append(NextPod(own_name, pod, new_claims, replaced, replacement, is_daemon_set))
    return found


def namespace_of(item: Object) -> str:
    return objects.namespace(item) or "default"


def is_running(pod: Object) -> bool:
    """Return whether the pod takes up room on a node."""
    return bool(objects.bound_node(pod)) and not objects.has_ended(pod)


def pod_terms(spec: Object) -> Iterator[Object]:
    """Yield the pod's terms of affinity and anti-affinity to other pods, and its spread constraints."""
    return _terms_in([spec.get("affinity"), spec.get("topologySpreadConstraints")])


def _terms_in(value: object) -> Iterator[Object]:
    if isinstance(value, dict) and "topologyKey" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _terms_in(each)


def _other_roles(name: str, pods: list[Object]) -> list[Object]:
    """Return one pod of each spec other than the newest pod's, since an operator's pods can have roles."""
    if not pods or name.split("/")[1] in cluster_data("snapshot")["controller_kinds"]:
        return []

    def role(pod: Object) -> bytes:
        shared = {key: value for key, value in pod["spec"].items() if key not in ("nodeName", "volumes")}
        return orjson.dumps([shared, len(objects.claim_names(pod))], option=orjson.OPT_SORT_KEYS)

    return [each for each in {role(pod): pod for pod in pods}.values() if each is not pods[-1]]


def _created(item: Object) -> str:
    return str(item["metadata"].get("creationTimestamp", ""))


def _name(kind: str, item: Object, name: str = "") -> str:
    return f"{namespace_of(item)}/{kind}/{name or objects.name(item)}"


def workload_name(kind: str, item: Object, owners: dict[str, Object]) -> str:
    """Return the name of the object's workload. An operator's Deployments and DaemonSets stay separate."""
    name = _name(kind, item)
    for _ in range(_DEEPEST_OWNER):
        references = [each for each in item["metadata"].get("ownerReferences", ()) if each.get("controller")]
        if not references or not (kind in _PARTS or references[0]["kind"] == "CronJob"):
            break
        kind, owner = references[0]["kind"], references[0]["name"]
        if (name := _name(kind, item, owner)) not in owners:
            suffix = f"-{objects.labels(item).get('pod-template-hash')}"
            if kind == kinds.REPLICA_SET.name and owner.endswith(suffix):
                return _name(kinds.DEPLOYMENT.name, item, owner.removesuffix(suffix))
            break
        item = owners[name]
    return name


def _as_pod(controller: Object, template: Object) -> Object:
    own = [
        {"name": name, "ephemeral": {"volumeClaimTemplate": claim}}
        for name, claim in template["claims"].items()
    ]
    metadata = {"name": objects.name(controller), "namespace": namespace_of(controller)}
    volumes = [*template["spec"].get("volumes", ()), *own]
    return manifests.merged(template, {"metadata": metadata, "spec": {"volumes": volumes}})


def _pod_like(
    name: str, like: Object, stem: str, claims: dict[tuple[str, str], Object], waiting: set[str]
) -> tuple[Object, list[Object]]:
    """Return a copy of `like` and its new claims. `waiting` has the WaitForFirstConsumer StorageClasses."""
    namespace, kind, _ = name.split("/", 2)
    spec, new = orjson.loads(orjson.dumps(like["spec"])), []
    spec.pop("nodeName", None)
    if kind == kinds.DAEMON_SET.name:
        # The controller has tied the pod to one node. The copy may go to any node.
        required = spec.get("affinity", {}).get("nodeAffinity", {}).get(objects.REQUIRED, {})
        for term in required.get("nodeSelectorTerms", ()):
            if "matchFields" in term:
                term["matchFields"] = [{"key": "metadata.name", "operator": "NotIn", "values": [stem]}]
    for volume in spec.get("volumes", ()):
        template = volume.pop("ephemeral", {}).get("volumeClaimTemplate")
        claim = volume.get("persistentVolumeClaim", {}).get("claimName", "")
        if template and (namespace, f"{objects.name(like)}-{volume['name']}") in claims:
            claim = f"{objects.name(like)}-{volume['name']}"
        is_of_stateful_set = kind == kinds.STATEFUL_SET.name and claim.endswith(f"-{objects.name(like)}")
        old = claims.get((namespace, claim))
        # In an Immediate StorageClass a new claim would wait for a provisioner, so the old claim is used.
        can_be_new = not old or old["spec"].get("storageClassName") in waiting
        if (template or is_of_stateful_set) and can_be_new and (model := old or template):
            claim = f"{stem}-{volume['name']}"
            own = {key: value for key, value in model.get("spec", {}).items() if key != "volumeName"}
            new.append({"metadata": {"name": claim, "namespace": namespace}, "spec": own})
        if claim:
            volume["persistentVolumeClaim"] = {"claimName": claim}
    metadata = {"name": name, "namespace": namespace, "labels": objects.labels(like)}
    return {"metadata": metadata, "spec": spec}, new
