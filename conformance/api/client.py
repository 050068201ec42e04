"""A dict-based client on the transport of the `kubernetes` package."""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import orjson
import urllib3
from json_merge_patch import create_patch

from conformance.api import objects
from conformance.api.kinds import POD, Kind, Object, group_path
from conformance.api.manifests import merged
from conformance.base import timeouts
from conformance.base.errors import SetupError, UsageError, did_you_mean
from conformance.base.polling import INTERVAL_S

_MOST_CONFLICTS = 20
_MOST_DOUBLINGS = 6
_PAGE = 500


OnWrite = Callable[[str, str, Object | None], Callable[[Object], None]]
"""A hook called with a write's method, path and body. It returns a hook for the successful response."""


class ApiError(SetupError):
    """The server answered with an HTTP error status."""

    continue_token = ""
    """If a list's continue token has expired, the token that goes on at the newest resourceVersion."""

    def __init__(self, request: str, status: int, message: str, retry_after_s: float = 0) -> None:
        super().__init__(f"{request} was refused with {status}: {message}")
        self.status = status
        self.message = message
        self.retry_after_s = retry_after_s


class Unreachable(SetupError):
    """The server gave no answer."""


class TlsFailed(Unreachable):
    """The server was reached, but TLS failed."""


@contextmanager
def ignoring(status: HTTPStatus) -> Iterator[None]:
    """Leave the block quietly if the server refuses a request in it with this status."""
    try:
        yield
    except ApiError as error:
        if error.status != status:
            raise


