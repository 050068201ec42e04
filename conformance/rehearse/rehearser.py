"""Loads one or two copies of the cluster, and runs the steps on them at the same time."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import replace

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.errors import SetupError
from conformance.configuration.profiles import DEFAULT_SCHEDULER
from conformance.rehearse.blueprint import key_of
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.live import running
from conformance.rehearse.progress import Progress
from conformance.rehearse.runs import StepRuns
from conformance.results.rehearsal import FinishedStep, Harm, Rehearsal, RehearsalStep
from conformance.workloads.gaps import Cause, Gap

# A step of a small cluster mostly waits, so two use the cores better. A larger one keeps them busy alone.
_MOST_PODS_FOR_TWO_COPIES = 3000
_LONGEST_FIRST = (
    RehearsalStep.ZONE_LOSS,
    RehearsalStep.DRAIN,
    RehearsalStep.ROLLOUT,
    RehearsalStep.CONTROL_PLANE,
)


class Rehearser:
    """`write` gets the result so far after each step, so that an interruption loses only one."""

    def __init__(
        self,
        blank: Rehearsal,
        steps: Mapping[RehearsalStep, Callable[[StepRuns], None]],
        write: Callable[[Rehearsal], None],
        progress: Progress,
    ) -> None:
        self._blank, self._steps, self._write, self._progress = blank, steps, write, progress
        self._waiting = deque(each for each in _LONGEST_FIRST if each in blank.asked)
        self._runs: dict[RehearsalStep, StepRuns] = {}
        self._finished: dict[RehearsalStep, FinishedStep] = {}
        self._of_loading: list[Gap] = []
        self._schedulers: dict[str, str] = {}
        """The workloads that ask for a scheduler which the copy does not run, and its name."""
        self._errors: list[str] = []
        self._writing = threading.Lock()

    def run(self, load: Callable[[], ClusterCopy]) -> Rehearsal:
        is_small = self._blank.pods <= _MOST_PODS_FOR_TWO_COPIES
        copies = min(len(self._waiting), os.cpu_count() or 1, 2 if is_small else 1)
        with ThreadPoolExecutor(copies, "rehearse") as threads:
            try:
                for each in as_completed([threads.submit(self._work, load) for _ in range(copies)]):
                    each.result()
            except KeyboardInterrupt:
                self._errors.insert(0, "It was interrupted.")
            finally:
                self._progress.cancel()
        return self._so_far()

    def _work(self, load: Callable[[], ClusterCopy]) -> None:
        """Load a copy, and run waiting steps on it. After an error in one step, go on with the next."""
        try:
            with closing(load()) as copy:
                self._schedulers = _other_schedulers(copy)
                self._of_loading += _prepare(copy)
                while step := self._next_step():
                    self._run_step(step, copy)
        except SetupError as error:
            self._errors.append(str(error))

    def _next_step(self) -> RehearsalStep | None:
        with self._writing:
            return self._waiting.popleft() if self._waiting else None

    def _run_step(self, step: RehearsalStep, copy: ClusterCopy) -> None:
        began, runs = self._progress.seconds, self._runs.setdefault(step, StepRuns(step, copy))
        try:
            self._steps[step](runs)
            seconds = round(self._progress.seconds - began, 1)
            self._finished[step] = FinishedStep(step, seconds, runs.moved, runs.checked)
        except SetupError as error:
            self._errors.append(f"{step}: {error}")
        with self._writing:
            self._write(self._so_far())

    def _so_far(self) -> Rehearsal:
        asked = self._blank.asked
        runs = [self._runs[step] for step in asked if step in self._runs]
        gaps = [*self._blank.gaps, *self._of_loading, *(gap for each in runs for gap in each.gaps)]
        for name in sorted(set(self._schedulers.values())):
            summary = f"kube-scheduler placed the pods of the scheduler {name}, which may choose otherwise."
            gaps.append(Gap(Cause.LEFT_OUT, name, summary, "rehearsal"))
        findings = [finding for each in runs for finding in list(each.findings.values())]
        stranded = {each.workload for each in findings if each.kind == Harm.STRANDED and each.blocks}
        for workload in sorted(stranded & self._schedulers.keys()):
            summary = (
                f"kube-scheduler found no node for {workload}, but its pods ask for the scheduler "
                f"{self._schedulers[workload]}, which may find one or bring its own. Check that it does."
            )
            gaps.append(Gap(Cause.OTHER_SCHEDULER, workload, summary, "rehearsal"))
            findings = [each for each in findings if (each.workload, each.kind) != (workload, Harm.STRANDED)]
        return replace(
            self._blank,
            finished=[self._finished[step] for step in asked if step in self._finished],
            findings=findings,
            gaps=list({each.id: each for each in gaps}.values()),
            drains=[drain for each in runs for drain in each.drains],
            error=self._errors[0] if self._errors and len(self._finished) < len(asked) else "",
            seconds=round(self._progress.seconds, 1),
        )


def _prepare(copy: ClusterCopy) -> list[Gap]:
    """Let the loaded copy come to rest, and save that state. Return how it departs from the snapshot."""
    if copy.blueprint.is_large:
        copy.progress.say("Letting the controllers and the scheduler read the copy.")
    with running(copy, copy.first_release) as live:
        gaps = [*copy.refusals, *_changes(copy, live.recorder.all(kinds.POD))]
        gaps += _freed_budgets(copy, live.client.items(kinds.BUDGET))
    for kind, classes in copy.blueprint.deleted_classes.items():
        copy.loader.remove(kind, list(classes.values()))
    copy.cluster.save()
    return gaps


def _other_schedulers(copy: ClusterCopy) -> dict[str, str]:
    ours = {DEFAULT_SCHEDULER, *copy.loader.schedulers}
    return {
        copy.blueprint.workload_of(pod): name
        for pod in copy.blueprint.pods
        if (name := pod["spec"].get("schedulerName", DEFAULT_SCHEDULER)) not in ours
    }


def _freed_budgets(copy: ClusterCopy, present: Sequence[Object]) -> Iterator[Gap]:
    """Name the budgets that allow no eviction in the real cluster, for a cause that the copy lacks."""
    budgets = copy.blueprint.items[kinds.BUDGET]
    closed = {key_of("", each) for each in budgets if each.get("status", {}).get("disruptionsAllowed") == 0}
    for each in present:
        if key_of("", each) in closed and each["status"].get("disruptionsAllowed"):
            name = f"{objects.namespace(each)}/{objects.name(each)}"
            summary = (
                f"The PodDisruptionBudget {name} allows no eviction in your cluster, but does in the copy, "
                "so a real drain may hang on it. Read its conditions: it may select a Job's pod."
            )
            yield Gap(Cause.DIFFERS, name, summary, "rehearsal")


def _changes(copy: ClusterCopy, present: Sequence[Object]) -> Iterator[Gap]:
    """Name the workloads whose pods the scheduler or the controllers changed before any step began."""

    def places(pods: Sequence[Object]) -> set[tuple[str, str, str | None]]:
        staying = (each for each in pods if not objects.is_terminating(each))
        return {
            (copy.blueprint.workload_of(one), objects.name(one), objects.bound_node(one)) for one in staying
        }

    for workload in sorted({workload for workload, _, _ in places(copy.blueprint.pods) ^ places(present)}):
        summary = (
            f"Pods of {workload} were created, deleted or bound as soon as the copy was loaded, so the "
            "steps started from another state than the snapshot's. It may have been taken during a change."
        )
        yield Gap(Cause.CHANGED, workload, summary, "rehearsal")
