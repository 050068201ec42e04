"""Faults in what the attach/detach controller sees and sends."""

from .base import Fault

OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}


class TakesDetachingForDetached(Fault):
    def sees(self, kind, change, item):
        return "DELETED" if kind == "VolumeAttachment" and "deletionTimestamp" in item["metadata"] else None


class TakesForOutOfService(Fault):
    """Sees the out-of-service taint on each node that is `ready`, or on each that is `dead`."""

    def __init__(self, state):
        self._state = state

    def sees(self, kind, change, item):
        if kind == "Node" and _state(change, item) == self._state:
            item["spec"]["taints"] = [OUT_OF_SERVICE]


class ForgetsMountsOf(TakesForOutOfService):
    """Sees no volume in use on a node that is `dead`, or on one that is `deleted`."""

    def sees(self, kind, change, item):
        if kind == "Node" and _state(change, item) == self._state:
            item["status"].pop("volumesInUse", None)


def _state(change, node):
    conditions = {each["type"]: each["status"] for each in node.get("status", {}).get("conditions", [])}
    return "deleted" if change == "DELETED" else "ready" if conditions.get("Ready") == "True" else "dead"


class LosesUnlisting(Fault):
    """The write that empties a node's volumesAttached is answered, but never arrives."""

    def sends(self, request):
        if _listed_volumes(request) == []:
            self._lost = request
            return [request._replace(query="dryRun=All")]
        return [request]


class UnlistsLate(LosesUnlisting):
    def sends(self, request):
        return [request, self._lost] if _is_detach(request) else super().sends(request)


class RelistsOnRetry(Fault):
    """Lists a volume again when its detach is retried, as releases before 1.29 did."""

    def __init__(self):
        self._first_listing = None
        self._detaches = set()

    def sends(self, request):
        if _listed_volumes(request):
            self._first_listing = self._first_listing or request
        if not _is_detach(request):
            return [request]
        is_retry = request.path in self._detaches
        self._detaches.add(request.path)
        return [self._first_listing, request] if is_retry else [request]


def _listed_volumes(request):
    """None unless the request writes a node's volumesAttached."""
    status = request.body.get("status", {}) if request.method == "PATCH" and "/nodes/" in request.path else {}
    return (status["volumesAttached"] or []) if "volumesAttached" in status else None


def _is_detach(request):
    return request.method == "DELETE" and "/volumeattachments/" in request.path
