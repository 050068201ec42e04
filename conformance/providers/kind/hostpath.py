"""Runs the real CSI driver in pods, with its sockets in a folder that a node shares with the host."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.providers.kind.nodes import SHARED, KindNodes
from conformance.providers.options import ClusterOptions
from conformance.relay import sidecars
from conformance.relay.csi import Relay
from conformance.relay.disks import DiskRelay
from conformance.relay.driver_file import CsiDriver

_LABEL = "conformance.test/driver"
_ATTACHING = "conformance.test/attaching"
_NAMESPACE = sidecars.CAPACITY_NAMESPACE
_SOCKETS, _STATE = "/sockets", "/state"
_INTERVAL_S = 0.1
_NO_IMAGE = " Name a mirror in --registry or programs in --csi-bin-dir, or use --storage scripted."


class HostpathPods:
    """The drivers that provision are DaemonSets. One that attaches has plain pods, for one case."""

    def __init__(self, driver: CsiDriver, client: Client, nodes: KindNodes, options: ClusterOptions) -> None:
        self.description = driver
        self._client, self._nodes, self._images = client, nodes, options.images
        self._scheduler_name = options.configuration.scheduler_name
        self._relays: dict[tuple[str, str], Relay] = {}
        self._disks: dict[DiskRelay, tuple[str, str]] = {}
        """The driver's name and the node of each relay to a driver that attaches."""
        self._timeout_s = options.timeouts.start_s

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> Relay:
        """Return the proxy to a node's driver. `on_trouble` is unused: the kubelet restarts containers."""
        return self._relays[self.description.name_for(publishes), node]

    def disks(self, name: str, node: str, limit: int | None, on_trouble: Callable[[str], None]) -> DiskRelay:
        folder = Path(tempfile.mkdtemp(dir=self._nodes.shared(node)))
        folder.chmod(0o755)
        relay = DiskRelay(node, folder, self._timeout_s)
        self._disks[relay] = name, node
        arguments = {
            sidecars.HOSTPATH_PLUGIN: sidecars.attaching_plugin_arguments(
                name, node, limit, _SOCKETS, _STATE
            ),
            # The kubelet calls the driver through the relay too.
            sidecars.REGISTRAR: _registrar_arguments(folder.name, sidecars.RELAY_SOCKET),
        }
        self._start_pod(relay, arguments)
        if not poll(lambda: name in self._registered(node), self._timeout_s, _INTERVAL_S):
            raise SetupError(f"Driver {name} was not ready in {self._timeout_s:g} s. {self._why_not_ready()}")
        return relay

    def start_attacher(self, relay: DiskRelay, on_trouble: Callable[[str], None]) -> None:
        path = self._start_pod(relay, {sidecars.ATTACHER: sidecars.attacher_arguments(_SOCKETS)})
        if not poll(
            lambda: objects.phase(self._client.get(path) or {}) == "Running", self._timeout_s, _INTERVAL_S
        ):
            raise SetupError(f"The attacher did not start in {self._timeout_s:g} s. {self._why_not_ready()}")

    def stop_attaching(self) -> None:
        """Delete the pods of the drivers that attach, and wait until the kubelets have dropped them."""
        if not self._disks:
            return
        for pod in self._pods(_ATTACHING):
            self._client.delete(kinds.POD.path_of(pod))

        def are_gone() -> bool:
            is_registered = any(name in self._registered(node) for name, node in self._disks.values())
            return not (is_registered or self._pods(_ATTACHING))

        if not poll(are_gone, self._timeout_s, _INTERVAL_S):
            raise SetupError(f"A driver that attaches was still there after {self._timeout_s:g} s.")
        while self._disks:
            self._disks.popitem()[0].close()

    def renew(self, is_new: bool) -> None:
        """Wait for the drivers. Unless they are new, replace their pods. A scheduler must be running."""
        old = {} if is_new else {objects.uid(pod): pod for pod in self._pods()}

        def are_serving() -> bool:
            ready = sum(objects.holds(pod, "Ready") for pod in self._pods() if objects.uid(pod) not in old)
            drivers = (node["spec"].get("drivers") or () for node in self._client.items(kinds.CSI_NODE))
            return ready == sum(map(len, drivers)) == len(self._relays)

        for pod in old.values():
            self._client.delete(kinds.POD.path_of(pod))
        if not poll(are_serving, self._timeout_s, _INTERVAL_S):
            why = self._why_not_ready()
            raise SetupError(f"The host-path driver was not ready in {self._timeout_s:g} s. {why}")

    def logs(self, began: float) -> dict[str, str]:
        found, since = {}, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(began))
        for pod in (*self._pods(), *self._pods(_ATTACHING)):
            driver = objects.labels(pod).get(_LABEL) or objects.labels(pod)[_ATTACHING]
            for container in {each["name"] for each in pod["spec"]["containers"]} - {sidecars.REGISTRAR}:
                name = f"{container}.{driver}.{objects.bound_node(pod)}.log"
                with suppress(ApiError):
                    query = {"container": container, "sinceTime": since}
                    log = self._client.read("GET", f"{kinds.POD.path_of(pod)}/log", None, query)
                    found[name] = log.decode(errors="replace")
        return found

    def close(self) -> None:
        while self._relays:
            self._relays.popitem()[1].close()
        while self._disks:
            self._disks.popitem()[0].close()

    def install(self) -> None:
        for driver in map(self.description.name_for, (True, False)):
            for node in self._nodes.workers:
                folder = self._nodes.shared(node) / driver
                folder.mkdir()
                self._relays[driver, node] = Relay(self.description, folder, self._timeout_s)
        access = cluster_data("hostpath-manifests")["access"]
        for manifest in (*access, self._daemon_set(publishes=True), self._daemon_set(publishes=False)):
            kind = self._client.discover(manifest["apiVersion"], manifest["kind"])
            self._client.request("POST", kind.path(_NAMESPACE), manifest)

        # A worker's size is set around the pods that are bound to it.
        def are_bound() -> bool:
            return sum(bool(objects.bound_node(pod)) for pod in self._pods()) == len(self._relays)

        if not poll(are_bound, self._timeout_s, _INTERVAL_S):
            raise SetupError(f"The host-path driver's pods were not bound in {self._timeout_s:g} s.")

    def _daemon_set(self, publishes: bool) -> Object:
        driver = self.description.name_for(publishes)
        places = {"name": driver, "node": "$(NODE_NAME)", "sockets": _SOCKETS, "state": _STATE}
        plugin = [self.description.filled(word, **places) for word in self.description.command[1:]]
        arguments = {
            sidecars.HOSTPATH_PLUGIN: plugin,
            sidecars.PROVISIONER: sidecars.provisioner_arguments(_SOCKETS, publishes, has_pools=True),
            sidecars.REGISTRAR: _registrar_arguments(driver, sidecars.DRIVER_SOCKET),
        }
        name = driver.partition(".")[0]
        template = {"metadata": {"labels": {_LABEL: name}}, "spec": self._pod_spec(driver, arguments)}
        return {
            "apiVersion": kinds.DAEMON_SET.api_version,
            "kind": kinds.DAEMON_SET.name,
            "metadata": {"name": f"hostpath-{name}"},
            "spec": {"selector": {"matchLabels": {_LABEL: name}}, "template": template},
        }

    def _start_pod(self, relay: DiskRelay, arguments: Mapping[str, Sequence[str]]) -> str:
        """Create a pod on the relay's node, and return its API path."""
        name, node = self._disks[relay]
        metadata = {"generateName": "hostpath-attaching-", "labels": {_ATTACHING: name.partition(".")[0]}}
        spec = {**self._pod_spec(relay.folder.name, arguments), "nodeName": node}
        return kinds.POD.path_of(
            self._client.create(kinds.POD, {"metadata": metadata, "spec": spec}, _NAMESPACE)
        )

    def _pod_spec(self, folder: str, arguments: Mapping[str, Sequence[str]]) -> Object:
        """Return a pod of the programs in `arguments`, whose sockets are in that folder of the node."""
        spec: Object = deepcopy(cluster_data("hostpath-manifests")["pod"])
        spec["containers"] = [
            {**each, "image": self._images.csi(each["name"]), "args": arguments[each["name"]]}
            for each in spec["containers"]
            if each["name"] in arguments
        ]
        spec["volumes"] += [
            {"name": "sockets", "hostPath": {"path": f"{SHARED}/{folder}", "type": "Directory"}},
            {"name": "state", "hostPath": {"path": f"/var/lib/{folder}", "type": "DirectoryOrCreate"}},
        ]
        return {**spec, "schedulerName": self._scheduler_name}

    def _pods(self, label: str = _LABEL) -> list[Object]:
        return self._client.items(kinds.POD, _NAMESPACE, labels=label)

    def _registered(self, node: str) -> list[str]:
        csi_node = self._client.request("GET", kinds.CSI_NODE.path(name=node))
        return [each["name"] for each in csi_node["spec"].get("drivers") or ()]

    def _why_not_ready(self) -> str:
        for pod in (*self._pods(), *self._pods(_ATTACHING)):
            for status in pod["status"].get("containerStatuses", []):
                if waiting := status["state"].get("waiting"):
                    said = f"{status['name']} is in {waiting['reason']}: {waiting.get('message', '')}."
                    return said + _NO_IMAGE if "Pull" in waiting["reason"] else said
        return "Its containers run, but it has not registered with every kubelet."


def _registrar_arguments(folder: str, socket: str) -> list[str]:
    return [
        f"--csi-address={_SOCKETS}/{sidecars.DRIVER_SOCKET}",
        f"--kubelet-registration-path={SHARED}/{folder}/{socket}",
    ]
