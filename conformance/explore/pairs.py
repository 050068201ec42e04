"""Counts the pairs of a test pod's traits that have decided an answer, and names those that have not.

A trait has decided an answer if the same pod without it got another answer in the same world.

Some pairs can never decide an answer together, and the traits of the world's other objects are not counted.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import combinations
from random import Random

from conformance.explore.changes import traits_of
from conformance.explore.reach import Reach
from conformance.steps.asking import Answers
from conformance.steps.model import ASK, NOT_ASKED, SCORE, Step
from conformance.steps.traits import POD

Pair = tuple[str, str]

PREFERENCES = ("preferred_nodes", "prefers", "avoids", "soft_spread")
"""These traits can decide only a score."""


def askable(reach: Reach) -> list[str]:
    traits = traits_of(POD, reach)
    return [key for key in traits if traits[key].at_creation and key not in (*NOT_ASKED[ASK], "padded")]


class DecidingPairs:
    def __init__(self, reach: Reach) -> None:
        self.possible = [
            pair
            for pair in combinations(sorted(askable(reach)), 2)
            if _can_be_asked(set(pair)) and (not reach.focus or set(pair) & set(reach.focus))
        ]
        self.undecided = dict.fromkeys(self.possible)
        self._tried: Counter[Pair] = Counter()

    @property
    def decided(self) -> int:
        return len(self.possible) - len(self.undecided)

    def least_tried(self, count: int, useless: Collection[str], random: Random) -> list[Pair]:
        """Return pairs that have decided nothing yet. `useless` traits can decide nothing in this world."""
        pairs = [each for each in self.undecided if not any(key in useless for key in each)]
        chosen = sorted(pairs, key=lambda each: self._tried[each] + random.random())[:count]
        self._tried.update(chosen)
        return chosen

    def note(self, steps: Iterable[Step], answers: Answers) -> None:
        said = {
            (step.verb, frozenset(step.items)): answer
            for step in steps
            if step.is_question and (answer := answers.get(step.name, {})).get("admitted")
        }
        for (verb, items), answer in said.items():
            deciding = [item[0] for item in items if said.get((verb, items - {item}), answer) != answer]
            for pair in combinations(sorted(deciding), 2):
                self.undecided.pop(pair, None)


def _can_be_asked(pair: set[str]) -> bool:
    cannot_be_scored = pair & set(PREFERENCES) and pair & set(NOT_ASKED[SCORE])
    return not cannot_be_scored and pair != {"elsewhere", "device_claims"}
