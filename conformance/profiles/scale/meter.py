"""Measures what many pods do and cost, from the watches, the components' /metrics and the kernel."""

import math
import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.metrics import Labels, Samples
from conformance.api.selectors import pinned_values
from conformance.base import usage
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.world import Chart, World

_CHART_POINTS = 120
_SHARES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")
_DURATION = "apiserver_request_duration_seconds"


class Placement(NamedTuple):
    """A claim's bytes on a node. `t` is when the node was selected or the volume was created."""

    t: float
    claim: str
    node: str
    bytes: int


class Offer(NamedTuple):
    t: float
    bytes: int


class ScaleStats:
    """Running counts of the pods, claims and volumes. A time is when a watch showed the change."""

    def __init__(self) -> None:
        self.asked = self.created = 0
        self.pending: dict[str, float] = {}
        """Maps each pending pod to when it was first seen."""
        self.bound_at: list[float] = []
        self.latencies_s: list[float] = []
        self.rejected_at: list[float] = []
        self.volumes: dict[str, Placement] = {}
        self.provided: set[str] = set()
        """The claims that have a volume."""
        self.used: Counter[str] = Counter()
        """The bytes in use on each node."""
        self.offers: dict[str, list[Offer]] = defaultdict(list)
        self._selected: dict[str, Placement] = {}
        self._rejected: list[Placement] = []

    def on_change(self, t: float, kind: Kind, item: Object, gone: bool = False) -> None:
        name = objects.name(item)
        if kind == kinds.POD:
            self._on_pod(t, name, item, gone)
        elif kind == kinds.CLAIM:
            self._on_claim(t, name, item, gone)
        elif kind == kinds.VOLUME:
            self._on_volume(t, name, item, gone)
        elif kind == kinds.CAPACITY:
            for node in item.get("nodeTopology", {}).get("matchLabels", {}).values():
                self.offers[node].append(Offer(t, 0 if gone else int(objects.quantity(item["capacity"]))))

    def published(self, node: str) -> int | None:
        return self.offers[node][-1].bytes if self.offers.get(node) else None

    def was_rejected(self, claim: str, since: float) -> bool:
        recent = self._rejected[bisect_right(self.rejected_at, since) :]
        return any(selection.claim == claim for selection in recent)

    def needless_rejections(self, grace_s: float) -> Iterator[tuple[Placement, float]]:
        """Yield each rejection on a node published as too small for over `grace_s`, and for how long."""
        for selection in self._rejected:
            offers = self.offers.get(selection.node, [])
            known = bisect_right(offers, selection.t, key=lambda offer: offer.t)
            lacking_since = selection.t
            while known and offers[known - 1].bytes < selection.bytes:
                known -= 1
                lacking_since = offers[known].t
            if selection.t - lacking_since > grace_s:
                yield selection, selection.t - lacking_since

    def _on_pod(self, t: float, name: str, pod: Object, gone: bool) -> None:
        if gone:
            self.pending.pop(name, None)
        elif not objects.bound_node(pod):
            self.pending.setdefault(name, t)
        elif name in self.pending:
            self.bound_at.append(t)
            self.latencies_s.append(t - self.pending.pop(name))

    def _on_claim(self, t: float, name: str, claim: Object, gone: bool) -> None:
        node, earlier = objects.selected_node(claim), self._selected.get(name)
        if gone or claim["spec"].get("volumeName"):
            self._selected.pop(name, None)
        elif node and not (earlier and earlier.node == node):
            size = int(objects.quantity(claim["spec"]["resources"]["requests"]["storage"]))
            self._selected[name] = Placement(t, name, node, size)
        elif earlier and not node:
            self.rejected_at.append(t)
            self._rejected.append(self._selected.pop(name))

    def _on_volume(self, t: float, name: str, volume: Object, gone: bool) -> None:
        if gone or objects.is_terminating(volume):
            if placed := self.volumes.pop(name, None):
                self.used[placed.node] -= placed.bytes
                self.provided.discard(placed.claim)
        elif name not in self.volumes:
            spec = volume["spec"]
            node = next(pinned_values(spec.get("nodeAffinity", {}).get("required", {})), "")
            size = int(objects.quantity(spec["capacity"]["storage"]))
            placed = self.volumes[name] = Placement(t, objects.reserved_for(volume) or "", node, size)
            self.used[node] += size
            self.provided.add(placed.claim)


