"""A client from one context of a kubeconfig file, which is only ever read."""

import ipaddress
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.errors import UsageError, did_you_mean

_LARGEST = 16 * 2**20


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
        loader.load_and_set(configuration)
    except (ConfigException, ValueError, TypeError, AttributeError, OSError) as error:
        raise UsageError(
            f"Context {context} in {file} cannot be used: {error}. Check it with kubectl."
        ) from None
    if not hasattr(loader, "host"):
        raise UsageError(f"Context {context} in {file} names no server. Check it with kubectl.")
    if _is_loopback(urlsplit(configuration.host).hostname or "") and not hasattr(loader, "proxy"):
        configuration.proxy = None
    return Client.configured(configuration)


def _read(file: Path) -> Object:
    try:
        with file.open("rb") as stream:
            raw = stream.read(_LARGEST + 1)
        content = yaml.safe_load(raw) if len(raw) <= _LARGEST else None
    except OSError as error:
        raise UsageError(f"--kubeconfig {file} cannot be read: {error.strerror}. Name one file.") from None
    except (yaml.YAMLError, RecursionError) as error:
        # The error's own text would quote the line, which may hold a key.
        mark, problem = (
            getattr(error, "problem_mark", None),
            getattr(error, "problem", "it cannot be decoded"),
        )
        raise UsageError(f"{file}:{mark.line + 1 if mark else 1}: This is not YAML: {problem}.") from None
    if not isinstance(content, dict) or not isinstance(content.get("contexts"), list):
        raise UsageError(f"{file} is not a kubeconfig, or has no contexts. Name the file that kubectl uses.")
    return content


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
