"""Turns a snapshot's pods and pod templates into ones that an API server accepts."""

import orjson

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.workloads.grouping import pod_terms

_CONTAINERS = ("containers", "initContainers")
_MAY_BE_ADDED = ("affinity", "topologySpreadConstraints", "priorityClassName", "runtimeClassName")


def as_created(pod: Object) -> Object:
    """Return the pod or template without the fields that admission adds, and refuses in a new pod."""
    spec = orjson.loads(orjson.dumps(pod["spec"]))
    spec["priorityClassName"], spec["automountServiceAccountToken"] = priority_class_of(spec), False
    for key in ("overhead", "priority", "preemptionPolicy"):
        spec.pop(key, None)
    # A snapshot has no pod groups, and does not say which image a volume has.
    for key in ("schedulingGroup", "workloadRef"):
        spec.pop(key, None)
    for volume in spec.get("volumes", ()):
        volume.pop("image", None)
    # A volume whose source was dropped on reading would become an emptyDir, which `kubectl drain` refuses.
    spec["volumes"] = [each for each in spec.get("volumes", ()) if each.keys() != {"name"}]
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        container["image"] = manifests.PAUSE_IMAGE
    for term in pod_terms(spec):
        keys = {*(term.get("matchLabelKeys") or ()), *(term.get("mismatchLabelKeys") or ())}
        if keys and (selector := term.get("labelSelector")):
            expressions = selector.get("matchExpressions") or ()
            selector["matchExpressions"] = [each for each in expressions if each["key"] not in keys]
    return {"metadata": pod["metadata"], "spec": spec}


def as_question(pod: Object) -> Object:
    """Return a pod to ask the scheduler about. It has another name, so it cannot own the pod's claims."""
    spec = as_created(pod)["spec"]
    for key in ("nodeName", "resourceClaims", "schedulingGates"):
        spec.pop(key, None)
    for volume in spec.get("volumes", ()):
        if volume.pop("ephemeral", None):
            volume["persistentVolumeClaim"] = {"claimName": f"{objects.name(pod)}-{volume['name']}"}
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        container.get("resources", {}).pop("claims", None)
    metadata = {"name": objects.name(pod), "namespace": objects.namespace(pod), "labels": objects.labels(pod)}
    return {"metadata": metadata, "spec": spec}


def priority_class_of(spec: Object) -> str | None:
    """Return the pod's PriorityClass. A pod that has a priority and no class gets a class named after it."""
    return spec.get("priorityClassName") or (f"priority{spec['priority']}" if spec.get("priority") else None)


def as_admitted(template: Object, pod: Object) -> Object:
    """Return the template with what admission added to this pod of it, such as a sidecar or default requests.

    The copy has neither the user's webhooks nor their LimitRanges, so a replacement would be too small.
    """
    spec, admitted = dict(template["spec"]), pod["spec"]
    for key in _MAY_BE_ADDED:
        # A DaemonSet's controller gives each pod an affinity for its own node.
        if key in admitted and (key, objects.controller(pod)) != ("affinity", kinds.DAEMON_SET.name):
            spec[key] = spec.get(key) or admitted[key]
    for key in _CONTAINERS:
        own = {each["name"]: each for each in spec.get(key, ())}
        added = {each["name"]: each for each in admitted.get(key, ())}
        spec[key] = [_larger(own.get(name, {}), added.get(name, {})) for name in added | own]
    tolerations = spec.get("tolerations", [])
    spec["tolerations"] = tolerations + [
        one for one in admitted.get("tolerations", ()) if one not in tolerations
    ]
    # If the pod lacks a part of the template's selector, it is of an earlier revision.
    if spec.get("nodeSelector", {}).items() <= admitted.get("nodeSelector", {}).items():
        spec["nodeSelector"] = admitted.get("nodeSelector", {})
    return {**template, "spec": spec}


def _larger(container: Object, admitted: Object) -> Object:
    """Merge a template's container and a pod's. A webhook, as of an autoscaler, may have raised a request."""
    merged = manifests.merged(admitted, container)
    for bound in ("requests", "limits"):
        own, raised = (each.get("resources", {}).get(bound, {}) for each in (container, admitted))
        larger = {
            name: max(own[name], raised[name], key=objects.quantity) for name in own.keys() & raised.keys()
        }
        merged = manifests.merged(merged, {"resources": {bound: larger}})
    # A request that was raised above the template's limit would be refused.
    resources = merged["resources"]
    for name in resources["requests"].keys() & resources["limits"].keys():
        resources["limits"][name] = max(
            resources["limits"][name], resources["requests"][name], key=objects.quantity
        )
    return merged


def status_of(pod: Object) -> Object:
    """Return the status to write for a loaded pod. A Running pod is ready unless it says otherwise."""
    given = pod.get("status", {})
    status = {key: value for key, value in given.items() if key != "conditions"}
    conditions = {
        each["type"]: each for each in given.get("conditions", ()) if each["type"] != "PodScheduled"
    }
    if objects.bound_node(pod) and status.setdefault("phase", "Running") == "Running":
        conditions.setdefault("Ready", {"type": "Ready", "status": "True"})
    required = {"image": manifests.PAUSE_IMAGE, "imageID": "", "ready": True, "restartCount": 0}
    for key in {"containerStatuses", "initContainerStatuses"} & status.keys():
        status[key] = [required | each for each in status[key]]
    if conditions:
        status["conditions"] = list(conditions.values())
    return status
