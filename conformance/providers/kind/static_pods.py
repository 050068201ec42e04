"""Takes the control plane's static pods over from kubeadm, and writes a new manifest for each start."""

import json
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import yaml

from conformance.api import manifests
from conformance.base import timeouts
from conformance.base.components import ETCD, KUBE_COMPONENTS, program_of
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.binaries.images.docker import docker, shell
from conformance.providers.kind.nodes import SHARED, KindNodes

_MANIFESTS = "/etc/kubernetes/manifests"
_PROGRAMS = "/opt/conformance"
_KILL_CONTROL_PLANE = "pkill -KILL -x 'etcd|kube-apiserver|kube-scheduler|kube-controller' || echo none"
# The kubelet ignores a file whose name starts with a dot.
_PLACE = f'cp "{SHARED}/$1" "{_MANIFESTS}/.$1"; mv "{_MANIFESTS}/.$1" "{_MANIFESTS}/$1"'
_SIGNALLED = 128


class StaticPods:
    def __init__(self, nodes: KindNodes, image: str, timeout_s: float) -> None:
        self._node, self._folder, self._image = nodes.control_plane, nodes.shared(nodes.control_plane), image
        self._copied: dict[Path, str] = {}
        self._starts = count(1)
        self.kubeadms_flags = {name: self._flags(name) for name in (ETCD, *KUBE_COMPONENTS)}
        shell(self._node, f"mkdir {_PROGRAMS}; rm {_MANIFESTS}/*")
        if not poll(lambda: "none" in shell(self._node, _KILL_CONTROL_PLANE), timeout_s):
            raise SetupError("The control plane that kubeadm started cannot be stopped.")

    def start(
        self, instance: str, program: Path, arguments: Sequence[str], environment: Mapping[str, str]
    ) -> "StaticPod":
        # A kubelet holds back a pod that has the name of one that it is still stopping.
        name = f"{instance}-start-{next(self._starts)}"
        pod = manifests.merged(manifests.template("static_pod"), {"metadata": {"name": name}})
        (container,) = pod["spec"]["containers"]
        container |= {"name": program_of(instance), "image": self._image}
        container["env"] = [{"name": name, "value": value} for name, value in environment.items()]
        command = [self._copy_to_node(program), *arguments]
        container["args"] = [f"{SHARED}/{name}", f"{SHARED}/{instance}.log", *command]
        (self._folder / f"{name}.json").write_text(json.dumps(pod))
        return StaticPod(self._node, self._folder / name)

    def _flags(self, component: str) -> dict[str, str]:
        pod = yaml.safe_load(shell(self._node, f"cat {_MANIFESTS}/{component}.yaml"))
        flags = (each.partition("=") for each in pod["spec"]["containers"][0]["command"][1:])
        return {flag.lstrip("-"): value for flag, _, value in flags}

    def _copy_to_node(self, program: Path) -> str:
        if program not in self._copied:
            folder = f"{_PROGRAMS}/{len(self._copied)}"
            shell(self._node, f"mkdir {folder}")
            docker("cp", "--follow-link", program, f"{self._node}:{folder}/{program.name}")
            self._copied[program] = f"{folder}/{program.name}"
        return self._copied[program]


class StaticPod:
    def __init__(self, node: str, stem: Path) -> None:
        self._node, self._manifest = node, f"{stem.name}.json"
        self._ended = threading.Event()
        self._kill, self._status = (_pipe(stem.with_suffix(suffix)) for suffix in (".kill", ".status"))
        shell(node, _PLACE, self._manifest)

    @property
    def descriptors(self) -> list[int]:
        return [self._kill]

    def wait(self) -> int:
        status = int(os.read(self._status, 16).split()[0])
        self._ended.set()
        return _SIGNALLED - status if status > _SIGNALLED else status

    def close(self) -> None:
        os.write(self._kill, b"\n")
        if not self._ended.wait(timeouts.KILL_S):
            # The pod never started, or its node has gone.
            os.write(self._status, b"1\n")
            self._ended.wait()
        os.close(self._kill)
        os.close(self._status)
        with suppress(SetupError):
            shell(self._node, f"rm {_MANIFESTS}/{self._manifest}")


def _pipe(path: Path) -> int:
    """Create a named pipe. It is open for reading and writing, so opening the other end never waits."""
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR)
