"""Lists and watches one kind, recovers from an expired watch, and reports when changes may be lost."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

import orjson
import urllib3

from conformance.api.client import ApiError, Client, Unreachable, ignoring
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import merged
from conformance.api.objects import uid, version

ADDED, MODIFIED, DELETED = "ADDED", "MODIFIED", "DELETED"

_RECONNECT_S = 0.1
_SHORT_WATCH_S = 1


@dataclass
class Watch:
    """Calls `on_change` for each existing object, and then from its own thread for each change."""

    client: Client
    kind: Kind
    namespace: str | None
    on_change: Callable[[Kind, str, Object], None]
    on_gap: Callable[[Kind, str], None]

    def __post_init__(self) -> None:
        self._path = self.kind.path(self.namespace)
        self._known: dict[str, Object] = {}
        self._stopping = threading.Event()
        self._response: urllib3.HTTPResponse | None = None
        self._advance_to(self._list())
        self._thread = threading.Thread(target=self._run, name=f"watch {self.kind.plural}", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if response := self._response:
            # `shutdown` raises if the stream has just ended by itself.
            with contextlib.suppress(ValueError, RuntimeError, OSError):
                response.shutdown()
        self._thread.join()

    def _list(self) -> Object:
        pages = list(self.client.pages(self._path))
        return {
            "metadata": pages[-1]["metadata"],
            "items": [each for page in pages for each in page["items"]],
        }

    def _recover(self) -> None:
        """Replay the missed changes, which etcd still has even if a restarted API server does not.

        An object that was both created and deleted meanwhile can be missed. If etcd has compacted those
        versions and any object has changed, the history has a gap, which makes the case an error.
        """
        present = self._list()
        with ignoring(HTTPStatus.GONE):
            self._replay_to(present)
            return
        if self._advance_to(present):
            self.on_gap(self.kind, "its watch expired and objects changed meanwhile")

    def _replay_to(self, listing: Object) -> None:
        """Pass each write up to `listing` to `on_change`. Find them by bisecting the resourceVersions."""
        while self._differences(listing) and version(listing) - self._resume_from > 1:
            middle = (self._resume_from + version(listing)) // 2
            exactly = {"resourceVersion": str(middle), "resourceVersionMatch": "Exact"}
            earlier = self.client.request("GET", self._path, None, exactly)
            # Use `middle`, whatever resourceVersion the response has, so that the range always shrinks.
            self._replay_to({"metadata": {"resourceVersion": str(middle)}, "items": earlier["items"]})
        self._advance_to(listing)

    def _advance_to(self, listing: Object) -> bool:
        """Pass the listing's differences from the known objects to `on_change`. Return True if any."""
        changes = self._differences(listing)
        for change, item in changes:
            self._report(change, item)
        self._resume_from: int = version(listing)
        return bool(changes)

    def _differences(self, listing: Object) -> list[tuple[str, Object]]:
        listed = {uid(item): item for item in listing["items"]}
        # As in a watch, a deleted object has the version of its deletion.
        gone = {"metadata": {"resourceVersion": str(version(listing))}}
        changes = [(DELETED, merged(old, gone)) for key, old in self._known.items() if key not in listed]
        for key, item in listed.items():
            if key not in self._known:
                changes.append((ADDED, item))
            elif version(item) != version(self._known[key]):
                changes.append((MODIFIED, item))
        return changes

    def _report(self, change: str, item: Object) -> None:
        item["metadata"].pop("managedFields", None)
        if change == DELETED:
            self._known.pop(uid(item), None)
        else:
            self._known[uid(item)] = item
        self.on_change(self.kind, change, item)

    def _run(self) -> None:
        failures = 0
        try:
            while not self._stopping.is_set():
                began, refusal = time.monotonic(), None
                try:
                    self._follow()
                except (Unreachable, ApiError, urllib3.exceptions.HTTPError) as error:
                    # Nothing is lost: the next watch resumes at the last version seen, or expires.
                    refusal = error
                failures = failures + 1 if time.monotonic() - began < _SHORT_WATCH_S else 0
                if refusal or failures > 1:
                    self._stopping.wait(self.client.pause_s(_RECONNECT_S, failures, refusal))
        except Exception as error:
            self.on_gap(self.kind, f"its watch broke: {error!r}")

    def _follow(self) -> None:
        """Follow one watch to its end. If it has expired, recover the changes that it missed."""
        query = {"watch": "true", "resourceVersion": str(self._resume_from), "allowWatchBookmarks": "true"}
        with ignoring(HTTPStatus.GONE):
            response = self._response = self.client.open("GET", self._path, None, query, None)
            with contextlib.closing(response):
                if not self._stopping.is_set():
                    self._consume(response)
            return
        self._recover()

    def _consume(self, response: urllib3.HTTPResponse) -> None:
        unfinished = b""
        for chunk in response.stream(None):
            # After shutdown, a TLS socket returns its remaining bytes still encrypted, so do not parse them.
            if self._stopping.is_set():
                return
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in lines:
                event = orjson.loads(line)
                item = event["object"]
                if event["type"] == "ERROR":
                    pause_s = (item.get("details") or {}).get("retryAfterSeconds", 0)
                    request = f"watch {self._path}"
                    raise ApiError(request, item.get("code", 0), item.get("message", ""), pause_s)
                if event["type"] != "BOOKMARK":
                    self._report(event["type"], item)
                self._resume_from = version(item)
