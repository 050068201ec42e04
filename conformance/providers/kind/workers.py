"""Gets kind's workers ready for a case, and puts them back as they were after it.

This machine's Docker pulls the CSI images, with the user's logins, and they are imported into the workers.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from json_merge_patch import create_patch

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.base.components import KUBELET
from conformance.base.errors import SetupError
from conformance.base.gates import Gates
from conformance.base.polling import poll
from conformance.binaries.images import building
from conformance.binaries.images.docker import docker, node_program, shell
from conformance.binaries.programs import Program
from conformance.providers.cluster import Infrastructure, Workers
from conformance.providers.kind.hostpath import HostpathPods
from conformance.providers.kind.kubelets import KindKubelets
from conformance.providers.kind.nodes import KindNodes
from conformance.providers.spec import ClusterSpec

_USERLAND = "conformance.test/userland:node"
_INTERVAL_S = 0.1


class KindWorkers:
    def __init__(self, nodes: KindNodes, client: Client, spec: ClusterSpec) -> None:
        self._nodes, self._client, self._spec = nodes, client, spec
        self._timeout_s = spec.options.timeouts.start_s
        self.userland = building.write_userland(nodes.folder / "userland.layer", spec.node_image)
        self._load_images()
        kubelet = Program.probe(node_program(spec.node_image, KUBELET))
        self.kubelets = KindKubelets(client, nodes.workers, kubelet, self._timeout_s)
        self._drivers = HostpathPods(spec.driver, client, nodes, spec.options) if spec.driver else None
        workers = Workers(nodes.workers, _USERLAND, nodes.signals, self.kubelets)
        self.infrastructure = Infrastructure(workers, self._drivers)
        self._pristine: dict[str, tuple[Object, Object]] = {}
        """The Node and the CSINode of each worker, before any case."""
        self._lease_began = time.time()

    @property
    def versions(self) -> dict[str, str]:
        spec = self._spec
        found = {KUBELET: f"v{self.kubelets.programs[self._nodes.workers[0]].version}"}
        if spec.csi:
            return found | dict(spec.csi.versions)
        return found | {name: spec.options.images.csi(name) for name in spec.csi_images}

    def connect(self, gates: Gates) -> None:
        """Restart the kubelets and drivers, which back off for up to a minute after losing the API server.

        A scheduler must be running, for the pods of the drivers.
        """
        if self._drivers and not self._pristine:
            self._drivers.install()
        self.kubelets.reset(gates)
        if self._drivers:
            self._drivers.renew(is_new=not self._pristine)
        self.begin_lease()
        self._pristine = {name: self._read(name) for name in self._nodes.workers}

    def begin_lease(self) -> None:
        self._lease_began = time.time()
        self._wait("The workers were not ready for pods", lambda: all(map(objects.is_open, self._workers())))

    def end_pods(self) -> None:
        """Delete the case's pods. Wait for those that have volumes, which a driver must still unmount."""
        for signal in self._nodes.signals.iterdir():
            signal.unlink()

        def are_gone() -> bool:
            pods = [pod for pod in self._client.items(kinds.POD) if objects.namespace(pod) != objects.SYSTEM]
            mounting = list(filter(_mounts_claim, pods))
            for pod in mounting:
                if pod["metadata"].get("finalizers"):
                    self._client.patch(kinds.POD.path_of(pod), {"metadata": {"finalizers": None}})
                if not objects.is_terminating(pod):
                    self._client.delete(kinds.POD.path_of(pod))
            return not (mounting or any(map(objects.volumes_in_use, self._workers())))

        self._wait("The kubelets had not unmounted the case's volumes", are_gone)
        if self._drivers:
            self._drivers.stop_attaching()

    def restore(self) -> None:
        for name, (node, csi_node) in self._pristine.items():
            node_now, csi_node_now = self._read(name)
            self._undo(kinds.NODE, node_now, node)
            self._undo(kinds.CSI_NODE, csi_node_now, csi_node)
            status = node_now["status"]
            added = dict.fromkeys(status["capacity"].keys() - node["status"]["capacity"].keys())
            if added or status.get("volumesAttached"):
                undo = {"capacity": added, "allocatable": added, "volumesAttached": None}
                self._client.patch(f"{kinds.NODE.path(name=name)}/status", {"status": undo})
        self.kubelets.restore_sizes()

    def logs(self) -> dict[str, str]:
        found, began = {}, self._lease_began
        journal = f"journalctl --no-pager --output=cat --unit=kubelet --since=@{int(began)}"
        with suppress(SetupError):
            for node in self._nodes.workers:
                found[f"kubelet.{node}.log"] = shell(node, journal)
            if self._drivers:
                found |= self._drivers.logs(began)
        return found

    def close(self) -> None:
        if self._drivers:
            self._drivers.close()

    def _load_images(self) -> None:
        nodes, spec = self._nodes, self._spec
        archive, images = nodes.signals / "images.tar", [building.Image([_USERLAND], [self.userland])]
        if spec.csi:
            images.append(
                building.csi_image(nodes.folder, self.userland, spec.csi.paths, spec.options.images)
            )
        nodes.load(nodes.workers, building.write_archive(archive, images))
        if spec.pulled_images:
            docker("save", f"--output={archive}", *spec.pulled_images)
            nodes.load(nodes.workers, archive)

    def _undo(self, kind: Kind, now: Object, before: Object) -> None:
        def editable(item: Object) -> Object:
            metadata = {"labels": objects.labels(item), "annotations": objects.annotations(item)}
            return {"metadata": metadata, "spec": item["spec"]}

        if patch := create_patch(editable(now), editable(before)):
            self._client.patch(kind.path_of(now), patch)

    def _read(self, name: str) -> tuple[Object, Object]:
        node, csi_node = (kind.path(name=name) for kind in (kinds.NODE, kinds.CSI_NODE))
        return self._client.request("GET", node), self._client.request("GET", csi_node)

    def _workers(self) -> list[Object]:
        return [node for node in self._client.items(kinds.NODE) if objects.name(node) in self._nodes.workers]

    def _wait(self, what: str, holds: Callable[[], object]) -> None:
        if not poll(lambda: bool(holds()), self._timeout_s, _INTERVAL_S):
            raise SetupError(f"{what} after {self._timeout_s:g} s.")


def _mounts_claim(pod: Object) -> bool:
    spec = pod["spec"]
    mounted = {mount["name"] for each in spec["containers"] for mount in each.get("volumeMounts", [])}
    claims = (
        each for each in spec.get("volumes", []) if each.keys() & {"persistentVolumeClaim", "ephemeral"}
    )
    return bool(objects.bound_node(pod)) and any(each["name"] in mounted for each in claims)
