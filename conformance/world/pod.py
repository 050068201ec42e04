"""A pod, as a scenario sees it."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from itertools import count
from typing import Self

from conformance.api import kinds, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.api.manifests import merged, timestamp
from conformance.base.errors import PodSign, Stalled, failure
from conformance.history import format as entries
from conformance.providers.abilities import Ability
from conformance.world import stalls
from conformance.world.context import Context
from conformance.world.handle import Handle
from conformance.world.node import Node, NodeOrName, name_of, refusal_to_evict

_CHURN_INTERVAL_S = 0.02
_RESIZE_PENDING = "PodResizePending"


@dataclass(frozen=True)
class FailedAttempt:
    """The update in which the scheduler reported that it had not placed the pod."""

    after_s: float
    """The seconds since just before the pod was created."""
    nominated: str | None


class Pod(Handle):
    kind = kinds.POD

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name)
        self._born_at = context.recorder.now()
        self._first = self._cursor = len(self._trail)

    @classmethod
    def existing(cls, context: Context, item: Object) -> Self:
        """Return a handle for a pod that someone else has created."""
        pod = cls(context, context.recorder.key(item))
        own = (i for i, each in enumerate(list(pod._trail)) if objects.uid(each.object) == objects.uid(item))
        pod._first = pod._cursor = next(own, pod._first)
        return pod

    @property
    def is_bound(self) -> bool:
        return objects.bound_node(self.latest) is not None

    @property
    def is_refused(self) -> bool:
        return objects.unscheduled_reason(self.latest) == "Unschedulable"

    @property
    def scheduler_said(self) -> str:
        """The message of the pod's PodScheduled condition, whose words may change between releases."""
        return _said(self.latest)

    def wait_bound(self, node: NodeOrName | None = None) -> Node:
        """Wait until the pod is bound, to this node if one is given."""
        expected = f"to be bound to {node}" if node else "to be bound"
        return Node(self._context, self._wait_set(expected, objects.bound_node, node, self._is_settled))

    def wait_accepted(self, node: NodeOrName | None = None) -> Node:
        """Wait like `wait_bound`, but fail at once if the pod is reported Unschedulable."""
        expected = f"to be accepted by {node or 'a node'}"
        verdict = self._wait(
            expected,
            lambda pod: objects.bound_node(pod) or objects.unscheduled_reason(pod) == "Unschedulable",
            self._is_settled,
        )
        with self._context.unless_disturbed():
            if not objects.bound_node(verdict.object):
                seen = f"it was refused: {_said(verdict.object)}"
                raise failure(f"{self._title} {expected}", seen, self._details(sign=PodSign.STUCK))
        return self.wait_bound(node)

    def wait_attempted(self) -> None:
        """Wait until the scheduler has bound the pod, or has reported why it has not."""
        self._wait("to be attempted", lambda pod: objects.condition(pod, "PodScheduled"))

    def wait_parked(self) -> None:
        """Wait until the pod is Unschedulable and nothing is written, so only a new change requeues it."""
        self.wait_refused()
        with self._context.expectation(f"{self._title} to be parked"):
            stalls.wait_quiet(self._context)
        self.expect_never_bound()

    def wait_woken(self, node: NodeOrName | None = None) -> Node:
        """Wait like `wait_bound`, and detect whether the scheduler has failed to requeue ("wake") the pod.

        A sentinel cannot show that, since it could itself wake the pod. So declare `Ability.DETECT_STALL`,
        call `wait_parked`, make one change, and call this. If the pod stays unbound, this waits until the
        scheduler's queue is empty and nothing but Events has changed for its longest backoff plus 5 s. Then
        it restarts the scheduler. The failure says one of these:

        - "it stalled": the pod was bound only after the restart, so the scheduler had missed a wake-up.
        - "it was stuck for good": the pod does not fit, even for a new scheduler.
        - "the cluster never fell quiet": something kept writing, so the suite cannot tell.

        For a wake-up that is missed only sometimes, use `world.race`.
        """
        expected = f"{self._title} to be woken and bound"
        with self._context.expectation(expected):
            seen = stalls.lack_of_progress(self._context, self._is_settled, self._seen)
            if seen and not self._is_settled():
                raise failure(expected, seen, self._details(sign=PodSign.STUCK))
            # The pod counts as stalled only if the restart got it bound to the expected node.
            landed = self.wait_bound(node)
            if seen:
                raise failure(expected, seen, self._details(sign=PodSign.STUCK), Stalled)
        return landed

    def wait_running(self) -> None:
        self._wait("to be Running", lambda pod: objects.phase(pod) == "Running")

    def wait_terminating(self) -> None:
        self._wait("to be terminating", objects.is_terminating)

    def wait_nominated(self, node: NodeOrName) -> None:
        with self._context.unless_disturbed():
            self._wait(
                f"to be nominated to {node} while unbound",
                lambda pod: objects.nominated_node(pod) == str(node) and not objects.bound_node(pod),
                self._is_settled,
            )

    def wait_nomination_cleared(self) -> None:
        with self._context.unless_disturbed():
            self._wait(
                "to lose its nomination", lambda pod: not objects.nominated_node(pod), self._is_settled
            )

    def wait_evicted(self) -> None:
        """Wait until preemption or an eviction has marked the pod as a DisruptionTarget and deleted it."""
        running = dict(self._context.starts).values()
        # Up to 1.30 the gate can be turned off, and then a pod is deleted without the condition.
        if not any(facts.gates.get("PodDisruptionConditions") is False for facts in running):
            self._wait("to be a DisruptionTarget", _disruption)
        self._context.wait(f"{self._title} to be deleted", self._is_leaving, self._seen, self._details)

    def wait_preempting(
        self, node: NodeOrName, victims: Sequence["Pod"], spared: Sequence["Pod"] = ()
    ) -> None:
        """Wait until the pod's next failed attempt nominates it to this node, and the victims are evicted."""
        nominated = self.wait_refused().nominated
        expected = f"{self._title} to preempt on {node}"
        seen = f"it chose {nominated}" if nominated else f"it chose no node: {self.scheduler_said}"
        self._expect(
            nominated == str(node), expected, seen, sign=PodSign.NOMINATED if nominated else PodSign.STUCK
        )

        def evicted() -> str:
            return " and ".join(each.name for each in (*victims, *spared) if each._is_leaving()) or "nobody"

        self._context.wait(
            f"{self._title} to evict {' and '.join(map(str, victims))}",
            lambda: all(map(Pod._is_leaving, victims)),
            lambda: f"it had evicted {evicted()}",
            self._details,
            lambda: any(map(Pod._is_leaving, spared)),
        )
        for victim in victims:
            victim.wait_evicted()

    def wait_replacing(
        self, node: NodeOrName, victims: Sequence["Pod"], spared: Sequence["Pod"] = ()
    ) -> None:
        """Wait like `wait_preempting`, let the victims end, and expect the pod bound with no other evicted.

        First call `hold_termination` on each victim: before 1.38, a quick exit can strand the preemptor.
        """
        self.wait_preempting(node, victims, spared)
        for victim in victims:
            victim.finish_termination()
        self.wait_bound(node)
        for other in spared:
            other.expect_never_evicted()

    def wait_refused(self) -> FailedAttempt:
        """Wait until the scheduler reports that the pod fits nowhere."""
        return self._wait_reported("Unschedulable")

    def wait_attempt_failed(self) -> FailedAttempt:
        """Wait until the scheduler reports an error, as it does when PreBind fails."""
        with self._context.unless_disturbed():
            return self._wait_reported("SchedulerError")
        after_s = self._context.recorder.now() - self._born_at
        return FailedAttempt(after_s, objects.nominated_node(self.latest))

    def expect_never_bound(self) -> None:
        self._expect_never("to be bound", objects.bound_node)

    def expect_never_evicted(self) -> None:
        self._expect_never("to be evicted", lambda pod: _disruption(pod) or objects.is_terminating(pod))

    def expect_never_failed(self) -> None:
        self._expect_never(
            "to fail or be deleted", lambda pod: objects.phase(pod) == "Failed" or objects.is_terminating(pod)
        )

    def expect_no_failed_attempt(self) -> None:
        self.expect_never("to have an attempt fail", lambda pod: bool(objects.unscheduled_reason(pod)))

    def expect_nominations(self, *nodes: NodeOrName | None) -> None:
        """Expect the pod's nominated node to have been exactly these in turn, where None means cleared.

        A clearing after the binding does not count: a kubelet's first status update clears it.
        """
        past = self.past()
        binding = next(filter(objects.bound_node, past), None)
        counted = [
            pod
            for pod in past
            if pod is binding or objects.nominated_node(pod) or not objects.bound_node(pod)
        ]
        taken = map(objects.nominated_node, counted)
        self._expect_values("nomination", taken, list(map(name_of, nodes)), PodSign.NOMINATED)

    def expect_nomination_refused(self, node: NodeOrName) -> None:
        expected = f"the API server to refuse to nominate {self._title} to {node}"
        refusal = self._refusal_to_nominate(node)
        self._expect(refusal, expected, f"it accepted, and {self._seen()}", excusable=False)

    def expect_nomination_accepted(self, node: NodeOrName) -> None:
        expected = f"the API server to nominate {self._title} to {node}"
        refusal = self._refusal_to_nominate(node)
        # Check the state that was written, because a kubelet may have cleared the nomination since.
        holds = not refusal and objects.nominated_node(self._trail[self._cursor].object) == str(node)
        self._expect(holds, expected, f"it refused: {refusal}" if refusal else self._seen(), excusable=False)

    def nominate(self, node: NodeOrName) -> None:
        """Set status.nominatedNodeName, as a component other than the scheduler would."""
        changes = {"status": {"nominatedNodeName": str(node)}}
        self._patch(f"nominate {self._title} to {node}", changes, "status")

    def evict(self) -> None:
        """Evict the pod as a drain does. The case fails if a PodDisruptionBudget refuses."""
        expected = f"the eviction of {self._title} to be allowed"
        with self._context.action(f"evict {self._title}"):
            refusal = refusal_to_evict(self._context, self.latest)
            self._expect(not refusal, expected, f"it was refused: {refusal}", excusable=False)

    def expect_eviction_refused(self) -> None:
        expected = f"the eviction of {self._title} to be refused"
        refusal = refusal_to_evict(self._context, self.latest)
        self._expect(refusal, expected, "it was allowed", excusable=False)

    def ungate(self) -> None:
        self._patch(f"remove the scheduling gates of {self._title}", {"spec": {"schedulingGates": None}})

    def bind(self, node: NodeOrName) -> None:
        """Bind the pod without the scheduler. The invariants do not judge such a binding."""
        with self._context.action(f"bind {self._title} to {node} by hand"):
            self._context.recorder.record(entries.HAND_BINDING, uid=objects.uid(self.latest))
            binding = {"metadata": {"name": self.name}, "target": {"kind": "Node", "name": str(node)}}
            self._context.scope.client.request("POST", f"{self._path}/binding", binding)

    def resize(self, requests: Mapping[str, str], *, whole: bool = False) -> None:
        """Ask for new requests in place, for the main container or for the `whole` pod. Needs 1.33.

        The fake kubelet goes on reporting the old requests until `finish_resize`.
        """
        self._report_resources(f"report the resources of {self._title}")
        changes = {"resources": {"requests": dict(requests)}}
        main, *others = self.latest["spec"]["containers"]
        spec = changes if whole else {"containers": [merged(main, changes), *others]}
        self._patch(f"resize {self._title} to {dict(requests)}", {"spec": spec}, "resize")

    def postpone_resize(self, reason: str = "Deferred") -> None:
        """Have the fake kubelet set PodResizePending, with the reason Deferred or Infeasible."""
        pending = {"type": _RESIZE_PENDING, "status": "True", "reason": reason}
        conditions = [*_other_conditions(self.latest), {**pending, "lastTransitionTime": timestamp()}]
        action = f"report the resize of {self._title} as {reason}"
        self._patch(action, {"status": {"conditions": conditions}}, "status")

    def finish_resize(self) -> None:
        """Have the fake kubelet report the new requests."""
        self._report_resources(f"let {self._title} finish its resize")

    def succeed(self) -> None:
        """Let the pod finish, and wait until it has Succeeded."""
        with self._context.action(f"let {self._title} succeed"):
            self._context.nodes.end_pod(self.key)
        with self._context.given():
            self._wait("to have Succeeded", lambda pod: objects.phase(pod) == "Succeeded")

    def writers(self) -> list[str]:
        """Return the uids of the pods whose data this pod found on its volumes, its own last."""
        return self._context.nodes.writers(self.latest)

    def hold_termination(self) -> None:
        """After a graceful deletion, keep the pod terminating until `finish_termination`."""
        with self._context.action(f"hold the termination of {self._title}"):
            self._context.nodes.hold_termination(self.key, True)

    def start_at(self, timestamp: str) -> None:
        """Have the fake kubelet report this `startTime`. Call it before the pod is created."""
        self._context.nodes.set_start_time(self.key, timestamp)

    def finish_termination(self) -> None:
        with self._context.action(f"let {self._title} finish terminating"):
            self._context.nodes.hold_termination(self.key, False)

    @contextmanager
    def churning(self) -> Iterator[None]:
        """Change one of the pod's labels again and again, from another thread, during this block."""
        done = threading.Event()

        def churn() -> None:
            for turn in count():
                self._context.scope.client.patch(self._path, {"metadata": {"labels": {"churn": str(turn)}}})
                if done.wait(_CHURN_INTERVAL_S):
                    return

        with self._context.action(f"keep updating {self._title}"), ThreadPoolExecutor(1) as pool:
            churner = pool.submit(churn)
            try:
                yield
            finally:
                done.set()
            churner.result()

    def _report_resources(self, action: str) -> None:
        """Report, as the kubelet, that the pod has all the resources that its spec asks for."""
        self._context.scope.require(Ability.SIZE_NODE)
        with self._context.given():
            self.wait_running()
        pod = self.latest
        pairs = zip(pod["status"]["containerStatuses"], pod["spec"]["containers"], strict=True)
        statuses = [status | _granted(container["resources"]) for status, container in pairs]
        whole = _granted(pod["spec"]["resources"]) if "resources" in pod["spec"] else {}
        status = {"containerStatuses": statuses, "conditions": _other_conditions(pod), **whole}
        self._patch(action, {"status": status}, "status")

    def _refusal_to_nominate(self, node: NodeOrName) -> str | None:
        try:
            self.nominate(node)
        except ApiError as error:
            if error.status == HTTPStatus.UNPROCESSABLE_ENTITY and "nominatedNodeName" in error.message:
                return error.message
            raise
        return None

    def _sign_in(self, state: Object) -> PodSign | None:
        if objects.bound_node(state):
            return PodSign.BOUND
        return PodSign.SCHEDULER_ERROR if objects.unscheduled_reason(state) == "SchedulerError" else None

    def _has_gone(self) -> bool:
        return any(each.gone for each in self._trail[self._first :])

    def _is_leaving(self) -> bool:
        return self._has_gone() or objects.is_terminating(self.latest)

    def _is_settled(self) -> bool:
        return self._trail[-1].gone or self.is_bound

    def _wait_reported(self, reason: str) -> FailedAttempt:
        self._wait_set(f"to be reported {reason}", objects.unscheduled_reason, reason, self._is_settled)
        snapshot = self._trail[self._cursor]
        return FailedAttempt(round(snapshot.t - self._born_at, 3), objects.nominated_node(snapshot.object))


def _said(pod: Object) -> str:
    message: str = (objects.condition(pod, "PodScheduled") or {}).get("message", "nothing")
    return message.rstrip(".")


def _disruption(pod: Object) -> Object | None:
    return objects.condition(pod, "DisruptionTarget")


def _granted(resources: Object) -> Object:
    return {"resources": resources, "allocatedResources": resources.get("requests")}


def _other_conditions(pod: Object) -> list[Object]:
    return [each for each in pod["status"]["conditions"] if each["type"] != _RESIZE_PENDING]
