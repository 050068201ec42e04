"""A scale experiment: many pods, their meter, and what may be expected once they have settled."""

import math
from collections.abc import Iterator
from functools import cached_property

from conformance.api import kinds, objects
from conformance.history import narrative
from conformance.profiles.scale.bulk_pods import IN_FLIGHT, BulkPods
from conformance.profiles.scale.meter import Meter
from conformance.profiles.scale.rows import GIB, POOL_BYTES


class Experiment(BulkPods):
    @cached_property
    def meter(self) -> Meter:
        return Meter(self)

    def expect_placed(self) -> None:
        """Expect every pod to be bound, unless no node has room for it."""
        with self._changed:
            stuck = min(self.placeable(), key=lambda pod: self.tally.pending.get(pod, math.inf), default=None)
        seen = (
            f"{len(self.tally.bound_at)} of {self.asked} were, and then none for {self.patience_s:g} s, "
            f"after {len(self.tally.rejected_at)} rejections"
        )
        self._expect(not (stuck or self.has_stalled), "every pod that has room to be bound", seen, stuck)

    def expect_placed_but_for_chance(self) -> None:
        """Without capacity tracking, expect only a few pods left, and those still being retried."""
        with self._changed:
            left, bound = sorted(self.placeable()), len(self.tally.bound_at)
            since = self.world.history.now() - self.patience_s
            untried = [pod for pod in left if not self.tally.was_rejected(self.claim_of(pod), since)]
        # A node that is ten pods short of full outscores the full ones. So w pods that go on missing have
        # room on w/10 nodes or more, and their ten tries each all miss with a chance of exp(-w * w / nodes).
        unlucky = math.isqrt(100 * self.row.nodes) + 1
        # No node can reject a claim before its pool is full.
        least = max(self.asked - unlucky, min(self.asked, POOL_BYTES // self.row.volume_bytes))
        expected = f"at least {least} of {self.asked} pods to be bound"
        self._expect(
            bound >= least or not self.has_stalled, expected, f"{bound} were", next(iter(left), None)
        )
        seen = f"{len(untried)} had no rejection in the last {self.patience_s:g} s"
        self._expect(
            not untried, "the pods that are left to be tried again and again", seen, next(iter(untried), None)
        )

    def expect_beside_volumes(self) -> None:
        """Expect each bound pod on its volume's node. Unlike the invariant, this needs a volume."""
        recorder = self.world.history
        recorder.catch_up(kinds.VOLUME, self.world.timeout_s)
        with self._changed:
            homes = {placed.claim: placed.node for placed in self.tally.volumes.values()}
        astray = [
            pod
            for pod in self.bound
            if objects.bound_node(recorder.latest(kinds.POD, pod) or {"spec": {}})
            != homes.get(self.claim_of(pod))
        ]
        seen = f"{len(astray)} were not"
        self._expect(not astray, "every bound pod to be beside its volume", seen, next(iter(astray), None))

    def expect_few_rejections(self) -> None:
        """Expect rejections to be few, and to stop once a node is published as lacking room."""
        grace_s = self.world.timeouts.stale_capacity_s
        with self._changed:
            needless = list(self.tally.needless_rejections(grace_s))
        seen = ""
        if needless:
            selection, since_s = needless[0]
            seen = (
                f"that happened {len(needless)} times, first when {selection.node} was selected for "
                f"claim {selection.claim} after {since_s:.1f} s"
            )
        expected = f"no node to be selected once its lack of room had been published for {grace_s:g} s"
        self._expect(not needless, expected, seen)
        # While a capacity is stale, each pod in flight can be rejected about once a second.
        most = max(self.asked, round(IN_FLIGHT * (1 + self.row.staleness_s)))
        count = len(self.tally.rejected_at)
        self._expect(count <= most, f"at most {most} rejections", f"there were {count}")

    def expect_true_capacities(self) -> None:
        """Expect each node's published capacity to end up equal to its free space."""

        def untrue() -> list[str]:
            return [node for node in self.nodes if self.tally.published(node) != self.free(node)]

        def seen() -> str:
            node = next(iter(untrue()), self.nodes[0])
            published = self.tally.published(node)
            offer = "nothing" if published is None else f"{published / GIB:g}Gi"
            return f"{node} published {offer} with {self.free(node) / GIB:g}Gi free"

        with self.world.patience(self.row.staleness_s):
            self.world.wait_until(
                "the published capacities to end as what is free", lambda: not untrue(), seen
            )

    def _expect(self, holds: bool, expected: str, seen: str, example: str | None = None) -> None:
        self.world.expect(holds, expected, seen, "\n".join(self._states(example)) if example else "")

    def _states(self, pod: str) -> Iterator[str]:
        yield "One of them:"
        for kind, name in ((kinds.POD, pod), (kinds.CLAIM, self.claim_of(pod))):
            if item := self.world.history.latest(kind, name):
                yield f"  {narrative.noun(kind.name)} {name}: {narrative.state_of(kind.name, item)}"
                if why := (objects.condition(item, "PodScheduled") or {}).get("message"):
                    yield f"    {why}"
