"""Proxies calls from one provisioner to its CSI driver, so that a scenario can block a CreateVolume call.

It also sets the size of a driver's storage pools. CSI has no call for that, so a ballast volume fills the
rest of the pool. For a driver without pools, a pool only tells one StorageClass's calls from another's.
"""

import os
import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Otherwise gRPC writes to the terminal whenever a program is started.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")

import grpc

from conformance.base.errors import SetupError
from conformance.base.protos import Messages, message_classes
from conformance.relay.driver_file import CsiDriver
from conformance.relay.sidecars import DRIVER_SOCKET, RELAY_SOCKET

_CREATE, _DELETE = "/csi.v1.Controller/CreateVolume", "/csi.v1.Controller/DeleteVolume"
_OWN_PARAMETER = "conformance.test/pool"
# A scenario may block a call from every worker of the provisioner at the same time.
_MOST_CALLS = 128
_SINGLE_NODE_WRITER = 1
_CHANNEL = {
    "grpc.default_authority": "localhost",
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 100,
}
# These are the few CSI fields that the relay uses, with their numbers in the specification.
_FIELDS: Messages = {
    "Pair": {"key": (1, str), "value": (2, str)},
    "Range": {"required_bytes": (1, int)},
    "Mount": {},
    "AccessMode": {"mode": (1, int)},
    "Capability": {"mount": (2, "Mount"), "access_mode": (3, "AccessMode")},
    "Volume": {"capacity_bytes": (1, int), "volume_id": (2, str)},
    "CreateVolumeRequest": {
        "name": (1, str),
        "capacity_range": (2, "Range"),
        "volume_capabilities": (3, ["Capability"]),
        "parameters": (4, ["Pair"]),
    },
    "CreateVolumeResponse": {"volume": (1, "Volume")},
    "DeleteVolumeRequest": {"volume_id": (1, str)},
    "GetCapacityRequest": {"parameters": (2, ["Pair"])},
    "GetPluginInfoResponse": {"name": (1, str), "vendor_version": (2, str)},
    "Topology": {"segments": (1, ["Pair"])},
    "NodeGetInfoResponse": {"accessible_topology": (3, "Topology")},
}
_CSI = message_classes("csi.proto", _FIELDS)


class Refused(SetupError):
    """A gRPC error, with its code spelled as in Go: ResourceExhausted."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"The CSI driver answered {code}: {message}")
        self.code, self.message = code, message


Answer = Callable[[str, bytes], bytes]
"""Takes a volume's name and its CreateVolume request, and returns the response."""


@dataclass
class _Pool:
    answer: Answer | None = None
    size: int = 0
    volumes: dict[str, int] = field(default_factory=dict)
    ballast: str | None = None


def pool_parameter(driver: CsiDriver) -> str:
    return driver.pools.parameter if driver.pools else _OWN_PARAMETER


class Proxy(grpc.GenericRpcHandler):
    """Listens on the relay's socket in a folder, and calls the driver on the other socket there."""

    def __init__(self, folder: Path, timeout_s: float) -> None:
        self.folder, self._timeout_s = folder, timeout_s
        self._descriptor = os.open(folder, os.O_DIRECTORY)
        self.sockets = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        """A path to the folder that is short enough for a Unix socket, however deep the folder lies."""
        self._lock = threading.RLock()
        self._channel = grpc.insecure_channel(f"unix:{self.sockets}/{DRIVER_SOCKET}", list(_CHANNEL.items()))
        self._threads = ThreadPoolExecutor(_MOST_CALLS, "relay")
        self._server = grpc.server(self._threads, [self])
        self._server.add_insecure_port(f"unix:{self.sockets}/{RELAY_SOCKET}")
        self._server.start()

    def close(self) -> None:
        self._server.stop(None).wait()
        self._channel.close()
        self._threads.shutdown(wait=False)
        os.close(self._descriptor)

    def plugin_info(self) -> tuple[str, str]:
        """Return the driver's name and version."""
        info = _CSI.GetPluginInfoResponse.FromString(self._call("/csi.v1.Identity/GetPluginInfo"))
        return info.name, info.vendor_version

    def topology(self) -> dict[str, str]:
        info = _CSI.NodeGetInfoResponse.FromString(self._call("/csi.v1.Node/NodeGetInfo"))
        return {each.key: each.value for each in info.accessible_topology.segments}

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                return self._relay(handler_call_details.method, request)
            except Refused as error:
                name = re.sub("(?<=.)(?=[A-Z])", "_", error.code.replace("Canceled", "Cancelled"))
                context.abort(grpc.StatusCode[name.upper()], error.message)

        return grpc.unary_unary_rpc_method_handler(handle)

    @abstractmethod
    def _relay(self, method: str, request: bytes) -> bytes: ...

    def _create_own(self, name: str, size: int, parameters: Mapping[str, str]) -> str:
        """Have the driver make a volume for the suite's own use, and return its id."""
        request = _CSI.CreateVolumeRequest(
            name=name,
            capacity_range={"required_bytes": size},
            volume_capabilities=[{"mount": {}, "access_mode": {"mode": _SINGLE_NODE_WRITER}}],
            parameters=[{"key": key, "value": value} for key, value in parameters.items()],
        )
        response = self._call(_CREATE, request.SerializeToString())
        return str(_CSI.CreateVolumeResponse.FromString(response).volume.volume_id)

    def _call(self, method: str, request: bytes = b"") -> bytes:
        try:
            call: Any = self._channel.unary_unary(method)
            return bytes(call(request, self._timeout_s, wait_for_ready=True))
        except grpc.RpcError as error:
            raise Refused(error.code().name.title().replace("_", ""), error.details() or "") from None
        except ValueError:
            raise Refused("Unavailable", "The relay has been closed.") from None


