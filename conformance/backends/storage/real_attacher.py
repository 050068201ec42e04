"""Runs external-attacher with the host-path driver. A scenario controls the relay (proxy) between them.

Each attachable StorageClass gets a driver on every node of the case, and one attacher. A hold keeps
ControllerPublishVolume, ControllerUnpublishVolume or NodeUnstageVolume waiting. After a scripted failure the
attacher backs off as it does by default. A driver from --csi-driver never attaches or mounts anything.
"""

import threading
from collections.abc import Callable

from conformance.api import objects
from conformance.backends.nodes.protocol import Driver, Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.attacher import Answer
from conformance.backends.storage.cloud import AttachmentTask, Cloud
from conformance.history.format import THROTTLED, UNMOUNT
from conformance.providers.cluster import RealDriver
from conformance.relay.csi import Refused
from conformance.relay.disks import DiskCall, DiskRelay


class RealAttacher:
    """Holds, delays or fails each attach and detach in the relay, or lets the node's driver answer it."""

    def __init__(
        self,
        scope: Scope,
        nodes: Nodes,
        real: RealDriver,
        driver: Driver,
        delay_s: float,
        cloud: Cloud | None,
    ) -> None:
        self._recorder, self._real, self._driver = scope.recorder, real, driver
        self._delay_s, self._cloud = delay_s, cloud
        self._relays: dict[str, DiskRelay] = {}
        self._answers: dict[tuple[str, str], Answer] = {}
        self._tasks: dict[tuple[str, str], AttachmentTask] = {}
        self._changed = threading.Condition()
        self._has_ended = False
        scope.cleanup.callback(self._stop)
        nodes.on_change(self._start_on)

    def script(self, attachment: str, operation: str, answer: Answer) -> None:
        with self._changed:
            self._answers[attachment, operation] = answer
            self._changed.notify_all()

    def _stop(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def _start_on(self, node: str) -> None:
        if node in self._relays:
            return
        driver, abort = self._driver, self._recorder.abort
        relay = self._relays[node] = self._real.disks(driver.name, node, driver.limit, abort)
        relay.answer = self._answer
        if len(self._relays) == 1:
            # There is one attacher for all nodes. `_answer` passes its calls on to the right one.
            self._real.start_attacher(relay, abort)

    def _answer(self, call: DiskCall) -> bytes:
        key = objects.attachment_name(call.handle, self._driver.name, call.node), call.operation
        self._wait(lambda: self._answers.get(key) is not Answer.HOLD)
        # The kubelet must still be able to unmount once the case has ended.
        if call.operation == UNMOUNT:
            return self._relays[call.node].forward(call)
        self._wait(bool, self._delay_s)
        if self._cloud and not self._has_ended:
            self._call_cloud(self._cloud, key, call)
        if self._has_ended:
            raise Refused("Unavailable", "The case has ended.")
        if self._answers.get(key) is Answer.FAIL:
            raise Refused("Internal", f"The relay failed to {call.operation}, as scripted.")
        return self._relays[call.node].forward(call)

    def _call_cloud(self, cloud: Cloud, key: tuple[str, str], call: DiskCall) -> None:
        # The suite names each volume's handle after its PersistentVolume.
        task = self._tasks.setdefault(key, AttachmentTask(call.handle, call.node, call.operation))
        error, seconds = cloud.begin_call(task)
        self._wait(bool, seconds)
        if self._has_ended:
            return
        cloud.end_call(task, error)
        if error:
            code = "ResourceExhausted" if error == THROTTLED else "Internal"
            raise Refused(code, f"The fake storage API said: {error}")
        del self._tasks[key]

    def _wait(self, holds: Callable[[], bool], at_most_s: float | None = None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._has_ended or holds(), at_most_s)
