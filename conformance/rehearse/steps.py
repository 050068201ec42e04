"""Runs each step from the snapshot's own state, and finds out which of its findings are new."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.components import SCHEDULER
from conformance.providers.spec import Release
from conformance.rehearse import rollout, zone_loss
from conformance.rehearse.control_plane import upgrade_and_roll_back
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.drain import NodeReplacement, unready_nodes
from conformance.rehearse.live import LiveCopy, running
from conformance.rehearse.machines import pool_of
from conformance.rehearse.placements import PlacementCheck
from conformance.results.rehearsal import (
    DrainPlan,
    FinishedStep,
    Harm,
    Hindrance,
    NodeDrain,
    RehearsalFinding,
    RehearsalStep,
)
from conformance.steps.asking import as_text
from conformance.workloads.gaps import Cause, Gap

Findings = list[RehearsalFinding]
MOST_NODES, MOST_PODS = 500, 15_000
"""In a larger cluster, the drain and the rollout take a sample."""
# A finding is new if it shows in this many runs on the new release, and in none of as many on the old one.
_RUNS = 3


class Rehearser:
    """The constructor lets the loaded copy come to rest, and saves that state for each step."""

    def __init__(self, copy: ClusterCopy, plan: DrainPlan, losses: Sequence[str]) -> None:
        self._copy, self._plan, self._losses, self._say = copy, plan, losses, copy.progress.say
        self._nodes = copy.blueprint.items[kinds.NODE]
        self._is_large = len(self._nodes) > MOST_NODES or len(copy.blueprint.pods) > MOST_PODS
        self.findings: Findings = []
        self.gaps: list[Gap] = []
        self.drains: list[NodeDrain] = []
        self._step, self._lost = RehearsalStep.CONTROL_PLANE, ""
        self._moved = self._checked = 0
        self._is_first_run = False
        with running(copy, copy.first_release) as live:
            self._note_changes(live)
        for kind, classes in copy.blueprint.deleted_classes.items():
            copy.loader.remove(kind, list(classes.values()))
        copy.cluster.save()

    def run(self, step: RehearsalStep) -> FinishedStep:
        began, self._step = self._copy.progress.seconds, step
        self._moved = self._checked = 0
        match step:
            case RehearsalStep.CONTROL_PLANE:
                self._control_plane()
            case RehearsalStep.DRAIN:
                self._drain()
            case RehearsalStep.ROLLOUT:
                self._rollout()
            case RehearsalStep.ZONE_LOSS:
                self._zone_loss()
        return FinishedStep(step, round(self._copy.progress.seconds - began, 1), self._moved, self._checked)

    def _control_plane(self) -> None:
        old, new = self._copy.old, self._copy.new
        if old and abs(old.version.minor - new.version.minor) > 1:
            summary = (
                f"The control plane was not upgraded, since Kubernetes supports one minor release at a time. "
                f"Rehearse each step from {old.version} to {new.version} by itself."
            )
            self._gap(Cause.NOT_ADJACENT, summary)
            return
        if not old:
            self._gap(Cause.LEFT_OUT, "The control plane was only restarted. To upgrade it, give --from.")
        self._say(
            "Upgrading the control plane, and rolling it back." if old else "Restarting the control plane."
        )
        with self._from_snapshot(self._copy.first_release) as live:
            self.findings += (
                replace(each, is_new=True if old else None) for each in upgrade_and_roll_back(live)
            )

    def _drain(self) -> None:
        nodes = self._nodes

        def drain(plan: DrainPlan, only: Sequence[Object] | None, release: Release) -> Findings:
            nonlocal nodes
            with self._from_snapshot(release) as live:
                replacement = NodeReplacement(live, plan)
                if self._is_first_run:
                    nodes = replacement.sample() if self._is_large else nodes
                    self.drains = replacement.drains
                return replacement.run(only or nodes)

        self._say("Draining the nodes.")
        self.gaps += unready_nodes(nodes)
        found = self._judged(partial(drain, self._plan, None))
        if len(nodes) < len(self._nodes):
            summary = (
                f"Only {len(nodes)} of {len(self._nodes):,} nodes were drained: one of each pool, zone and "
                "size, and those with a bare pod, a local volume or a budget that allows nothing."
            )
            self._gap(Cause.LEFT_OUT, summary)
        mendable = [each for each in found if each.kind != Harm.UNMANAGED]
        if mendable and not self._plan.surge:
            self._say("Draining those pools again, with one surge node.")
            names = {name for each in mendable for name in each.nodes}
            pools = {pool_of(each) for each in nodes if objects.name(each) in names}
            plan = DrainPlan(surge=1, max_unavailable=0, command=self._plan.command)
            again = drain(plan, [each for each in nodes if pool_of(each) in pools], Release.CURRENT)
            harmed = {each.workload for each in again}
            found = [
                replace(one, surge_mends=one.workload not in harmed) if one in mendable else one
                for one in found
            ]
        self.findings += found

    def _rollout(self) -> None:
        workloads = rollout.restartables(self._copy.blueprint)
        self.gaps += rollout.left_out(workloads)
        if self._is_large:
            sample = rollout.one_of_each_shape(workloads, MOST_PODS)
            if len(sample) < len(workloads):
                summary = (
                    f"Only {len(sample):,} of {len(workloads):,} workloads were restarted: one of each shape."
                )
                self._gap(Cause.LEFT_OUT, summary)
            workloads = sample

        def restart_all(release: Release) -> Findings:
            groups, found = rollout.in_groups(workloads), []
            while groups:
                # A rollout that is stuck may hold room, so the next one starts from the snapshot again.
                with self._from_snapshot(release) as live:
                    restarts = rollout.Restarts(live)
                    while groups and not (stuck := restarts.restart(group := groups.pop(0))):
                        self._copy.progress.now_and_then(f"{len(groups):,} rollouts are left.")
                    if not stuck:
                        restarts.finish()
                    elif len(group) > 1:
                        groups += ([each] for each in stuck)
                    found += restarts.findings
            return list({each.id: each for each in found}.values())

        self._say(f"Restarting {len(workloads):,} workloads.")
        self.findings += self._judged(restart_all)

    def _zone_loss(self) -> None:
        def lose(release: Release) -> Findings:
            with self._from_snapshot(release) as live:
                return zone_loss.lose(live, self._lost)

        zones = zone_loss.zones_of(self._nodes)
        losses = self._losses or (zones if len(zones) > 1 else [])
        if not losses:
            summary = (
                f"No zone was lost, since the nodes do not have two values of {objects.ZONE}. Give --lose."
            )
            self._gap(Cause.LEFT_OUT, summary)
        for self._lost in losses:
            self._say(f"Losing the nodes with {self._lost}.")
            self.findings += self._judged(lose)
        self._lost = ""

    def _judged(self, run: Callable[[Release], Findings]) -> Findings:
        """Run a step on the new release. With two releases, repeat it on both to see what is new."""
        self._is_first_run = True
        found = run(Release.CURRENT)
        self._is_first_run = False
        if not self._copy.old:
            return found
        # No release would replace a pod that has no controller.
        suspects = {_sameness(each) for each in found if each.kind != Harm.UNMANAGED}
        for release in [Release.PREVIOUS, *[Release.CURRENT, Release.PREVIOUS] * (_RUNS - 1)]:
            if not suspects:
                break
            side = self._copy.new if release == Release.CURRENT else self._copy.old
            self._say(f"  Repeating that on {side.name}, to see what is new.")
            shown = set(map(_sameness, run(release)))
            suspects = suspects & shown if release == Release.CURRENT else suspects - shown
        return [replace(each, is_new=_sameness(each) in suspects) for each in found]

    @contextmanager
    def _from_snapshot(self, release: Release) -> Iterator[LiveCopy]:
        """Run a release on the saved state. After a step's first run, check its placements."""
        copy = self._copy
        copy.restore(release)
        with running(copy, release) as live:
            yield live
            # Pods that are still terminating would be in the way of the check.
            live.settle(lambda: not live.kubelet.unsettled, is_brief=True)
        if not self._is_first_run:
            return
        placed = sum(move.kind == kinds.POD and move.after is not None for move in live.census.moves)
        self._moved += placed
        if (
            placed
            and copy.old
            and not copy.old.programs[SCHEDULER].path.samefile(copy.new.programs[SCHEDULER].path)
        ):
            self._check_placements(live, placed)

    def _check_placements(self, live: LiveCopy, placed: int) -> None:
        check = PlacementCheck(self._copy, live.census.moves)
        self._checked += check.checked
        if check.checked < placed:
            summary = f"Only the last {check.checked:,} placements of {self._step} were checked."
            self._gap(Cause.LEFT_OUT, summary, f"{self._step}-placements")
        for workload, (node, answer) in check.misplaced.items():
            reasons = as_text(answer.get("reasons", {}))
            finding = RehearsalFinding(
                self._step,
                Harm.MISPLACED,
                workload,
                [node],
                hindrance=Hindrance.RULE,
                message=reasons,
                lost=self._lost,
                is_new=True,
            )
            if all(each.id != finding.id for each in self.findings):
                self.findings.append(finding)

    def _note_changes(self, live: LiveCopy) -> None:
        """Name the workloads whose pods the scheduler or the controllers changed before any step began."""
        blueprint = self._copy.blueprint

        def places(pods: Sequence[Object]) -> dict[tuple[str, str], str | None]:
            staying = (each for each in pods if not objects.is_terminating(each))
            return {
                (blueprint.workload_of(each), objects.name(each)): objects.bound_node(each)
                for each in staying
            }

        differences = places(blueprint.pods).items() ^ places(live.recorder.all(kinds.POD)).items()
        for workload in sorted({workload for (workload, _), _ in differences}):
            summary = (
                f"Pods of {workload} were created, deleted or bound as soon as the copy was loaded, so the "
                "steps started from another state than the snapshot's. Was it taken during a change?"
            )
            self.gaps.append(Gap(Cause.CHANGED, workload, summary, "rehearsal"))

    def _gap(self, cause: Cause, summary: str, subject: str = "") -> None:
        gap = Gap(cause, subject or self._step, summary, "rehearsal")
        if all(each.id != gap.id for each in self.gaps):
            self.gaps.append(gap)


def _sameness(finding: RehearsalFinding) -> tuple[object, ...]:
    """Return what two runs can agree on. When room is short, a tie decides which workload goes without."""
    if (
        finding.hindrance == Hindrance.ROOM and finding.step != RehearsalStep.ROLLOUT
    ) or finding.preempted_by:
        return finding.kind, Hindrance.ROOM
    return finding.kind, finding.workload
