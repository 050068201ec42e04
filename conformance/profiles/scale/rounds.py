"""Measures with a feature on and off in alternating rounds, so that changes in machine speed affect both."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from conformance.world import World

NOTICEABLE = 1.2
"""A result is clear once the confidence interval of its on/off ratio is wholly above or below this."""

_SIGNIFICANCE = 0.05


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.high < NOTICEABLE or self.low >= NOTICEABLE


def interval_of_median(ratios: Sequence[float]) -> Interval | None:
    """Return the median's 95 % interval by the distribution-free sign test, or None for under six ratios."""
    ordered, count = sorted(ratios), len(ratios)
    chances = (sum(math.comb(count, below) for below in range(rank + 1)) / 2**count for rank in range(count))
    ranks = sum(chance <= _SIGNIFICANCE / 2 for chance in chances)
    return Interval(ordered[ranks - 1], ordered[-ranks]) if ranks else None


def compare_on_and_off(
    world: World, pairs: int, one_round: Callable[[bool], Mapping[str, float]], *, most_pairs: int = 0
) -> dict[str, Interval | None]:
    """For each figure of a round, measure its median on and off, and the ratio on/off with its interval.

    With `most_pairs`, rounds go on up to that number until every interval shows or rules out a rise of 20 %.
    """
    results: list[dict[bool, Mapping[str, float]]] = []
    ratios: dict[str, list[float]] = {}
    intervals: dict[str, Interval | None] = {}
    for pair in range(max(pairs, most_pairs)):
        if pair >= pairs and all(each and each.is_clear for each in intervals.values()):
            break
        results.append({on: one_round(on) for on in (pair % 2 == 0, pair % 2 == 1)})
        ratios = {
            name: [each[True][name] / each[False][name] for each in results] for name in results[0][True]
        }
        intervals = {name: interval_of_median(each) for name, each in ratios.items()}
    for name, own in ratios.items():
        on, off = (median(result[side][name] for result in results) for side in (True, False))
        world.measure(name, {"on": round(on, 3), "off": round(off, 3)})
        spread = {"median": median(own), "min": min(own), "max": max(own)}
        spread |= interval._asdict() if (interval := intervals[name]) else {}
        world.measure(f"{name}_ratio", {part: round(ratio, 3) for part, ratio in spread.items()})
    if most_pairs:
        world.measure("pairs", len(results))
    return intervals
