"""Proxies the calls of external-attacher, and of a node's kubelet, to a host-path driver that attaches.

That driver's volumes belong to one node, while a scenario's disks move between nodes. So the relay has each
node's driver make a volume for a disk's handle on first use, and puts that volume's id into every call.
Data therefore does not follow a disk to another node.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from conformance.base.protos import message_classes
from conformance.history.format import ATTACH, DETACH, UNMOUNT
from conformance.relay.csi import Proxy

_OPERATIONS = {
    "/csi.v1.Controller/ControllerPublishVolume": ATTACH,
    "/csi.v1.Controller/ControllerUnpublishVolume": DETACH,
    "/csi.v1.Node/NodeUnstageVolume": UNMOUNT,
    "/csi.v1.Node/NodeStageVolume": "",
    "/csi.v1.Node/NodePublishVolume": "",
    "/csi.v1.Node/NodeUnpublishVolume": "",
    "/csi.v1.Node/NodeGetVolumeStats": "",
}
# Each of those requests begins with the volume's id. In the attacher's, the node's id follows.
_CSI = message_classes("disks.proto", {"OfVolume": {"volume_id": (1, str)}, "OfNode": {"node_id": (2, str)}})


@dataclass(frozen=True)
class DiskCall:
    operation: str
    handle: str
    node: str
    method: str
    request: bytes


class DiskRelay(Proxy):
    def __init__(self, node: str, folder: Path, timeout_s: float) -> None:
        self.answer: Callable[[DiskCall], bytes] = self.forward
        """Answers each attach, detach and unmount."""
        self._node = node
        self._ids: dict[str, str] = {}
        super().__init__(folder, timeout_s)

    def forward(self, call: DiskCall) -> bytes:
        with self._lock:
            if call.handle not in self._ids:
                self._ids[call.handle] = self._create_own(call.handle, 1, {})
        request = _CSI.OfVolume.FromString(call.request)
        request.volume_id = self._ids[call.handle]
        return self._call(call.method, request.SerializeToString())

    def _relay(self, method: str, request: bytes) -> bytes:
        if method not in _OPERATIONS:
            return self._call(method, request)
        operation, handle = _OPERATIONS[method], _CSI.OfVolume.FromString(request).volume_id
        node = _CSI.OfNode.FromString(request).node_id if operation in (ATTACH, DETACH) else self._node
        call = DiskCall(operation, handle, node, method, request)
        return self.answer(call) if operation else self.forward(call)
