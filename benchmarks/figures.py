"""Shows a measured figure beside its target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None
    basis: str
    """The measurements behind the figure, or the reason why it was not measured."""
    least: float = -math.inf
    most: float = math.inf

    def __str__(self) -> str:
        """Return a row of a Markdown table."""
        value = "not measured" if self.value is None else f"{float(f'{self.value:.3g}'):g}"
        target = f"at least {self.least:g}" if math.isfinite(self.least) else ""
        target += f"at most {self.most:g}" if math.isfinite(self.most) else ""
        if target and self.value is not None:
            target += ": met" if self.least <= self.value <= self.most else ": MISSED"
        return f"| {self.name} | {value} | {target} | {self.basis} |"


HEADER = "| Figure | Measured | Target | From |\n|---|---|---|---|"


def spread(seconds: Sequence[float]) -> str:
    return f"{median(seconds):.3g} s ({min(seconds):.3g} to {max(seconds):.3g}, {len(seconds)} rounds)"