class Relay(Proxy):
    def __init__(self, driver: CsiDriver, folder: Path, timeout_s: float) -> None:
        self._driver = driver
        self._pools: dict[str, _Pool] = {}
        super().__init__(folder, timeout_s)

    def delete_volumes(self, *pools: str) -> None:
        """Delete the volumes of these pools, by default of every pool."""
        with self._lock:
            for state in map(self._pools.__getitem__, pools or self._pools):
                while state.volumes:
                    self._delete(state.volumes.popitem()[0])

    def serve(self, pool: str, answer: Answer) -> None:
        """Have `answer` handle a storage pool's CreateVolume calls. Delete the pool's old volumes."""
        with self._lock:
            state = self._pools.setdefault(pool, _Pool())
            self.delete_volumes(pool)
            self.resize(pool, 0)
            state.answer = answer

    def withdraw(self, pool: str) -> None:
        self._pools[pool].answer = None

    def resize(self, pool: str, size: int) -> None:
        if not (pools := self._driver.pools):
            return
        if size > pools.bytes:
            raise SetupError(f"{self._driver.name} has {pools.bytes} bytes on a node. Ask for less capacity.")
        with self._lock:
            state = self._pools[pool]
            if state.ballast:
                self._delete(state.ballast)
            parameters = {**self._driver.parameters, pools.parameter: pool}
            rest = pools.bytes - max(size, sum(state.volumes.values()))
            state.size, state.ballast = size, self._create_own(f"ballast-{pool}", rest, parameters)

    def free(self, pool: str) -> int:
        state = self._pools[pool]
        return max(state.size - sum(list(state.volumes.values())), 0)

    def create(self, pool: str, request: bytes) -> bytes:
        with self._lock:
            response = self._call(_CREATE, _without_own_parameter(_CSI.CreateVolumeRequest, request))
            volume = _CSI.CreateVolumeResponse.FromString(response).volume
            self._pools[pool].volumes[volume.volume_id] = volume.capacity_bytes
            return response

    def create_while_full(self, pool: str, request: bytes) -> bytes:
        """Try to create a volume while the pool is full, and then restore the pool's size."""
        if not self._driver.pools:
            raise Refused("ResourceExhausted", "as scripted")
        with self._lock:
            size = self._pools[pool].size
            self.resize(pool, 0)
            try:
                return self.create(pool, request)
            finally:
                self.resize(pool, size)

    def _relay(self, method: str, request: bytes) -> bytes:
        if method == _CREATE:
            decoded = _CSI.CreateVolumeRequest.FromString(request)
            if answer := self._answer_for(decoded):
                return answer(decoded.name, request)
            raise Refused("Internal", "No case is using this storage pool on this node.")
        if method == "/csi.v1.Controller/GetCapacity":
            if self._driver.pools and not self._answer_for(_CSI.GetCapacityRequest.FromString(request)):
                return b""
            request = _without_own_parameter(_CSI.GetCapacityRequest, request)
        with self._lock:
            response = self._call(method, request)
            if method == _DELETE:
                deleted = _CSI.DeleteVolumeRequest.FromString(request).volume_id
                for pool, state in self._pools.items():
                    if state.volumes.pop(deleted, None):
                        self.resize(pool, state.size)
            return response

    def _answer_for(self, request: Any) -> Answer | None:
        parameters = {each.key: each.value for each in request.parameters}
        pool = parameters.get(pool_parameter(self._driver), "")
        return self._pools.get(pool, _Pool()).answer

    def _delete(self, volume_id: str) -> None:
        self._call(_DELETE, _CSI.DeleteVolumeRequest(volume_id=volume_id).SerializeToString())


def _without_own_parameter(message: Any, request: bytes) -> bytes:
    """Remove the suite's pool parameter from a request, since a driver may refuse an unknown parameter."""
    decoded = message.FromString(request)
    for pair in [each for each in decoded.parameters if each.key == _OWN_PARAMETER]:
        decoded.parameters.remove(pair)
    return bytes(decoded.SerializeToString())
