"""Real nodes that only this run uses, as on kind. Files on the host tell a pod to exit or to linger."""

from collections.abc import Mapping
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.nodes.real import RealNodes
from conformance.base.errors import CannotRun
from conformance.providers.cluster import SIGNALS

_LEASE = "conformance.test/leased-to"
# A pod does not exit on SIGTERM while its .hold file exists, and exits once its .end file exists.
_HOLD, _END = ".hold", ".end"
_VOLUMES = "/var/lib/conformance-volumes"
_MAIN_SCRIPT = f"""
trap 'while [ -e "$1{_HOLD}" ]; do sleep 0.2; done; exit 0' TERM
until [ -e "$1{_END}" ]; do sleep 1 & wait; done
"""
# This runs as an init container, so a pod is Running only if it could write to its volumes.
_WRITE_SCRIPT = (
    'for folder; do echo "$POD" >"$folder/$POD"; read -r back <"$folder/$POD"; [ "$back" = "$POD" ]; done'
)
_POD_NAME = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
# This grace period is longer than any scenario keeps a pod terminating.
_GRACE_S = 3600


class DedicatedNodes(RealNodes):
    def start(self) -> None:
        """Wait for the service account, which a new namespace lacks for a moment."""
        self._scope.wait_pods_admitted()

    def lease(self, count: int, labels: Mapping[str, str], resources: Mapping[str, str]) -> list[Object]:
        return super().lease(count, {**labels, _LEASE: self._scope.namespace}, resources)

    def hold_termination(self, pod: str, is_held: bool) -> None:
        signal = self._signal(pod, _HOLD)
        if is_held:
            signal.touch()
        else:
            signal.unlink(missing_ok=True)

    def end_pod(self, pod: str) -> None:
        self._signal(pod, _END).touch()

    def _signal(self, pod: str, ending: str) -> Path:
        if "/" in pod:
            raise CannotRun("Needs a fake node, because it controls when a pod in a second namespace exits.")
        assert self._workers.signals
        return self._workers.signals / f"{self._scope.namespace}.{pod}{ending}"

    def _confinement(self) -> tuple[str, list[str]]:
        """Confine pods to the case's nodes by a label that we set, so that more nodes can join later."""
        return _LEASE, [self._scope.namespace]

    def _volume_source(self, name: str) -> Object:
        return {"path": f"{_VOLUMES}/{name}", "type": "DirectoryOrCreate"}

    def _with_main(self, spec: Object, main: Object) -> Object:
        mounts = [each for each in main.get("volumeMounts", []) if not self._is_attached(each["name"])]
        folders = [each["mountPath"] for each in mounts]
        shell = {"image": main["image"], "env": [*main.get("env", []), _POD_NAME], "volumeMounts": mounts}
        writer = {**shell, "name": "write", "command": ["/bin/sh", "-ec", _WRITE_SCRIPT, "sh", *folders]}
        signal = {"name": "conformance-signals", "mountPath": SIGNALS, "readOnly": True}
        command = ["/bin/sh", "-c", _MAIN_SCRIPT, "sh", f"{SIGNALS}/{self._scope.namespace}.$(POD)"]
        return {
            "terminationGracePeriodSeconds": _GRACE_S,
            # As process 1, the shell would ignore a TERM that came before its trap.
            "shareProcessNamespace": True,
            **spec,
            "initContainers": [*spec.get("initContainers", []), *([writer] if mounts else [])],
            "containers": [
                {**main, **shell, "command": command, "volumeMounts": [*mounts, signal]},
                *spec["containers"][1:],
            ],
            "volumes": [*spec.get("volumes", []), {"name": signal["name"], "hostPath": {"path": SIGNALS}}],
        }

    def _is_attached(self, claim_name: str) -> bool:
        claim = self._scope.recorder.latest(kinds.CLAIM, claim_name)
        volume = claim and self._scope.recorder.latest(kinds.VOLUME, objects.bound_volume(claim) or "")
        return bool(volume and volume["spec"].get("csi", {}).get("driver") in self._attaching_drivers)