class Client:
    is_impersonating = is_shared = False

    def __init__(self, api: Any) -> None:
        self._api = api
        self.labels: dict[str, str] = {}
        """The labels that the client adds to every object that it creates."""
        self.on_write: OnWrite | None = None

    @property
    def configuration(self) -> Any:
        return self._api.configuration

    @classmethod
    def with_certificate(cls, url: str, authority: Path, identity: Path) -> Self:
        """Return a client for a loopback server. `identity` holds both the certificate and its key."""
        # Imported here because it takes 0.3 s, which `--help` and `list` should not pay.
        # The package comes first: two threads that begin with its modules can each see half of it.
        import kubernetes  # noqa: F401
        from kubernetes.client.configuration import Configuration

        configuration = Configuration(host=url, ssl_ca_cert=str(authority))
        configuration.cert_file = configuration.key_file = str(identity)
        configuration.proxy = None
        # Without a context of our own, the files are read again for each connection, and so for each watch.
        tls = urllib3.util.create_urllib3_context()
        tls.load_verify_locations(authority)
        tls.load_cert_chain(identity)
        # This is the cheapest curve that every server accepts.
        tls.set_ecdh_curve("prime256v1")
        return cls(transport(configuration, tls))

    def close(self) -> None:
        pools = self._api.rest_client.pool_manager.pools
        for key in pools.keys():  # noqa: SIM118 - the container refuses plain iteration
            pools[key].close()
        self._api.close()

    def open(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: Mapping[str, str] | None = None,
        read_timeout_s: float | None = timeouts.API_REQUEST_S,
    ) -> urllib3.HTTPResponse:
        """Send a request, and return a successful response with its body unread."""
        headers = self._headers("application/merge-patch+json" if method == "PATCH" else "application/json")
        try:
            # The `kubernetes` package's `call_api` walks each body in Python, which doubles the cost.
            response: urllib3.HTTPResponse = self._api.rest_client.pool_manager.urlopen(
                method,
                self.configuration.host + path + (f"?{urlencode(query)}" if query else ""),
                body=None if body is None else orjson.dumps(body, self._api.sanitize_for_serialization),
                headers=headers,
                timeout=urllib3.Timeout(connect=timeouts.API_REQUEST_S, read=read_timeout_s),
                preload_content=False,
            )
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                asked = response.headers.get("Retry-After", "")
                pause_s = int(asked) if asked.isdecimal() else 0
                refusal = ApiError(f"{method} {path}", response.status, _refusal(response.data), pause_s)
                with suppress(ValueError, KeyError, TypeError):
                    refusal.continue_token = orjson.loads(response.data)["metadata"]["continue"]
                raise refusal
        except urllib3.exceptions.SSLError as error:
            raise TlsFailed(f"{method} {path} failed in TLS: {error}") from None
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"{method} {path} got no answer: {error}") from None
        return response

    def pause_s(self, least_s: float, failures: int, error: Exception | None) -> float:
        """Return the pause before a retry. On a cluster that others use, back off and obey Retry-After."""
        if not self.is_shared:
            return least_s
        asked_s = error.retry_after_s if isinstance(error, ApiError) else 0
        return max(asked_s, least_s * 2.0 ** min(failures, _MOST_DOUBLINGS))

    def read(
        self, method: str, path: str, body: Object | None = None, query: Mapping[str, str] | None = None
    ) -> bytes:
        if method in ("POST", "PATCH"):
            # By default the API server drops a field that it does not know, such as a misspelt one.
            query = {"fieldValidation": "Strict", **(query or {})}
        deadline, failures = time.monotonic() + timeouts.API_REQUEST_S, 0
        while True:
            try:
                return self.open(method, path, body, query).data
            except urllib3.exceptions.HTTPError as error:
                raise Unreachable(f"{method} {path} was cut short: {error}") from None
            except ApiError as error:
                # An API server answers 429 when it is busy or is still filling its cache.
                pause_s = self.pause_s(INTERVAL_S, failures := failures + 1, error)
                if error.status != HTTPStatus.TOO_MANY_REQUESTS or time.monotonic() + pause_s > deadline:
                    raise
            time.sleep(pause_s)

    def request(
        self, method: str, path: str, body: Object | None = None, query: Mapping[str, str] | None = None
    ) -> Object:
        # `update` calls `on_write` for its own PUT, since only it knows which fields have changed.
        is_reported = method not in ("GET", "PUT") and "dryRun" not in (query or {})
        answered = self.on_write(method, path, body) if self.on_write and is_reported else None
        try:
            answer: Object = orjson.loads(self.read(method, path, body, query))
        except orjson.JSONDecodeError:
            raise Unreachable(f"{method} {path} was answered, but not with an API server's JSON.") from None
        if answered:
            answered(answer)
        return answer

    def create(self, kind: Kind, manifest: Object, namespace: str | None = None) -> Object:
        if not self.labels:
            return self.request("POST", kind.path(namespace), manifest)
        labelled = merged(manifest, {"metadata": {"labels": self.labels}})
        query = {"fieldManager": objects.FIELD_MANAGER_PREFIX + self.labels[objects.RUN]}
        return self.request("POST", kind.path(namespace), labelled, query)

    def items(
        self, kind: Kind, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> list[Object]:
        """List the objects that match the label selector `labels` and the field selector `fields`."""
        query = {key: value for key, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}
        return self.request("GET", kind.path(namespace), None, query).get("items") or []

    def pages(self, path: str, outlast_expiry: bool = False) -> Iterator[Object]:
        """Yield a list page by page, all at one resourceVersion, so that a long list needs little memory.

        With `outlast_expiry`, the list goes on at a newer resourceVersion once etcd has compacted that one.
        """
        query = {"limit": str(_PAGE)}
        while True:
            try:
                page = self.request("GET", path, None, query)
            except ApiError as error:
                if not (outlast_expiry and error.continue_token):
                    raise
                page = self.request("GET", path, None, query | {"continue": error.continue_token})
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def get(self, path: str) -> Object | None:
        return self._unless_gone("GET", path)

    def patch(self, path: str, changes: Object) -> Object | None:
        """Apply a JSON merge patch, and return the object, or None if it is gone."""
        return self._unless_gone("PATCH", path, changes)

    def delete(self, path: str, **options: object) -> Object | None:
        """Delete the object. Return it as it last was, or a Status, or None if it was already gone."""
        return self._unless_gone("DELETE", path, {"apiVersion": "v1", "kind": "DeleteOptions", **options})

    def update(self, path: str, change: Callable[[Object], object]) -> Object | None:
        """Read, change and write back a whole object, and start again on a conflict."""
        for _ in range(_MOST_CONFLICTS):
            current = self.get(path)
            if current is None:
                return None
            change(changed := orjson.loads(orjson.dumps(current)))
            answered = self.on_write and self.on_write("PATCH", path, create_patch(current, changed))
            with ignoring(HTTPStatus.CONFLICT):
                written = self._unless_gone("PUT", path, changed)
                if answered and written:
                    answered(written)
                return written
        raise SetupError(f"PUT {path} met a conflict {_MOST_CONFLICTS} times in a row.")

    def evict(self, pod: Object, is_dry_run: bool = False) -> None:
        """Send one Eviction. This avoids `request`, which would retry on a PodDisruptionBudget's 429."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": objects.name(pod)},
            "deleteOptions": {"preconditions": {"uid": objects.uid(pod)}},
        }
        query = {"dryRun": "All"} if is_dry_run else None
        self.open("POST", f"{POD.path_of(pod)}/eviction", eviction, query).drain_conn()

    def discover(self, api_version: str, name: str) -> Kind:
        group = self.get(group_path(api_version))
        if group is None:
            raise SetupError(f"This cluster does not serve {api_version}, which a {name} was written for.")
        served = {entry["kind"]: entry for entry in group["resources"] if "/" not in entry["name"]}
        if name not in served:
            raise SetupError(f"{api_version} has no kind {name}.{did_you_mean(name, served)}")
        return Kind(name, api_version, served[name]["name"], served[name]["namespaced"])

    def served_kind(self, name: str, group: str) -> Kind | None:
        """Return the kind in the most preferred version of its group that serves it, if any does."""
        versions = (self.get(f"/apis/{group}") or {}).get("versions", [])
        served = (kind for each in versions for kind in self._kinds_of(each["groupVersion"]))
        return next((kind for kind in served if kind.name == name), None)

    def served_kinds(self, *verbs: str, every_version: bool = False) -> Iterator[Kind]:
        """Yield the kinds that support these verbs, by default only in each group's preferred version."""
        yield from self._kinds_of("v1", *verbs)
        for group in self.request("GET", "/apis")["groups"]:
            for each in group["versions"] if every_version else [group["preferredVersion"]]:
                yield from self._kinds_of(each["groupVersion"], *verbs)

    def _kinds_of(self, api_version: str, *verbs: str) -> Iterator[Kind]:
        try:
            # During an upgrade, one API server may not serve a group that another has listed.
            group = self.get(group_path(api_version)) or {}
        except ApiError as error:
            # An add-on that serves an API of its own may be broken in any way.
            if api_version == "v1" and error.status != HTTPStatus.SERVICE_UNAVAILABLE:
                raise
            return
        for entry in group.get("resources", []):
            if "/" not in entry["name"] and set(verbs) <= set(entry["verbs"]):
                yield Kind(entry["kind"], api_version, entry["name"], entry["namespaced"])

    def _headers(self, content_type: str) -> Mapping[str, str]:
        headers = {**self._api.default_headers, "Content-Type": content_type}
        for token in self.configuration.auth_settings().values():
            if token["value"]:
                # A token file ends in a newline, and the transport's error for that would quote the token.
                trimmed = headers[token["key"]] = " ".join(token["value"].split(maxsplit=1)).rstrip()
                if not (trimmed.isascii() and trimmed.isprintable()):
                    raise UsageError(
                        "The context's token has unprintable or non-ASCII characters. Log in again."
                    )
        return headers

    def _unless_gone(self, method: str, path: str, body: Object | None = None) -> Object | None:
        with ignoring(HTTPStatus.NOT_FOUND):
            return self.request(method, path, body)
        return None


def transport(configuration: Any, tls: ssl.SSLContext | None) -> Any:
    """Return the `kubernetes` package's client. With `tls`, it reads no certificate files."""
    from kubernetes.client.api_client import ApiClient

    configuration.retries, configuration.connection_pool_maxsize = False, 32
    api = ApiClient(configuration)
    if tls:
        options = api.rest_client.pool_manager.connection_pool_kw
        options.update(ssl_context=tls, ca_certs=None, cert_file=None, key_file=None)
    return api


def _refusal(body: bytes) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace").strip()
