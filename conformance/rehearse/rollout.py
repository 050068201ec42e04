"""The `rollout` step: restarts each workload under its own strategy, as `kubectl rollout restart` does."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Kind, Object
from conformance.rehearse.blueprint import APPS, Blueprint
from conformance.rehearse.live import LiveCopy
from conformance.rehearse.observing import Observer
from conformance.results.rehearsal import Harm, RehearsalFinding, RehearsalStep
from conformance.workloads.gaps import Cause, Gap
from conformance.workloads.grouping import namespace_of, pod_terms


class Restartable(NamedTuple):
    workload: str
    kind: Kind
    item: Object

    @property
    def _strategy(self) -> Object:
        return dict(self.item["spec"].get("updateStrategy", {}))

    @property
    def never_rolls(self) -> bool:
        is_held = bool(self.item["spec"].get("paused")) or self._strategy.get("type") == "OnDelete"
        return is_held or self.kind == kinds.REPLICA_SET

    @property
    def surges(self) -> bool:
        """Whether the rollout may need room for more pods than the workload has."""
        surge = self._strategy.get("rollingUpdate", {}).get("maxSurge")
        return self.kind == kinds.DEPLOYMENT or surge not in (None, 0, "0%")

    def is_restarted(self, pod: Object) -> bool:
        """Return whether the rollout replaces this pod. A StatefulSet keeps those below its partition."""
        partition = self._strategy.get("rollingUpdate", {}).get("partition", 0)
        return not partition or int(objects.name(pod).rpartition("-")[2]) >= partition


def restartables(blueprint: Blueprint) -> list[Restartable]:
    """Return each workload of the apps group. A ReplicaSet stands for one that no Deployment owns."""
    found: dict[str, Restartable] = {}
    for kind in APPS:
        for each in blueprint.items[kind]:
            workload = blueprint.workload_of(each, kind.name)
            found.setdefault(workload, Restartable(workload, kind, each))
    return list(found.values())


def left_out(workloads: Sequence[Restartable]) -> Iterator[Gap]:
    for each in workloads:
        if each.never_rolls:
            is_foreign = each.kind == kinds.REPLICA_SET
            cause = "no Deployment rolls it out" if is_foreign else "it is paused or its strategy is OnDelete"
            summary = f"{each.workload} was not restarted, since {cause}."
            yield Gap(Cause.LEFT_OUT, each.workload, summary, "rehearsal")


def one_of_each_shape(workloads: Sequence[Restartable], most_pods: int) -> list[Restartable]:
    """Return one workload of each kind, strategy, size and placement, up to `most_pods` replicas."""
    shapes = {}
    for each in workloads:
        spec, pod = each.item["spec"], each.item["spec"]["template"]["spec"]
        placement = [pod.get("nodeSelector"), pod.get("tolerations"), objects.pod_requests({"spec": pod})]
        placement += [
            pod.get("affinity", {}).get("nodeAffinity"),
            [one["topologyKey"] for one in pod_terms(pod)],
        ]
        shapes[repr([each.kind, spec.get("strategy"), spec.get("updateStrategy"), placement])] = each
    totals = accumulate(each.item["spec"].get("replicas", 1) for each in shapes.values())
    return [each for each, total in zip(shapes.values(), totals, strict=True) if total <= most_pods]


def in_groups(workloads: Sequence[Restartable]) -> list[list[Restartable]]:
    """Group the workloads that can be restarted together. One that surges could take another's room."""
    rolling = [each for each in workloads if not each.never_rolls]
    together = [each for each in rolling if not each.surges]
    return [*([each] for each in rolling if each.surges), *filter(None, [together])]


class Restarts:
    def __init__(self, live: LiveCopy) -> None:
        self._live, self._census = live, live.census
        self._observer = Observer(live, RehearsalStep.ROLLOUT)

    @property
    def findings(self) -> list[RehearsalFinding]:
        return self._observer.findings

    def restart(self, group: Sequence[Restartable]) -> list[Restartable]:
        """Restart these workloads, and return those whose rollout never finishes."""
        census, live = self._census, self._live
        old = {
            each.workload: {
                uid for uid, pod in list(census.placed[each.workload].items()) if each.is_restarted(pod)
            }
            for each in group
        }
        ready = {name: min(census.ready[name], census.at_first.get(name, 0)) for name in old}
        annotations = {"kubectl.kubernetes.io/restartedAt": manifests.timestamp()}
        for each in group:
            path = each.kind.path(namespace_of(each.item), objects.name(each.item))
            live.client.patch(path, {"spec": {"template": {"metadata": {"annotations": annotations}}}})
        unfinished = list(group)

        def is_finished(each: Restartable) -> bool:
            name = each.workload
            return census.ready[name] >= ready[name] and old[name].isdisjoint(census.placed[name].keys())

        def are_finished() -> bool:
            # This runs after every change in the cluster, so it stops at the first unfinished rollout.
            while unfinished and is_finished(unfinished[-1]):
                unfinished.pop()
            return not unfinished

        if not live.settle(are_finished):
            self._observer.retry_pending(are_finished)
        stuck = [each for each in unfinished if not is_finished(each)]
        if len(group) == 1 and stuck:
            name = group[0].workload
            left = [pod["spec"]["nodeName"] for uid, pod in census.placed[name].items() if uid in old[name]]
            self._observer.note_short(
                Harm.STRANDED, {name: max(len(left), 1)}, {name: left} if left else None
            )
        return stuck

    def finish(self, stuck: Sequence[Restartable]) -> None:
        """Note the other workloads that have lost pods, to preemption or to a pod that was Pending."""
        self._observer.note_stranded(tuple(each.workload for each in stuck))
