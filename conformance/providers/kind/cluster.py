"""Takes a kind cluster's control plane over from kubeadm, and then runs it as a local cluster is run.

Creating a cluster takes a minute, so a change of gates restarts only the programs. The cases that need fake
nodes come last, and the workers leave the cluster before the first of them.

kubeadm's controllers and admission plugins all run. A gate that names no component also goes to the kubelets.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from conformance.api import kinds, objects
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER, program_of
from conformance.base.errors import SetupError
from conformance.base.gates import of_kubelets
from conformance.base.polling import poll
from conformance.base.usage import Usage, of_groups
from conformance.binaries.images.docker import docker, shell
from conformance.binaries.programs import Program
from conformance.providers.cluster import Launch
from conformance.providers.component import Process
from conformance.providers.kind.nodes import KUBERNETES, KindNodes
from conformance.providers.kind.processes import NodeProcess
from conformance.providers.kind.wiring import IN_NODE, KindWiring
from conformance.providers.kind.workers import KindWorkers
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.plane import BETWEEN_WORLDS, StartFailed
from conformance.providers.pool import Key, keys
from conformance.providers.spec import ClusterSpec

_PROGRAMS = "/opt/conformance"
_STOP_KUBELET = f"systemctl stop kubelet; rm {KUBERNETES}/manifests/*; mkdir {_PROGRAMS}"
_KILL_PODS = "pkill -KILL -x 'etcd|kube-(apiserver|scheduler|controller|proxy)|kindnetd|coredns' || echo none"


class KindCluster(LocalCluster):
    def __init__(self, kind: Path, spec: ClusterSpec) -> None:
        began, options = time.monotonic(), spec.options
        profile = options.kind_profile if spec.has_real_nodes else None
        with ExitStack() as parts:
            nodes = self._nodes = KindNodes(kind, profile, spec.node_image, options.timeouts)
            parts.callback(nodes.close)
            try:
                super().__init__(spec, KindWiring(nodes, spec.replicated, self._serving_api_servers))
                self._stop_kubeadms_pods()
                self._workers = KindWorkers(nodes, self.client, spec) if spec.has_real_nodes else None
            except SetupError as error:
                raise StartFailed(str(error), nodes.exported_logs()) from None
            parts.pop_all()
        self._created_at, self._on_this_machine = began, self.infrastructure
        if self._workers:
            self.infrastructure = self._workers.infrastructure
        self._plane_key: Key | None = None
        self._copied: dict[Path, str] = {}

    def can_serve(self, spec: ClusterSpec) -> bool:
        return self.is_reusable and (self._workers is not None or not spec.has_real_nodes)

    @property
    def is_reusable(self) -> bool:
        return not self.spec.is_exclusive and self._serves

    def close(self) -> None:
        self._on_crash = None
        with ExitStack() as parts:
            parts.callback(self._nodes.close)
            if self._workers:
                parts.callback(self._workers.close)
            super().close()

    def export_logs(self) -> dict[str, str]:
        exported = {f"kind/{name}": log for name, log in self._nodes.exported_logs().items()}
        return exported | (self._workers.logs() if self._workers else {})

    def usage(self) -> dict[str, Usage]:
        running = filter(self.is_running, IN_NODE)
        return super().usage() | {name: of_groups([self._group_in_node(name)]) for name in running}

    def _start_for(self, spec: ClusterSpec) -> None:
        workers, plane_key = self._workers, keys(spec).plane
        has_other_gates = bool(workers and workers.kubelets.has_scenarios_gates)
        is_new = self._disturbed or has_other_gates or plane_key != self._plane_key
        if is_new:
            self.stop(CONTROLLER_MANAGER)
            self.stop(API_SERVER)
        is_first = self._plane_key is None
        self.infrastructure = (
            workers.infrastructure if workers and spec.has_real_nodes else self._on_this_machine
        )
        super()._start_for(spec)
        self._plane_key, self._disturbed = plane_key, False
        if is_first or (workers and not spec.has_real_nodes):
            self._remove_unused(keeps_workers=spec.has_real_nodes)
        if self._workers:
            if is_new:
                self.start(SCHEDULER, BETWEEN_WORLDS)
                self._workers.connect(of_kubelets(spec.gates))
                self.stop(SCHEDULER)
            self._workers.begin_lease()

    def _other_versions(self) -> dict[str, str]:
        own = self._workers.versions if self._workers else super()._other_versions()
        return {"node image": self.spec.node_image, **own}

    def _empty(self, created: Sequence[str]) -> bool:
        if not self._workers:
            return super()._empty(created)
        try:
            # Controllers can create no more pods in a namespace that is being deleted.
            for path in created:
                if path.rpartition("/")[0] == kinds.NAMESPACE.path():
                    self.client.delete(path)
            self._workers.end_pods()
            is_wiped = super()._empty(created)
            self._workers.restore()
        except SetupError:
            return False
        return is_wiped

    def _stop_kubeadms_pods(self) -> None:
        node = self._nodes.control_plane
        shell(node, _STOP_KUBELET)
        if not poll(lambda: "none" in shell(node, _KILL_PODS), self._start_timeout_s):
            raise SetupError(f"kubeadm's control plane still ran after {self._start_timeout_s:g} s.")

    def _remove_unused(self, keeps_workers: bool) -> None:
        """Remove the nodes that no case will use, and kind's add-ons, which would change what cases see."""
        client, nodes = self.client, self._nodes
        gone = [nodes.control_plane, *(() if keeps_workers else nodes.workers)]
        if self._workers and not keeps_workers:
            self._workers.close()
            self._workers = None
            nodes.remove_workers()
        for kind in (kinds.STORAGE_CLASS, kinds.DEPLOYMENT, *(() if keeps_workers else [kinds.DAEMON_SET])):
            for item in client.items(kind):
                client.delete(kind.path_of(item))
        for name in gone:
            client.delete(kinds.NODE.path(name=name))
            client.delete(kinds.CSI_NODE.path(name=name))

        def are_pods_gone() -> bool:
            unused = [
                pod
                for pod in client.items(kinds.POD)
                if objects.bound_node(pod) in gone
                or not keeps_workers
                or objects.controller(pod) != kinds.DAEMON_SET.name
            ]
            for pod in unused:
                client.delete(kinds.POD.path_of(pod), gracePeriodSeconds=0)
            return not (unused or client.items(kinds.REPLICA_SET))

        if not poll(are_pods_gone, self._start_timeout_s):
            raise SetupError(f"kind's own pods were still there after {self._start_timeout_s:g} s.")

    def _spawn(self, instance: str, program: Program, launch: Launch) -> Process:
        if program_of(instance) not in IN_NODE:
            return super()._spawn(instance, program, launch)
        argv = [self._copy_to_node(program.path), *self._wiring.arguments(instance, self.spec, launch)]
        with self._components[instance].log.path.open("ab") as log:
            return NodeProcess(self._nodes.control_plane, argv, log, self._variables(instance, program))

    def _copy_to_node(self, program: Path) -> str:
        if program not in self._copied:
            folder = f"{_PROGRAMS}/{len(self._copied)}"
            shell(self._nodes.control_plane, f"mkdir {folder}")
            docker("cp", "--follow-link", program, f"{self._nodes.control_plane}:{folder}/{program.name}")
            self._copied[program] = f"{folder}/{program.name}"
        return self._copied[program]

    def _group_in_node(self, component: str) -> int:
        """Return this machine's id for the process group of a program in the node."""
        listed = docker("top", self._nodes.control_plane, "-o", "pid,pgid,args").splitlines()[1:]
        rows = (line.split() for line in listed)
        return next(int(group) for _, group, program, *_ in rows if Path(program).name == component)
