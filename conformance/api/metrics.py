"""Reading counters and histograms from a component's /metrics page."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Self

Labels = Mapping[str, str]

_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Samples:
    """The series of one name. Subtracting an earlier reading gives what happened in between."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = values

    @classmethod
    def read(cls, page: str, name: str) -> Self:
        found = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", page, re.MULTILINE)
        return cls({labels: float(value) for labels, value in found})

    def __sub__(self, earlier: Self) -> Self:
        return type(self)({key: value - earlier._values.get(key, 0) for key, value in self._values.items()})

    def where(self, holds: Callable[[Labels], bool]) -> Self:
        return type(self)({key: value for key, value in self._values.items() if holds(_labels(key))})

    def total(self, **wanted: str) -> float:
        return sum(self.where(lambda labels: wanted.items() <= labels.items())._values.values())

    def by(self, name: Callable[[Labels], str]) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(float)
        for key, value in self._values.items():
            sums[name(_labels(key))] += value
        return dict(sums)

    def quantile(self, share: float) -> float:
        """Of a histogram's buckets, each taken to be evenly filled. Zero if all are empty."""
        buckets = sorted(
            (float(bound), count) for bound, count in self.by(lambda labels: labels["le"]).items()
        )
        rank = share * buckets[-1][1] if buckets else 0
        lower, below = 0.0, 0.0
        for bound, count in buckets:
            if count >= rank > below:
                return (
                    lower if math.isinf(bound) else lower + (bound - lower) * (rank - below) / (count - below)
                )
            lower, below = bound, count
        return 0


def _labels(written: str) -> Labels:
    return dict(_LABEL.findall(written))
