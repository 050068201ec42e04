"""Connects a control plane that the suite has taken over from kubeadm, with kubeadm's own flags.

etcd and the API servers run in the control-plane node, where the kubelets find them. The scheduler and the
controller manager run on this machine, where they can reach the suite's relays and extenders on loopback.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import yaml

from conformance.api.client import Client
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, program_of
from conformance.base.data import cluster_data
from conformance.binaries.images.docker import docker
from conformance.providers.cluster import Launch
from conformance.providers.credentials import LOOPBACK
from conformance.providers.kind.nodes import KUBERNETES, SHARED, KindNodes
from conformance.providers.launching import command_line
from conformance.providers.local.wiring import Wiring
from conformance.providers.plane import AUDIT_LOG
from conformance.providers.spec import ClusterSpec

IN_NODE = (ETCD, API_SERVER)
# These kubeconfigs name the node's own address. The suite's client certificates need neither.
_DELEGATED = ("authentication-kubeconfig", "authorization-kubeconfig")
# kind turns this on. It would make folders on this machine.
_HOST_PATHS = "enable-hostpath-provisioner"


class KindWiring(Wiring):
    def __init__(self, nodes: KindNodes, replicated: Sequence[str], serving: Callable[[], list[str]]) -> None:
        self._nodes, self._copy = nodes, nodes.folder / "kubernetes"
        super().__init__(nodes.shared(nodes.control_plane), replicated, serving)
        docker("cp", f"{nodes.control_plane}:{KUBERNETES}", self._copy)
        self.credentials.trust((self._copy / "pki/ca.crt").read_bytes())

    def arguments(self, instance: str, spec: ClusterSpec, launch: Launch) -> list[str]:
        component, ports = program_of(instance), cluster_data("kind")["ports"]
        if component not in IN_NODE:
            return super().arguments(instance, spec, launch)
        flags = self._kubeadms_flags(component)
        if component == ETCD:
            flags["listen-metrics-urls"] = f"http://0.0.0.0:{ports[ETCD]}"
        else:
            policy = self._write("audit-policy", cluster_data("control-plane")["audit"])
            flags["secure-port"] = ports[instance]
            flags["client-ca-file"] = f"{SHARED}/{self.credentials.client_roots.name}"
            flags["audit-policy-file"] = f"{SHARED}/{policy.name}"
            flags["audit-log-path"] = f"{SHARED}/{AUDIT_LOG}"
        return command_line(instance, spec, launch, flags)

    def client(self, instance: str) -> Client:
        if instance != ETCD:
            return super().client(instance)
        own = self.credentials
        return Client.with_certificate(f"http://{LOOPBACK}:{self._port(ETCD)}", own.authority, own.admin)

    def _port(self, name: str) -> int:
        return self._nodes.published_port(name) if program_of(name) in IN_NODE else super()._port(name)

    def _controller_manager_flags(self, spec: ClusterSpec, launch: Launch) -> dict[str, object]:
        on_host = {
            flag: str(value).replace(KUBERNETES, str(self._copy))
            for flag, value in self._kubeadms_flags(CONTROLLER_MANAGER).items()
            if flag not in (*_DELEGATED, _HOST_PATHS, "client-ca-file", "bind-address")
        }
        own = super()._controller_manager_flags(spec, launch)
        del own["service-account-private-key-file"]
        return on_host | own

    def _kubeadms_flags(self, component: str) -> dict[str, object]:
        pod = yaml.safe_load(Path(self._copy, f"manifests/{component}.yaml").read_text())
        flags = (each.partition("=") for each in pod["spec"]["containers"][0]["command"][1:])
        return {flag.lstrip("-"): value for flag, _, value in flags}
