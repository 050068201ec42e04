"""What kind's nodes need of this machine, found by trying."""

import ctypes
import importlib.util
import os
import secrets
from contextlib import ExitStack

from conformance.base import children
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.binaries.images.archives import write_layer
from conformance.binaries.images.docker import docker, require_engine

_REMOVE = 'docker rm --force "$1"; docker image rm "$1"'


def require_tools() -> None:
    require_engine()
    if not importlib.util.find_spec("pytest_kind"):
        raise SetupError("--provider kind needs pytest-kind, the extra `kind`. Run: pip install pytest-kind")


def require_bind_mounts() -> None:
    """The nodes share folders with the suite. Trying one takes no registry, and starts no container."""
    name = f"conformance-{secrets.token_hex(4)}"
    with (
        children.Scratch() as scratch,
        children.Watchdog(["/bin/sh", "-c", _REMOVE, "conformance-watchdog", name]),
    ):
        image = write_layer(scratch.path / "image.tar", {"shared/empty": b""})
        try:
            docker("import", image, name)
            docker(
                "create",
                f"--name={name}",
                f'--mount=type=bind,"source={scratch.path}",target=/shared',
                name,
                "none",
            )
            docker("cp", f"{name}:/shared/{image.name}", scratch.path / "copy")
        except SetupError as error:
            raise SetupError(
                f"Nodes mount folders in {scratch.path.parent}, which this Docker engine does not see. "
                "That is so with a remote DOCKER_HOST, docker-in-docker and the snap. Use an engine on this "
                f"machine, or name a folder that both see in TMPDIR.\n{error}"
            ) from None


def require_inotify(profile: str, clusters: int) -> None:
    nodes = clusters * len(cluster_data(f"kind-profiles/{profile}")["nodes"])
    needed, libc = nodes * cluster_data("kind")["inotify_instances"], ctypes.CDLL(None)
    with ExitStack() as instances:
        for opened in range(needed):
            if (instance := libc.inotify_init()) < 0:
                raise SetupError(
                    f"{nodes} nodes need {needed} inotify instances, and only {opened} are to be had. "
                    f"Run: sudo sysctl fs.inotify.max_user_instances={max(512, 2 * needed)}"
                )
            instances.callback(os.close, instance)
