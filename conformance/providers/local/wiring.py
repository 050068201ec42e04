"""The ports, files and command lines that join four programs into one control plane."""

import json
from collections.abc import Sequence
from pathlib import Path

from conformance.api.kinds import Object
from conformance.base.components import (
    API_SERVER,
    CONTROLLER_MANAGER,
    ETCD,
    KUBE_COMPONENTS,
    program_of,
    second,
)
from conformance.base.data import cluster_data
from conformance.providers.cluster import Launch
from conformance.providers.credentials import LOOPBACK, Credentials, reserve_port
from conformance.providers.launching import command_line, scheduler_configuration
from conformance.providers.plane import AUDIT_LOG
from conformance.providers.spec import ClusterSpec
from conformance.relay.api import ApiRelay

BALANCER = "balancer"

_ETCD_PEER = "etcd-peer"
# It spares etcd the cost of TLS. It is in the programs' working folder, which is private.
# The name is relative because a socket's path must be short, and has a port because etcd 3.4 wants one.
_ETCD_SOCKET = "unix://etcd.sock:0"


class Wiring:
    def __init__(self, folder: Path, replicated: Sequence[str]) -> None:
        self._folder = folder
        self.credentials = Credentials(folder)
        self.front = BALANCER if API_SERVER in replicated else API_SERVER
        """What clients of the API connect to."""
        names = {*KUBE_COMPONENTS, *map(second, replicated), self.front, ETCD, _ETCD_PEER}
        self._ports = {name: reserve_port() for name in names}
        self.relays: dict[str, ApiRelay] = {}

    def relay(self, component: str) -> ApiRelay:
        if component not in self.relays:
            own = self.credentials
            self.relays[component] = ApiRelay(
                self.url(self.front), own.authority, own.users[component], own.serving
            )
        return self.relays[component]

    def close(self) -> None:
        for relay in self.relays.values():
            relay.close()
        for reservation in self._ports.values():
            reservation.close()

    def url(self, component: str) -> str:
        return f"https://{LOOPBACK}:{self.port(component)}"

    def arguments(self, instance: str, spec: ClusterSpec, launch: Launch) -> list[str]:
        if instance == ETCD:
            # A killed etcd leaves it behind, and 3.4 then cannot listen there.
            (self._folder / _ETCD_SOCKET.removeprefix("unix://")).unlink(missing_ok=True)
            return command_line(instance, spec, launch, self._etcd())
        serving = self._serving(instance) if launch.has_port else {"secure-port": 0}
        return command_line(instance, spec, launch, serving | self._own(instance, spec, launch))

    def port(self, name: str) -> int:
        return int(self._ports[name].getsockname()[1])

    def _etcd(self) -> dict[str, object]:
        flags: dict[str, object] = {
            "name": "only",
            "data-dir": self._folder / "etcd",
            "listen-client-urls": f"{self.url(ETCD)},{_ETCD_SOCKET}",
            "advertise-client-urls": self.url(ETCD),
            "listen-peer-urls": self.url(_ETCD_PEER),
            "initial-advertise-peer-urls": self.url(_ETCD_PEER),
            "initial-cluster": f"only={self.url(_ETCD_PEER)}",
        }
        for side in ("", "peer-"):
            flags[f"{side}cert-file"] = flags[f"{side}key-file"] = self.credentials.etcd
            flags[f"{side}trusted-ca-file"] = self.credentials.etcd_authority
            flags[f"{side}client-cert-auth"] = "true"
        return flags

    def _serving(self, component: str) -> dict[str, object]:
        return {
            "bind-address": LOOPBACK,
            "secure-port": self.port(component),
            "tls-cert-file": self.credentials.serving,
            "tls-private-key-file": self.credentials.serving,
            "client-ca-file": self.credentials.authority,
        }

    def _own(self, instance: str, spec: ClusterSpec, launch: Launch) -> dict[str, object]:
        component, is_stock = program_of(instance), spec.options.configuration.is_stock
        if component == API_SERVER:
            return {
                "advertise-address": LOOPBACK,
                "etcd-servers": _ETCD_SOCKET,
                "service-account-key-file": self.credentials.service_account_key,
                "service-account-signing-key-file": self.credentials.service_account_key,
                "audit-policy-file": self._write("audit-policy", cluster_data("control-plane")["audit"]),
                "audit-log-path": self._folder / AUDIT_LOG,
                "disable-admission-plugins": None
                if is_stock
                else cluster_data("local")["disabled_admission_plugins"],
                **cluster_data("local")[API_SERVER],
            }
        is_relayed = spec.is_relayed and instance == component
        kubeconfig = self.kubeconfig(
            self.credentials.users[component], self.relay(component).url if is_relayed else None
        )
        if component == CONTROLLER_MANAGER:
            return {
                "kubeconfig": kubeconfig,
                "controllers": ",".join([*controllers(spec), *launch.controllers]),
                # Without it, the token controller does not start.
                "service-account-private-key-file": self.credentials.service_account_key
                if is_stock
                else None,
                # Left alone, it creates its plugin folder under /usr/libexec.
                "flex-volume-plugin-dir": self._folder / "flex-volumes",
            }
        return {"config": self._write(instance, scheduler_configuration(spec, launch, kubeconfig))}

    def kubeconfig(self, user: Path, url: str | None = None) -> Path:
        identity = str(user)
        server = {
            "server": url or self.url(self.front),
            "certificate-authority": str(self.credentials.authority),
        }
        return self._write(
            f"{user.stem}.kubeconfig",
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "local", "cluster": server}],
                "users": [
                    {"name": "local", "user": {"client-certificate": identity, "client-key": identity}}
                ],
                "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
                "current-context": "local",
            },
        )

    def _write(self, name: str, content: Object) -> Path:
        path = self._folder / f"{name}.json"
        path.write_text(json.dumps(content))
        return path


def controllers(spec: ClusterSpec) -> list[str]:
    """Those that run from the start."""
    sets, configuration = cluster_data("local")["controllers"], spec.options.configuration
    further = sets["workloads"] + sets["attaching"] * spec.attaches
    asked = (sets["short_names"].get(name, name) for name in spec.controllers)
    usual = [*sets["always"], *(() if spec.is_under_load else further)]
    return list(dict.fromkeys([*(configuration.controllers if configuration.is_stock else usual), *asked]))
