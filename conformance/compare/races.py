"""Tells a race from a regression, by repeating a case on both sides (the two releases or gate settings).

A suspect is repeated five times on each side, and twenty more times if that leaves the question open. It is a
regression if Fisher's exact test gives chance less than 5 % of putting so many failures on one side.
Otherwise it is a defect of both sides if the other side has failed in the same way, and stays undecided if
not.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from conformance.compare.failures import signature
from conformance.results.model import FAILING, GREEN, CaseResult, Outcome

ROUNDS = (5, 20)
"""How many repeats each round has. The second round runs only if the first is inconclusive."""

_CHANCE = 0.05


class Confirmation(Enum):
    WORSE = auto()
    """The suspected side fails more often than chance explains."""
    ALIKE = auto()
    """The other side fails in the same way, and about as often."""
    DIFFERENT = auto()
    """The other side fails about as often, but in another way."""
    OPEN = auto()


@dataclass(frozen=True)
class Tally:
    """How many of the judged runs on one side have shown a failure."""

    shown: int = 0
    judged: int = 0
    signatures: frozenset[str] = frozenset()

    @classmethod
    def of(cls, case: CaseResult, failure: Outcome) -> Self:
        runs = case.runs or {case.outcome: 1}
        judged = sum(runs.get(each, 0) for each in (*FAILING, *GREEN, Outcome.KNOWN_DEFECT))
        if shown := runs.get(failure, 0):
            return cls(shown, judged, frozenset([signature(case)]))
        return cls(0, judged)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.shown + other.shown, self.judged + other.judged, self.signatures | other.signatures)


@dataclass(frozen=True)
class Repeats:
    """The repeats of one failure, on the side that has shown it and on the other side."""

    suspected: Tally = Tally()
    other: Tally = Tally()

    @property
    def is_whole(self) -> bool:
        return min(self.suspected.judged, self.other.judged) >= sum(ROUNDS)

    @property
    def confirmation(self) -> Confirmation:
        suspected, other = self.suspected, self.other
        if is_worse(suspected, other):
            return Confirmation.WORSE
        is_as_frequent = other.shown * suspected.judged >= suspected.shown * other.judged
        if not (other.shown and suspected.judged and (is_as_frequent or self.is_whole)):
            return Confirmation.OPEN
        return Confirmation.ALIKE if suspected.signatures <= other.signatures else Confirmation.DIFFERENT


def is_worse(suspected: Tally, other: Tally, chance: float = _CHANCE) -> bool:
    """Return whether Fisher's exact test finds too many of the failures on the suspected side."""
    shown, judged = suspected.shown + other.shown, suspected.judged + other.judged
    ways = sum(
        math.comb(suspected.judged, count) * math.comb(other.judged, shown - count)
        for count in range(suspected.shown, shown + 1)
    )
    return ways / math.comb(judged, shown) < chance


@dataclass(frozen=True)
class Suspect:
    """A case that has shown a failure on one side only, and has to be repeated on both."""

    name: str
    old_id: str
    new_id: str
    result: CaseResult
    """The run that first showed the failure. It does not count among the repeats."""
    failure: Outcome
    is_on_old: bool = False
