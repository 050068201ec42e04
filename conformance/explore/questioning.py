"""Generates the questions of a world: test pods that show where the scheduler would place them.

Each new pod costs a dry run on both sides, so most are pods that earlier worlds were asked too.
"""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from random import Random

from conformance.explore.aiming import Aim, Draft
from conformance.explore.changes import traits_of
from conformance.explore.pairs import PREFERENCES, DecidingPairs, Pair, askable
from conformance.explore.reach import Reach
from conformance.steps import traits as table
from conformance.steps.model import ASK, NOT_ASKED, PLACE, SCORE, Inventory, Step
from conformance.steps.traits import CLAIM, POD, TRAITS

COMMON = {"labels": 0.75, "revision": 0.5, "elsewhere": 0.3, "priority": 0.25, "padded": 0.3}
"""The probability of each trait that restricts nothing by itself, and so is added to a pod's constraints."""

_QUESTIONS = {ASK: 325, SCORE: 30}
_NEW = {ASK: 9, SCORE: 3}
_CONFLICTS, _REMEMBERED = 40, 3000
# A pair is tried with the same pods in many worlds, and now and then with new ones.
_PAIRS, _NEW_PAIRS = 70, 6
# A placed pod is stored, and may cost a restart of the scheduler.
_PLACES = 0.15
_FIRST_NUMBER = 100


