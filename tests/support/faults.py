"""Ways to break a real component: by its configuration, by what it sees, or by what it sends."""

import json
import socket
import subprocess
import time
from base64 import b64encode
from http.client import HTTPConnection

SELECTED_NODE = "volume.kubernetes.io/selected-node"
OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}


class Fault:
    """The base changes nothing."""

    def configure(self, config):
        """Change the KubeSchedulerConfiguration in place."""

    def flags(self, arguments):
        return arguments

    def before_start(self, program, arguments):
        """Change what the program is going to find."""

    def sees(self, kind, change, item):
        """Change a listed or watched object in place. Return False to hide the change, or another change."""

    def sends(self, request):
        """The requests that reach the API server in place of this one. The last gives the answer."""
        return [request]

    @property
    def needs_relay(self):
        return type(self).sees is not Fault.sees or type(self).sends is not Fault.sends


def _profile(config):
    return config.setdefault("profiles", [{}])[0]


def _is_named(node):
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


def _add_affinity(config, affinity):
    plugins = _profile(config).setdefault("pluginConfig", [])
    plugins.append({"name": "NodeAffinity", "args": {"addedAffinity": affinity}})


def _prefer(config, node):
    # Twice, so that it outweighs a pod's own preference.
    terms = [{"weight": 100, "preference": _is_named(node)}] * 2
    _add_affinity(config, {"preferredDuringSchedulingIgnoredDuringExecution": terms})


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


class WithFlag(Fault):
    def __init__(self, flag):
        self._flag = flag

    def flags(self, arguments):
        return [*arguments, self._flag]


class RefusesEveryPod(Fault):
    def configure(self, config):
        nowhere = {"nodeSelectorTerms": [_is_named("nowhere")]}
        _add_affinity(config, {"requiredDuringSchedulingIgnoredDuringExecution": nowhere})


class BindsToFirstNode(Fault):
    """It filters nothing and waits for nothing. Its only score is a preference for node-1."""

    def configure(self, config):
        kept = {
            "preEnqueue": "SchedulingGates",
            "queueSort": "PrioritySort",
            "preScore": "NodeAffinity",
            "score": "NodeAffinity",
            "bind": "DefaultBinder",
        }
        plugins = {point: {"enabled": [{"name": plugin}]} for point, plugin in kept.items()}
        _profile(config)["plugins"] = plugins | {"multiPoint": {"disabled": [{"name": "*"}]}}
        _prefer(config, "node-1")


class LosesStored(Fault):
    """etcd comes back without the objects of one resource. A first start of it, out of sight, drops them."""

    def __init__(self, resource):
        # "0" is the character after "/".
        bounds = {"key": f"/registry/{resource}/", "range_end": f"/registry/{resource}0"}
        self._range = json.dumps({name: b64encode(key.encode()).decode() for name, key in bounds.items()})

    def before_start(self, program, arguments):
        kept = [each for each in arguments if each.startswith(("--name=", "--data-dir="))]
        with _reserved_port() as client, _reserved_port() as peer:
            address, peer_address = ("{}:{}".format(*each.getsockname()) for each in (client, peer))
            urls = [f"--{use}-client-urls=http://{address}" for use in ("listen", "advertise")]
            with subprocess.Popen(
                [program, *kept, *urls, f"--listen-peer-urls=http://{peer_address}"]
            ) as etcd:
                try:
                    while etcd.poll() is None and not self._has_deleted(address):
                        time.sleep(0.05)
                finally:
                    etcd.terminate()

    def _has_deleted(self, address):
        connection = HTTPConnection(address)
        try:
            connection.request("POST", "/v3/kv/deleterange", self._range)
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


def _reserved_port():
    """Bound but not listening, so that etcd can take it and the kernel offers it to nobody else."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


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


class Prefers(Fault):
    def __init__(self, node):
        self._node = node

    def configure(self, config):
        _prefer(config, self._node)


class InsistsOn(Prefers):
    """Prefers one node, and never learns that its pool has filled."""

    def sees(self, kind, change, item):
        return (kind, change) != ("CSIStorageCapacity", "MODIFIED")


class LosesPodsOn(Fault):
    def __init__(self, node):
        self._node = node

    def sees(self, kind, change, item):
        return "DELETED" if kind == "Pod" and item["spec"].get("nodeName") == self._node else None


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


class BlindToDeletionOf(BlindToDeletions):
    def __init__(self, kind):
        self._kind = kind

    def sees(self, kind, change, item):
        return kind != self._kind or super().sees(kind, change, item)


class BlindToRejections(Fault):
    def __init__(self):
        self._selected = set()

    def sees(self, kind, change, item):
        if SELECTED_NODE in item["metadata"].get("annotations", {}):
            self._selected.add(item["metadata"]["uid"])
            return True
        return item["metadata"]["uid"] not in self._selected


class AbandonsPodsRejectedBy(BlindToRejections):
    """Prefers one node, and never tries a pod again once that node has rejected its claim."""

    def __init__(self, node):
        super().__init__()
        self._node = node

    def configure(self, config):
        _prefer(config, self._node)


class RepeatsFirstSelection(Fault):
    """Before each binding it selects the first claim's node again."""

    def __init__(self):
        self._first = []

    def sends(self, request):
        if request.method == "PUT" and "/persistentvolumeclaims/" in request.path and not self._first:
            selection = {SELECTED_NODE: request.body["metadata"]["annotations"][SELECTED_NODE]}
            self._first = [request._replace(method="PATCH", body={"metadata": {"annotations": selection}})]
        return [*self._first, request] if request.path.endswith("/binding") else [request]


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


class BindsThroughRemovedApi(Fault):
    def sends(self, request):
        if request.path.endswith("/binding"):
            return [request._replace(path=request.path.replace("/api/v1/", "/api/v1beta3/"))]
        return [request]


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


def named(description):
    """A fault from its class name and arguments, as in "Without VolumeBinding"."""
    name, *arguments = description.split()
    return globals()[name](*arguments)
