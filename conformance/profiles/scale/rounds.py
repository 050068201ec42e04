"""Measures with a feature on and off in alternating rounds, so that changes in machine speed affect both."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from conformance.base.intervals import paired_rise
from conformance.world import World

NOTICEABLE = 1.2
"""A result is clear once the confidence interval of its on/off ratio is wholly above or below this."""

_LEAST_PAIRS = 6
# A figure may be zero, which has no logarithm.
_LEAST_RATIO = 1e-9


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.high < NOTICEABLE or self.low >= NOTICEABLE


def _interval_of(ratios: Sequence[float]) -> Interval | None:
    """Return the 95 % interval of the ratio, or None for too few rounds."""
    if len(ratios) < _LEAST_PAIRS:
        return None
    rise = paired_rise([math.log(max(each, _LEAST_RATIO)) for each in ratios]).exp()
    return Interval(rise.low, rise.high)


def compare_on_and_off(
    world: World, pairs: int, one_round: Callable[[bool], Mapping[str, float]], *, most_pairs: int = 0
) -> dict[str, Interval | None]:
    """For each figure of a round, measure its median on and off, and the ratio on/off with its interval.

    With `most_pairs`, rounds go on up to that number until every interval shows or rules out a rise of 20 %.

    `one_round` gets True for on, and returns figures by name. The order within a pair of rounds alternates.
    `NAME_ratio` has the `median`, `min` and `max` over the pairs, and from six pairs on the 95 % interval of
    their trimmed mean, `low` to `high`.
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
        intervals = {name: _interval_of(each) for name, each in ratios.items()}
    for name, own in ratios.items():
        on, off = (median(result[side][name] for result in results) for side in (True, False))
        world.measure(name, {"on": round(on, 3), "off": round(off, 3)})
        spread = {"median": median(own), "min": min(own), "max": max(own)}
        spread |= interval._asdict() if (interval := intervals[name]) else {}
        world.measure(f"{name}_ratio", {part: round(ratio, 3) for part, ratio in spread.items()})
    if most_pairs:
        world.measure("pairs", len(results))
    return intervals
