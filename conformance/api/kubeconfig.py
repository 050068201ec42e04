"""Makes a client that treats one context of a kubeconfig as kubectl does. The file is never written."""

import ipaddress
import logging
import math
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import urllib3

from conformance.api.client import Client, ignoring, transport
from conformance.api.kinds import Object
from conformance.base import timeouts
from conformance.base.children import Scratch
from conformance.base.errors import SetupError, UsageError, did_you_mean
from conformance.base.logs import last_lines
from conformance.base.text_files import read_yaml

_MOST_MIB = 16
_HINT = "Name one file in --kubeconfig: the one that kubectl uses."
# client-go reads a token file again this often.
_TOKEN_FILE_S = 60


class _ContextClient(Client):
    """A client that logs in again when its credentials have expired or are refused."""

    def __init__(self, file: Path, content: Object, context: str, folder: Path, is_shared: bool) -> None:
        self._file, self._content, self._context, self._folder = file, content, context, folder
        self.is_shared, self._renewing = is_shared, threading.Lock()
        super().__init__(self._log_in())
        self.is_impersonating = bool(self._impersonation)

    def open(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: Mapping[str, str] | None = None,
        read_timeout_s: float | None = timeouts.API_REQUEST_S,
    ) -> urllib3.HTTPResponse:
        used = self._api
        if time.time() < self._expires:
            with ignoring(HTTPStatus.UNAUTHORIZED):
                return super().open(method, path, body, query, read_timeout_s)
        with self._renewing:
            try:
                if self._api is used:
                    # Open connections keep the old certificate. The old transport closes them once idle.
                    self._api = self._log_in()
            except UsageError as error:
                raise SetupError(str(error)) from None
        return super().open(method, path, body, query, read_timeout_s)

    def _headers(self, content_type: str) -> Mapping[str, str]:
        headers = urllib3.HTTPHeaderDict(super()._headers(content_type))
        headers.extend(self._impersonation)
        return headers

    def _log_in(self) -> Any:
        """Get credentials, note when they expire, and return a transport that has them."""
        from kubernetes.client.configuration import Configuration
        from kubernetes.config.config_exception import ConfigException
        from kubernetes.config.kube_config import KubeConfigLoader

        configuration, content = Configuration(), self._content
        place = f"{self._context} in {self._file}"
        base, folder = str(self._file.parent), str(self._folder)
        try:
            loader = KubeConfigLoader(content, self._context, config_base_path=base, temp_file_path=folder)
            with _logged_errors() as complaints:
                loader.load_and_set(configuration)
            name = loader.current_context["context"].get("user")
            users = (each["user"] for each in content.get("users") or [] if each["name"] == name)
            user = next(users, None) or {}
            self._impersonation, tls = _impersonation(user), _tls(configuration)
        except (ConfigException, ValueError, TypeError, AttributeError, KeyError, OSError) as error:
            raise UsageError(f"Context {place} cannot be used: {error}. Check it with kubectl.") from None
        if complaints:
            raise UsageError(
                f"The exec plugin of context {place} gave no credentials. Install it, or log in. "
                f"The cause:\n{last_lines(complaints[0].getMessage())}"
            )
        if not hasattr(loader, "host"):
            raise UsageError(f"Context {place} names no server. Check it with kubectl.")
        if _is_loopback(urlsplit(configuration.host).hostname or "") and not hasattr(loader, "proxy"):
            configuration.proxy = None
        # The `kubernetes` package's hook reruns the exec plugin for each request in a token's last 5 minutes.
        configuration.refresh_api_key_hook = None
        expires = time.time() + _TOKEN_FILE_S if "tokenFile" in user else math.inf
        self._expires: float = loader.expiry.timestamp() if getattr(loader, "expiry", None) else expires
        return transport(configuration, tls)


def connect(file: Path, context: str | None, private_folder: Path, is_shared: bool = True) -> Client:
    """Connect to a context, by default the current one. Inline keys are written to `private_folder`."""
    content, _ = read_yaml(file, _MOST_MIB, _HINT)
    if not isinstance(content, dict) or not isinstance(content.get("contexts"), list):
        raise UsageError(f"{file} is not a kubeconfig, or has no contexts. {_HINT}")
    contexts = [str(each.get("name")) for each in content["contexts"] if isinstance(each, dict)]
    context = context or str(content.get("current-context") or "")
    if not context:
        raise UsageError(f"{file} has no current context. Name one in --context.")
    if context not in contexts:
        raise UsageError(f"{file} has no context {context}.{did_you_mean(context, contexts)}")
    return _ContextClient(file, content, context, private_folder, is_shared)


@contextmanager
def connected(file: Path, context: str | None) -> Iterator[Client]:
    with Scratch() as scratch, closing(connect(file, context, scratch.path)) as client:
        yield client


def _impersonation(user: Object) -> list[tuple[str, str]]:
    """Return the Impersonate-* headers. The `kubernetes` package omits them, which grants full rights."""
    groups, extras = user.get("as-groups") or [], user.get("as-user-extra") or {}
    if not all(isinstance(each, list) for each in (groups, *extras.values())):
        raise ValueError("as-groups, and each value of as-user-extra, must be a list")
    headers = [
        ("User", user.get("as")),
        ("Uid", user.get("as-uid")),
        *(("Group", each) for each in groups),
        *((f"Extra-{quote(key, safe='')}", each) for key, values in extras.items() for each in values),
    ]
    # The API server reads UTF-8, and http.client writes Latin-1.
    return [(f"Impersonate-{key}", value.encode().decode("latin-1")) for key, value in headers if value]


def _tls(configuration: Any) -> ssl.SSLContext | None:
    if not configuration.verify_ssl:
        return None
    tls = urllib3.util.create_urllib3_context()
    # Verify as kubectl does: trust any given certificate, root or not, and require no key identifiers.
    tls.verify_flags = tls.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if configuration.ssl_ca_cert:
        tls.load_verify_locations(configuration.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if configuration.cert_file:
        tls.load_cert_chain(configuration.cert_file, configuration.key_file)
    return tls


@contextmanager
def _logged_errors() -> Iterator[list[logging.LogRecord]]:
    """Collect the errors that the `kubernetes` package logs. It raises none when an exec plugin fails."""
    handler = BufferingHandler(capacity=100)
    handler.addFilter(lambda record: record.levelno >= logging.ERROR and record.module == "kube_config")
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
