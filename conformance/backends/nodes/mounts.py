"""The fake kubelets' side of attachment: which volumes each node reports in use."""

from collections import defaultdict

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.history.recorder import Recorder


class Mounts:
    """Volumes go by the names that a node's status has for them."""

    def __init__(self, client: Client, recorder: Recorder) -> None:
        self._client = client
        self._recorder = recorder
        self._in_use: dict[str, set[str]] = defaultdict(set)
        self.drivers: set[str] = set()
        """Those whose volumes have to be attached."""
        self.held: set[tuple[str, str]] = set()
        """The node and volume of each mount that outlasts its pod."""

    def are_ready(self, pod: Object) -> bool:
        """Like a kubelet, it mounts only what it has reported in use and the controller lists as attached."""
        node = self._recorder.latest(kinds.NODE, pod["spec"]["nodeName"]) or {}
        return self._volumes_of(pod) <= objects.volumes_attached(node) & objects.volumes_in_use(node)

    def report(self, node: str) -> None:
        in_use = {volume for volume in self._in_use[node] if (node, volume) in self.held}
        for pod in self._recorder.all(kinds.POD):
            if objects.bound_node(pod) == node and not objects.has_ended(pod):
                in_use |= self._volumes_of(pod)
        if in_use != self._in_use[node]:
            status = {"status": {"volumesInUse": sorted(in_use)}}
            self._client.patch(f"{kinds.NODE.path(name=node)}/status", status)
            self._in_use[node] = in_use

    def _volumes_of(self, pod: Object) -> set[str]:
        found = set()
        for name in objects.claim_names(pod):
            claim = self._recorder.latest(kinds.CLAIM, self._recorder.key(pod, name))
            volume = claim and self._recorder.latest(kinds.VOLUME, objects.bound_volume(claim) or "")
            if volume and volume["spec"].get("csi", {}).get("driver") in self.drivers:
                found.add(objects.name_on_node(volume))
        return found
