"""Counts each workload's pods as they change, and notes the placements and preemptions."""

from collections import Counter, defaultdict
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.history.recorder import Recorder
from conformance.rehearse.blueprint import Blueprint


class Move(NamedTuple):
    """A pod got a node or began to leave it, or a node was added, changed or removed."""

    kind: Kind
    before: Object | None
    after: Object | None


class Census:
    """A pod counts as placed while it has a node and is not terminating. Read this in a recorder's wait."""

    def __init__(self, recorder: Recorder, blueprint: Blueprint) -> None:
        self._recorder, self._blueprint = recorder, blueprint
        self._pods: dict[str, tuple[str, Object]] = {}
        self._nodes: dict[str, Object] = {}
        self.placed: dict[str, dict[str, Object]] = defaultdict(dict)
        """Each workload's placed pods, by uid."""
        self.ready: Counter[str] = Counter()
        self.unbound: dict[str, Object] = {}
        self._touched: dict[str, int] = {}
        """How many placed pods each workload had at `mark`, if that has changed since."""
        self.at_first: dict[str, int] = {}
        self.moves: list[Move] = []
        self.victims: dict[str, Object] = {}
        self.preemptors: dict[str, set[str]] = defaultdict(set)
        """The workloads whose pods were nominated for each node."""
        recorder.subscribe(kinds.POD, self._on_pod, with_present=True)
        recorder.subscribe(kinds.NODE, self._on_node, with_present=True)

    def begin(self) -> None:
        """Take the present state as the one that a step starts from."""
        self.at_first = {workload: len(pods) for workload, pods in list(self.placed.items())}
        self.moves, self.victims = [], {}
        self.mark()

    def mark(self) -> None:
        self._touched = {}

    def short(self) -> dict[str, int]:
        """Return how many placed pods each workload has lost since `mark`, of those that it had at first."""
        return self._lacking(
            {one: min(had, self.at_first.get(one, 0)) for one, had in list(self._touched.items())}
        )

    def short_of_first(self, not_started: Counter[str]) -> dict[str, int]:
        """Return how many pods each workload has lost. A placed pod that has not started counts as lost."""
        return self._lacking({one: had + not_started[one] for one, had in self.at_first.items()})

    def waiting(self) -> dict[str, Object]:
        """Return the newest unbound pod of each workload that has one."""
        return {self._blueprint.workload_of(each): each for each in list(self.unbound.values())}

    def _lacking(self, wanted: dict[str, int]) -> dict[str, int]:
        lacking = {workload: count - len(self.placed[workload]) for workload, count in wanted.items()}
        return {workload: count for workload, count in lacking.items() if count > 0}

    def _on_pod(self, pod: Object) -> None:
        if self._blueprint.is_part_of_node(pod):
            return
        uid, node = objects.uid(pod), objects.bound_node(pod)
        workload, earlier = self._pods.pop(uid, None) or (self._blueprint.workload_of(pod), None)
        is_present = self._recorder.latest(kinds.POD, self._recorder.key(pod)) is not None
        is_active = is_present and not (objects.is_terminating(pod) or objects.has_ended(pod))
        placed = self.placed[workload]
        self._touched.setdefault(workload, len(placed))
        was_placed = placed.pop(uid, None)
        if earlier and objects.is_available(earlier):
            self.ready[workload] -= 1
        if is_active:
            self._pods[uid] = workload, pod
            self.ready[workload] += objects.is_available(pod)
        if is_active and node:
            placed[uid] = pod
        if is_active and not node:
            self.unbound[uid] = pod
        else:
            self.unbound.pop(uid, None)
        if (was_placed is None) != (uid not in placed):
            self.moves.append(Move(kinds.POD, was_placed, placed.get(uid)))
        if (objects.condition(pod, "DisruptionTarget") or {}).get("reason") == "PreemptionByScheduler":
            self.victims[uid] = pod
        if (nominee := objects.nominated_node(pod)) and objects.unscheduled_reason(pod):
            self.preemptors[nominee].add(workload)

    def _on_node(self, node: Object) -> None:
        name = objects.name(node)
        before, after = self._nodes.pop(name, None), self._recorder.latest(kinds.NODE, name)
        if after:
            self._nodes[name] = after
        if not (before and after) or before["spec"] != after["spec"]:
            self.moves.append(Move(kinds.NODE, before, after))
