"""Reads counters and histograms from a component's /metrics page."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from conformance.base.errors import SetupError

Labels = Mapping[str, str]

LIVE_HEAP = "go_gc_heap_live_bytes"
"""The bytes that a Go program's last garbage collection has kept."""


@dataclass(frozen=True)
class Samples:
    """The series of one metric. Subtracting an earlier reading gives what happened in between."""

    series: Mapping[frozenset[tuple[str, str]], float]

    @classmethod
    def read(cls, page: str, name: str) -> Self:
        # Parse only this metric's lines: an API server's /metrics has tens of thousands of others.
        lines = re.findall(rf"\n({re.escape(name)}[{{ ].*)", f"\n{page}")
        try:
            return cls(_series(tuple(lines)))
        except ValueError as error:
            raise SetupError(f"A /metrics page has {name}, but not in Prometheus' format: {error}") from None

    def __sub__(self, earlier: Self) -> Self:
        return type(self)({key: value - earlier.series.get(key, 0) for key, value in self.series.items()})

    def where(self, holds: Callable[[Labels], bool]) -> Self:
        return type(self)({key: value for key, value in self.series.items() if holds(dict(key))})

    def total(self, **wanted: str) -> float:
        return sum(self.where(lambda labels: wanted.items() <= labels.items()).series.values())

    def by(self, name: Callable[[Labels], str]) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(float)
        for key, value in self.series.items():
            sums[name(dict(key))] += value
        return dict(sums)

    def by_label(self, label: str) -> dict[str, float]:
        """Return the sum for each value of the label. Series with no such value are left out."""
        return self.where(lambda labels: bool(labels.get(label))).by(lambda labels: labels[label])

    def quantile(self, share: float) -> float:
        """Return a histogram's quantile, interpolated within its bucket, or zero if it is empty."""
        buckets = sorted((float(bound), count) for bound, count in self.by_label("le").items())
        rank = share * buckets[-1][1] if buckets else 0
        lower, below = 0.0, 0.0
        for bound, count in buckets:
            if count >= rank > below:
                into_bucket = (rank - below) / (count - below)
                return lower if math.isinf(bound) else lower + (bound - lower) * into_bucket
            lower, below = bound, count
        return 0


# Each case's new scheduler reports the same hundreds of gates.
@lru_cache(maxsize=32)
def _series(lines: tuple[str, ...]) -> Mapping[frozenset[tuple[str, str]], float]:
    # Imported here because `--help` and `list` should not pay for it.
    from prometheus_client.parser import text_fd_to_metric_families

    families = text_fd_to_metric_families(lines)  # type: ignore[arg-type]
    return {frozenset(each.labels.items()): each.value for family in families for each in family.samples}
