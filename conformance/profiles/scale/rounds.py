"""Compares a feature on and off in alternating rounds, so that a drift of the machine hits both alike."""

from collections.abc import Callable, Mapping
from statistics import median

from conformance.world import World


def compare_on_and_off(world: World, pairs: int, one_round: Callable[[bool], Mapping[str, float]]) -> None:
    """For each figure of a round, measure its median on and off, and the ratio on/off with its spread."""
    results = [{on: one_round(on) for on in (pair % 2 == 0, pair % 2 == 1)} for pair in range(pairs)]
    for name in results[0][True]:
        on, off = ([result[side][name] for result in results] for side in (True, False))
        ratios = [with_it / without for with_it, without in zip(on, off, strict=True)]
        world.measure(name, {"on": round(median(on), 3), "off": round(median(off), 3)})
        spread = {"median": median(ratios), "min": min(ratios), "max": max(ratios)}
        world.measure(f"{name}_ratio", {part: round(ratio, 3) for part, ratio in spread.items()})
