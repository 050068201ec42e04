"""Empties one node by evicting its pods. It has been run only against fake nodes.

The drainer cordons the node, waits for detaches that are under way, and evicts the pods without claims. Pods
with claims follow one at a time, highest priority first, and one whose eviction a PodDisruptionBudget refuses
is tried again later. DaemonSet and mirror pods stay. It refuses a node that has a pod with no controller, and
gives up on a controller that keeps putting pods on the node. After evicting a pod with claims, it waits
until:

- the pod is gone;
- each volume's VolumeAttachment is gone. A volume that has none must stay out of volumesAttached for
  --settle. A non-CSI volume cannot be recognised in that list, so the drainer only waits for that time;
- each volume that had a VolumeAttachment is attached to another node, and is listed there.

Evictions slow down as the score rises: the share of evicted pods that are not yet running again. It is
counted over the whole cluster from the start of the drain, so pods that were down before do not slow it. The
node's annotation `conformance.test/drain-score` shows it.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus

import click

from conformance.api import kinds, kubeconfig, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Object
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.options import path_of
from conformance.drainer.detector import Detector, publishing
from conformance.drainer.rules import GaveUp, Rules
from conformance.drainer.view import View
from conformance.drainer.volumes import PodVolume, Volumes

_ASK_AGAIN_S = 1
MOST_NEWCOMERS = 3


def drain(node: str, file: str | None, context: str | None, first_absence: bool, rules: Rules) -> None:
    """Return only when the node is safe to remove."""
    if not file:
        raise UsageError("Name the cluster in --kubeconfig FILE or KUBECONFIG. The default is never used.")
    drainer = FirstAbsenceDrainer if first_absence else NodeDrainer
    with kubeconfig.connected(path_of(file), context) as client, closing(View(client)) as view:
        drainer(client, view, node.strip().removeprefix("node/"), rules).drain()


@dataclass(frozen=True)
class Pace:
    """Decides when to evict again, from the score: the share of evicted pods that are still down."""

    rules: Rules
    score: Callable[[], float]
    wait: Callable[[Callable[[], object], float], bool]
    say: Callable[[str], None]

    def wait_to_evict(self) -> None:
        """Wait in proportion to the score, at most --slowest. Then pause while it is above --threshold."""
        rules, began = self.rules, time.monotonic()

        def is_due() -> bool:
            return time.monotonic() - began >= rules.slowest * self.score() / rules.threshold

        self.wait(lambda: self.score() > rules.threshold or is_due(), rules.slowest)
        self.wait_recovered()

    def wait_recovered(self) -> None:
        if self.score() <= self.rules.threshold:
            return
        self.say(f"Paused: {self._standing()}. The score is the share of evicted pods that are still down.")
        if not self.wait(lambda: self.score() <= self.rules.threshold, self.rules.pause_timeout):
            raise GaveUp(
                f"The cluster has not recovered in {self.rules.pause_timeout:g} s: {self._standing()}. "
                "Find out why the drained pods are not running, and then drain again."
            )
        self.say(f"Resumed: {self._standing()}.")

    def _standing(self) -> str:
        return f"the score is {100 * self.score():.0f} %, and the threshold {100 * self.rules.threshold:g} %"


class NodeDrainer:
    is_paced = True

    def __init__(self, client: Client, view: View, node: str, rules: Rules) -> None:
        self._client, self._view, self._node, self._rules = client, view, node, rules
        self._began, self._detector = time.monotonic(), Detector()
        self._pace = Pace(rules, lambda: self._detector.score if self.is_paced else 0, self._wait, self._say)
        self._volumes = Volumes(client, view, node, rules.settle)
        self._there_at_first = set(map(objects.uid, self._pods_on_node()))
        self._newcomers: Counter[str] = Counter()

    def drain(self) -> None:
        """Empty the node. If it has a pod with no controller, raise UsageError and change nothing."""
        nodes = [objects.name(node) for node in self._view.all(kinds.NODE)]
        if self._node not in nodes:
            raise UsageError(f"The cluster has no node {self._node}.{did_you_mean(self._node, nodes)}")
        if refusal := self._refusal_of_bare_pods():
            raise UsageError(refusal)
        self._view.listen(kinds.POD, self._detector.on_pod, self._detector.begin)
        with publishing(self._client, self._node, self._detector):
            self._empty_node()

    def _empty_node(self) -> None:
        self._client.patch(kinds.NODE.path(name=self._node), {"spec": {"unschedulable": True}})
        self._say(f"Cordoned {self._node}.")
        self._wait_for_earlier_moves()
        while self._pods_to_move():
            while self._candidates():
                self._evict_next()
            self._wait_for_earlier_moves()
            self._require(
                lambda: not self._pods_to_move() or self._candidates(),
                max(map(_grace_s, self._pods_to_move()), default=0) + self._rules.detach_timeout,
                "Some pods have not ended",
            )
        self._pace.wait_recovered()
        self._say(f"Drained {self._node}.")

    def _say(self, text: str) -> None:
        click.echo(f"{time.monotonic() - self._began:7.1f}s  {text}")

    def _pods_on_node(self) -> list[Object]:
        pods = self._view.all(kinds.POD)
        return [pod for pod in pods if objects.bound_node(pod) == self._node and not objects.has_ended(pod)]

    def _pods_to_move(self) -> list[Object]:
        return list(filter(is_to_evict, self._pods_on_node()))

    def _refusal_of_bare_pods(self) -> str:
        running = (pod for pod in self._pods_to_move() if not objects.is_terminating(pod))
        bare = ", ".join(_title(pod) for pod in running if not objects.controller(pod))
        return f"No controller would replace {bare}. Delete or move each such pod by hand." if bare else ""

    def _candidates(self) -> list[Object]:
        """Return the pods to evict in order: those without claims first, and then by highest priority."""
        pods = [pod for pod in self._pods_to_move() if not objects.is_terminating(pod)]
        if refusal := self._refusal_of_bare_pods():
            raise GaveUp(refusal)
        return sorted(
            pods,
            key=lambda pod: (bool(objects.claim_names(pod)), -pod["spec"].get("priority", 0), _title(pod)),
        )

    def _evict_next(self) -> None:
        """Evict the first pod whose disruption budget allows it, and wait until it has moved."""
        first_refused_at = None
        while True:
            self._pace.wait_to_evict()
            refusal = ""
            for pod in self._candidates():
                volumes = self._volumes.of(pod, but_for=self._pods_on_node())
                if not (refusal := self._try_to_evict(pod)):
                    self._note_if_newcomer(pod)
                    self._wait_for_move(pod, volumes)
                    return
            if not refusal:
                return
            first_refused_at = first_refused_at or time.monotonic()
            if time.monotonic() - first_refused_at > self._rules.pause_timeout:
                raise GaveUp(f"No pod could be evicted for {self._rules.pause_timeout:g} s. {refusal}")
            # The API gives no sign when an eviction would be allowed.
            self._wait(lambda: False, _ASK_AGAIN_S)

    def _note_if_newcomer(self, pod: Object) -> None:
        """Give up if an owner keeps adding pods. A few may arrive before the scheduler sees the cordon."""
        if objects.uid(pod) not in self._there_at_first:
            owner = pod["metadata"]["ownerReferences"][0]
            self._newcomers[owner["uid"]] += 1
            if self._newcomers[owner["uid"]] > MOST_NEWCOMERS:
                raise GaveUp(
                    f"{owner['kind']} {owner['name']} keeps putting pods on the cordoned node. "
                    "Change its tolerations or its nodeName, and then drain again."
                )

    def _try_to_evict(self, pod: Object) -> str:
        """Evict the pod and return "". If the API server refuses with 429 or 409, return its message."""
        try:
            self._client.evict(pod)
        except ApiError as error:
            if error.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT):
                return f"{_title(pod)}: {error.message}"
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        self._say(f"Evicted {_title(pod)}.")
        return ""

    def _wait_for_move(self, pod: Object, volumes: Sequence[PodVolume]) -> None:
        def has_left() -> bool:
            current = self._view.current(kinds.POD, pod)
            return not current or (not objects.claim_names(pod) and objects.is_terminating(current))

        self._require(has_left, _grace_s(pod) + self._rules.detach_timeout, f"{_title(pod)} has not ended")
        if volumes:
            self._wait_for_volumes(volumes, ", ".join(sorted(volume.name for volume in volumes)))

    def _wait_for_volumes(self, volumes: Sequence[PodVolume], names: str) -> None:
        gone_at, rules = time.monotonic(), self._rules
        self._require(
            lambda: all(self._volumes.is_detached(volume, gone_at) for volume in volumes),
            rules.detach_timeout,
            f"{names} has not detached",
        )
        self._say(f"Detached {names}.")
        if not self._wait(lambda: all(map(self._volumes.is_reattached, volumes)), rules.reattach_timeout):
            self._say(f"{names} has not reattached in {rules.reattach_timeout:g} s, so the drain goes on.")

    def _wait_for_earlier_moves(self) -> None:
        """Wait for pods that were already terminating, and volumes still detaching, as after a retry."""
        for pod in filter(objects.is_terminating, self._pods_to_move()):
            self._wait_for_move(pod, self._volumes.of(pod, but_for=self._pods_on_node()))
        staying = {volume.name for pod in self._pods_on_node() for volume in self._volumes.of(pod)}
        if left := self._volumes.attached() - staying:
            self._require(
                lambda: self._volumes.attached() <= staying,
                self._rules.detach_timeout,
                f"{', '.join(sorted(left))} has not detached",
            )

    def _require(self, holds: Callable[[], object], timeout_s: float, otherwise: str) -> None:
        if not self._wait(holds, timeout_s):
            raise GaveUp(f"{otherwise} in {timeout_s:g} s. Find out why, and then drain again.")

    def _wait(self, holds: Callable[[], object], timeout_s: float) -> bool:
        deadline = self._began + self._rules.timeout
        is_met = self._view.wait(holds, min(timeout_s, deadline - time.monotonic()))
        if not is_met:
            # A watch stays silent when the API server is down, but this request fails.
            self._client.get(kinds.NODE.path(name=self._node))
        if time.monotonic() >= deadline:
            raise GaveUp(f"The drain has used up its --timeout of {self._rules.timeout:g} s.")
        return is_met


class FirstAbsenceDrainer(NodeDrainer):
    """An unsafe drainer, which treats a volume as detached as soon as it leaves volumesAttached."""

    is_paced = False

    def _wait_for_volumes(self, volumes: Sequence[PodVolume], names: str) -> None:
        self._require(
            lambda: not any(map(self._volumes.is_listed, volumes)),
            self._rules.detach_timeout,
            f"{names} has not left volumesAttached",
        )

    def _wait_for_earlier_moves(self) -> None:
        """Do nothing, since this drainer does not look at VolumeAttachments."""


def is_to_evict(pod: Object) -> bool:
    """Return whether a drain evicts the pod. It leaves the pods of DaemonSets, and static pods."""
    return objects.controller(pod) != kinds.DAEMON_SET.name and objects.MIRROR not in objects.annotations(pod)


def _title(pod: Object) -> str:
    return f"pod {objects.namespace(pod)}/{objects.name(pod)}"


def _grace_s(pod: Object) -> float:
    return float(pod["spec"].get("terminationGracePeriodSeconds", 0))
