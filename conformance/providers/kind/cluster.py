"""Runs the control plane of a kind cluster as static pods, which it takes over from kubeadm.

Creating a cluster takes a minute, so a change of gates replaces only these pods.
"""

import json
import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import yaml

from conformance.api import kinds, kubeconfig, manifests, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base import timeouts
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.binaries.images import building
from conformance.binaries.images.docker import docker, shell
from conformance.binaries.programs import Program
from conformance.providers.cluster import ClusterFacts, Infrastructure, Launch, Workers
from conformance.providers.credentials import LOOPBACK, Credentials
from conformance.providers.kind.hostpath import DaemonSets
from conformance.providers.kind.nodes import SHARED, KindNodes
from conformance.providers.launching import command_line, environment, scheduler_configuration
from conformance.providers.plane import AUDIT_LOG, BETWEEN_WORLDS, ControlPlane, StartFailed
from conformance.providers.pool import Key, keys
from conformance.providers.spec import ClusterSpec
from conformance.providers.sweep import Sweep
from conformance.relay import sidecars

_USERLAND = "conformance.test/userland:node"
_SYSTEM = "kube-system"
_MANIFESTS = "/etc/kubernetes/manifests"
_PROGRAMS = "/opt/conformance"
_KILL_CONTROL_PLANE = "pkill -KILL -x 'etcd|kube-apiserver|kube-scheduler|kube-controller' || echo none"
# The kubelet ignores a file whose name starts with a dot.
_PLACE = f'cp "{SHARED}/$1" "{_MANIFESTS}/.$1"; mv "{_MANIFESTS}/.$1" "{_MANIFESTS}/$1"'
_SIGNALLED = 128


class StaticPod:
    """A component that runs as a static pod. One named pipe kills it, and another gives its exit status."""

    def __init__(self, node: str, manifest: Path) -> None:
        self._node, self._manifest = node, manifest.name
        self._ended = threading.Event()
        pipes = [manifest.with_suffix(".kill"), manifest.with_suffix(".status")]
        for pipe in pipes:
            os.mkfifo(pipe, 0o600)
        # Both pipes are opened for reading and writing, so that opening the other end never blocks.
        self._kill, self._status = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        self.descriptors = [self._kill]
        shell(node, _PLACE, self._manifest)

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


