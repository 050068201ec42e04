"""A client from one context of a kubeconfig file, which is only ever read."""

import ipaddress
import logging
import math
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import urllib3

from conformance.api.client import Client, transport
from conformance.api.context_client import ContextClient, Login
from conformance.api.kinds import Object
from conformance.base.children import Scratch
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.logs import last_lines
from conformance.base.yaml_files import read_yaml

_MOST_MIB = 16
_HINT = "Name one file in --kubeconfig: the one that kubectl uses."
# As often as client-go reads it.
_TOKEN_FILE_S = 60


def connect(file: Path, context: str | None, private_folder: Path, is_shared: bool = True) -> Client:
    """None is the file's current context. Keys that it holds inline are written to `private_folder`."""
    content, _ = read_yaml(file, _MOST_MIB, _HINT)
    if not isinstance(content, dict) or not isinstance(content.get("contexts"), list):
        raise UsageError(f"{file} is not a kubeconfig, or has no contexts. {_HINT}")
    contexts = [str(each.get("name")) for each in content["contexts"] if isinstance(each, dict)]
    context = context or str(content.get("current-context") or "")
    if not context:
        raise UsageError(f"{file} has no current context. Name one in --context.")
    if context not in contexts:
        raise UsageError(f"{file} has no context {context}.{did_you_mean(context, contexts)}")
    return ContextClient(partial(_log_in, file, content, context, private_folder), is_shared)


@contextmanager
def connected(file: Path, context: str | None) -> Iterator[Client]:
    with Scratch() as scratch, closing(connect(file, context, scratch.path)) as client:
        yield client


def _log_in(file: Path, content: Object, context: str, private_folder: Path) -> Login:
    from kubernetes.client.configuration import Configuration
    from kubernetes.config.config_exception import ConfigException
    from kubernetes.config.kube_config import KubeConfigLoader

    configuration = Configuration()
    try:
        loader = KubeConfigLoader(
            content, context, config_base_path=str(file.parent), temp_file_path=str(private_folder)
        )
        with _logged_errors() as complaints:
            loader.load_and_set(configuration)
        name = loader.current_context["context"].get("user")
        user = next((each["user"] for each in content.get("users") or [] if each["name"] == name), None) or {}
        impersonation, tls = _impersonation(user), _tls(configuration)
    except (ConfigException, ValueError, TypeError, AttributeError, KeyError, OSError) as error:
        raise UsageError(
            f"Context {context} in {file} cannot be used: {error}. Check it with kubectl."
        ) from None
    if complaints:
        raise UsageError(
            f"The exec plugin of context {context} in {file} gave no credentials. Install it, or log in. "
            f"The cause:\n{last_lines(complaints[0].getMessage())}"
        )
    if not hasattr(loader, "host"):
        raise UsageError(f"Context {context} in {file} names no server. Check it with kubectl.")
    if _is_loopback(urlsplit(configuration.host).hostname or "") and not hasattr(loader, "proxy"):
        configuration.proxy = None
    # It would run a plugin for every request in a token's last five minutes.
    configuration.refresh_api_key_hook = None
    expires = time.time() + _TOKEN_FILE_S if "tokenFile" in user else math.inf
    if expiry := getattr(loader, "expiry", None):
        expires = expiry.timestamp()
    return Login(transport(configuration, tls), expires, impersonation)


def _impersonation(user: Object) -> list[tuple[str, str]]:
    """The package ignores these fields, which would give a limited context its user's full rights."""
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
    # Go trusts any certificate that it is given, root or not, and asks for no key identifiers.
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
    """The package only logs that an exec plugin has failed, and goes on as nobody."""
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
