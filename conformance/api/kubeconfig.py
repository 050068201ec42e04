"""A client from one context of a kubeconfig file, which is only ever read."""

import ipaddress
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from urllib.parse import urlsplit

from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.children import Scratch
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.logs import last_lines
from conformance.base.yaml_files import read_nodes, values_of

_MOST_MIB = 16


def connect(file: Path, context: str | None, private_folder: Path) -> Client:
    """None is the file's current context. Keys that it holds inline are written to `private_folder`."""
    from kubernetes.client.configuration import Configuration
    from kubernetes.config.config_exception import ConfigException
    from kubernetes.config.kube_config import KubeConfigLoader

    content, configuration = _read(file), Configuration()
    contexts = [str(each.get("name")) for each in content["contexts"] if isinstance(each, dict)]
    context = context or str(content.get("current-context") or "")
    if not context:
        raise UsageError(f"{file} has no current context. Name one in --context.")
    if context not in contexts:
        raise UsageError(f"{file} has no context {context}.{did_you_mean(context, contexts)}")
    try:
        loader = KubeConfigLoader(
            content, context, config_base_path=str(file.parent), temp_file_path=str(private_folder)
        )
        with _logged_errors() as complaints:
            loader.load_and_set(configuration)
    except (ConfigException, ValueError, TypeError, AttributeError, OSError) as error:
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
    return Client.configured(configuration)


@contextmanager
def connected(file: Path, context: str | None) -> Iterator[Client]:
    with Scratch() as scratch, closing(connect(file, context, scratch.path)) as client:
        yield client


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


def _read(file: Path) -> Object:
    try:
        root = read_nodes(file, _MOST_MIB)
    except OSError as error:
        raise UsageError(f"--kubeconfig {file} cannot be read: {error.strerror}. Name one file.") from None
    content = root and values_of(file, root)
    if not isinstance(content, dict) or not isinstance(content.get("contexts"), list):
        raise UsageError(f"{file} is not a kubeconfig, or has no contexts. Name the file that kubectl uses.")
    return content


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
