"""Faults in what the scheduler sends."""

import json
import time
from pathlib import Path

from conformance.api import kinds, kubeconfig, objects

from .base import SELECTED_NODE, Fault


def _nomination(request):
    is_status = request.method == "PATCH" and "/pods/" in request.path and request.path.endswith("/status")
    return request.body.setdefault("status", {}) if is_status else {}


def _before_binding(request, nomination):
    if not request.path.endswith("/binding"):
        return [request]
    status = {"status": {"nominatedNodeName": nomination}}
    path = request.path.replace("/binding", "/status")
    return [request._replace(method="PATCH", path=path, body=status), request]


class RepeatsFirstSelection(Fault):
    """Before each binding it selects the first claim's node again."""

    def __init__(self):
        self._first = []

    def sends(self, request):
        if request.method == "PUT" and "/persistentvolumeclaims/" in request.path and not self._first:
            selection = {SELECTED_NODE: request.body["metadata"]["annotations"][SELECTED_NODE]}
            self._first = [request._replace(method="PATCH", body={"metadata": {"annotations": selection}})]
        return [*self._first, request] if request.path.endswith("/binding") else [request]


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


class BindsSlowlyWith(Fault):
    """Each binding takes so many milliseconds longer while the gate is on."""

    def __init__(self, gate, milliseconds):
        self._gate, self._seconds, self._is_on = gate, float(milliseconds) / 1000, False

    def before_start(self, program, arguments):
        self._is_on = any(f"{self._gate}=true" in each for each in arguments)

    def sends(self, request):
        if self._is_on and request.path.endswith("/binding"):
            time.sleep(self._seconds)
        return [request]


class BindsOnSigterm(Fault):
    """A scheduler that is told to stop binds the pods that wait in PreBind, without their volumes."""

    def on_sigterm(self, arguments):
        (config,) = (each.removeprefix("--config=") for each in arguments if each.startswith("--config="))
        file = json.loads(Path(config).read_text())["clientConnection"]["kubeconfig"]
        with kubeconfig.connected(Path(file), "local") as client:
            for claim in client.items(kinds.CLAIM):
                node, namespace = objects.selected_node(claim), objects.namespace(claim)
                for pod in client.items(kinds.POD, namespace) if node else ():
                    if objects.name(claim) in objects.claim_names(pod) and not objects.bound_node(pod):
                        binding = {"metadata": {"name": objects.name(pod)}, "target": {"name": node}}
                        client.request("POST", f"{kinds.POD.path_of(pod)}/binding", binding)
