"""Real nodes that only this run uses, as on kind. Files on the host tell a pod to exit or to linger."""

from collections.abc import Mapping
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import PAUSE_IMAGE
from conformance.backends.nodes.protocol import Driver
from conformance.backends.nodes.real import RealNodes
from conformance.backends.nodes.registrations import Registrations
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.providers.abilities import Ability
from conformance.providers.cluster import SIGNALS, Workers

_LEASE = "conformance.test/leased-to"
# A pod does not exit on SIGTERM while its .hold file exists, and exits once its .end file exists.
_HOLD, _END = ".hold", ".end"
_VOLUMES = "/var/lib/conformance-volumes"
_MAIN_SCRIPT = f"""
trap 'while [ -e "$1{_HOLD}" ]; do sleep 0.2; done; exit 0' TERM
until [ -e "$1{_END}" ]; do sleep 1 & wait; done
"""
# This runs as an init container, so a pod is Running only if it could write to its volumes. Its
# termination message lists the pods whose data it has read there, of which it must be the last.
_WRITER = "write"
_WRITE_SCRIPT = """
for folder; do
  echo "$POD_UID" >>"$folder/writers"
  while read -r writer; do echo "$writer"; last=$writer; done <"$folder/writers" >>/dev/termination-log
  [ "$last" = "$POD_UID" ]
done
"""
_POD = [
    {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}
    for name, path in {"POD": "metadata.name", "POD_UID": "metadata.uid"}.items()
]
_SIGNAL_MOUNT = {"name": "conformance-signals", "mountPath": SIGNALS, "readOnly": True}
# This grace period is longer than any scenario keeps a pod terminating.
_GRACE_S = 3600


class DedicatedNodes(RealNodes):
    def __init__(self, scope: Scope, workers: Workers) -> None:
        super().__init__(scope, workers)
        self._registrations = Registrations(scope, self.topology_key)
        # A kubelet ignores a volume that no container mounts, so a pod runs although its driver is made up.
        self._mounts_nothing = Ability.INSTALL_DRIVER in scope.cluster.spec.needs

    def start(self) -> None:
        """Wait for the service account, which a new namespace lacks for a moment."""
        self._scope.wait_pods_admitted()

    def lease(self, count: int, labels: Mapping[str, str], resources: Mapping[str, str]) -> list[Object]:
        return super().lease(count, {**labels, _LEASE: self._scope.namespace}, resources)

    def mutate(self, kind: Kind, manifest: Object) -> Object:
        if kind == kinds.POD:
            # Otherwise the kubelet would restart a container that the scenario lets finish.
            manifest = {**manifest, "spec": {"restartPolicy": "OnFailure", **manifest["spec"]}}
        return super().mutate(kind, manifest)

    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        return self._registrations.reported_topology(driver, node) if node in self.names else None

    def register_driver(self, driver: Driver) -> None:
        """Add a fake driver's entry beside those that the kubelets have written for the real drivers."""
        self._registrations.drivers[driver.name] = driver
        self._note_attaching(driver)
        if not driver.is_real:
            self._mounts_nothing |= driver.limit is not None
            self.on_change(lambda node: self.set_installed(driver.name, node, True))

    def set_installed(self, driver: str, node: str, is_installed: bool) -> None:
        self._registrations.set_installed(driver, node, is_installed)

    def hold_unmount(self, node: str, volume: str, is_held: bool) -> None:
        """The relay before the real driver holds the kubelet's NodeUnstageVolume call."""
        self._scope.require(Ability.SCRIPT_ATTACHER)

    def hold_termination(self, pod: str, is_held: bool) -> None:
        signal = self._signal(pod, _HOLD)
        if is_held:
            signal.touch()
        else:
            signal.unlink(missing_ok=True)

    def end_pod(self, pod: str) -> None:
        self._signal(pod, _END).touch()

    def writers(self, pod: Object) -> list[str]:
        statuses = {each["name"]: each for each in pod["status"].get("initContainerStatuses", [])}
        state = statuses[_WRITER]["state"] if _WRITER in statuses else {}
        return str(state.get("terminated", {}).get("message", "")).split()

    def _resize(self, node: Object, resources: Mapping[str, str]) -> Object:
        assert self._workers.kubelets
        return self._workers.kubelets.resize(objects.name(node), resources) if resources else node

    def _signal(self, pod: str, ending: str) -> Path:
        assert self._workers.signals
        namespace, _, name = pod.rpartition("/")
        return self._workers.signals / f"{namespace or self._scope.namespace}.{name}{ending}"

    def _confinement(self) -> tuple[str, list[str]]:
        """Confine pods to the case's nodes by a label that we set, so that more nodes can join later."""
        return _LEASE, [self._scope.namespace]

    def _volume(self, manifest: Object) -> Object:
        return manifest if self._mounts_nothing else super()._volume(manifest)

    def _volume_source(self, name: str) -> Object:
        return {"path": f"{_VOLUMES}/{name}", "type": "DirectoryOrCreate"}

    def _runnable(self, spec: Object) -> Object:
        """Give each container a shell script to run. The main container's volumes are written to first."""
        main, *others = (self._container(each, is_lasting=True) for each in spec["containers"])
        init = [self._container(each, "restartPolicy" in each) for each in spec.get("initContainers", [])]
        if mounts := [each for each in main["volumeMounts"] if each != _SIGNAL_MOUNT]:
            command = ["/bin/sh", "-ec", _WRITE_SCRIPT, "sh", *(each["mountPath"] for each in mounts)]
            writer = {"name": _WRITER, "image": main["image"], "env": _POD, "volumeMounts": mounts}
            init.append({**writer, "command": command})
        signals = {"name": _SIGNAL_MOUNT["name"], "hostPath": {"path": SIGNALS}}
        return {
            "terminationGracePeriodSeconds": _GRACE_S,
            # As process 1, the shell would ignore a TERM that came before its trap.
            "shareProcessNamespace": True,
            # A network of its own would nearly double the CPU that a pod costs its node.
            "hostNetwork": not any(each.get("ports") for each in (main, *others, *init)),
            **spec,
            "initContainers": init,
            "containers": [main, *others],
            "volumes": [*spec.get("volumes", []), signals],
        }

    def _container(self, container: Object, is_lasting: bool) -> Object:
        if container["image"] != PAUSE_IMAGE:
            return container
        if container.get("volumeDevices") and not self._mounts_nothing:
            raise CannotRun("Uses a block device, which needs fake nodes. Declare Ability.SCRIPT_KUBELET.")
        mounts = [each for each in container.get("volumeMounts", []) if self._is_mounted(each["name"])]
        namespace = {"name": "NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
        script = _MAIN_SCRIPT if is_lasting else ":"
        return {
            **container,
            "image": self._workers.image,
            "env": [*container.get("env", []), *_POD, namespace],
            "command": ["/bin/sh", "-c", script, "sh", f"{SIGNALS}/$(NAMESPACE).$(POD)"],
            "volumeMounts": [*mounts, _SIGNAL_MOUNT],
            "volumeDevices": [],
        }

    def _is_mounted(self, claim_name: str) -> bool:
        claim = self._scope.recorder.latest(kinds.CLAIM, claim_name)
        volume = claim and self._scope.recorder.latest(kinds.VOLUME, objects.bound_volume(claim) or "")
        driver = self._attaching.get(volume["spec"].get("csi", {}).get("driver")) if volume else None
        return not self._mounts_nothing and (driver is None or driver.is_real)
