"""The fake scheduler extender. It passes every node and victim, but can take long over one pod."""

import contextlib
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson

from conformance.api import objects
from conformance.api.kinds import Object
from conformance.history.recorder import Recorder

_LOOPBACK = "127.0.0.1"
_STOP_CHECK_S = 0.05


class Extender(ThreadingHTTPServer):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__((_LOOPBACK, 0), _Handler)
        self._recorder = recorder
        self._held: str | None = None
        self._released = threading.Event()
        self.is_holding = False
        self.configuration = {
            "urlPrefix": f"http://{_LOOPBACK}:{self.server_port}",
            "filterVerb": "filter",
            # A pod that fits nowhere is not passed to an extender's filter.
            "preemptVerb": "preempt",
            "nodeCacheCapable": True,
            "httpTimeout": "1h",
        }
        threading.Thread(
            target=self.serve_forever, args=[_STOP_CHECK_S], name="extender", daemon=True
        ).start()

    def hold(self, pod: str) -> None:
        self._held, self._released = pod, threading.Event()

    def release(self) -> None:
        self._held, self.is_holding = None, False
        self._released.set()

    def stop(self) -> None:
        self.release()
        self.shutdown()
        self.server_close()

    def answer(self, question: Object) -> Object:
        pod, released = objects.name(question["Pod"]), self._released
        if pod == self._held:
            self.is_holding = True
            self._recorder.action("extender", f"hold the attempt of pod {pod}")
            released.wait()
        return {key: question[key] for key in ("NodeNames", "NodeNameToMetaVictims") if key in question}


class _Handler(BaseHTTPRequestHandler):
    server: Extender

    def do_POST(self) -> None:
        # The scenario may kill the scheduler at any moment.
        with contextlib.suppress(OSError, orjson.JSONDecodeError):
            question = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = orjson.dumps(self.server.answer(question))
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, format: str, *args: object) -> None:
        """The history is the log."""
