"""The pods on fake nodes: started once their volumes are there, and ended once they are deleted."""

from collections.abc import Callable, Mapping
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.api.manifests import timestamp
from conformance.backends.loop import Loop
from conformance.backends.nodes.mounts import Mounts
from conformance.backends.scope import Scope

_READINESS = ("ContainersReady", "Ready")


class FakePods:
    def __init__(self, scope: Scope, is_up: Callable[[str | None], bool]) -> None:
        self._client, self._recorder = scope.fakes_client, scope.recorder
        self._is_up = is_up
        self._held: set[str] = set()
        self.mounts = Mounts(scope.fakes_client, scope.recorder)
        self._loop = Loop("nodes", scope.recorder)
        scope.cleanup.callback(self._loop.stop)

    def start(self) -> None:
        self._recorder.subscribe(kinds.POD, self._queue)
        self._recorder.subscribe(kinds.CLAIM, self._queue_users)
        self._recorder.subscribe(kinds.NODE, lambda node: self._queue_residents(objects.name(node)))
        self._recorder.subscribe(kinds.BUDGET, self._queue_terminating)

    def hold_termination(self, pod: str, is_held: bool) -> None:
        (self._held.add if is_held else self._held.discard)(pod)
        self._loop.queue(self._sync, pod)

    def report_mounts(self, node: str) -> None:
        self._loop.queue(self._report_mounts, node)

    def _queue_terminating(self, _: Object) -> None:
        for pod in filter(objects.is_terminating, self._recorder.all(kinds.POD)):
            self._queue(pod)

    def _queue(self, pod: Object) -> None:
        if node := objects.bound_node(pod):
            self._loop.queue(self._sync, self._recorder.key(pod))
            if self.mounts.drivers:
                self._loop.queue(self._report_mounts, node)

    def _queue_residents(self, node: str) -> None:
        for pod in self._recorder.all(kinds.POD):
            if objects.bound_node(pod) == node:
                self._queue(pod)

    def _report_mounts(self, node: str) -> None:
        if self._is_up(node):
            self.mounts.report(node)

    def _queue_users(self, claim: Object) -> None:
        if objects.bound_volume(claim):
            for pod in self._recorder.all(kinds.POD):
                if objects.name(claim) in objects.claim_names(pod):
                    self._queue(pod)

    def _sync(self, name: str) -> None:
        pod = self._recorder.latest(kinds.POD, name)
        if not pod or not self._is_up(objects.bound_node(pod)):
            return
        try:
            if objects.is_terminating(pod):
                self._terminate(pod)
            elif objects.phase(pod) == "Pending" and self._can_mount(pod):
                self._start(pod)
        except ApiError as error:
            # The pod has changed or been replaced, and its watch queues it again.
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _can_mount(self, pod: Object) -> bool:
        keys = (self._recorder.key(pod, name) for name in objects.claim_names(pod))
        claims = (self._recorder.latest(kinds.CLAIM, key) for key in keys)
        return all(claim and objects.bound_volume(claim) for claim in claims) and self.mounts.are_ready(pod)

    def _start(self, pod: Object) -> None:
        now = timestamp()
        running = {"ready": True, "started": True, "state": {"running": {"startedAt": now}}}
        met = dict.fromkeys(("Initialized", *_READINESS), "True")
        self._report(pod, "Running", met, running, startTime=pod["status"].get("startTime", now))

    def _end(self, pod: Object) -> None:
        """Its containers exit with 0 on SIGTERM. Those that never ran count as killed."""
        has_run = objects.phase(pod) == "Running"
        exited = {"exitCode": 0 if has_run else 137, "finishedAt": timestamp()}
        ended = {"ready": False, "started": False, "state": {"terminated": exited}}
        self._report(pod, "Succeeded" if has_run else "Failed", dict.fromkeys(_READINESS, "False"), ended)

    def _report(
        self, pod: Object, phase: str, states: Mapping[str, str], container: Object, **more: str
    ) -> None:
        now = timestamp()
        conditions = [each for each in pod["status"].get("conditions", []) if each["type"] not in states]
        conditions += [{"type": each, "status": states[each], "lastTransitionTime": now} for each in states]
        status = {
            "phase": phase,
            # A kubelet's report replaces the whole status, and has no nomination.
            "nominatedNodeName": None,
            "conditions": conditions,
            "containerStatuses": [
                {
                    "name": each["name"],
                    "image": each["image"],
                    "imageID": each["image"],
                    "restartCount": 0,
                    **container,
                }
                for each in pod["spec"]["containers"]
            ],
            **more,
        }
        unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        self._client.patch(f"{self._path(pod)}/status", {"metadata": unchanged, "status": status})

    def _terminate(self, pod: Object) -> None:
        name, has_budgets = objects.name(pod), kinds.BUDGET in self._recorder.recorded_kinds
        # A budget remembers evicted pods by name. If a namesake came within milliseconds, which no real
        # kubelet allows, it would count as evicted for two minutes. So a pod waits for its budget to notice.
        budgets = self._client.items(kinds.BUDGET, objects.namespace(pod)) if has_budgets else []
        is_held = self._recorder.key(pod) in self._held or any(
            name in each["status"].get("disruptedPods", {}) for each in budgets
        )
        if is_held or not pod["metadata"].get("deletionGracePeriodSeconds"):
            return
        # A kubelet deletes a pod only once it has seen its terminal phase, at which the scheduler drops it.
        if objects.has_ended(pod):
            self._recorder.action("nodes", f"finish terminating pod {name}")
            self._client.delete(
                self._path(pod), gracePeriodSeconds=0, preconditions={"uid": objects.uid(pod)}
            )
        else:
            self._end(pod)

    def _path(self, pod: Object) -> str:
        return kinds.POD.path_of(pod)
