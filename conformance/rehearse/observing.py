"""Turns what happened to a copy's pods during one run of a step into findings.

The scheduler breaks ties at random, so this counts each workload's pods and does not compare their nodes. In
a cluster that is nearly full, a tie can still decide which workload lacks room, or whether any does. Such a
finding did happen in the copy, but may not happen in the next run.

No time limit decides that a pod is stranded. The copy must have come to rest, and a restarted scheduler must
refuse the pod too, unless no node can use its volumes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.refusals import counted_reasons
from conformance.api.selectors import matches_node, pinned_values
from conformance.rehearse.live import LiveCopy
from conformance.rehearse.machines import Machines
from conformance.results.rehearsal import Harm, Hindrance, RehearsalFinding, RehearsalStep

# A node gives the reason of the first filter that refuses it. These are in the reverse order of the filters,
# so the first that a message has is what stopped the pod on the node that suited it best.
_HINDRANCES = (
    (Hindrance.RULE, {"spread", "affinity", "anti-affinity", "repulsion"}),
    (Hindrance.VOLUME, {"volume-affinity", "volume-zone", "no-volume", "single-pod-claim", "disk"}),
    (Hindrance.VOLUME, {"missing-claim", "unbound-claim"}),
    (Hindrance.ROOM, {"resources", "capacity", "volume-limit", "no-nodes", "cannot allocate all claims"}),
    (Hindrance.RULE, {"ports", "node-affinity", "taint"}),
)


class Observer:
    """Collects the findings of one run of a step: one for each workload and kind of harm."""

    def __init__(self, live: LiveCopy, step: RehearsalStep, lost: str = "") -> None:
        self._live, self._census, self._step, self._lost = live, live.census, step, lost
        self.machines = Machines(live)
        self._found: dict[tuple[Harm, str], RehearsalFinding] = {}
        self.tied: dict[str, dict[str, str]] = defaultdict(dict)
        """For each workload, the volumes that only one node can use, and that node."""
        for workload, pods in list(live.census.placed.items()):
            for pod in list(pods.values()):
                for volume in filter(self._is_tied, live.volumes_of(pod)):
                    self.tied[workload][objects.name(volume)] = pod["spec"]["nodeName"]

    @property
    def findings(self) -> list[RehearsalFinding]:
        self._note_preemptions()
        return list(self._found.values())

    def note(self, kind: Harm, workload: str, nodes: Iterable[str], pods: int = 1, **more: Any) -> None:
        """Add a finding, or add these nodes to the one that the workload already has."""
        names = {self.machines.original.get(each, each) for each in nodes}
        if earlier := self._found.get((kind, workload)):
            merged = replace(earlier, nodes=sorted({*earlier.nodes, *names}), pods=max(earlier.pods, pods))
        else:
            volumes = sorted(self.tied.get(workload, ()))
            merged = RehearsalFinding(
                self._step, kind, workload, sorted(names), pods, volumes=volumes, lost=self._lost, **more
            )
        self._found[kind, workload] = merged

    def wait_placed(self, ignored: tuple[str, ...] = ()) -> dict[str, int]:
        """Wait for a replacement of each pod lost since `census.mark`. Return what each workload lacks."""

        def short() -> dict[str, int]:
            return {one: count for one, count in self._census.short().items() if kind_of(one) not in ignored}

        if not self._live.settle(lambda: not short(), is_brief=True):
            # If a workload has no Pending pod to show for its loss, its controller may only be slow.
            self._live.settle(lambda: short().keys() <= self._census.waiting().keys())
        return self._live.read(short)

    def note_short(
        self, kind: Harm, short: dict[str, int], nodes: Mapping[str, Iterable[str]] | None = None
    ) -> None:
        """Note these workloads. For one that `nodes` lacks, note the nodes that its pods have left."""
        if not short:
            return
        waiting, nodes = self._census.waiting(), nodes or {}
        left = {} if short.keys() <= nodes.keys() else self._nodes_left()
        for workload, count in short.items():
            hindrance, message = self._hindrance(workload, waiting.get(workload))
            own = nodes.get(workload) or left.get(workload, ())
            self.note(kind, workload, own, count, hindrance=hindrance, message=message)

    def note_stranded(self, ignored: tuple[str, ...] = ()) -> None:
        """At the end of a step, note each workload that has lost pods, or whose new pods cannot start.

        `ignored` has workloads, and kinds of workload.
        """

        def short() -> dict[str, int]:
            unsettled = list(self._live.kubelet.unsettled.values())
            starting = (each for each in unsettled if not objects.is_terminating(each))
            lacking = self._census.short_of_first(Counter(map(self._live.blueprint.workload_of, starting)))
            unmanaged = {workload for kind, workload in self._found if kind == Harm.UNMANAGED}
            skipped = {*ignored, *unmanaged}
            return {one: count for one, count in lacking.items() if skipped.isdisjoint((one, kind_of(one)))}

        if self._live.settle(lambda: not short()):
            return
        before, left = short(), self._nodes_left()
        self.retry_pending(lambda: not short())
        for workload in before.keys() - short().keys():
            self._found.pop((Harm.PENDING, workload), None)
            self.note(
                Harm.PENDING, workload, left[workload], before[workload], hindrance=Hindrance.NOT_RETRIED
            )
        earlier = filter(None, (self._found.pop((Harm.PENDING, workload), None) for workload in short()))
        self.note_short(Harm.STRANDED, short(), {each.workload: each.nodes for each in earlier})

    def note_tied_to(self, nodes: set[str]) -> None:
        """Note the workloads that would be stranded by their volumes if these nodes were replaced."""
        for workload, volumes in self.tied.items():
            if own := nodes.intersection(volumes.values()):
                self._found.pop((Harm.PENDING, workload), None)
                self.note(Harm.STRANDED, workload, own, len(own), hindrance=Hindrance.VOLUME)

    def retry_pending(self, goal: Callable[[], object]) -> None:
        """Restart the scheduler, so that it tries every Pending pod again, as it would after five minutes."""
        if not all(map(self._has_no_node_for_volumes, list(self._census.unbound.values()))):
            self._live.world.scheduler.restart()
            self._live.settle(goal)

    def _has_no_node_for_volumes(self, pod: Object) -> bool:
        affinities = list(filter(None, map(objects.node_affinity, self._live.volumes_of(pod))))
        nodes = (one for one in self._live.recorder.all(kinds.NODE) if not one["spec"].get("unschedulable"))
        return bool(affinities) and not any(all(_matches(one, node) for one in affinities) for node in nodes)

    def _nodes_left(self) -> dict[str, set[str]]:
        left = defaultdict(set)
        for move in list(self._census.moves):
            if move.kind == kinds.POD and move.before:
                left[self._live.blueprint.workload_of(move.before)].add(move.before["spec"]["nodeName"])
        return left

    def _hindrance(self, workload: str, pod: Object | None) -> tuple[Hindrance | None, str]:
        """Return why the workload lacks a pod, and what the scheduler said of `pod`, which has no node."""
        if not pod:
            blueprint, placed = self._live.blueprint, list(self._census.placed[workload].values())
            for each in blueprint.pods if any(blueprint.deleted_classes.values()) else ():
                if (deleted := blueprint.deleted_class_of(each)) and blueprint.workload_of(each) == workload:
                    return Hindrance.DELETED, f"The cluster has no {deleted}."
            if any(not self._live.recorder.latest(kinds.NODE, one["spec"]["nodeName"]) for one in placed):
                return Hindrance.RULE, "The pod's nodeName names a node that is gone."
            if any(not objects.is_available(one) and self._live.is_held_by_attachment(one) for one in placed):
                return Hindrance.ATTACHMENT, ""
            return (None if all(map(objects.is_available, placed)) else Hindrance.UNREADY), ""
        message = (objects.condition(pod, "PodScheduled") or {}).get("message", "")
        reasons = counted_reasons(message).keys()
        claims = (self._live.recorder.key(pod, name) for name in objects.claim_names(pod))
        if not all(self._live.recorder.latest(kinds.CLAIM, key) for key in claims):
            return Hindrance.DELETED, message
        if self._has_no_node_for_volumes(pod):
            return Hindrance.VOLUME, message
        return next((hindrance for hindrance, own in _HINDRANCES if own & reasons), Hindrance.ROOM), message

    def _note_preemptions(self) -> None:
        victims = defaultdict(list)
        for pod in list(self._census.victims.values()):
            victims[self._live.blueprint.workload_of(pod)].append(pod["spec"].get("nodeName", ""))
        for workload, nodes in victims.items():
            preemptors = sorted(
                {each for node in nodes for each in self._census.preemptors[node]} - {workload}
            )
            self.note(Harm.RESTARTED, workload, nodes, len(nodes), preempted_by=preemptors)

    def _is_tied(self, volume: Object) -> bool:
        """Return whether the volume's node affinity names a machine."""
        return any(
            each in self.machines.by_any_name for each in pinned_values(objects.node_affinity(volume) or {})
        )


def kind_of(workload: str) -> str:
    return workload.split("/")[1]


def _matches(affinity: Object, node: Object) -> bool:
    return matches_node(affinity, objects.name(node), objects.labels(node))