class Questioner:
    def __init__(self, random: Random, reach: Reach, pairs: DecidingPairs) -> None:
        self._random, self._pairs, self._traits = random, pairs, traits_of(POD, reach)
        self.rules = [key for key in askable(reach) if key not in COMMON and not self._traits[key].of]
        self._focus = [key for key in reach.focus if key in askable(reach)]
        self._earlier: dict[str, deque[Draft]] = {verb: deque(maxlen=_REMEMBERED) for verb in _QUESTIONS}
        self._of_pairs: dict[Pair, Draft] = {}

    def questions(self, inventory: Inventory, favourites: Sequence[str]) -> Iterator[Step]:
        """`favourites` are the constraints that most pods of this world have."""
        random, aim = self._random, Aim(inventory, self._random)
        objects = {"elsewhere": table.NAMESPACE, "claims": CLAIM, "device_claims": table.DEVICE_CLAIM}
        useless = [key for key, kind in objects.items() if not inventory.of_kind(kind)]
        pods: dict[str, list[Draft]] = {ASK: self._conflicts(aim), SCORE: []}
        # Any other constraint could refuse the pod first, and so hide what its claim decides.
        for key in ("claims", "device_claims"):
            if not self._focus or key in self._focus:
                pods[ASK] += ({key: (name,)} for name in inventory.of_kind(objects[key]))
        for pair in self._pairs.least_tried(_NEW_PAIRS if self._of_pairs else _PAIRS, useless, random):
            self._of_pairs[pair] = self._with_pair(pair, aim, useless)
        due = [pair for pair in self._of_pairs if pair in self._pairs.undecided]
        due = [pair for pair in due if not self._of_pairs[pair].keys() & useless]
        for pair in random.sample(due, min(len(due), _PAIRS)):
            whole = self._of_pairs[pair]
            verb = SCORE if whole.keys() & PREFERENCES else ASK
            if len(pods[verb]) < 0.6 * _QUESTIONS[verb]:
                pods[verb] += (whole, *({key: whole[key] for key in whole if key != one} for one in pair))
        # The first world's pods are asked in most of the later ones, so they favour no constraint.
        favourites = favourites if self._earlier[ASK] else self.rules
        for verb, count in _QUESTIONS.items():
            earlier, own = self._earlier[verb], pods[verb]
            drawn = random.sample(earlier, min(len(earlier), 2 * count))
            suitable = [each for each in drawn if not each.keys() & useless]
            suitable.sort(key=lambda each: each.keys().isdisjoint(favourites))
            own += suitable[: max(count - len(own) - _NEW[verb], 0)]
            new = [
                self._new(verb, aim, favourites, useless) for _ in range(max(count - len(own), _NEW[verb]))
            ]
            earlier += new
            own += new
        if random.random() < _PLACES:
            pods[PLACE] = [self._placed(aim, favourites, useless)]
        distinct = dict.fromkeys((verb, tuple(each.items())) for verb in pods for each in pods[verb])
        for number, (verb, items) in enumerate(distinct, _FIRST_NUMBER):
            step = Step(verb, f"{POD}-{number}", items)
            if not inventory.lacks(step):
                yield step

    def _conflicts(self, aim: Aim) -> list[Draft]:
        """Return pods that one bound pod keeps off its node by one filter. Most may preempt that pod."""
        found = []
        for rival in aim.residents:
            for draft in aim.conflicts(rival):
                if priority := rival["priority"] + self._random.choice((0, 1, 1, 1)):
                    draft["priority"] = priority
                if not self._focus or draft.keys() & self._focus:
                    found.append(draft)
        return self._random.sample(found, min(len(found), _CONFLICTS))

    def _with_pair(self, pair: Pair, aim: Aim, useless: Collection[str]) -> Draft:
        random, keys = self._random, list(pair)
        if "revision" in keys:
            keys.append("label_keys")
        if "elsewhere" in keys:
            keys.append(random.choice(("affinity", "anti_affinity", "spread")))
        for key in list(keys):
            if (bases := self._traits[key].of) and not set(bases) & set(keys):
                is_scored = not set(keys) & set(NOT_ASKED[SCORE])
                keys.append(random.choice([each for each in bases if is_scored or each not in PREFERENCES]))
        if set(keys) & {"spread", "soft_spread", "label_keys"}:
            keys += ["labels", "revision"] if "label_keys" in keys else ["labels"]
        return self._pod(keys, aim, useless)

    def _new(self, verb: str, aim: Aim, favourites: Sequence[str], useless: Collection[str]) -> Draft:
        random = self._random
        # Scoring needs several feasible nodes, so such a pod has few constraints and often a preference.
        count = random.choice((0, 0, 1, 2) if verb == SCORE else (1, 1, 2, 2, 3))
        keys = [random.choice(favourites if random.random() < 0.7 else self.rules) for _ in range(count)]
        chances = COMMON | (
            {"cpu": 0.4, "memory": 0.4, random.choice(PREFERENCES): 0.7} if verb == SCORE else {}
        )
        keys += [key for key, chance in chances.items() if random.random() < chance]
        keys += random.sample(self._focus, min(len(self._focus), 1))
        modifiers = (
            key for key, each in self._traits.items() if each.at_creation and set(each.of) & set(keys)
        )
        keys += [key for key in modifiers if random.random() < 0.35]
        draft = self._pod(keys, aim, (*useless, *NOT_ASKED[verb]))
        if verb == SCORE:
            draft |= {key: min(draft[key], random.choice((1, 2))) for key in draft.keys() & {"cpu"}}
        return draft

    def _placed(self, aim: Aim, favourites: Sequence[str], useless: Collection[str]) -> Draft:
        """Placing a pod tells more than asking about it only if it binds claims or preempts."""
        if "claims" not in useless and self._random.random() < 0.6:
            return self._pod(["claims"], aim, useless)
        return self._new(PLACE, aim, favourites, useless) | {
            "priority": 2,
            "cpu": self._random.choice((3, 4)),
        }

    def _pod(self, keys: Collection[str], aim: Aim, without: Collection[str]) -> Draft:
        draft: Draft = {}
        # The table has each trait before those that modify it.
        for key, trait in TRAITS[POD].items():
            is_barred = key in without or (key == "elsewhere" and "device_claims" in keys)
            if key in keys and not is_barred and (value := aim.value(key, draft)) != trait.default:
                draft[key] = value
        return draft
