"""Judges the series of the cost step. The step asks this what to repeat, and the verdict what blocks.

Each metric gets a 95 % interval of its rise, from a trimmed mean over its rounds. It has regressed if the
whole interval is above the limit in `_RULES`. CPU is in milliseconds and the heap in bytes, both for each
pod.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from conformance.base.intervals import Rise, paired_rise, trimmed_mean, usual_noise
from conformance.results.cost import (
    ALL_WORKLOADS,
    ALLOCATIONS,
    ATTEMPTS,
    CPU,
    GOROUTINES,
    HEAP,
    REQUESTS,
    CostSeries,
)

GROWTH_LIMIT = 1.2
"""Cost grows faster if its ratio, new to old, is this much higher at the full size than at the small one."""

# A regression needs this many rounds, since one or two may have met a timer or a first use.
_ROUNDS_TO_CONFIRM = 3
# With this many rounds, a figure that has surely risen by half the limit is judged by its estimate.
_ROUNDS_TO_ESTIMATE = 6
# A run of a quarter of the size is twice as noisy.
_NOISIER_WHEN_SMALL = 2


class Rule(NamedTuple):
    limit: float
    """The highest ratio of new to old that passes. If `is_ratio` is false, the highest rise for each pod."""
    least_noise: float
    is_ratio: bool = False
    floor: float = 0
    """In a ratio, a lower cost for each pod counts as this much, since timers cost as much as that."""
    leak: float = math.inf
    """A program that keeps this much of each pod has a leak, even if the old side does too."""


_RULES = {
    CPU: Rule(1.2, 0.06, is_ratio=True, floor=0.5),
    ALLOCATIONS: Rule(1.2, 0.02, is_ratio=True, floor=500),
    ATTEMPTS: Rule(1.2, 0.01, is_ratio=True, floor=0.5),
    REQUESTS: Rule(0.1, 0.01),
    HEAP: Rule(2000, 100, leak=20_000),
    GOROUTINES: Rule(0.05, 0.005, leak=0.25),
}
_OF_TIMING = Rule(1, 0.1)
# The API server's heap is only sampled, and its goroutines follow its connections.
_OVER_ALL_WORKLOADS = {HEAP: Rule(4000, 1000, leak=20_000), GOROUTINES: Rule(0.15, 0.03, leak=0.25)}


class Standing(Enum):
    WITHIN = auto()
    REGRESSED = auto()
    PROBABLY_WITHIN = auto()
    PROBABLY_REGRESSED = auto()
    """In these two, the interval reaches across the limit."""


@dataclass(frozen=True)
class CostFigure:
    series: CostSeries
    rise: Rise
    growth: Rise | None

    @property
    def id(self) -> str:
        return self.series.id

    @property
    def rule(self) -> Rule:
        return _rule(self.series)

    @property
    def rounds(self) -> int:
        return len(self.series.after)

    @property
    def before(self) -> float:
        return trimmed_mean(self.series.before)

    @property
    def after(self) -> float:
        return trimmed_mean(self.series.after)

    @property
    def standing(self) -> Standing:
        limit = self.rule.limit
        halfway = (1 + limit) / 2 if self.rule.is_ratio else limit / 2
        if self.rise.value <= limit:
            return Standing.WITHIN if self.rise.high <= limit else Standing.PROBABLY_WITHIN
        is_sure = self.rise.low > limit and self.rounds >= _ROUNDS_TO_CONFIRM
        has_risen = self.rise.low > halfway and self.rounds >= _ROUNDS_TO_ESTIMATE
        return Standing.REGRESSED if is_sure or has_risen else Standing.PROBABLY_REGRESSED

    @property
    def is_in_doubt(self) -> bool:
        return self.standing == Standing.PROBABLY_REGRESSED or not self.rise.is_clear_of(self.rule.limit)

    @property
    def grows_faster(self) -> bool:
        is_confirmed = len(self.series.small_after) >= _ROUNDS_TO_CONFIRM
        return is_confirmed and self._may_grow_faster and bool(self.growth and self.growth.low > GROWTH_LIMIT)

    @property
    def is_growth_in_doubt(self) -> bool:
        return self._may_grow_faster and not self.grows_faster

    @property
    def leaks_on_both(self) -> bool:
        return min(*self.series.before, *self.series.after) > self.rule.leak

    @property
    def _may_grow_faster(self) -> bool:
        # A new side that only saves a fixed cost has a higher ratio at the full size too.
        if not (self.growth and self.growth.value > GROWTH_LIMIT):
            return False
        return self.after > max(trimmed_mean(self.series.small_after), self.before, self.rule.floor)


def cost_figures(series: Sequence[CostSeries]) -> list[CostFigure]:
    """Estimate each series. With its few rounds, it borrows the noise of that metric in other workloads."""
    alike: dict[tuple[str, str], list[CostSeries]] = defaultdict(list)
    for each in series:
        alike[each.component, each.metric].append(each)
    noise, growth_noise = (
        {key: usual_noise(list(map(of, own))) for key, own in alike.items()} for of in (_rises, _growths)
    )
    figures = []
    for each in series:
        key, rule = (each.component, each.metric), _rule(each)
        rise, growth = paired_rise(_rises(each), max(noise[key], rule.least_noise)), None
        if growths := _growths(each):
            growth = paired_rise(
                growths, max(growth_noise[key], _NOISIER_WHEN_SMALL * rule.least_noise)
            ).exp()
        figures.append(CostFigure(each, rise.exp() if rule.is_ratio else rise, growth))
    return figures


def _rule(series: CostSeries) -> Rule:
    # A patch of an Event counts a repeat, and timers decide how often one repeats.
    if series.is_batched or series.metric == f"{REQUESTS}:PATCH:events":
        return _OF_TIMING
    return (_OVER_ALL_WORKLOADS if series.workload == ALL_WORKLOADS else _RULES)[series.quantity]


def _rises(series: CostSeries) -> list[float]:
    rule = _rule(series)
    if rule.is_ratio:
        return _log_ratios(series.before, series.after, rule.floor)
    # Giving less memory back than the old side is no leak. Over all workloads, though, each sample begins
    # where the last one ended, so what is given back cancels what was taken.
    least = -math.inf if series.workload == ALL_WORKLOADS else 0
    return [max(new, least) - max(old, least) for old, new in zip(series.before, series.after, strict=True)]


def _growths(series: CostSeries) -> list[float]:
    """Return the rise at the full size beyond that at the small one, for each round that had both sizes."""
    floor = _rule(series).floor or 1
    small = _log_ratios(series.small_before, series.small_after, floor)
    full = trimmed_mean(_log_ratios(series.before, series.after, floor))
    return [full - each for each in small]


def _log_ratios(before: Sequence[float], after: Sequence[float], floor: float) -> list[float]:
    return [math.log(max(new, floor) / max(old, floor)) for old, new in zip(before, after, strict=True)]
