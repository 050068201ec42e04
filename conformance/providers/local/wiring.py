"""Connects etcd and the three kube-* programs: their ports, files, flags, proxies and load balancer."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of, second
from conformance.base.data import cluster_data
from conformance.providers.cluster import Launch
from conformance.providers.credentials import LOOPBACK, Credentials, reserve_port
from conformance.providers.launching import command_line, scheduler_configuration
from conformance.providers.local.balancer import Balancer
from conformance.providers.plane import AUDIT_LOG
from conformance.providers.spec import ClusterSpec
from conformance.relay.api import ApiRelay

_BALANCER, _ETCD_PEER = "balancer", "etcd-peer"
# A Unix socket spares etcd the cost of TLS. It is in the programs' working folder, which is private.
# The name is relative because a socket's path must be short, and has a port because etcd 3.4 wants one.
_ETCD_SOCKET = "unix://etcd.sock:0"


class Wiring:
    def __init__(self, folder: Path, replicated: Sequence[str], serving: Callable[[], list[str]]) -> None:
        """Reserve the ports and make the credentials. `serving` returns the API servers that are ready."""
        self.folder, self.etcd_data = folder, folder / "etcd"
        self.credentials = Credentials(folder)
        self.front = _BALANCER if API_SERVER in replicated else API_SERVER
        """The name of the server that API clients connect to."""
        names = {ETCD, _ETCD_PEER, API_SERVER, self.front, CONTROLLER_MANAGER, SCHEDULER}
        self._ports = {name: reserve_port() for name in (*names, *map(second, replicated))}
        self._relays: dict[str, ApiRelay] = {}
        self.balancer = None
        if API_SERVER in replicated:
            self.balancer = Balancer(self._port(_BALANCER), lambda: list(map(self._port, serving())))

    def relay(self, component: str) -> ApiRelay:
        if component not in self._relays:
            own, url = self.credentials, self.url(self.front)
            self._relays[component] = ApiRelay(url, own.authority, own.users[component], own.serving)
        return self._relays[component]

    def drop(self, component: str) -> None:
        """End the connections of a component that has stopped, so that no new request is sent down one."""
        if relay := self._relays.get(component):
            relay.drop()
        if self.balancer:
            self.balancer.drop(self._port(component))

    def close(self) -> None:
        if self.balancer:
            self.balancer.shutdown()
            self.balancer.server_close()
        for relay in self._relays.values():
            relay.close()
        for reservation in self._ports.values():
            reservation.close()

    def url(self, component: str) -> str:
        return f"https://{LOOPBACK}:{self._port(component)}"

    def arguments(self, instance: str, spec: ClusterSpec, launch: Launch) -> list[str]:
        flags = self.credentials.serving_flags(LOOPBACK, self._port(instance), self.folder)
        if instance == ETCD:
            # A killed etcd leaves its socket behind, and 3.4 then cannot listen there.
            (self.folder / _ETCD_SOCKET.removeprefix("unix://")).unlink(missing_ok=True)
            flags = self._etcd_flags()
        elif program_of(instance) == API_SERVER:
            flags |= self._api_server_flags(spec)
        elif instance == CONTROLLER_MANAGER:
            flags |= self._controller_manager_flags(spec, launch)
        else:
            configuration = scheduler_configuration(spec, launch, self._kubeconfig_of(instance, spec))
            flags["config"] = self._write(instance, configuration)
        return command_line(instance, spec, launch, flags)

    def _port(self, name: str) -> int:
        return int(self._ports[name].getsockname()[1])

    def _etcd_flags(self) -> dict[str, object]:
        flags: dict[str, object] = {
            "name": "only",
            "data-dir": self.etcd_data,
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

    def _api_server_flags(self, spec: ClusterSpec) -> dict[str, object]:
        audit = spec.overruling.get("audit", cluster_data("control-plane")["audit"])
        flags: dict[str, object] = {
            "advertise-address": LOOPBACK,
            "etcd-servers": _ETCD_SOCKET,
            "service-account-key-file": self.credentials.service_account_key,
            "service-account-signing-key-file": self.credentials.service_account_key,
            "audit-policy-file": self._write("audit-policy", audit),
            "audit-log-path": self.folder / AUDIT_LOG,
            **cluster_data("local")[API_SERVER],
        }
        if not spec.options.configuration.is_stock:
            flags["disable-admission-plugins"] = cluster_data("local")["disabled_admission_plugins"]
        return flags

    def _controller_manager_flags(self, spec: ClusterSpec, launch: Launch) -> dict[str, object]:
        flags: dict[str, object] = {
            "kubeconfig": self._kubeconfig_of(CONTROLLER_MANAGER, spec),
            "controllers": ",".join([*controllers(spec), *launch.controllers]),
            # By default it creates its plugin folder under /usr/libexec.
            "flex-volume-plugin-dir": self.folder / "flex-volumes",
        }
        if spec.has_stock_controllers:
            # Without this key, the token controller does not start.
            flags["service-account-private-key-file"] = self.credentials.service_account_key
        return flags

    def _kubeconfig_of(self, instance: str, spec: ClusterSpec) -> Path:
        component = program_of(instance)
        url = self.relay(component).url if spec.has_relay(component) and instance == component else None
        return self.kubeconfig(self.credentials.users[component], url)

    def kubeconfig(self, user: Path, url: str | None = None) -> Path:
        authority = str(self.credentials.authority)
        server = {"server": url or self.url(self.front), "certificate-authority": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": "local", "user": {"client-certificate": str(user), "client-key": str(user)}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        return self._write(f"{user.stem}.kubeconfig", config)

    def client(self, instance: str) -> Client:
        own, url = self.credentials, self.url(instance)
        if instance == ETCD:
            return Client.with_certificate(url, own.etcd_authority, own.etcd)
        return Client.with_certificate(url, own.authority, own.admin)

    def _write(self, name: str, content: Object) -> Path:
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(content))
        return path


def controllers(spec: ClusterSpec) -> list[str]:
    """Return the controllers that the controller manager runs from the start of a case."""
    sets, configuration = cluster_data("local")["controllers"], spec.options.configuration
    if spec.has_stock_controllers and not spec.overruled_by:
        usual = configuration.controllers
    elif spec.is_under_load:
        usual = sets["always"]
    else:
        usual = [*sets["always"], *sets["workloads"], *(sets["attaching"] if spec.attaches else ())]
    asked = (sets["short_names"].get(name, name) for name in spec.controllers)
    return list(dict.fromkeys([*usual, *asked]))
