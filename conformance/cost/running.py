"""Runs a workload's steps on one side, and then removes what they have created."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from conformance.api import kinds, manifests, objects
from conformance.api.gauges import PENDING
from conformance.api.kinds import Kind, Object
from conformance.api.metrics import Samples
from conformance.base.components import SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.cost.plane import CostPlane
from conformance.cost.workloads import SWEPT, CostWorkload, WorkloadStep, expanded

_LOOK_EVERY_S, _QUEUE_EVERY_S = 0.02, 0.2
# A count that is still changing after this many time limits is taken to be in a loop.
_MOST_WAITS = 15
# For each key of `until`, the kind that it counts and the test of an object.
_STATES: dict[str, tuple[Kind, Callable[[Object], object]]] = {
    "pods": (kinds.POD, bool),
    "bound": (kinds.POD, objects.bound_node),
    "waiting": (kinds.POD, objects.unscheduled_reason),
    "tried": (kinds.POD, lambda pod: objects.bound_node(pod) or objects.unscheduled_reason(pod)),
    "bound_claims": (kinds.CLAIM, lambda claim: objects.phase(claim) == "Bound"),
    "attached": (kinds.ATTACHMENT, objects.is_attached),
}


class WorkloadRunner:
    def __init__(self, plane: CostPlane) -> None:
        self.plane = plane
        self._created: list[tuple[Kind, list[str]]] = []

    def set_up(self, workload: CostWorkload) -> None:
        for manifest in workload.setup:
            create = partial(self._create, self.plane.kind_of(manifest))
            self.plane.write_each(create, expanded(manifest, workload.size, 0))

    def run(self, workload: CostWorkload, size: int, first: int) -> None:
        """Run each step from a cluster at rest, with $n from `first`. The cluster is empty afterwards."""
        try:
            for number, step in enumerate(workload.steps, 1):
                self._do(step, size, first)
                wanted = {state: round(share * size) for state, share in step.until if share is not None}
                self._wait(wanted, f"After step {number}")
        finally:
            self.plane.recorder.raise_if_aborted()
            for component in self.plane.components.values():
                if not component.is_running:
                    component.start()
            self._remove_all()

    def _do(self, step: WorkloadStep, size: int, first: int) -> None:
        plane = self.plane
        if step.stop:
            plane.meter.pause(step.stop)
            plane.components[step.stop].stop()
        elif step.start:
            plane.meter.resume(step.start, plane.components[step.start].start)
        elif step.manifest:
            kind, items = plane.kind_of(step.manifest), list(expanded(step.manifest, size, first))
            if step.create:
                self._created.append((kind, list(map(objects.name, items))))
            write = self._create if step.create else self._patch if step.patch else self._delete
            plane.write_each(partial(write, kind), items)

    def _create(self, kind: Kind, item: Object) -> None:
        def completed(pod: Object) -> Object:
            scheduler = pod["spec"].get("schedulerName") or self.plane.scope.configuration.scheduler_name
            # No kubelet is there to end a pod.
            own = {"terminationGracePeriodSeconds": 0, "schedulerName": scheduler}
            return manifests.merged(pod, {"spec": own})

        item = manifests.with_pods(item, completed)
        self.plane.client.create(kind, item, self.plane.namespace)

    def _patch(self, kind: Kind, item: Object) -> None:
        path = kind.path(self.plane.namespace, objects.name(item))
        self.plane.client.request("PATCH", f"{path}/status" if "status" in item else path, item)

    def _delete(self, kind: Kind, item: Object) -> None:
        self.plane.client.request("DELETE", kind.path(self.plane.namespace, objects.name(item)))

    def _wait(self, wanted: Mapping[str, int], when: str) -> None:
        for state, count in wanted.items():
            if not self._reaches(partial(self._count, state), count):
                raise SetupError(
                    f"{when}, `{state}` stayed at {self._count(state)} and not {count}.{self._why}"
                )
        self.plane.meter.wait_at_rest()
        # A pod that was woken is tried only after its backoff, and that attempt belongs to this step.
        if self._count("waiting") and self.plane.components[SCHEDULER].is_running:
            if not poll(self._has_tried_all, self.plane.scope.timeout_s, _QUEUE_EVERY_S):
                raise SetupError(f"{when}, the scheduler kept trying the waiting pods.")
            self.plane.meter.wait_at_rest()

    @property
    def _why(self) -> str:
        conditions = (
            objects.condition(each, "PodScheduled") or {} for each in self.plane.recorder.all(kinds.POD)
        )
        return next((f" A pod says: {each['message']}" for each in conditions if each.get("message")), "")

    def _has_tried_all(self) -> bool:
        queued = Samples.read(self.plane.meter.metrics(SCHEDULER), PENDING)
        return queued.total(queue="active") + queued.total(queue="backoff") <= 0

    def _count(self, state: str) -> int:
        kind, holds = _STATES[state]
        return sum(bool(holds(each)) for each in self.plane.recorder.all(kind))

    def _remove_all(self) -> None:
        while self._created:
            kind, names = self._created.pop()
            if kind not in SWEPT:
                paths = [kind.path(self.plane.namespace, name) for name in names]
                self.plane.write_each(
                    partial(self.plane.client.delete, propagationPolicy="Background"), paths
                )
                self.plane.meter.wait_at_rest()
        for kind in SWEPT:
            self._sweep(kind)
        self.plane.meter.wait_at_rest()

    def _sweep(self, kind: Kind) -> None:
        # The attach/detach controller removes the attachments, once their pods are gone.
        if self.plane.recorder.all(kind) and kind != kinds.ATTACHMENT:
            self.plane.client.delete(kind.path(self.plane.namespace))
        if not self._reaches(lambda: len(self.plane.recorder.all(kind)), 0):
            # What is left would be in the way of every later workload.
            self.plane.recorder.abort(
                f"{len(self.plane.recorder.all(kind))} {kind.plural} could not be deleted."
            )
            self.plane.recorder.raise_if_aborted()

    def _reaches(self, count: Callable[[], int], wanted: int) -> bool:
        """Wait for a count, for as long as it keeps changing. Counting at each change would cost more."""

        def has_moved() -> bool:
            self.plane.recorder.raise_if_aborted()
            return count() != seen

        timeout_s = self.plane.scope.timeout_s
        deadline = time.monotonic() + _MOST_WAITS * timeout_s
        while (seen := count()) != wanted:
            if time.monotonic() > deadline or not poll(has_moved, timeout_s, _LOOK_EVERY_S):
                return False
            poll(lambda: count() == wanted, _QUEUE_EVERY_S, _LOOK_EVERY_S)
        return True
