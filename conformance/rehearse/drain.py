"""The `drain` step: replaces every node in turn, pool by pool."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.drainer.drainer import is_to_evict
from conformance.rehearse.evicting import Evictor
from conformance.rehearse.fakes import LastingFailures
from conformance.rehearse.live import LiveCopy
from conformance.rehearse.machines import pool_of
from conformance.rehearse.observing import Observer, kind_of
from conformance.results.rehearsal import DrainPlan, Harm, NodeDrain, RehearsalFinding, RehearsalStep
from conformance.workloads.gaps import Cause, Gap

_DAEMON_SETS = (kinds.DAEMON_SET.name,)


def unready_nodes(nodes: Sequence[Object]) -> Iterator[Gap]:
    for node in nodes:
        if objects.condition(node, "Ready") and not objects.holds(node, "Ready"):
            summary = (
                f"Node {objects.name(node)} is not ready. In the copy its pods end at once, but a real drain "
                "waits for them until the kubelet is back. Repair or delete that node first."
            )
            yield Gap(Cause.LEFT_OUT, f"-/Node/{objects.name(node)}", summary, "rehearsal")


class NodeReplacement:
    def __init__(self, live: LiveCopy, plan: DrainPlan) -> None:
        self._live, self._plan, self._census = live, plan, live.census
        self._observer = Observer(live, RehearsalStep.DRAIN)
        self._machines, self._evictor = self._observer.machines, Evictor(live, self._observer, plan.command)
        LastingFailures(live.recorder, live.blueprint, live.kubelet)
        self._began = time.monotonic()
        self.drains: list[NodeDrain] = []

    def sample(self) -> list[Object]:
        """Return one node of each pool, zone and size, and one for each workload that may block."""
        live, nodes = self._live, self._live.blueprint.items[kinds.NODE]
        names = {name for own in self._observer.tied.values() for name in list(own.values())[:1]}
        tight = [
            one for one in live.recorder.all(kinds.BUDGET) if not one["status"].get("disruptionsAllowed")
        ]
        for pods in list(self._census.placed.values()):
            pod = next(iter(pods.values()), None)
            if pod and (not objects.controller(pod) or self._evictor.budgets_of(pod, tight)):
                names.add(pod["spec"]["nodeName"])
        of_kind = {
            (
                pool_of(each),
                objects.labels(each).get(objects.ZONE),
                each["status"].get("capacity", {}).get("cpu"),
            ): each
            for each in reversed(nodes)
        }
        names.update(map(objects.name, of_kind.values()))
        return [each for each in nodes if objects.name(each) in names]

    def run(self, nodes: Sequence[Object]) -> list[RehearsalFinding]:
        pools = defaultdict(list)
        for node in nodes:
            pools[pool_of(node)].append(objects.name(node))
        width = self._plan.surge + self._plan.max_unavailable
        for pool, names in sorted(pools.items()):
            for at in range(0, len(names), width):
                self._replace(pool, names[at : at + width])
                self._live.copy.progress.now_and_then(
                    f"The drain is at node {len(self.drains)} of {len(nodes)}."
                )
        self._observer.note_stranded()
        if not self._plan.in_place:
            # A blocked node was kept, but will be replaced once the user has mended or accepted the block.
            self._observer.note_tied_to({each.node for each in self.drains if each.is_blocked})
        return self._observer.findings

    def _replace(self, pool: str, names: list[str]) -> None:
        """Drain these nodes at the same time. The first --surge of them get their new nodes beforehand."""
        began, surged = time.monotonic() - self._began, names[: self._plan.surge]
        daemons = {name: self._daemon_sets_on(name) for name in names}
        for name in surged:
            self._add_like(name, daemons[name])
        self._census.mark()
        to_evict = {name: sum(map(is_to_evict, self._live.pods_on(name))) for name in names}
        were_cordoned = [name for name in names if self._is_cordoned(name)]
        for name in names:
            self._machines.cordon(name)
        blocked = self._evictor.empty(names)
        short = self._observer.wait_placed((*_DAEMON_SETS, kinds.POD.name))
        self._observer.note_short(Harm.PENDING, short, dict.fromkeys(short, names))
        for name in names:
            is_kept = self._plan.in_place or name in blocked
            # A blocked node's new node has taken over, so the old one stays cordoned and adds no room.
            if is_kept and name not in (*surged, *were_cordoned):
                self._machines.cordon(name, False)
            if not is_kept and name not in surged:
                self._add_like(name, daemons[name])
        staying = {name: sum(map(is_to_evict, self._live.pods_on(name))) for name in names}
        if not self._plan.in_place:
            self._machines.remove([name for name in names if name not in blocked])
        self._observer.wait_placed((*_DAEMON_SETS, kinds.POD.name))
        ended = time.monotonic() - self._began
        for name in names:
            evicted, times = max(to_evict[name] - staying[name], 0), (round(began, 2), round(ended, 2))
            self.drains.append(NodeDrain(name, pool, *times, evicted, sum(short.values()), name in blocked))

    def _add_like(self, old: str, daemons: set[str]) -> None:
        """Add the new node, and let its DaemonSets' pods take their room before any Pending pod can."""
        is_cordoned = bool(self._census.unbound)
        name = self._machines.add_like(old, is_cordoned)
        self._live.settle(lambda: daemons <= self._daemon_sets_on(name))
        if is_cordoned:
            self._machines.cordon(name, False)

    def _daemon_sets_on(self, node: str) -> set[str]:
        pods = (each for each in self._live.pods_on(node) if objects.controller(each) in _DAEMON_SETS)
        return {one for one in map(self._live.blueprint.workload_of, pods) if kind_of(one) in _DAEMON_SETS}

    def _is_cordoned(self, name: str) -> bool:
        node = self._live.recorder.latest(kinds.NODE, name)
        return bool(node and node["spec"].get("unschedulable"))
