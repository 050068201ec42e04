"""Generates cases that create nodes, bound pods and volumes (a world), change them, and then ask questions.

A question is a test pod that shows where the scheduler would place it. No step depends on a tie or a race,
so the same steps always give the same objects.
"""

from collections.abc import Callable, Iterator, Mapping
from random import Random
from typing import Any

from conformance.base.versions import Version
from conformance.explore.changes import creation, drawn, possible_changes, traits_of, varied
from conformance.steps import traits as table
from conformance.steps.model import ASK, CREATE, NOT_ASKED, PLACE, SCORE, Inventory, Step, Steps
from conformance.steps.traits import CLAIM, CLASS, NODE, POD, VOLUME, kind_of

_ASKED, _SCORED = 130, 30
_FIRST_QUESTION = 100
# The probability of each pod field that restricts nothing by itself, and so is added to the constraints.
_COMMON = {"labels": 0.75, "revision": 0.5, "elsewhere": 0.2, "priority": 0.25}
_PREFERENCES = ("preferred_nodes", "prefers", "avoids", "soft_spread")
# For each kind, in order of creation: the probability that a case has any such object, and the most it has.
_STORAGE = {
    CLASS: (0.9, 1),
    table.CAPACITY: (0.5, 2),
    VOLUME: (0.9, 4),
    CLAIM: (1, 4),
    table.ATTACHMENT: (0.4, 2),
}
_DEVICES = {table.SLICE: (1, 3), table.DEVICE_CLAIM: (1, 3)}

IsSpent = Callable[[Steps, Step], bool]
"""Says whether asking about this test pod, after these steps, could only repeat an earlier finding."""


