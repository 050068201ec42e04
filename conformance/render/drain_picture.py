"""Lays out the picture of a rehearsal's drain: time runs to the right, and each pool has its own rows."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from conformance.base.text import count_of
from conformance.results.rehearsal import NodeDrain

_MOST_NAMED = 16
_HEADING_PX, _NAMED_ROW_PX, _ROW_PX, _POOL_PX = 26, 30, 18, 90
_STATES = ("drained", "left-pending", "blocked")


class DrainBar(NamedTuple):
    """One node's drain. `left` and `width` are percentages, so that text keeps its size on a phone."""

    drain: NodeDrain
    state: str
    left: float
    width: float
    top: float
    height: float


class DrainPicture:
    def __init__(self, drains: Sequence[NodeDrain]) -> None:
        self.names_nodes = len(drains) <= _MOST_NAMED
        self.seconds = max(each.ended_s for each in drains) or 1
        self.headings: list[tuple[str, float]] = []
        self.bars: list[DrainBar] = []
        self.height = 0.0
        pools = defaultdict(list)
        for drain in sorted(drains, key=lambda each: each.began_s):
            pools[drain.pool].append(drain)
        for pool, own in pools.items():
            self._add_pool(pool, own)
        # The worst are drawn last, so that their neighbours cannot cover them.
        self.bars.sort(key=lambda bar: _STATES.index(bar.state))

    def _add_pool(self, pool: str, drains: list[NodeDrain]) -> None:
        self.height += _HEADING_PX
        self.headings.append((_heading(pool, drains), self.height - 6))
        rows = list(range(len(drains))) if self.names_nodes else _packed(drains)
        count = max(rows) + 1
        row_px = _NAMED_ROW_PX if self.names_nodes else min(_ROW_PX, _POOL_PX / count)
        height = row_px * (0.4 if self.names_nodes else 0.85)
        for drain, row in zip(drains, rows, strict=True):
            left, right = (100 * each / self.seconds for each in (drain.began_s, drain.ended_s))
            top = self.height + (row + 1) * row_px - height
            place = (round(each, 2) for each in (left, right - left, top, height))
            self.bars.append(DrainBar(drain, _state(drain), *place))
        self.height += count * row_px


def _state(drain: NodeDrain) -> str:
    if drain.is_blocked:
        return "blocked"
    return "left-pending" if drain.pending else "drained"


def _heading(pool: str, drains: list[NodeDrain]) -> str:
    blocked = sum(each.is_blocked for each in drains)
    counts = count_of(len(drains), "node") + (f", {blocked} blocked" if blocked else "")
    return f"{pool or 'No pool'}: {counts}"


def _packed(drains: list[NodeDrain]) -> list[int]:
    """Return a row for each drain, so that only drains that overlap in time need more than one row."""
    ends: dict[int, float] = {}
    rows = []
    for drain in drains:
        rows.append(next((row for row, end in ends.items() if end <= drain.began_s), len(ends)))
        ends[rows[-1]] = drain.ended_s
    return rows
