"""Lays out the picture of a timeline.

Most of a case happens within a second, and then it may wait for twenty. So time is not to scale: each change
gets the same least width, and a long wait gets only a little more.
"""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

from conformance.results.model import Timeline

WIDTH, LEFT, RIGHT, TOP, LANE = 1120, 220, 1100, 40, 26

_LETTER, _TICK_ROOM, _STEP_ROOM, _LONGEST_NAME = 6.6, 52, 17, 29


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    phase: str
    label: str
    title: str


@dataclass(frozen=True)
class Track:
    y: int
    name: str
    title: str
    is_named: bool
    bars: list[Bar]


@dataclass(frozen=True)
class Picture:
    height: int
    tracks: list[Track]
    ticks: list[tuple[float, str]]
    steps: list[tuple[float, int, str]]
    """The x, number and text of each step. The number is 0 if there is no room to draw it."""
    unmet: tuple[float, float] | None


def picture_of(timeline: Timeline) -> Picture:
    end, unmet = timeline["seconds"], timeline["unmet"]
    spans = [span for lane in timeline["lanes"] for span in lane["spans"]]
    moments = {t for span in spans for t in (span["since"], span["until"]) if t is not None}
    moments |= {end, *(step["t"] for step in timeline["steps"])}
    if unmet:
        moments |= {unmet["since"], unmet["until"]}
    place = _x_positions(sorted(moments))
    tracks = []
    for number, lane in enumerate(timeline["lanes"]):
        bars = []
        for span in lane["spans"]:
            until = span["until"]
            x = place[span["since"]]
            width = max(round((RIGHT if until is None else place[until]) - x, 1), 2)
            ending = "the end" if until is None else f"{until:.3f} s"
            title = f"{span['text']}, from {span['since']:.3f} s to {ending}"
            bars.append(
                Bar(x, width, span["phase"], _shortened(span["text"], int((width - 8) / _LETTER)), title)
            )
        name = lane["name"]
        tracks.append(
            Track(TOP + number * LANE, _shortened(name, _LONGEST_NAME), name, lane["is_named"], bars)
        )
    ticks: list[tuple[float, str]] = []
    for t, x in place.items():
        if not ticks or x - ticks[-1][0] >= _TICK_ROOM:
            ticks.append((x, f"{t:.2f} s" if t < 10 else f"{t:.1f} s"))
    steps, numbered_at = [], -math.inf
    for number, step in enumerate(timeline["steps"], 1):
        x = place[step["t"]]
        has_room = x - numbered_at >= _STEP_ROOM
        numbered_at = x if has_room else numbered_at
        steps.append((x, number if has_room else 0, step["text"]))
    marked = (place[unmet["since"]], place[unmet["until"]]) if unmet else None
    return Picture(TOP + len(tracks) * LANE + 22, tracks, ticks, steps, marked)


def _x_positions(moments: list[float]) -> dict[float, float]:
    weights = [1 + 1.5 * math.log1p((later - earlier) / 0.1) for earlier, later in pairwise(moments)]
    # The right end of the picture is left free for the states that last to the end.
    total = (sum(weights) or 1) / 0.86
    offsets = accumulate(weights, initial=0.0)
    return {t: round(LEFT + (RIGHT - LEFT) * x / total, 1) for t, x in zip(moments, offsets, strict=True)}


def _shortened(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return text[: room - 1] + "\N{HORIZONTAL ELLIPSIS}" if room > 3 else ""
