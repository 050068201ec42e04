"""Checks what kind needs of this machine, and finds the kind program and the releases that it can start."""

import ctypes
import importlib.util
import os
import re
import secrets
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from conformance.base import children
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import KIND, Say
from conformance.binaries.conda import CondaSource
from conformance.binaries.go import GoSource
from conformance.binaries.images.building import write_layer
from conformance.binaries.images.docker import docker, require_engine
from conformance.binaries.programs import ask
from conformance.binaries.resolve import fetch_pinned, from_conda, pinned_for
from conformance.providers.options import BUILD

_REMOVE = 'docker rm --force "$1"; docker image rm "$1"'


def require_tools() -> None:
    require_engine()
    if not importlib.util.find_spec("pytest_kind"):
        raise SetupError("--provider kind needs pytest-kind, the extra `kind`. Run: pip install pytest-kind")


def require_bind_mounts() -> None:
    """Check that Docker can bind-mount local folders. This needs no registry and starts no container."""
    name = f"conformance-{secrets.token_hex(4)}"
    with (
        children.Scratch() as scratch,
        children.Watchdog(["/bin/sh", "-c", _REMOVE, "conformance-watchdog", name]),
    ):
        image = write_layer(scratch.path / "image.tar", {"shared/empty": b""})
        try:
            docker("import", image, name)
            mount = f'--mount=type=bind,"source={scratch.path}",target=/shared'
            docker("create", f"--name={name}", mount, name, "none")
            docker("cp", f"{name}:/shared/{image.name}", scratch.path / "copy")
        except SetupError as error:
            raise SetupError(
                f"Nodes mount folders in {scratch.path.parent}, which this Docker engine does not see. "
                "This happens with a remote DOCKER_HOST, docker-in-docker and Docker's snap. Use an engine "
                f"on this machine, or set TMPDIR to a folder that Docker can see too.\n{error}"
            ) from None


def require_inotify(profile: str, clusters: int) -> None:
    nodes = clusters * len(cluster_data(f"kind-profiles/{profile}")["nodes"])
    needed, libc = nodes * cluster_data("kind")["inotify_instances"], ctypes.CDLL(None)
    with ExitStack() as instances:
        for opened in range(needed):
            if (instance := libc.inotify_init()) < 0:
                raise SetupError(
                    f"{nodes} nodes need {needed} inotify instances, and only {opened} are available. "
                    f"Run: sudo sysctl fs.inotify.max_user_instances={max(512, 2 * needed)}"
                )
            instances.callback(os.close, instance)


def find_kind(say: Say) -> Path:
    """Return the kind on the PATH. Otherwise fetch the release in clusters/kind.yaml, or an older one."""
    require_tools()
    if own := shutil.which("kind"):
        return Path(own).absolute()
    data = cluster_data("kind")
    pinned, oldest = Version.parse(data["kind"]), Version.parse(next(iter(data["needs_kind"].values())))

    fits, sources = pinned.whole_minor().covers, [CondaSource, GoSource]
    return fetch_pinned(KIND, pinned, fits, sources, say, lambda: from_conda(KIND, oldest, pinned, say))


def check_can_start(kind: Path, release: Version) -> None:
    own = re.search(r"\d+\.\d+\.\d+", ask(kind, "--version"))
    oldest = pinned_for(release, cluster_data("kind")["needs_kind"])
    if own and not Version.parse(own[0]).at_least(oldest):
        raise SetupError(
            f"Kubernetes {release} needs kind {oldest} or later, and {kind} is {own[0]}. "
            "Put a newer one on the PATH."
        )


def published_release(kind: Path, minor: Version | None) -> Version:
    """Return the newest release with a published node image that `kind` can start, in `minor` if given."""
    listed = sorted(map(Version.parse, cluster_data("images")["node_digests"]), key=lambda each: each.rank)
    if not (wanted := [each for each in listed if not minor or minor.covers(each)]):
        raise UsageError(
            f"The suite knows of no published node image of {minor}. Name the patch release too, "
            f"or have an image built with --node-image {BUILD}."
        )
    for release in reversed(wanted):
        with suppress(SetupError):
            check_can_start(kind, release)
            return release
    return wanted[0]
