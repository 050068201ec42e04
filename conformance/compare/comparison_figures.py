"""Judges whether a measurement has worsened by more than a tolerance.

A time or an amount of CPU differs by tens of percent between two runs of one program. So it is judged by the
runs that --repeat has made on each side, by whether the interval of their rise lies beyond the tolerance.

Every run of one side is compared with every run of the other, as in a one-sided Mann-Whitney test. A
regression needs 99.5 % confidence, and a pass needs 95 %. With five runs a side, a regression must be beyond
the tolerance in all 25 pairs, and a pass in at most 4. Anything between is too noisy to judge. The test
cannot tell a slower Kubernetes from a machine that was busier during all runs of one side.
"""

import math
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from statistics import median
from typing import NamedTuple

from conformance.base.intervals import unpaired_rise
from conformance.results.model import UNJUDGED, CaseResult

LEAST_RUNS = 5
"""Each side needs this many runs. With fewer, even the clearest difference is too likely by chance."""

# A case has dozens of measurements, so a false alarm is likely. A regression therefore needs more certainty.
_SURE_OF_REGRESSION, _SURE_OF_NONE = 0.99, 0.9
_MORE_IS_BETTER = re.compile(r"(?<!writes)_per_(s|second|min|minute)($|\.)|^throughput|^bound$")
# The scenario fixes these counts, unless rejections leave it to chance which pods are bound.
_STEADY = re.compile(r"nodes|pods|bound|api_writes_per_pod\.(.+\.)?pods(/binding)?")
# These are shown but not judged: they describe the suite or the noise, or follow from other measurements.
_ONLY_SHOWN = re.compile(r"(cpu_s|peak_mb)\.harness|.+_ratio\.(min|max|low|high)|pairs|slowdown")
# A run leaves out a kind of request that it has not seen.
_ZERO_IF_ABSENT = ("api_writes_per_pod.", "api_calls_per_pod.")


class Judgement(Enum):
    NOT_ASKED = auto()
    WITHIN_TOLERANCE = auto()
    REGRESSED = auto()
    TOO_FEW_RUNS = auto()
    TOO_NOISY = auto()


class ComparedFigure(NamedTuple):
    name: str
    before: Sequence[float]
    after: Sequence[float]
    """`before` and `after` hold one value for each run that made this measurement."""
    judgement: Judgement

    @property
    def has_changed(self) -> bool:
        return not (self.before and self.after) or bool(self.worse_by)

    @property
    def worse_by(self) -> float:
        """Return by how many percent the median has worsened."""
        return _worse_by(self.name, median(self.before), median(self.after))


def compared_figures(old: CaseResult, new: CaseResult, tolerance: float | None) -> Iterator[ComparedFigure]:
    """Compare each measurement of a case. `tolerance` is in percent."""
    old_values, new_values = _values(old), _values(new)
    have_run = old.outcome not in UNJUDGED and new.outcome not in UNJUDGED
    has_rejections = any(any(side.get("rejections", ())) for side in (old_values, new_values))
    for name in sorted(old_values.keys() | new_values.keys()):
        before, after = _of_figure(name, old_values), _of_figure(name, new_values)
        if tolerance is None or not have_run or not before or _ONLY_SHOWN.fullmatch(name):
            judgement = Judgement.NOT_ASKED
        else:
            is_steady = bool(_STEADY.fullmatch(name)) and not has_rejections
            judgement = _judged(name, before, after, tolerance, is_steady)
        yield ComparedFigure(name, before, after, judgement)


def _values(case: CaseResult) -> dict[str, list[float]]:
    return {name: [value] for name, value in case.figures.items()} | case.samples


def _of_figure(name: str, values: dict[str, list[float]]) -> list[float]:
    own = values.get(name, [])
    if not name.startswith(_ZERO_IF_ABSENT):
        return own
    return own + [0] * (max(map(len, values.values()), default=0) - len(own))


def _judged(
    name: str, before: Sequence[float], after: Sequence[float], tolerance: float, is_steady: bool
) -> Judgement:
    if not after or (min(len(before), len(after)) < LEAST_RUNS and not is_steady):
        return Judgement.TOO_FEW_RUNS
    sign = -1 if _MORE_IS_BETTER.search(name) else 1
    # Rounded, so that 1 to 1.1 is within 10 %.
    allowed = [round(sign * each + abs(each) * tolerance / 100, 9) for each in before]
    seen = [round(sign * each, 9) for each in after]
    if unpaired_rise(allowed, seen, _SURE_OF_REGRESSION).low > 0:
        return Judgement.REGRESSED
    if unpaired_rise(allowed, seen, _SURE_OF_NONE).high <= 0:
        return Judgement.WITHIN_TOLERANCE
    return Judgement.TOO_NOISY


def _worse_by(name: str, before: float, after: float) -> float:
    if before == after:
        return 0
    # Rounded, so that 1 to 1.1 is within 10 %.
    rise = round(100 * (after - before) / abs(before), 9) if before else math.copysign(math.inf, after)
    return -rise if _MORE_IS_BETTER.search(name) else rise