class Meter:
    """Measures an experiment. It is the `meter` of an `Experiment`."""

    def __init__(
        self, world: World, tally: ScaleStats, nodes: int, add: Callable[[Sequence[int]], None]
    ) -> None:
        self._world, self._measure = world, world.measure
        self._tally, self._nodes, self._add = tally, nodes, add

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Put the figures of this block, and a chart of bound pods and rejections, in the report.

        - `nodes`, `pods`, `bound` and `rejections` are counts.
        - `wall_s` and `pods_per_s` run to the last binding, and `to_99_percent_s` until 99 % were bound.
        - `binding_latency_s` runs from a pod's creation to its binding, as the watch showed them.
        - `api_latency_ms` comes from the API server's histogram, without watches. Its first bucket ends at 5
          ms, and percentiles are interpolated.
        - `api_writes_per_pod` comes from the API server's counters, by resource and for `all`.
        - `capacity_writes_per_s` counts changes to CSIStorageCapacity objects.
        - `cpu_s` and `peak_mb` are by program. `harness` is the process that runs the case: the fakes, the
          history and the invariants.
        """
        self._world.scheduler.before_pod()
        page, programs = self._world.api_server.metrics(), self._world.usage()
        usage.reset_own_peak()
        own, began = usage.of_process(os.getpid()), self._world.history.now()
        yield
        ended, spent = self._world.history.now(), self._world.usage()
        self._measure_progress(began)
        self._measure_api(page, self._world.api_server.metrics())
        self._world.report.chart = self._chart(began, ended)

        def measure_usage() -> None:
            now = usage.of_process(os.getpid())
            cpu_s = {name: spent[name].cpu_s - programs[name].cpu_s for name in spent if name in programs}
            cpu_s["harness"] = now.cpu_s - own.cpu_s
            self._measure("cpu_s", {name: round(cpu_s[name], 2) for name in sorted(cpu_s)})
            peaks = sorted((spent | {"harness": now}).items())
            self._measure("peak_mb", {name: round(each.peak_mb) for name, each in peaks})

        # Checking the invariants is part of the suite's own cost, so usage is measured after that.
        self._world.report.after_invariants.append(measure_usage)

    def writes_per_pod(self, sizes: Sequence[int]) -> dict[str, float]:
        """Add a pod for each volume size, and return the API writes per pod, by resource."""
        before = self.api_writes()
        self._add(sizes)
        return _per_pod(self.api_writes() - before, len(sizes))

    def calls_per_pod(self, sizes: Sequence[int]) -> dict[str, float]:
        """Add a pod per size, and return API calls per pod. The API server may restart between uses."""
        bound, before = len(self._tally.bound_at), _calls(self._world.api_server.metrics())
        self._add(sizes)
        bindings = before.total(subresource="binding", code="201") + len(self._tally.bound_at) - bound
        calls = self._counted(_calls, bindings) - before
        counts = calls.by(lambda labels: f"{labels['verb']} {_resource(labels)}")
        return {name: round(count / len(sizes), 2) for name, count in sorted(counts.items()) if count}

    def scheduler(self, name: str) -> Samples:
        """Return one metric of the scheduler, counted since it last started."""
        return Samples.read(self._world.scheduler.metrics(), name)

    def scheduler_mean_s(self, histogram: str, **labels: str) -> float:
        """Return the mean of one of the scheduler's histograms, since it last started."""
        page = self._world.scheduler.metrics()
        total = Samples.read(page, f"{histogram}_sum").total(**labels)
        count = Samples.read(page, f"{histogram}_count").total(**labels)
        if not count:
            raise SetupError(f"The scheduler's /metrics have no {histogram} for {labels}.")
        return total / count

    def api_writes(self) -> Samples:
        """Return all the writes that the API server has been sent, up to the last binding."""
        return self._counted(_writes, len(self._tally.bound_at))

    def _counted(self, read: Callable[[str], Samples], bindings: float) -> Samples:
        readings: list[Samples] = []

        # The API server counts a request after it has answered it, so the watch can be ahead.
        def is_counted() -> bool:
            readings[:] = [read(self._world.api_server.metrics())]
            return readings[0].total(subresource="binding", code="201") >= bindings

        if not poll(is_counted, self._world.timeout_s):
            raise SetupError("The API server's /metrics count fewer bindings than its watch has shown.")
        return readings[0]

    def _measure_progress(self, began: float) -> None:
        tally, bound_at = self._tally, self._tally.bound_at
        wall_s = bound_at[-1] - began if bound_at else 0
        self._measure("nodes", self._nodes)
        self._measure("pods", tally.asked)
        self._measure("bound", len(bound_at))
        self._measure("rejections", len(tally.rejected_at))
        self._measure("wall_s", round(wall_s, 2))
        self._measure("pods_per_s", round(len(bound_at) / wall_s, 2) if wall_s else 0)
        if len(bound_at) >= (most := math.ceil(0.99 * tally.asked)) > 0:
            self._measure("to_99_percent_s", round(bound_at[most - 1] - began, 2))
        if waits := sorted(tally.latencies_s):
            latency_s = {name: waits[math.ceil(share * len(waits)) - 1] for name, share in _SHARES.items()}
            self._measure("binding_latency_s", {name: round(each, 3) for name, each in latency_s.items()})
        offers = sum(offer.t > began for each in tally.offers.values() for offer in each)
        self._measure("capacity_writes_per_s", round(offers / wall_s, 2) if wall_s else 0)

    def _measure_api(self, before: str, after: str) -> None:
        buckets, total, count = (
            (Samples.read(after, name) - Samples.read(before, name)).where(_is_answered_at_once)
            for name in (f"{_DURATION}_bucket", f"{_DURATION}_sum", f"{_DURATION}_count")
        )
        seconds = {"mean": total.total() / max(count.total(), 1)}
        seconds |= {f"p{percent}": buckets.quantile(percent / 100) for percent in (50, 90, 99)}
        self._measure("api_latency_ms", {name: round(1000 * each, 1) for name, each in seconds.items()})
        self._measure("api_writes_per_pod", _per_pod(_writes(after) - _writes(before), self._tally.created))

    def _chart(self, began: float, ended: float) -> Chart:
        moments = [began + (ended - began) * step / _CHART_POINTS for step in range(_CHART_POINTS)] + [ended]
        counted = {"bound pods": self._tally.bound_at, "rejections": self._tally.rejected_at}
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
