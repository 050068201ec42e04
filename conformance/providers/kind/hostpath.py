"""Runs the real CSI driver as DaemonSets, with its sockets in a folder that a node shares with the host."""

import time
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy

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
from conformance.relay.csi import Relay
from conformance.relay.driver_file import CsiDriver

_LABEL = "conformance.test/driver"
_NAMESPACE = sidecars.CAPACITY_NAMESPACE
_SOCKETS = "/sockets"
_NO_IMAGE = " Name a mirror in --registry or programs in --csi-bin-dir, or use --storage scripted."


class DaemonSets:
    def __init__(self, driver: CsiDriver, client: Client, nodes: KindNodes, options: ClusterOptions) -> None:
        self.description = driver
        self._client, self._nodes, self._images = client, nodes, options.images
        self._scheduler_name = options.configuration.scheduler_name
        self._relays: dict[tuple[str, str], Relay] = {}

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> Relay:
        """Return the proxy to a node's driver. `on_trouble` is unused: the kubelet restarts containers."""
        return self._relays[self.description.name_for(publishes), node]

    def renew(self, timeout_s: float) -> None:
        """Install the drivers, or replace their pods. A scheduler must be running."""
        old = {objects.uid(pod): pod for pod in self._pods()}

        def are_serving() -> bool:
            ready = sum(objects.holds(pod, "Ready") for pod in self._pods() if objects.uid(pod) not in old)
            drivers = (node["spec"].get("drivers") or () for node in self._client.items(kinds.CSI_NODE))
            return ready == sum(map(len, drivers)) == len(self._relays)

        if not self._relays:
            self._install(timeout_s)
        for pod in old.values():
            self._client.delete(kinds.POD.path_of(pod))
        if not poll(are_serving, timeout_s, interval_s=0.3):
            why = self._why_not_ready()
            raise SetupError(f"The host-path driver was not ready in {timeout_s:g} s. {why}")

    def logs(self, began: float) -> dict[str, str]:
        found, since = {}, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(began))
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
        for driver in map(self.description.name_for, (True, False)):
            for node in self._nodes.workers:
                folder = self._nodes.shared(node) / driver
                folder.mkdir()
                self._relays[driver, node] = Relay(self.description, folder, timeout_s)
        access = cluster_data("hostpath-manifests")["access"]
        for manifest in (*access, self._daemon_set(publishes=True), self._daemon_set(publishes=False)):
            kind = self._client.discover(manifest["apiVersion"], manifest["kind"])
            self._client.request("POST", kind.path(_NAMESPACE), manifest)

    def _daemon_set(self, publishes: bool) -> Object:
        driver = self.description.name_for(publishes)
        manifest, name = deepcopy(cluster_data("hostpath-manifests")["daemon_set"]), driver.partition(".")[0]
        spec, labels = manifest["spec"]["template"]["spec"], {_LABEL: name}
        places = {"name": driver, "node": "$(NODE_NAME)", "sockets": _SOCKETS, "state": "/state"}
        plugin = [self.description.filled(word, **places) for word in self.description.command[1:]]
        arguments = {
            sidecars.HOSTPATH_PLUGIN: plugin,
            sidecars.PROVISIONER: sidecars.provisioner_arguments(_SOCKETS, publishes, has_pools=True),
            sidecars.REGISTRAR: [
                f"--csi-address={_SOCKETS}/{sidecars.DRIVER_SOCKET}",
                f"--kubelet-registration-path={SHARED}/{driver}/{sidecars.DRIVER_SOCKET}",
            ],
        }
        for container in spec["containers"]:
            container |= {"image": self._images.csi(container["name"]), "args": arguments[container["name"]]}
        spec["volumes"] += [
            {"name": "sockets", "hostPath": {"path": f"{SHARED}/{driver}", "type": "Directory"}},
            {"name": "state", "hostPath": {"path": f"/var/lib/{driver}", "type": "DirectoryOrCreate"}},
        ]
        spec["schedulerName"] = self._scheduler_name
        own = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}
        return merged(manifest, {"metadata": {"name": f"hostpath-{name}"}, "spec": own})

    def _pods(self) -> list[Object]:
        return self._client.items(kinds.POD, _NAMESPACE, labels=_LABEL)

    def _why_not_ready(self) -> str:
        for pod in self._pods():
            for status in pod["status"].get("containerStatuses", []):
                if waiting := status["state"].get("waiting"):
                    said = f"{status['name']} is in {waiting['reason']}: {waiting.get('message', '')}."
                    return said + _NO_IMAGE if "Pull" in waiting["reason"] else said
        return "Its containers run, but it has not registered with every kubelet."
