"""Creates the containers of one kind cluster, and deletes them however the run ends."""

import json
import os
import re
import secrets
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from conformance.api.kinds import Object
from conformance.base import children
from conformance.base.components import API_SERVER
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.base.owners import MARK
from conformance.base.timeouts import Timeouts
from conformance.binaries.images.docker import docker, shell
from conformance.providers.cluster import SIGNALS
from conformance.providers.credentials import LOOPBACK
from conformance.providers.plane import StartFailed

KUBERNETES = "/etc/kubernetes"
SHARED = "/conformance"
"""The path at which each node mounts its own folder of the host."""

# The loop runs twice, since a kind that was killed may have been starting a container.
_DELETE = """
for _ in 1 2; do
  docker ps --all --quiet --filter "label=io.x-k8s.kind.cluster=$1" | xargs -r docker rm --force --volumes
  docker network rm "$1"
done
"""
# pytest-kind cannot pass --retain, so this script adds it. Without it, a failed start loses the nodes' logs.
_RETAINING = """#!/bin/sh
[ "$1" != create ] || set -- "$@" --retain
exec {} "$@"
"""
# This matches kubeadm's join token, and a proxy's password, which kind copies into its nodes.
_SECRET = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|(?<=[/=])[^\s/:=@\"]+:[^\s/\"]+(?=@(?!sha256:))")


def without_secrets(text: str) -> str:
    return _SECRET.sub("[secret]", text)


def deletion(name: str) -> list[str]:
    """Return the command that deletes a cluster's containers and network."""
    return ["/bin/sh", "-c", _DELETE, "conformance-watchdog", name]


class KindNodes:
    def __init__(
        self,
        kind: Path,
        profile: str | None,
        image: str,
        timeouts: Timeouts,
        settings: Callable[[Path], Object] | None = None,
    ) -> None:
        """Create the nodes. If that fails, delete them and raise StartFailed with their logs.

        With no `profile` there is no worker. `settings` is given the control-plane node's shared folder, and
        returns a patch of kubeadm's configuration.
        """
        self.name = f"conformance-{secrets.token_hex(4)}"
        self._kind, self._timeouts = kind, timeouts
        self._scratch = children.Scratch()
        self.folder = self._scratch.path
        self.kubeconfig = self.folder / "kubeconfig"
        self.signals = self.folder / "signals"
        # The network that kind's clusters share by default would stay behind.
        own = {"KIND_EXPERIMENTAL_PROVIDER": "docker", "KIND_EXPERIMENTAL_DOCKER_NETWORK": self.name}
        self._environment = {**os.environ, **own, "KUBECONFIG": str(self.kubeconfig)}
        self._profile = (
            cluster_data(f"kind-profiles/{profile}") if profile else cluster_data("kind")["no_workers"]
        )
        self._settings, self._published = settings, dict[str, int]()
        self.control_plane = f"{self.name}-control-plane"
        numbers = range(1, len(self._profile["nodes"]))
        self.workers = [f"{self.name}-worker{n if n > 1 else ''}" for n in numbers]
        self.names = [self.control_plane, *self.workers]
        self._scratch.note(kind=self.name)
        self._watchdog = children.Watchdog(deletion(self.name))
        try:
            self._create(image)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._watchdog.close()
        self._scratch.close()

    def shared(self, node: str) -> Path:
        return self.folder / node.removeprefix(f"{self.name}-")

    def published_port(self, instance: str) -> int:
        """Return the port on this machine's loopback that leads to a program in the control-plane node."""
        if instance not in self._published:
            address = docker("port", self.control_plane, cluster_data("kind")["ports"][instance])
            self._published[instance] = int(address.rpartition(":")[2])
        return self._published[instance]

    def remove_workers(self) -> None:
        docker("rm", "--force", "--volumes", *self.workers)
        self.names, self.workers = [self.control_plane], []

    def load(self, nodes: Sequence[str], archive: Path) -> None:
        """Import an image archive that is in the `signals` folder, and delete it."""
        for node in nodes:
            # containerd unpacks it on first use, with whichever snapshotter the node has.
            shell(node, 'ctr --namespace k8s.io images import --no-unpack "$1"', f"{SIGNALS}/{archive.name}")
        archive.unlink()

    def exported_logs(self) -> dict[str, str]:
        """Return the files of `kind export logs`, by relative path."""
        with children.Scratch() as scratch, suppress(SetupError):
            argv = [str(self._kind), "export", "logs", f"--name={self.name}", str(scratch.path)]
            children.run(argv, self._timeouts.start_s, self._environment)
            return {
                str(file.relative_to(scratch.path)): without_secrets(file.read_text(errors="replace"))
                for file in scratch.path.rglob("*")
                # Each container's log is there twice, and the journal both as text and in binary.
                if file.is_file() and file.parent.name != "containers" and file.name != MARK
                if file.suffix != ".journal"
            }
        return {}

    def _create(self, image: str) -> None:
        for folder in (self.signals, *map(self.shared, self.names)):
            folder.mkdir()
        configuration, retaining = self.folder / "kind.json", self.folder / "kind"
        configuration.write_text(json.dumps(self._configuration()))
        retaining.write_text(_RETAINING.format(shlex.quote(str(self._kind))))
        retaining.chmod(0o700)
        helper = [sys.executable, "-P", "-B", Path(__file__).with_name("helper.py")]
        argv = list(map(str, [*helper, self.name, image, retaining, self.kubeconfig, configuration]))
        try:
            status, printed = children.run(argv, self._timeouts.kind_create_s, self._environment, self.folder)
        except SetupError:
            status, printed = 1, f"It did not end within {self._timeouts.kind_create_s:g} s."
        if status:
            printed = without_secrets(printed)
            errors = "\n".join(line for line in printed.splitlines() if line.lower().startswith("error"))
            said = error_lines(errors or printed)
            logs = {"kind.log": printed, **self.exported_logs()}
            raise StartFailed(f"kind could not create a cluster from {image}. It said:\n{said}", logs)

    def _configuration(self) -> Object:
        nodes, data = [], cluster_data("kind")
        for name, node in zip(self.names, self._profile["nodes"], strict=True):
            mounts = {SHARED: self.shared(name), SIGNALS: self.signals}
            extra = [{"containerPath": at, "hostPath": str(of)} for at, of in mounts.items()]
            nodes.append({**node, "extraMounts": extra})
        # kind publishes the API server's port by itself.
        ports = [port for instance, port in data["ports"].items() if instance != API_SERVER]
        nodes[0]["extraPortMappings"] = [{"containerPort": port, "listenAddress": LOOPBACK} for port in ports]
        patches = [{"kind": "KubeletConfiguration", **data["kubelet"]}]
        if self._settings:
            patches.append(self._settings(self.shared(self.control_plane)))
        return {**self._profile, "nodes": nodes, "kubeadmConfigPatches": list(map(json.dumps, patches))}
