"""Runs one step from the snapshot's own state, as often as it takes to tell which findings are new."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from conformance.api import kinds
from conformance.base.components import SCHEDULER
from conformance.providers.spec import Release
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.live import LiveCopy, running
from conformance.rehearse.placements import PlacementCheck
from conformance.results.rehearsal import Harm, Hindrance, NodeDrain, RehearsalFinding, RehearsalStep
from conformance.steps.asking import as_text
from conformance.workloads.gaps import Cause, Gap

Findings = list[RehearsalFinding]

# A finding is new if it shows in this many runs on the new release, and in none of as many on the old one.
_RUNS = 3


class StepRuns:
    """The runs of one step on one copy, and what they have found so far."""

    def __init__(self, step: RehearsalStep, copy: ClusterCopy) -> None:
        self.step, self.copy = step, copy
        self.findings: dict[str, RehearsalFinding] = {}
        self.gaps: list[Gap] = []
        self.drains: list[NodeDrain] = []
        self.moved = self.checked = 0
        self.is_first_run = False

    def say(self, text: str) -> None:
        self.copy.progress.say(f"{self.step}: {text}")

    def add(self, findings: Findings) -> None:
        self.findings |= {each.id: each for each in findings}

    def leave_out(self, summary: str, subject: str = "", cause: Cause = Cause.LEFT_OUT) -> None:
        self.gaps.append(Gap(cause, subject or self.step, summary, "rehearsal"))

    def judge(self, run: Callable[[Release], Findings]) -> Findings:
        """Run the step on the new release. With two releases, repeat it on both to see what is new."""
        self.is_first_run = True
        # The findings are kept at once, so that an error in a repeat does not lose them.
        self.add(found := run(Release.CURRENT))
        self.is_first_run = False
        if not (old := self.copy.old):
            return found
        # No release would replace a pod that has no controller.
        suspects = {self._sameness(each) for each in found if each.kind != Harm.UNMANAGED}
        for release in [Release.PREVIOUS, *[Release.CURRENT, Release.PREVIOUS] * (_RUNS - 1)]:
            if not suspects:
                break
            side = self.copy.new if release == Release.CURRENT else old
            self.say(f"Repeating that on {side.name}, to see what is new.")
            shown = set(map(self._sameness, run(release)))
            suspects = suspects & shown if release == Release.CURRENT else suspects - shown
        self.add(found := [replace(each, is_new=self._sameness(each) in suspects) for each in found])
        return found

    @contextmanager
    def from_snapshot(self, release: Release, lost: str = "") -> Iterator[LiveCopy]:
        """Run a release on the saved state. After a step's first run, check its placements."""
        copy = self.copy
        copy.restore(release)
        with running(copy, release) as live:
            yield live
            # Pods that are still terminating would be in the way of the check.
            live.settle(lambda: not live.kubelet.unsettled, is_brief=True)
        if not self.is_first_run:
            return
        placed = sum(move.kind == kinds.POD and move.after is not None for move in live.census.moves)
        self.moved += placed
        if placed and copy.old and copy.old.programs[SCHEDULER].path != copy.new.programs[SCHEDULER].path:
            self._check_placements(live, placed, lost)

    def _check_placements(self, live: LiveCopy, placed: int, lost: str) -> None:
        check = PlacementCheck(self.copy, live.census.moves)
        self.checked += check.checked
        if check.checked < placed:
            summary = f"Only the last {check.checked:,} placements of {self.step} were checked."
            self.leave_out(summary, f"{self.step}-placements")
        for workload, (node, answer) in check.misplaced.items():
            finding = RehearsalFinding(self.step, Harm.MISPLACED, workload, [node], lost=lost, is_new=True)
            reasons = as_text(answer.get("reasons", {}))
            self.add([replace(finding, hindrance=Hindrance.RULE, message=reasons)])

    def _sameness(self, finding: RehearsalFinding) -> tuple[object, ...]:
        """Return what two runs can agree on. Among pods of one priority, a tie decides which lacks room."""
        lacks_room = finding.hindrance == Hindrance.ROOM and finding.step != RehearsalStep.ROLLOUT
        if lacks_room or finding.kind == Harm.RESTARTED:
            return finding.kind, self._priorities.get(finding.workload)
        return finding.kind, finding.workload

    @cached_property
    def _priorities(self) -> dict[str, int]:
        blueprint = self.copy.blueprint
        return {blueprint.workload_of(each): each["spec"].get("priority", 0) for each in blueprint.pods}
