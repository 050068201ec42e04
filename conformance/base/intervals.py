"""Estimates by how much a figure has risen, from a few noisy rounds. Every comparison of figures uses this.

For rounds that ran in pairs, the estimate is a trimmed mean with Yuen's interval. From five rounds on, it
leaves out the highest and the lowest fifth, so that a round which met another process does not decide. For
runs that cannot be paired, it is the median of all differences, with the interval of the Mann-Whitney test.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, median
from typing import NamedTuple

_TRIMMED = 0.2
# The noise that is usual for such figures weighs as much as this many rounds of a figure's own.
_USUAL_ROUNDS = 6


class Rise(NamedTuple):
    """An estimate with its confidence interval."""

    value: float
    low: float
    high: float

    def exp(self) -> "Rise":
        """Turn a rise of logarithms into a ratio."""
        return Rise(*map(math.exp, self))

    def is_clear_of(self, limit: float) -> bool:
        return self.high <= limit or self.low > limit


class _Trimmed(NamedTuple):
    mean: float
    squares: float
    """The sum of squared deviations, after each trimmed value has been replaced by the nearest kept one."""
    kept: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "_Trimmed":
        cut = math.floor(_TRIMMED * len(values))
        kept = sorted(values)[cut : len(values) - cut]
        clamped = [min(max(each, kept[0]), kept[-1]) for each in values]
        centre = fmean(clamped)
        return cls(fmean(kept), sum((each - centre) ** 2 for each in clamped), len(kept))


def trimmed_mean(values: Sequence[float]) -> float:
    return _Trimmed.of(values).mean


def usual_noise(groups: Sequence[Sequence[float]]) -> float:
    """Return the standard deviation within groups of like figures, without the noisiest fifth of them."""
    trimmed = [_Trimmed.of(each) for each in groups if len(each) > 1]
    variances = sorted(each.squares / (each.kept - 1) for each in trimmed)
    highest = variances[math.floor((1 - _TRIMMED) * (len(variances) - 1))] if variances else 0
    return math.sqrt(fmean([min(each, highest) for each in variances] or [0]))


def paired_rise(rises: Sequence[float], noise: float | None = None) -> Rise:
    """Return the 95 % interval from each round's rise. Without the usual `noise`, it takes four rounds."""
    own = _Trimmed.of(rises)
    borrowed = 0 if noise is None else _USUAL_ROUNDS
    freedom = own.kept - 1 + borrowed
    variance = (own.squares + borrowed * (noise or 0) ** 2) / freedom
    # A figure that is noisier than the others must not look as steady as they are.
    variance = max(variance, own.squares / max(own.kept - 1, 1))
    # This is within 4 % of the quantile of Student's t, from three degrees of freedom on.
    student = math.sqrt(freedom * math.expm1(_normal(0.95) ** 2 * (freedom - 1.5) / (freedom - 1) ** 2))
    half = student * math.sqrt(variance / own.kept)
    return Rise(own.mean, own.mean - half, own.mean + half)


def unpaired_rise(before: Sequence[float], after: Sequence[float], certainty: float) -> Rise:
    """Return the interval from runs that were made apart. With few runs it spans all their differences."""
    rises = sorted(new - old for old in before for new in after)
    deviation = math.sqrt(len(rises) * (len(before) + len(after) + 1) / 12)
    outside = max(math.floor(len(rises) / 2 - _normal(certainty) * deviation - 0.5), 0)
    return Rise(median(rises), rises[outside], rises[-1 - outside])


def _normal(certainty: float) -> float:
    return NormalDist().inv_cdf((1 + certainty) / 2)