def question_cases(seed: int, release: Version, most_changes: int, is_spent: IsSpent) -> Iterator[Steps]:
    random = Random(seed)
    while True:
        world = _World(random, release)
        world.build()
        for _ in range(random.randint(most_changes // 3, most_changes)):
            world.change()
        steps = tuple(world.steps)
        yield (*steps, *(each for each in world.questions() if not is_spent(steps, each)))


class _World:
    def __init__(self, random: Random, release: Version) -> None:
        self._random, self._release = random, release
        self._inventory = Inventory()
        self.steps: list[Step] = []
        self._traits = traits_of(POD, release)
        self._rules = [
            key
            for key, trait in self._traits.items()
            if trait.at_creation and not trait.of and key not in (*_COMMON, "on", "gated", "finalizer")
        ]
        # Most pods draw their constraints from the same few, so that they get in each other's way.
        self._favourite_rules = random.sample(self._rules, 5)

    def build(self) -> None:
        random = self._random
        self._add_some({table.NAMESPACE: (0.7, 1)})
        has_storage = random.random() < 0.7
        for number in range(1, random.randint(3, 5) + 1):
            node = creation(NODE, self._inventory, random, self._release)
            own = {"zone": random.choice(("a", "a", "b", "b", None)), "cpu": random.choice((3, 4, 4, 8))}
            if "widgets" in self._favourite_rules:
                own["widgets"] = random.choice(table.SIZES)
            if has_storage:
                own["volume_limit"] = random.choice((None, 1, 1, 2))
            self._add(Step.of(CREATE, f"{NODE}-{number}", **(node.traits if node else {}) | own))
        if has_storage:
            # A case has only one CSIDriver, so its fields are set more often than those of a pod.
            switches = {"tracking": random.random() < 0.6, "attaches": random.random() < 0.2}
            if random.random() < 0.85:
                self._add(Step.of(CREATE, table.DRIVER, **{key: True for key in switches if switches[key]}))
            self._add_some(_STORAGE)
            self._favourite_rules += ["claims"] * 4
        if random.random() < 0.25 and traits_of(table.SLICE, self._release):
            self._add_some(_DEVICES)
            self._favourite_rules += ["device_claims"] * 3
        for _ in range(random.randint(5, 9)):
            self._add(self._bound_pod())
        self._add_some({table.BUDGET: (0.5, 2)})

    def change(self) -> None:
        changes = possible_changes(self._inventory, self._random, self._release)
        by_kind: dict[str, list[Step]] = {POD: [self._bound_pod() for _ in range(5)]}
        for each in changes:
            if (each.verb, kind_of(each.name)) != (CREATE, POD):
                by_kind.setdefault(kind_of(each.name), []).append(each)
        # Kinds with many objects change more often, but not in proportion.
        groups = list(by_kind.values())
        (group,) = self._random.choices(groups, [len(each) ** 0.5 for each in groups])
        self._add(self._random.choice(group))

    def questions(self) -> Iterator[Step]:
        random = self._random
        verbs = [*[ASK] * _ASKED, *[SCORE] * _SCORED, PLACE]
        for number, verb in enumerate(verbs, _FIRST_QUESTION):
            if verb == SCORE:
                # Scoring needs several feasible nodes, so the pod has few constraints and often a preference.
                preference = random.choice(_PREFERENCES)
                added = [preference] if random.random() < 0.7 else []
                traits = self._requests() | self._pod(self._draw_rules(0, 0, 1, 2) + added, NOT_ASKED[verb])
            else:
                traits = self._pod(self._draw_rules(1, 1, 2, 2, 3), NOT_ASKED[verb])
            # Placing a pod tells more than asking about it only if it binds claims or preempts.
            if verb == PLACE and self._inventory.of_kind(CLAIM) and random.random() < 0.6:
                traits = {"claims": drawn(self._traits["claims"], self._inventory, random)}
            elif verb == PLACE:
                traits |= {"priority": 2, "cpu": random.choice((3, 4))}
            yield Step.of(verb, f"{POD}-{number}", **traits)

    def _draw_rules(self, *counts: int) -> list[str]:
        random = self._random
        return [
            random.choice(self._favourite_rules if random.random() < 0.7 else self._rules)
            for _ in range(random.choice(counts))
        ]

    def _requests(self) -> dict[str, Any]:
        """Return random requests for CPU and memory, on which several scores depend."""
        amounts, random = {"cpu": (1, 2), "memory": (1, 2, 4, 8)}, self._random
        return {key: random.choice(each) for key, each in amounts.items() if random.random() < 0.4}

    def _bound_pod(self) -> Step:
        name = f"{POD}-{1 + sum(each.verb == CREATE and kind_of(each.name) == POD for each in self.steps)}"
        traits = self._pod(self._draw_rules(0, 1, 1, 2), ())
        traits = self._requests() | traits
        node = self._random.choice(self._inventory.of_kind(NODE) or [f"{NODE}-1"])
        return Step.of(CREATE, name, on=node, **traits)

    def _pod(self, rules: list[str], without: tuple[str, ...]) -> dict[str, Any]:
        random = self._random
        keys = [key for key, chance in _COMMON.items() if random.random() < chance] + rules
        if table.NAMESPACE not in self._inventory.present or "device_claims" in keys:
            without = (*without, "elsewhere")
        keys = [key for key in keys if key not in without]
        traits = {key: drawn(self._traits[key], self._inventory, random) for key in keys}
        return varied(POD, {key: each for key, each in traits.items() if each}, self._inventory, random, 0.35)

    def _add_some(self, kinds: Mapping[str, tuple[float, int]]) -> None:
        for kind, (chance, most) in kinds.items():
            for _ in range(self._random.randint(1, most) if self._random.random() < chance else 0):
                if step := creation(kind, self._inventory, self._random, self._release):
                    self._add(step)

    def _add(self, step: Step) -> None:
        if not self._is_race(step):
            self._inventory.apply(step)
            self.steps.append(step)

    def _is_race(self, step: Step) -> bool:
        """Return whether the step would have more than one correct outcome."""
        kind, traits, inventory = kind_of(step.name), step.traits, self._inventory
        earlier = [each.traits for each in self.steps]
        # The provisioner could retry, at any time, a claim that it delays or refuses.
        of_class = inventory.present.get(CLASS, {}) | (traits if kind == CLASS else {})
        if of_class.get("provisioner") == table.HOLDS or (of_class.get("immediate") and of_class.get("zone")):
            return True
        if of_class.get("provisioner") == table.SERVES and traits.get("selector"):
            return True
        claims = len(inventory.of_kind(CLAIM)) + sum(each.get("ephemeral", 0) for each in earlier)
        if kind in (VOLUME, CLASS) and claims:
            # Claims would compete for one volume, or an existing volume would race with the provisioner.
            is_contested = "reserved" in traits or (claims > 1 and bool(traits))
            return step.verb == CREATE or kind == CLASS or is_contested
        if not any(each.get("attaches") for each in (*earlier, traits)):
            return False
        if kind == table.ATTACHMENT or inventory.of_kind(table.ATTACHMENT):
            # The attach/detach controller would treat the attachments that steps make as its own.
            return True
        used = {claim for each in earlier for claim in each.get("claims", ())}
        # Of two nodes that wait for a volume, either may get it.
        return bool(used & set(traits.get("claims", ())) or (kind == table.DRIVER and inventory.of_kind(POD)))