class KindCluster(ControlPlane):
    def __init__(self, kind: Path, spec: ClusterSpec) -> None:
        began, options = time.monotonic(), spec.options
        with ExitStack() as parts:
            nodes = self._nodes = KindNodes(kind, options.kind_profile, spec.node_image, options.timeouts)
            parts.callback(nodes.close)
            self._shared = nodes.shared(nodes.control_plane)
            self._credentials = Credentials(self._shared)
            try:
                super().__init__(spec, self._shared, self._client)
                self._load_images()
                self._take_over()
            except SetupError as error:
                raise StartFailed(str(error), nodes.exported_logs()) from None
            self.client = self._client(API_SERVER)
            self._drivers = DaemonSets(spec.driver, self.client, nodes, options) if spec.driver else None
            if self._drivers:
                parts.callback(self._drivers.close)
            self._parts = parts.pop_all()
        self._created_at, self._lease_began = began, time.time()
        self._run = secrets.token_hex(3)
        self.client.labels = {objects.RUN: self._run}
        self.infrastructure = Infrastructure(Workers(nodes.workers, _USERLAND, nodes.signals), self._drivers)
        self._plane_key: Key | None = None
        self._copied: dict[Path, str] = {}
        self._starts = count(1)

    @property
    def is_reusable(self) -> bool:
        return not self.spec.is_exclusive and self._serves

    def begin_lease(self, spec: ClusterSpec, identifier: str, known: ClusterFacts | None) -> None:
        self._lease_began = time.time()
        plane_key = keys(spec).plane
        is_new = self._disturbed or plane_key != self._plane_key
        if is_new or spec.controller_manager != self.spec.controller_manager:
            self.stop(CONTROLLER_MANAGER)
        if is_new:
            self.stop(API_SERVER)
        for name, launch in self._begin(spec).items():
            self.start(name, launch)
        self._plane_key, self._disturbed = plane_key, False
        if is_new or not known:
            # Start a scheduler briefly, to read its version and gates and to schedule the DaemonSets' pods.
            self.start(SCHEDULER, BETWEEN_WORLDS)
            if is_new:
                self._reconnect_workers()
            self.stop(SCHEDULER)
        self._wait("The workers were not ready for pods", lambda: all(map(objects.is_open, self._workers())))
        self.facts = known or self._facts(identifier, {}, self._other_versions())

    def end_lease(self, created: Sequence[str]) -> bool:
        self._on_crash = None
        # The attach/detach controller would keep this case's volumes in the nodes' volumesAttached.
        if not self.is_reusable or self.spec.attaches:
            return False
        self.stop(SCHEDULER)
        for signal in self._nodes.signals.iterdir():
            signal.unlink()
        try:
            if not self.is_running(CONTROLLER_MANAGER):
                self.start(CONTROLLER_MANAGER, Launch())
            Sweep(self.client, self._run, self._start_timeout_s).world()
        except SetupError:
            return False
        return True

    def close(self) -> None:
        self._on_crash = None
        with self._parts:
            super().close()

    def admin_kubeconfig(self) -> Path:
        return self._nodes.kubeconfig

    def logs(self) -> dict[str, str]:
        found = super().logs()
        journal = f"journalctl --no-pager --output=cat --unit=kubelet --since=@{int(self._lease_began)}"
        with suppress(SetupError):
            for node in self._nodes.names:
                found[f"kubelet.{node}.log"] = shell(node, journal)
            if self._drivers:
                found |= self._drivers.logs(self._lease_began)
        return found

    def export_logs(self) -> dict[str, str]:
        return {f"kind/{name}": log for name, log in self._nodes.exported_logs().items()}

    def _load_images(self) -> None:
        nodes, spec = self._nodes, self.spec
        archive = nodes.signals / "images.tar"
        userland = building.write_userland(nodes.folder / "userland.layer", spec.node_image)
        nodes.load(nodes.names, building.write_archive(archive, [building.Image([_USERLAND], [userland])]))
        if spec.csi:
            image = building.csi_image(nodes.folder, userland, spec.csi.paths, spec.options.images)
            nodes.load(nodes.workers, building.write_archive(archive, [image]))
        if spec.pulled_images:
            docker("save", f"--output={archive}", *spec.pulled_images)
            nodes.load(nodes.workers, archive)

    def _take_over(self) -> None:
        """Read the flags of the control plane that kubeadm has started, and then stop it."""
        node = self._nodes.control_plane
        self._kubeadms_flags: dict[str, dict[str, object]] = {}
        for component in (ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER):
            pod = yaml.safe_load(shell(node, f"cat {_MANIFESTS}/{component}.yaml"))
            flags = (each.partition("=") for each in pod["spec"]["containers"][0]["command"][1:])
            self._kubeadms_flags[component] = {flag.lstrip("-"): value for flag, _, value in flags}
        shell(node, f"mkdir {_PROGRAMS}; rm {_MANIFESTS}/*")
        self._wait("kubeadm's control plane still ran", lambda: "none" in shell(node, _KILL_CONTROL_PLANE))

    def _reconnect_workers(self) -> None:
        """Restart the kubelets and drivers, which back off for up to a minute after losing the API server."""
        for node in self._nodes.workers:
            shell(node, "systemctl restart kubelet")
        account = kinds.SERVICE_ACCOUNT.path(_SYSTEM, "default")
        self._wait("kube-system had no service account", lambda: self.client.get(account))
        container = {"name": "probe", "image": _USERLAND, "command": ["/bin/sh", "-c", ":"]}
        spec = {"containers": [container], "restartPolicy": "Never", "automountServiceAccountToken": False}
        probes = []
        for node in self._nodes.workers:
            pod = {"metadata": {"generateName": "probe-"}, "spec": {**spec, "nodeName": node}}
            probes.append(kinds.POD.path_of(self.client.create(kinds.POD, pod, _SYSTEM)))
        self._wait(
            "The workers had not run a pod",
            lambda: all(objects.phase(self.client.get(probe) or {}) == "Succeeded" for probe in probes),
        )
        for probe in probes:
            self.client.delete(probe)
        if self._drivers:
            self._drivers.renew(self._start_timeout_s)

    def _wait(self, what: str, holds: Callable[[], object]) -> None:
        if not poll(lambda: bool(holds()), self._start_timeout_s, interval_s=0.3):
            raise SetupError(f"{what} after {self._start_timeout_s:g} s.")

    def _workers(self) -> list[Object]:
        return [node for node in self.client.items(kinds.NODE) if objects.name(node) in self._nodes.workers]

    def _other_versions(self) -> dict[str, str]:
        kubelet = self._workers()[0]["status"]["nodeInfo"]["kubeletVersion"]
        found = {"kubelet": kubelet, "node image": self.spec.node_image}
        if self.spec.csi:
            return found | dict(self.spec.csi.versions)
        programs = sidecars.ALL if self._drivers else ()
        return found | {name: self.spec.options.images.csi(name) for name in programs}

    def _spawn(self, instance: str, program: Program, launch: Launch) -> StaticPod:
        # Each start gets a new name: a kubelet delays a pod while it is stopping another of the same name.
        name, variables = f"{instance}-start-{next(self._starts)}", environment(instance, self.spec)
        pod = manifests.merged(manifests.template("static_pod"), {"metadata": {"name": name}})
        (container,) = pod["spec"]["containers"]
        container |= {"name": program_of(instance), "image": _USERLAND}
        container["env"] = [{"name": key, "value": value} for key, value in variables.items()]
        command = [self._copy_to_node(program.path), *self._arguments(instance, launch)]
        container["args"] = [f"{SHARED}/{name}", f"{SHARED}/{instance}.log", *command]
        self._write(name, pod)
        return StaticPod(self._nodes.control_plane, self._shared / f"{name}.json")

    def _copy_to_node(self, program: Path) -> str:
        if program not in self._copied:
            folder = f"{_PROGRAMS}/{len(self._copied)}"
            shell(self._nodes.control_plane, f"mkdir {folder}")
            docker("cp", "--follow-link", program, f"{self._nodes.control_plane}:{folder}/{program.name}")
            self._copied[program] = f"{folder}/{program.name}"
        return self._copied[program]

    def _arguments(self, instance: str, launch: Launch) -> list[str]:
        component, ports = program_of(instance), cluster_data("kind")["ports"]
        flags = dict(self._kubeadms_flags[component])
        if component == ETCD:
            flags["listen-metrics-urls"] = f"http://0.0.0.0:{ports[ETCD]}"
        elif component == API_SERVER:
            flags["audit-policy-file"] = self._write("audit-policy", cluster_data("control-plane")["audit"])
            flags["audit-log-path"] = f"{SHARED}/{AUDIT_LOG}"
        elif component == SCHEDULER:
            configuration = scheduler_configuration(self.spec, launch, flags["kubeconfig"])
            flags = {"config": self._write(instance, configuration)}
        elif controllers := self.spec.options.configuration.listed(component, "controllers"):
            flags["controllers"] = ",".join(controllers)
        if component in (SCHEDULER, CONTROLLER_MANAGER):
            flags |= self._credentials.serving_flags("0.0.0.0", ports[instance], Path(SHARED))
        return command_line(instance, self.spec, launch, flags)

    def _client(self, instance: str) -> Client:
        if instance == API_SERVER:
            context = f"kind-{self._nodes.name}"
            return kubeconfig.connect(self._nodes.kubeconfig, context, self._nodes.folder, is_shared=False)
        published = docker("port", self._nodes.control_plane, cluster_data("kind")["ports"][instance])
        url = f"{'http' if instance == ETCD else 'https'}://{LOOPBACK}:{int(published.split(':')[-1])}"
        return Client.with_certificate(url, self._credentials.authority, self._credentials.admin)

    def _write(self, name: str, content: Object) -> str:
        (self._shared / f"{name}.json").write_text(json.dumps(content))
        return f"{SHARED}/{name}.json"
