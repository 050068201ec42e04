"""Runs the real CSI driver as DaemonSets, with its sockets in a folder that a node shares with the host."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.providers.kind.nodes import SHARED, KindNodes
from conformance.providers.options import ClusterOptions
from conformance.relay import sidecars
from conformance.relay.driver_file import CsiDriver

if TYPE_CHECKING:
    from conformance.relay.csi import Relay

_LABEL = "conformance.test/driver"
_NAMESPACE = sidecars.CAPACITY_NAMESPACE
_SOCKETS = "/sockets"
_INTERVAL_S = 0.3
_NO_IMAGE = " Name a mirror in --registry or programs in --csi-bin-dir, or use --storage scripted."


class DaemonSets:
    def __init__(self, driver: CsiDriver, client: Client, nodes: KindNodes, options: ClusterOptions) -> None:
        self.description = driver
        self._client, self._nodes, self._images = client, nodes, options.images
        self._scheduler_name = options.configuration.scheduler_name
        self._relays: dict[tuple[str, str], Relay] = {}

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> "Relay":
        """Return a node's relay. `on_trouble` is not used, since the kubelet restarts a failed container."""
        return self._relays[self.description.name_for(publishes), node]

    def renew(self, timeout_s: float) -> None:
        """Install the drivers, or replace their pods. A scheduler must be running."""
        old = self._pods()
        if not self._relays:
            self._install(timeout_s)
        for pod in old:
            self._client.delete(kinds.POD.path_of(pod))
        if not poll(lambda: self._are_serving(set(map(objects.uid, old))), timeout_s, _INTERVAL_S):
            raise SetupError(
                f"The host-path driver was not ready in {timeout_s:g} s. {self._why_not_ready()}"
            )

    def logs(self, since: str) -> dict[str, str]:
        found = {}
        for pod in self._pods():
            for container in (sidecars.HOSTPATH_PLUGIN, sidecars.PROVISIONER):
                name = f"{container}.{objects.labels(pod)[_LABEL]}.{objects.bound_node(pod)}.log"
                with suppress(ApiError):
                    query = {"container": container, "sinceTime": since}
                    log = self._client.read("GET", f"{kinds.POD.path_of(pod)}/log", None, query)
                    found[name] = log.decode(errors="replace")
        return found

    def close(self) -> None:
        while self._relays:
            self._relays.popitem()[1].close()

    def _install(self, timeout_s: float) -> None:
        from conformance.relay.csi import Relay

        for driver in map(self.description.name_for, (True, False)):
            for node in self._nodes.workers:
                folder = self._nodes.shared(node) / driver
                folder.mkdir()
                self._relays[driver, node] = Relay(self.description, folder, timeout_s)
        daemon_sets = map(self._daemon_set, (True, False))
        for manifest in (*cluster_data("hostpath-manifests")["access"], *daemon_sets):
            kind = self._client.discover(manifest["apiVersion"], manifest["kind"])
            self._client.request("POST", kind.path(_NAMESPACE), manifest)

    def _daemon_set(self, publishes: bool) -> Object:
        driver = self.description.name_for(publishes)
        filled = partial(
            self.description.filled, name=driver, node="$(NODE_NAME)", sockets=_SOCKETS, state="/state"
        )
        manifest, name = cluster_data("hostpath-manifests")["daemon_set"], driver.partition(".")[0]
        spec, labels = manifest["spec"]["template"]["spec"], {_LABEL: name}
        arguments = {
            sidecars.HOSTPATH_PLUGIN: list(map(filled, self.description.command[1:])),
            sidecars.PROVISIONER: sidecars.provisioner_arguments(_SOCKETS, publishes, has_pools=True),
            sidecars.REGISTRAR: [
                f"--csi-address={_SOCKETS}/{sidecars.DRIVER_SOCKET}",
                f"--kubelet-registration-path={SHARED}/{driver}/{sidecars.DRIVER_SOCKET}",
            ],
        }
        containers = [
            {**each, "image": self._images.csi(each["name"]), "args": arguments[each["name"]]}
            for each in spec["containers"]
        ]
        volumes = [
            {"name": "sockets", "hostPath": {"path": f"{SHARED}/{driver}", "type": "Directory"}},
            {"name": "state", "hostPath": {"path": f"/var/lib/{driver}", "type": "DirectoryOrCreate"}},
            *spec["volumes"],
        ]
        pod = {"containers": containers, "volumes": volumes, "schedulerName": self._scheduler_name}
        template = {"metadata": {"labels": labels}, "spec": pod}
        own = {
            "metadata": {"name": f"hostpath-{name}"},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }
        return merged(manifest, own)

    def _pods(self) -> list[Object]:
        return self._client.items(kinds.POD, _NAMESPACE, labels=_LABEL)

    def _are_serving(self, replaced: set[str]) -> bool:
        new = [pod for pod in self._pods() if objects.uid(pod) not in replaced]
        ready = sum(objects.holds(pod, "Ready") for pod in new)
        registered = sum(
            len(node["spec"].get("drivers") or ()) for node in self._client.items(kinds.CSI_NODE)
        )
        return ready == registered == len(self._relays)

    def _why_not_ready(self) -> str:
        for pod in self._pods():
            for status in pod["status"].get("containerStatuses", []):
                if waiting := status["state"].get("waiting"):
                    said = f"{status['name']} is in {waiting['reason']}: {waiting.get('message', '')}."
                    return said + _NO_IMAGE if "Pull" in waiting["reason"] else said
        return "Its containers run, but it has not registered with every kubelet."
