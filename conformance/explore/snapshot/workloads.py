"""The workloads of a snapshot, and the next pod of each."""

from copy import deepcopy
from typing import NamedTuple

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.explore.snapshot.reading import Snapshot

_WITH_TEMPLATES = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob")
_HASH = "pod-template-hash"
_WAITS = "WaitForFirstConsumer"


class NextPod(NamedTuple):
    name: str
    """Of its workload, as in namespace/Kind/name."""
    pod: Object
    claims: list[Object]
    """Those that would be made for that pod."""
    like: Object
    """The pod or the template that it is made from."""


def workloads_of(snapshot: Snapshot) -> list[NextPod]:
    """Its newest pod stands for a workload, since that has what admission adds. Else its template does."""
    owners = {_name(kind, each): each for kind in _WITH_TEMPLATES for each in snapshot[kind]}
    pods = {name: _from_template(each) for name, each in owners.items() if not objects.controller(each)}
    for pod in sorted(
        snapshot[kinds.POD.name], key=lambda each: each["metadata"].get("creationTimestamp", "")
    ):
        # A kubelet's own pods are never scheduled.
        if objects.controller(pod) != kinds.NODE.name:
            pods[_topmost(kinds.POD.name, pod, owners)] = pod
    claims = {(objects.namespace(each), objects.name(each)): each for each in snapshot[kinds.CLAIM.name]}
    waiting = {
        objects.name(each)
        for each in snapshot[kinds.STORAGE_CLASS.name]
        if each.get("volumeBindingMode") == _WAITS
    }
    return [
        _next_pod(name, pod, f"next-{number}", claims, waiting)
        for number, (name, pod) in enumerate(sorted(pods.items()), 1)
        if pod["spec"].get("containers")
    ]


def _name(kind: str, item: Object, name: str = "") -> str:
    return f"{objects.namespace(item) or 'default'}/{kind}/{name or objects.name(item)}"


def _topmost(kind: str, item: Object, owners: dict[str, Object]) -> str:
    name = _name(kind, item)
    for _ in _WITH_TEMPLATES:
        references = [each for each in item["metadata"].get("ownerReferences", ()) if each.get("controller")]
        if not references:
            break
        kind, owner = references[0]["kind"], references[0]["name"]
        if (name := _name(kind, item, owner)) not in owners:
            suffix = f"-{objects.labels(item).get(_HASH)}"
            is_of_deployment = kind == kinds.REPLICA_SET.name and owner.endswith(suffix)
            return (
                _name(kinds.DEPLOYMENT.name, item, owner.removesuffix(suffix)) if is_of_deployment else name
            )
        item = owners[name]
    return name


def _from_template(workload: Object) -> Object:
    spec = workload["spec"].get("jobTemplate", workload).get("spec", {})
    template = manifests.merged({"metadata": {}, "spec": {}}, spec.get("template", {}))
    own = [
        {"name": objects.name(each), "ephemeral": {"volumeClaimTemplate": each}}
        for each in spec.get("volumeClaimTemplates", ())
    ]
    volumes = [*template["spec"].get("volumes", ()), *own]
    return manifests.merged(
        template, {"metadata": {"name": objects.name(workload)}, "spec": {"volumes": volumes}}
    )


def _next_pod(
    name: str, like: Object, stem: str, claims: dict[tuple[str, str], Object], waiting: set[str]
) -> NextPod:
    namespace, kind, _ = name.split("/", 2)
    spec, new = deepcopy(like["spec"]), []
    spec.pop("nodeName", None)
    if kind == kinds.DAEMON_SET.name:
        # Its controller has tied the pod to one node.
        terms = (
            spec.get("affinity", {})
            .get("nodeAffinity", {})
            .get(objects.REQUIRED, {})
            .get("nodeSelectorTerms", ())
        )
        for term in terms:
            if "matchFields" in term:
                term["matchFields"] = [{"key": "metadata.name", "operator": "NotIn", "values": [stem]}]
    for volume in spec.get("volumes", ()):
        template = volume.pop("ephemeral", {}).get("volumeClaimTemplate")
        claim = volume.get("persistentVolumeClaim", {}).get("claimName", "")
        if template and (namespace, f"{objects.name(like)}-{volume['name']}") in claims:
            claim = f"{objects.name(like)}-{volume['name']}"
        is_its_own = template or (
            kind == kinds.STATEFUL_SET.name and claim.endswith(f"-{objects.name(like)}")
        )
        old = claims.get((namespace, claim))
        # A new claim that binds at once would wait for a provisioner, so there the old one stands in.
        if (
            is_its_own
            and (model := old or template)
            and (not old or old["spec"].get("storageClassName") in waiting)
        ):
            claim = f"{stem}-{volume['name']}"
            own = {key: value for key, value in model.get("spec", {}).items() if key != "volumeName"}
            new.append({"metadata": {"name": claim, "namespace": namespace}, "spec": own})
        if claim:
            volume["persistentVolumeClaim"] = {"claimName": claim}
    metadata = {"name": name, "namespace": namespace, "labels": objects.labels(like)}
    return NextPod(name, {"metadata": metadata, "spec": spec}, new, like)
