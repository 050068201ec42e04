"""Measures what many pods do and cost, from the watches, the components' /metrics and the kernel."""

import math
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from conformance.api.metrics import Labels, Samples
from conformance.base import usage
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.profiles.scale.bulk_pods import BulkPods
from conformance.world import Chart

HARNESS = "harness"

_CHART_POINTS = 120
_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")
_DURATION = "apiserver_request_duration_seconds"


class Meter:
    def __init__(self, pods: BulkPods) -> None:
        self._pods, self._world, self._measure = pods, pods.world, pods.world.measure

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Put the figures of this block, and its chart, in the report."""
        self._world.scheduler.before_pod()
        page, programs = self._world.api_server.metrics(), self._world.usage()
        usage.reset_own_peak()
        own, began = usage.of_process(os.getpid()), self._world.history.now()
        yield
        ended, spent = self._world.history.now(), self._world.usage()
        wall_s = self._measure_progress(began)
        self._measure_api(page, self._world.api_server.metrics())
        offers = sum(offer.t > began for each in self._pods.tally.offers.values() for offer in each)
        self._measure("capacity_writes_per_s", round(offers / wall_s, 2) if wall_s else 0)
        self._world.report.chart = self._chart(began, ended)

        def measure_usage() -> None:
            now = usage.of_process(os.getpid())
            cpu_s = {
                name: spent[name].cpu_s - programs[name].cpu_s for name in spent.keys() & programs.keys()
            }
            cpu_s[HARNESS] = now.cpu_s - own.cpu_s
            self._measure("cpu_s", {name: round(cpu_s[name], 2) for name in sorted(cpu_s)})
            peaks = sorted((spent | {HARNESS: now}).items())
            self._measure("peak_mb", {name: round(each.peak_mb) for name, each in peaks})

        # Judging the history is part of the harness's cost.
        self._world.report.after_invariants.append(measure_usage)

    def writes_per_pod(self, sizes: Sequence[int]) -> dict[str, float]:
        """Add these pods, and count what the API server is sent meanwhile, by resource."""
        before = self.api_writes()
        self._pods.add(sizes)
        return _per_pod(self.api_writes() - before, len(sizes))

    def calls_per_pod(self, sizes: Sequence[int]) -> dict[str, float]:
        """Add these pods, and count reads and writes by verb and resource. The API server may restart."""
        bound, before = len(self._pods.tally.bound_at), _calls(self._world.api_server.metrics())
        self._pods.add(sizes)
        bindings = before.total(subresource="binding", code="201") + len(self._pods.tally.bound_at) - bound
        calls = self._counted(_calls, bindings) - before
        counts = calls.by(lambda labels: f"{labels['verb']} {_resource(labels)}")
        return {name: round(count / len(sizes), 2) for name, count in sorted(counts.items()) if count}

    def scheduler(self, name: str) -> Samples:
        """Return one metric of the scheduler, counted since it last started."""
        return Samples.read(self._world.scheduler.metrics(), name)

    def scheduler_mean_s(self, histogram: str, **labels: str) -> float:
        page = self._world.scheduler.metrics()
        total, count = (
            Samples.read(page, f"{histogram}_{part}").total(**labels) for part in ("sum", "count")
        )
        if not count:
            raise SetupError(f"The scheduler's /metrics have no {histogram} for {labels}.")
        return total / count

    def api_writes(self) -> Samples:
        """Return all the writes that the API server has been sent, up to the last binding."""
        return self._counted(_writes, len(self._pods.tally.bound_at))

    def _counted(self, read: Callable[[str], Samples], bindings: float) -> Samples:
        readings: list[Samples] = []

        # The API server counts a request after it has answered it, so the watch can be ahead.
        def is_counted() -> bool:
            readings[:] = [read(self._world.api_server.metrics())]
            return readings[0].total(subresource="binding", code="201") >= bindings

        if not poll(is_counted, self._world.timeout_s):
            raise SetupError("The API server's /metrics count fewer bindings than its watch has shown.")
        return readings[0]

    def _measure_progress(self, began: float) -> float:
        pods, bound_at = self._pods, self._pods.tally.bound_at
        wall_s = bound_at[-1] - began if bound_at else 0
        self._measure("nodes", len(pods.nodes))
        self._measure("pods", pods.asked)
        self._measure("bound", len(bound_at))
        self._measure("rejections", len(pods.tally.rejected_at))
        self._measure("wall_s", round(wall_s, 2))
        self._measure("pods_per_s", round(len(bound_at) / wall_s, 2) if wall_s else 0)
        if len(bound_at) >= (most := math.ceil(0.99 * pods.asked)) > 0:
            self._measure("to_99_percent_s", round(bound_at[most - 1] - began, 2))
        if bound_at:
            self._measure("binding_latency_s", _percentiles(pods.tally.latencies_s))
        return wall_s

    def _measure_api(self, before: str, after: str) -> None:
        buckets, total, count = (
            (Samples.read(after, name) - Samples.read(before, name)).where(_is_answered_at_once)
            for name in (f"{_DURATION}_bucket", f"{_DURATION}_sum", f"{_DURATION}_count")
        )
        seconds = {"mean": total.total() / max(count.total(), 1)}
        seconds |= {f"p{percent}": buckets.quantile(percent / 100) for percent in (50, 90, 99)}
        self._measure("api_latency_ms", {name: round(1000 * each, 1) for name, each in seconds.items()})
        self._measure("api_writes_per_pod", _per_pod(_writes(after) - _writes(before), self._pods.created))

    def _chart(self, began: float, ended: float) -> Chart:
        moments = [began + (ended - began) * step / _CHART_POINTS for step in range(_CHART_POINTS)] + [ended]
        counted = {"bound pods": self._pods.tally.bound_at, "rejections": self._pods.tally.rejected_at}
        return Chart(
            seconds=[round(moment - began, 2) for moment in moments],
            series={name: [bisect_right(times, each) for each in moments] for name, times in counted.items()},
        )


def _per_pod(writes: Samples, pods: int) -> dict[str, float]:
    """Return the writes per pod for each resource, and their total as `all`."""
    counts = writes.by(_resource)
    counts = {"all": writes.total(), **dict(sorted(counts.items()))}
    return {name: round(count / max(pods, 1), 3) for name, count in counts.items() if count or name == "all"}


def _resource(labels: Labels) -> str:
    return "/".join(filter(None, (labels["resource"], labels["subresource"])))


def _calls(page: str) -> Samples:
    # The API server renews a lease of its own.
    requests = Samples.read(page, "apiserver_request_total")
    return requests.where(lambda labels: _is_answered_at_once(labels) and labels["resource"] != "leases")


def _writes(page: str) -> Samples:
    return _calls(page).where(lambda labels: labels["verb"] in _WRITES)


def _is_answered_at_once(labels: Labels) -> bool:
    return bool(labels["resource"]) and labels["verb"] != "WATCH"


def _percentiles(values: Sequence[float]) -> dict[str, float]:
    ordered = sorted(values)
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
    return {name: round(ordered[math.ceil(share * len(ordered)) - 1], 3) for name, share in shares.items()}
