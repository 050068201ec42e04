"""Asks the old scheduler whether it would allow each placement that the new scheduler made in a step.

The step's moves are undone one at a time, newest first. Once a pod is taken off its node, the cluster is as
it was when that pod was placed, and the old scheduler is asked where the pod may go.

The check leaves out device claims and attachments, and covers at most MOST_CHECKED placements of a run.
"""

from collections.abc import Sequence

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.providers.spec import Release
from conformance.rehearse.census import Move
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.fakes import as_new
from conformance.rehearse.pods import as_question
from conformance.world import Answer

MOST_CHECKED = 2000


class PlacementCheck:
    """The constructor runs the check on a copy that has just ended a step, and leaves that copy unusable."""

    def __init__(self, copy: ClusterCopy, moves: Sequence[Move]) -> None:
        self._copy, self._client = copy, copy.cluster.client
        self.checked = 0
        self.misplaced: dict[str, tuple[str, Answer]] = {}
        """For each workload with a refused placement: the node, and the old scheduler's answer."""
        with copy.session(records_pods=False) as session:
            self._world, self._questions = session.world, session.world.questions()
            # No controller runs, so Pending pods would take room, and attachments would never go.
            copy.loader.remove(kinds.POD, self._client.items(kinds.POD, fields="spec.nodeName="))
            self._client.delete(kinds.ATTACHMENT.path())
            for kind, classes in copy.blueprint.deleted_classes.items():
                copy.loader.create(kind, list(classes.values()))
            self._world.scheduler.start(release=Release.PREVIOUS)
            for done, move in enumerate(reversed(moves)):
                if self.checked >= MOST_CHECKED:
                    break
                self._undo(move)
                if move.kind == kinds.POD and move.after:
                    self._check(move.after)
                copy.progress.now_and_then(f"Checked {done:,} of {len(moves):,} moves on the old scheduler.")

    def _undo(self, move: Move) -> None:
        kind, before, after = move
        if before and after:
            spec = {key: before["spec"].get(key) for key in ("taints", "unschedulable")}
            self._client.patch(kind.path_of(before), {"spec": spec})
        elif after:
            self._client.delete(kind.path_of(after), gracePeriodSeconds=0)
        elif before and kind == kinds.NODE:
            self._copy.loader.create(kind, [before])
        elif before:
            self._client.create(kind, as_new(before, objects.bound_node(before)), objects.namespace(before))

    def _check(self, pod: Object) -> None:
        workload, node = self._copy.blueprint.workload_of(pod), pod["spec"]["nodeName"]
        self.checked += 1
        # The first answer may come before the scheduler has seen the last move undone.
        if workload in self.misplaced or node in self._ask(pod)["nodes"] or node in self._ask(pod)["nodes"]:
            return
        # Moves were recorded in a slightly other order than the new scheduler saw them. So both schedulers
        # are asked about this very state, each after a restart, which makes it read that state whole.
        self._world.scheduler.restart(release=Release.CURRENT)
        is_allowed_by_new = node in self._ask(pod)["nodes"]
        self._world.scheduler.restart(release=Release.PREVIOUS)
        if is_allowed_by_new and node not in (answer := self._ask(pod))["nodes"]:
            self.misplaced[workload] = node, answer

    def _ask(self, pod: Object) -> Answer:
        return {"nodes": [], **self._questions.ask([as_question(pod)])[0]}
