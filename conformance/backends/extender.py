"""The fake scheduler extenders, which by default pass every node and every victim."""

import contextlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson

from conformance.api import kinds, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.backends.loop import reporting_errors
from conformance.backends.scope import Scope

_LOOPBACK = "127.0.0.1"
_POLL_S = 0.05

ONLY_ASKED = "only asked"
"""The reason that `QuestionExtender` gives when it rejects nodes only to keep a test pod from binding."""


@dataclass(frozen=True)
class ExtenderScript:
    """How an extender answers. `Scheduler.add_extender` explains each field."""

    refuses: Sequence[str] = ()
    scores: Mapping[str, int] = field(default_factory=dict)
    blockers: Sequence[Object] = ()
    binds: bool = False
    fails_once: str = ""


class Extender:
    def __init__(self, scope: Scope, script: ExtenderScript, served_at: Object | None = None) -> None:
        """It serves itself, unless `served_at` has the fields that name a server which calls `answer`."""
        self._client, self._recorder, self._script = scope.fakes_client, scope.recorder, script
        self._failing = script.fails_once
        self._held: str | None = None
        self._released = threading.Event()
        self.is_holding = False
        self.configuration: Object = {
            **(served_at or {"urlPrefix": _Server(scope, self).url}),
            "filterVerb": "filter",
            # A pod that fits nowhere is not passed to an extender's filter.
            "preemptVerb": "preempt",
            **({"prioritizeVerb": "prioritize", "weight": 10} if script.scores else {}),
            **({"bindVerb": "bind"} if script.binds else {}),
            "nodeCacheCapable": True,
            "httpTimeout": "1h",
        }
        scope.cleanup.callback(self.release)

    def hold(self, pod: str) -> None:
        self._held, self._released = pod, threading.Event()

    def release(self) -> None:
        self._held, self.is_holding = None, False
        self._released.set()

    def answer(self, verb: str, question: Object) -> object:
        """Return the answer to a call, or None if the call is to fail."""
        if verb == self._failing:
            self._failing = ""
            self._recorder.action("extender", f"fail a call to {verb}")
            return None
        with reporting_errors("extender", f"a call to {verb}", self._recorder):
            if verb == "bind":
                return self._bind(question)
            pod, released = objects.name(question["Pod"]), self._released
            if pod == self._held:
                self.is_holding = True
                self._recorder.action("extender", f"hold the attempt of pod {pod}")
                released.wait()
            verbs = {"filter": self._filter, "prioritize": self._prioritize, "preempt": self._preempt}
            return verbs[verb](question)
        return None

    def _filter(self, question: Object) -> Object:
        # Ask the API server, since the recorded history may lag behind the scheduler.
        present = [pod for pod in self._script.blockers if self._client.get(kinds.POD.path_of(pod))]
        refused = {*self._script.refuses, *map(objects.bound_node, present)}
        names = _node_names(question)
        failed = {"FailedNodes": {name: "the extender refused it" for name in names if name in refused}}
        if question["Nodes"]:
            nodes = [node for node in question["Nodes"]["items"] if objects.name(node) not in refused]
            return {"Nodes": {"items": nodes}, **failed}
        return {"NodeNames": [name for name in names if name not in refused], **failed}

    def _prioritize(self, question: Object) -> object:
        return [{"Host": name, "Score": self._script.scores.get(name, 0)} for name in _node_names(question)]

    def _preempt(self, question: Object) -> Object:
        candidates = question["NodeNameToMetaVictims"] or {
            node: victims | {"Pods": [{"UID": objects.uid(pod)} for pod in victims["Pods"] or []]}
            for node, victims in question["NodeNameToVictims"].items()
        }
        for pod in self._script.blockers:
            if victims := candidates.get(objects.bound_node(pod)):
                victims["Pods"].append({"UID": objects.uid(pod)})
        kept = {node: victims for node, victims in candidates.items() if node not in self._script.refuses}
        return {"NodeNameToMetaVictims": kept}

    def _bind(self, question: Object) -> Object:
        pod, node = question["PodName"], question["Node"]
        self._recorder.action("extender", f"bind pod {pod} to {node}")
        metadata = {"name": pod, "annotations": {"conformance.test/bound-by": "extender"}}
        binding = {"metadata": metadata, "target": {"kind": "Node", "name": node}}
        try:
            self._client.request("POST", f"{kinds.POD.path(question['PodNamespace'], pod)}/binding", binding)
        except ApiError as error:
            return {"Error": error.message}
        return {}


def _node_names(question: Object) -> list[str]:
    """Return the candidate nodes. An extender that is not nodeCacheCapable is sent whole Node objects."""
    return question["NodeNames"] or [objects.name(node) for node in question["Nodes"]["items"]]


class _Server(ThreadingHTTPServer):
    def __init__(self, scope: Scope, extender: Extender) -> None:
        super().__init__((_LOOPBACK, 0), _Handler)
        self.extender, self.url = extender, f"http://{_LOOPBACK}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[_POLL_S], name="extender", daemon=True).start()
        scope.cleanup.callback(self.server_close)
        scope.cleanup.callback(self.shutdown)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        # The scenario may kill the scheduler at any moment.
        with contextlib.suppress(OSError, orjson.JSONDecodeError):
            question = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = self.server.extender.answer(self.path.strip("/"), question)
            self.send_response(HTTPStatus.INTERNAL_SERVER_ERROR if answer is None else HTTPStatus.OK)
            self.end_headers()
            self.wfile.write(orjson.dumps(answer))

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since the history records each call that matters."""


class Depth(StrEnum):
    """How far the scheduler may take a test pod: through filtering, through scoring, or to a binding."""

    ASK = "ask"
    SCORE = "score"
    PLACE = "place"


class QuestionExtender(Extender):
    """Records what the scheduler would do with a test pod (a "question"), and stops it at its `Depth`."""

    def __init__(self, scope: Scope, binds: bool, served_at: Object | None = None) -> None:
        self.depths: dict[str, Depth] = {}
        self.unanswered: set[str] = set()
        """The test pods whose attempts are still recorded. A later retry could see other test pods."""
        self.feasible: dict[str, list[str]] = {}
        self.candidates: dict[str, Object] = {}
        """For each pod that could preempt, the victims on each node."""
        super().__init__(scope, ExtenderScript(binds=binds), served_at)

    def _filter(self, question: Object) -> Object:
        pod, nodes = objects.name(question["Pod"]), question["NodeNames"]
        is_first = pod in self.unanswered and pod not in self.feasible
        if is_first:
            self.feasible[pod] = nodes
        if pod not in self.depths or (is_first and self.depths[pod] != Depth.ASK):
            return {"NodeNames": nodes}
        # These nodes are marked unresolvable, so that preemption looks only at the other nodes.
        return {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(nodes, ONLY_ASKED)}

    def _preempt(self, question: Object) -> Object:
        pod, candidates = objects.name(question["Pod"]), question["NodeNameToMetaVictims"] or {}
        depth = self.depths.get(pod)
        # A pod that has already been given nodes is being retried.
        if pod in self.unanswered and (depth == Depth.ASK or pod not in self.feasible):
            self.candidates.setdefault(pod, candidates)
        return {"NodeNameToMetaVictims": candidates if depth in (None, Depth.PLACE) else {}}

    def _bind(self, question: Object) -> Object:
        is_scored = self.depths.get(question["PodName"]) == Depth.SCORE
        return {"Error": ONLY_ASKED} if is_scored else super()._bind(question)
