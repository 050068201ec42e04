"""Ways to break a real component: by its configuration, by what it sees, or by what it sends."""

import json
import time

SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Fault:
    """The base changes nothing."""

    def configure(self, config):
        """Change the KubeSchedulerConfiguration in place."""

    def flags(self, arguments):
        return arguments

    def sees(self, kind, change, item):
        """Change a listed or watched object in place; return False to hide the change."""

    def sends(self, request):
        """The requests that reach the API server in place of this one. The last gives the answer."""
        return [request]

    @property
    def needs_relay(self):
        return type(self).sees is not Fault.sees or type(self).sends is not Fault.sends


def _profile(config):
    return config.setdefault("profiles", [{}])[0]


def _nomination(request):
    is_status = request.method == "PATCH" and "/pods/" in request.path and request.path.endswith("/status")
    return request.body.setdefault("status", {}) if is_status else {}


def _before_binding(request, nomination):
    if not request.path.endswith("/binding"):
        return [request]
    status = {"status": {"nominatedNodeName": nomination}}
    path = request.path.replace("/binding", "/status")
    return [request._replace(method="PATCH", path=path, body=status), request]


class Without(Fault):
    def __init__(self, *plugins):
        self._plugins = [{"name": plugin} for plugin in plugins]

    def configure(self, config):
        _profile(config)["plugins"] = {"multiPoint": {"disabled": self._plugins}}


class WithoutController(Fault):
    def __init__(self, controller):
        self._controller = controller

    def flags(self, arguments):
        return [
            each.replace(f",{self._controller}", "") if each.startswith("--controllers=") else each
            for each in arguments
        ]


class ElectsNobody(Fault):
    def configure(self, config):
        config["leaderElection"]["leaderElect"] = False


class PreBindOrder(Without):
    def configure(self, config):
        _profile(config)["plugins"] = {"preBind": {"enabled": self._plugins}}


class WithoutPreFilter(Without):
    def configure(self, config):
        _profile(config).setdefault("plugins", {})["preFilter"] = {"disabled": self._plugins}


class BindTimeout(Fault):
    def __init__(self, seconds):
        self._arguments = {"bindTimeoutSeconds": int(seconds)}

    def configure(self, config):
        _profile(config)["pluginConfig"] = [{"name": "VolumeBinding", "args": self._arguments}]


class BlindTo(Fault):
    """Never sees one field, given as Kind.path.to.field."""

    def __init__(self, path):
        self._kind, *self._parents, self._field = path.split(".")

    def sees(self, kind, change, item):
        if kind == self._kind:
            for parent in self._parents:
                item = item.get(parent) or {}
            item.pop(self._field, None)


class Sees(BlindTo):
    """Always sees this JSON value in one field."""

    def __init__(self, path, value):
        super().__init__(path)
        self._value = json.loads(value)

    def sees(self, kind, change, item):
        if kind == self._kind:
            for parent in self._parents:
                item = item.setdefault(parent, {})
            item[self._field] = self._value


class BlindToNamed(Fault):
    def __init__(self, name):
        self._name = name

    def sees(self, kind, change, item):
        return item["metadata"]["name"] != self._name


class HearsLateOf(BlindToNamed):
    def sees(self, kind, change, item):
        if change == "ADDED" and item["metadata"]["name"] == self._name:
            time.sleep(2)


class BlindToUpdates(Fault):
    def __init__(self, kind):
        self._kind = kind

    def sees(self, kind, change, item):
        return (kind, change) != (self._kind, "MODIFIED")


class InsistsOn(BlindToUpdates):
    """Prefers one node, and never learns that its pool has filled."""

    def __init__(self, node):
        super().__init__("CSIStorageCapacity")
        self._term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}

    def configure(self, config):
        added = {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": self._term}]
        }
        _profile(config)["pluginConfig"] = [{"name": "NodeAffinity", "args": {"addedAffinity": added}}]


class BlindToBindingOf(BlindToNamed):
    def sees(self, kind, change, item):
        return super().sees(kind, change, item) or change == "ADDED" or "nodeName" not in item["spec"]


class IgnoresMatchLabelKeys(Fault):
    def sees(self, kind, change, item):
        for constraint in item["spec"].get("topologySpreadConstraints", []) if kind == "Pod" else []:
            constraint.pop("matchLabelKeys", None)
            constraint["labelSelector"].pop("matchExpressions", None)


class BlindToDeletions(Fault):
    def sees(self, kind, change, item):
        item["metadata"].pop("deletionTimestamp", None)
        return change != "DELETED"


class BlindToRejections(Fault):
    def __init__(self):
        self._selected = set()

    def sees(self, kind, change, item):
        if SELECTED_NODE in item["metadata"].get("annotations", {}):
            self._selected.add(item["metadata"]["uid"])
            return True
        return item["metadata"]["uid"] not in self._selected


class BlindToOthersSelections(Fault):
    def __init__(self):
        self._own = {}

    def sends(self, request):
        if request.method == "PUT" and "/persistentvolumeclaims/" in request.path:
            metadata = request.body["metadata"]
            self._own[metadata["uid"]] = metadata["annotations"][SELECTED_NODE]
        return [request]

    def sees(self, kind, change, item):
        annotations = item["metadata"].get("annotations", {})
        if annotations.get(SELECTED_NODE) != self._own.get(item["metadata"]["uid"]):
            annotations.pop(SELECTED_NODE, None)


class TakesNamedForBound(Fault):
    def sees(self, kind, change, item):
        if kind == "PersistentVolumeClaim" and item["spec"].get("volumeName"):
            item["metadata"].setdefault("annotations", {})["pv.kubernetes.io/bind-completed"] = "yes"


class InvertsPriorities(Fault):
    def sees(self, kind, change, item):
        if kind == "Pod" and item["spec"].get("priority"):
            item["spec"]["priority"] = 1000 - item["spec"]["priority"]


class LosesNominations(Fault):
    """The write is answered, but the nomination in it never arrives."""

    def sends(self, request):
        _nomination(request).pop("nominatedNodeName", None)
        return [request]


class KeepsNominations(Fault):
    def sends(self, request):
        status = _nomination(request)
        if not status.get("nominatedNodeName"):
            status.pop("nominatedNodeName", None)
        return [request]


class FailsRefusedPods(Fault):
    def sends(self, request):
        status = _nomination(request)
        if "conditions" in status:
            status["phase"] = "Failed"
        return [request]


class NominatesTwice(Fault):
    def sends(self, request):
        return [request] * (2 if _nomination(request).get("nominatedNodeName") else 1)


class NominatesEveryPod(Fault):
    def sends(self, request):
        return _before_binding(request, (request.body or {}).get("target", {}).get("name"))


class ClearsNominationBeforeBinding(Fault):
    def sends(self, request):
        return _before_binding(request, None)


class ClearsNominationOnFailure(Fault):
    def sends(self, request):
        status = _nomination(request)
        if "conditions" in status:
            status["nominatedNodeName"] = None
        return [request]


class BindsTwice(Fault):
    def sends(self, request):
        if request.path.endswith("/binding"):
            return [request._replace(query="dryRun=All"), request]
        return [request]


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


def named(description):
    """A fault from its class name and arguments, as in "Without VolumeBinding"."""
    name, *arguments = description.split()
    return globals()[name](*arguments)
