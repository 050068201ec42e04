"""The patches of an in-place resize: the user's request, and a kubelet's answers."""

from collections.abc import Mapping

from conformance.api.kinds import Object
from conformance.api.manifests import merged, timestamp

_PENDING = "PodResizePending"


def request(pod: Object, requests: Mapping[str, str], whole: bool) -> Object:
    changes = {"resources": {"requests": dict(requests)}}
    main, *others = pod["spec"]["containers"]
    return {"spec": changes if whole else {"containers": [merged(main, changes), *others]}}


def report(pod: Object) -> Object:
    """Return the status patch which says that the pod has all the resources that its spec asks for."""
    statuses = [
        status | _granted(container["resources"])
        for status, container in zip(
            pod["status"]["containerStatuses"], pod["spec"]["containers"], strict=True
        )
    ]
    whole = _granted(pod["spec"]["resources"]) if "resources" in pod["spec"] else {}
    return {"status": {"containerStatuses": statuses, "conditions": _other_conditions(pod), **whole}}


def postponement(pod: Object, reason: str) -> Object:
    pending = {"type": _PENDING, "status": "True", "reason": reason, "lastTransitionTime": timestamp()}
    return {"status": {"conditions": [*_other_conditions(pod), pending]}}


def _granted(resources: Object) -> Object:
    return {"resources": resources, "allocatedResources": resources.get("requests")}


def _other_conditions(pod: Object) -> list[Object]:
    return [each for each in pod["status"]["conditions"] if each["type"] != _PENDING]
