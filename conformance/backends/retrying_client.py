"""The API client of the fake controllers. It survives a dropped connection and an API server restart."""

import math
import secrets
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from http import HTTPStatus

from conformance.api import objects
from conformance.api.client import ApiError, Client, Unreachable
from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base.errors import SetupError
from conformance.base.timeouts import Timeouts
from conformance.history.recorder import Recorder

_RETRY_S = 0.2
# An API server can give these answers, and any 5xx, while its caches are still filling.
_EARLY = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
# When etcd is down, the API server's error contains one of these messages from its etcd client.
_ETCD_OUTAGE_MESSAGES = ("code = Unavailable", "etcdserver: request timed out", "etcdserver: leader changed")
# With the random suffix, a name has at most 63 characters.
_LONGEST_PREFIX, _SUFFIX_BYTES = 51, 6

FAKE_STOPPING: ContextVar[threading.Event | None] = ContextVar("fake_stopping", default=None)
"""A fake controller that can be stopped before its case ends puts its stop event here, in its thread."""


class Stopped(SetupError):
    """The fake was stopped while a request was waiting for the API server."""


class RetryingClient(Client):
    """Repeats each request until the API server answers it, so that a fake never sees an outage.

    A write may have taken effect although its answer was lost. A repeated DELETE then finds nothing, which
    is no error. A repeated conditional write meets a conflict, which its caller expects of any writer.
    A repeated POST meets a conflict too, and is answered here with what the first one made.
    """

    def __init__(self, client: Client, recorder: Recorder, timeouts: Timeouts) -> None:
        super().__init__(None)
        self._client, self._recorder, self._timeouts = client, recorder, timeouts
        self.labels = client.labels
        self._scenario_thread = threading.current_thread()
        self._stopping = threading.Event()

    def stop(self) -> None:
        """End every wait for the API server, so that the fakes' threads can be joined."""
        self._stopping.set()

    def read(
        self, method: str, path: str, body: Object | None = None, query: Mapping[str, str] | None = None
    ) -> bytes:
        if method == "POST" and body:
            body = _with_name(body)
        failures, was_ready, answering_since, began = 0, False, math.inf, time.monotonic()
        while True:
            try:
                return self._send(method, path, body, query, is_repeat=failures > 0)
            except (Unreachable, ApiError) as error:
                if isinstance(error, Unreachable) or _is_outage(error):
                    was_ready, answering_since = False, math.inf
                    self._check_worth_waiting(error, began)
                else:
                    # A refusal is real if it comes from a server that was ready before it was asked.
                    answering_since = min(answering_since, time.monotonic())
                    is_overdue = time.monotonic() - answering_since > self._timeouts.start_s
                    is_final = error.status < HTTPStatus.INTERNAL_SERVER_ERROR and error.status not in _EARLY
                    if was_ready or is_overdue or is_final:
                        raise
                    was_ready = self._is_ready()
                    if not was_ready and self._is_stopping():
                        raise Stopped(str(error)) from None
                failures += 1
                if failures == 1:
                    self._recorder.action("fakes", f"repeat {method} {path}")
                self._stopping.wait(self._client.pause_s(_RETRY_S, failures, error))

    def _is_stopping(self) -> bool:
        return any(event and event.is_set() for event in (self._stopping, FAKE_STOPPING.get()))

    def _check_worth_waiting(self, outage: SetupError, began: float) -> None:
        if self._is_stopping() or self._recorder.abort_reason:
            raise Stopped(self._recorder.abort_reason or str(outage))
        # Only the scenario can start a server that it has stopped, so its own thread must not wait for good.
        is_scenario = threading.current_thread() is self._scenario_thread
        if is_scenario and time.monotonic() - began > self._timeouts.wait_s:
            raise outage

    def _send(
        self, method: str, path: str, body: Object | None, query: Mapping[str, str] | None, is_repeat: bool
    ) -> bytes:
        try:
            return self._client.read(method, path, body, query)
        except ApiError as error:
            if not (is_repeat and method == "POST" and body and error.status == HTTPStatus.CONFLICT):
                raise
            if not path.endswith("/binding"):
                return self._client.read("GET", f"{path}/{objects.name(body)}")
            pod = self._client.request("GET", path.removesuffix("/binding"))
            if objects.bound_node(pod) != body["target"]["name"]:
                raise
            return b"{}"

    def _is_ready(self) -> bool:
        with suppress(Unreachable, ApiError):
            self._client.read("GET", "/readyz")
            return True
        return False


def _is_outage(error: ApiError) -> bool:
    """Tell whether the API server or etcd was down, so that the same request may succeed later."""
    if error.status == HTTPStatus.INTERNAL_SERVER_ERROR:
        return any(sign in error.message for sign in _ETCD_OUTAGE_MESSAGES)
    return error.status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)


def _with_name(manifest: Object) -> Object:
    """Resolve `generateName` here, since the API server would make a second object of a repeated POST."""
    metadata = manifest.get("metadata", {})
    if metadata.get("name") or not metadata.get("generateName"):
        return manifest
    name = metadata["generateName"][:_LONGEST_PREFIX] + secrets.token_hex(_SUFFIX_BYTES)
    return merged(manifest, {"metadata": {"name": name}})
