"""Runs the workloads on both sides in rounds, and keeps a sample of each metric from each round."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from conformance.api.gauges import wrong_when_empty
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import SetupError
from conformance.cost.running import WorkloadRunner
from conformance.cost.workloads import CostWorkload
from conformance.results.cost import ALL_WORKLOADS, REQUESTS, CostSeries, Spent

T = TypeVar("T")
Pairs = list[tuple[Spent, Spent]]
"""For each round, what the old and the new side have spent."""

# Collecting the API server's heap is slow, so that is done once in this many pods.
_PODS_PER_COLLECTION, _LEAST_COLLECTIONS = 350, 3
_COLLECTED_EACH_TIME = (SCHEDULER, CONTROLLER_MANAGER)


class CostRounds:
    def __init__(self, runners: Sequence[WorkloadRunner], pool: ThreadPoolExecutor) -> None:
        self.runners, self._pool = runners, pool
        self._full: dict[str, Pairs] = defaultdict(list)
        self._small: dict[str, Pairs] = defaultdict(list)
        self._kept: dict[str, Pairs] = defaultdict(list)
        self._batched: set[tuple[str, str]] = set()
        self._is_settled: set[str] = set()
        self._pods = self._collected_at = self._api_server_collected_at = 0
        self.wrong_gauges: list[dict[str, tuple[str, float]]] = [{}, {}]
        """For each side and series, the first workload after which it was not zero, and its value."""

    def on_both(self, act: Callable[[WorkloadRunner], T]) -> tuple[T, T]:
        """Do the same on both sides at once, so that whatever else the machine does affects both alike."""

        def named(runner: WorkloadRunner) -> T:
            try:
                return act(runner)
            except SetupError as error:
                raise SetupError(f"On {runner.plane.name}: {error}") from None

        old, new = (self._pool.submit(named, each) for each in self.runners)
        # Both must have ended before the error of either is raised.
        old.exception(), new.exception()
        return old.result(), new.result()

    def count(self, workload: CostWorkload) -> int:
        return len(self._full[workload.name])

    def measure(self, workload: CostWorkload, with_small: bool) -> None:
        """Run one round. What the first leaves in memory is only a hint, as it follows another workload."""
        self._batched.update((workload.name, f"{REQUESTS}:{each}") for each in workload.batched)
        if with_small:
            self._small[workload.name].append(self.run(workload, workload.small_size))
        self._full[workload.name].append(self.run(workload, workload.size))
        kept = self.collect(workload)
        if not self._kept[workload.name]:
            self._kept[workload.name].append(kept)

    def measure_leaks(self, workload: CostWorkload, rounds: int) -> None:
        """Run rounds back to back. Buffers have then grown to their size, so only a leak still adds."""
        self.measure(workload, with_small=False)
        if workload.name not in self._is_settled:
            self._is_settled.add(workload.name)
            self._kept[workload.name].clear()
        for _ in range(rounds):
            self._full[workload.name].append(self.run(workload, workload.size))
            self._kept[workload.name].append(self.collect(workload))

    def run(self, workload: CostWorkload, size: int) -> tuple[Spent, Spent]:
        first, self._pods = self._pods, self._pods + size

        def measured(runner: WorkloadRunner) -> Spent:
            runner.plane.meter.begin()
            runner.run(workload, size, first)
            return runner.plane.meter.end(size)

        return self.on_both(measured)

    def collect(self, workload: CostWorkload) -> tuple[Spent, Spent]:
        """Return what the programs have kept since the last call, and look at the scheduler's gauges."""
        pods, self._collected_at = self._pods - self._collected_at, self._pods

        def kept(runner: WorkloadRunner) -> Spent:
            found = {name: runner.plane.meter.kept(name, pods) for name in _COLLECTED_EACH_TIME}
            self._check_gauges(runner, workload)
            # A program that was restarted has forgotten everything.
            return {
                key: found[name][key] for name in found.keys() - workload.restarted for key in found[name]
            }

        result = self.on_both(kept)
        if (pods := self._pods - self._api_server_collected_at) >= _PODS_PER_COLLECTION:
            self._api_server_collected_at = self._pods
            self._kept[ALL_WORKLOADS].append(
                self.on_both(lambda each: each.plane.meter.kept(API_SERVER, pods))
            )
        return result

    def forget(self, workload: CostWorkload) -> None:
        for samples in (self._full, self._small, self._kept):
            samples.pop(workload.name, None)

    def series(self) -> Iterator[CostSeries]:
        # The API server's first sample has what it sets up on first use.
        later = self._kept[ALL_WORKLOADS][1:]
        kept = self._kept | {ALL_WORKLOADS: later if len(later) >= _LEAST_COLLECTIONS else []}
        for samples, small in ((self._full, self._small), (kept, {})):
            for name, pairs in samples.items():
                for key in sorted({key for pair in pairs for side in pair for key in side}):
                    values, is_batched = partial(_values, key), (name, key[1]) in self._batched
                    yield CostSeries(name, *key, *values(pairs), *values(small.get(name, [])), is_batched)

    def _check_gauges(self, runner: WorkloadRunner, workload: CostWorkload) -> None:
        wrong, scheduler = self.wrong_gauges[self.runners.index(runner)], runner.plane.world.scheduler
        if wrong_when_empty(scheduler.metrics(), scheduler.version).keys() - wrong.keys():
            # The scheduler may have been between two updates.
            runner.plane.meter.wait_at_rest()
            for series, count in wrong_when_empty(scheduler.metrics(), scheduler.version).items():
                wrong.setdefault(series, (workload.name, count))


def _values(key: tuple[str, str], pairs: Pairs) -> tuple[list[float], list[float]]:
    """Return one metric for each side. A round has no entry for a kind of request that it has not seen."""
    before, after = ([round(pair[side].get(key, 0), 4) for pair in pairs] for side in (0, 1))
    return before, after
