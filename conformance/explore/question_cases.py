"""Generates cases that create nodes, bound pods and volumes (a world), change them, and then ask questions.

No step depends on a tie or a race, so the same steps always give the same objects.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from conformance.explore.aiming import near
from conformance.explore.changes import creation, drawn, possible_changes, traits_of, varied
from conformance.explore.pairs import DecidingPairs
from conformance.explore.questioning import COMMON, Questioner
from conformance.explore.reach import Reach
from conformance.steps import traits as table
from conformance.steps.model import CREATE, UPDATE, Inventory, Step, Steps
from conformance.steps.traits import CLAIM, CLASS, NODE, POD, TRAITS, VOLUME, kind_of

# For each kind, in order of creation: the probability that a case has any such object, and the most it has.
_STORAGE = {
    CLASS: (0.9, 1),
    table.CAPACITY: (0.5, 2),
    VOLUME: (0.9, 4),
    CLAIM: (1, 4),
    table.ATTACHMENT: (0.3, 2),
}
_DEVICES = {table.SLICE: (1, 3), table.DEVICE_CLAIM: (1, 3)}
# After a change of these kinds there is no controller to wait for.
_QUICK_TO_UPDATE = (NODE, POD, table.CAPACITY, table.BUDGET, table.NAMESPACE, table.SLICE, table.DRIVER)

Unspent = Callable[[Steps, Iterator[Step]], Iterator[Step]]
"""Leaves out the test pods that, after these steps, could only repeat an earlier finding."""


def question_cases(
    seed: int, reach: Reach, most_changes: int, pairs: DecidingPairs, unspent: Unspent
) -> Iterator[Steps]:
    # The questions depend on earlier answers, so they do not draw from the worlds' random numbers.
    random, questioner = Random(seed), Questioner(Random(seed), reach, pairs)
    while True:
        world = _World(random, replace(reach, has_gangs=False), questioner.rules)
        world.build()
        for _ in range(random.randint(most_changes // 3, most_changes)):
            world.change()
        world.aim_limits()
        steps = tuple(world.steps)
        yield (*steps, *unspent(steps, questioner.questions(world.inventory, world.favourites)))


class _World:
    def __init__(self, random: Random, reach: Reach, rules: Sequence[str]) -> None:
        self._random, self._reach, self._rules = random, reach, [*rules, "ephemeral"]
        self.inventory = Inventory()
        self.steps: list[Step] = []
        self._put_off: list[Step] = []
        # Most pods draw their constraints from the same few, so that they get in each other's way.
        self.favourites = [*random.sample(rules, 5), *(each for each in reach.focus if each in rules)]

    def build(self) -> None:
        random, focus = self._random, self._reach.focus
        if random.random() < 0.5:
            self._create(Step.of(CREATE, table.NAMESPACE, **({"red": True} if random.random() < 0.6 else {})))
        has_storage = random.random() < (0.2 if focus else 0.6) or "claims" in focus
        for number in range(1, random.randint(2, 4) + 1):
            node = creation(NODE, self.inventory, random, self._reach)
            own = {"zone": random.choice(("a", "a", "b", "b", None)), "cpu": random.choice((3, 4, 4, 8))}
            if "widgets" in self.favourites:
                own["widgets"] = random.choice(table.SIZES)
            if has_storage:
                own["volume_limit"] = random.choice((None, 1, 1, 2))
            self._create(Step.of(CREATE, f"{NODE}-{number}", **(node.traits if node else {}) | own))
        if has_storage:
            self._add_storage()
            self.favourites += ["claims"] * 4
        if (random.random() < 0.25 or "device_claims" in focus) and traits_of(table.SLICE, self._reach):
            self._add_some(_DEVICES)
            self.favourites += ["device_claims"] * 3
        unused = [name for name in self.inventory.of_kind(CLAIM) if self.inventory.present[name]["volume"]][
            :-1
        ]
        for _ in range(random.randint(3, 6)):
            pod = self._bound_pod()
            if unused and not pod.traits.get("elsewhere"):
                pod = Step.of(CREATE, pod.name, **pod.traits | {"claims": [unused.pop()]})
            self._create(pod)
            # A pod that would have raced for a volume was not created.
            can_resize = pod.name in self.inventory.present and "resized" in traits_of(POD, self._reach)
            if can_resize and pod.traits.get("cpu") and random.random() < 0.15:
                self._put_off.append(Step.of(UPDATE, pod.name, resized=near(pod.traits["cpu"], random)))
        self._attach_some()
        self._add_some({table.BUDGET: (0.5, 2)})
        for step in self._put_off:
            self._add(step)

    def change(self) -> None:
        changes = possible_changes(self.inventory, self._random, self._reach)
        by_kind: dict[str, list[Step]] = {POD: [self._bound_pod() for _ in range(5)]}
        for each in changes:
            if (each.verb, kind_of(each.name)) != (CREATE, POD):
                by_kind.setdefault(kind_of(each.name), []).append(each)
        # Kinds with many objects change more often, but not in proportion.
        groups = list(by_kind.values())
        (group,) = self._random.choices(groups, [len(each) ** 0.5 for each in groups])
        self._add(self._random.choice(group))

    def aim_limits(self) -> None:
        """Move some limits to, or next to, what the world's pods and claims take."""
        present = self.inventory.present
        pods, claims = ([present[name] for name in self.inventory.of_kind(kind)] for kind in (POD, CLAIM))
        for name in self.inventory.of_kind(NODE):
            residents = [pod for pod in pods if pod["on"] == name]
            self._aim(name, "pods", len(residents), 0.1)
            self._aim(name, "volume_limit", len({claim for pod in residents for claim in pod["claims"]}), 0.6)
        for name in self.inventory.of_kind(table.CAPACITY) if claims else ():
            self._aim(
                name, self._random.choice(("size", "maximum")), self._random.choice(claims)["size"], 0.5
            )
        for name in self.inventory.of_kind(table.BUDGET):
            self._aim(
                name, "min_available", sum(present[name]["label"] in pod["labels"] for pod in pods) - 1, 0.5
            )

    def _aim(self, name: str, key: str, taken: int, chance: float) -> None:
        value = near(taken, self._random)
        if taken > 0 and self._random.random() < chance and value != self.inventory.present[name][key]:
            self._add(Step.of(UPDATE, name, **{key: value}))

    def _add_storage(self) -> None:
        random = self._random
        # A case has only one CSIDriver, so its fields are set more often than those of a pod.
        switches = {"tracking": random.random() < 0.6, "attaches": random.random() < 0.06}
        if random.random() < 0.85:
            self._create(Step.of(CREATE, table.DRIVER, **{key: True for key in switches if switches[key]}))
        shapes = (self._add_any_storage, self._add_bound_claims, self._add_waiting_claims)
        (add,) = random.choices(shapes, (3, 4, 3))
        add()

    def _add_any_storage(self) -> None:
        self._add_some(_STORAGE)

    def _add_waiting_claims(self) -> None:
        """Capacity counts only for a claim that waits for its first consumer, as few random claims do."""
        self._create(Step.of(CREATE, CLASS))
        self._add_some({table.CAPACITY: (0.9, 2)})
        for number in (1, 2):
            self._create(Step.of(CREATE, f"{CLAIM}-{number}", size=self._random.choice(table.SIZES[1:])))

    def _add_bound_claims(self) -> None:
        """Give each volume a claim that binds to it, as few random claims do."""
        random = self._random
        self._add_some({kind: _STORAGE[kind] for kind in (CLASS, table.CAPACITY)})
        for _ in range(random.randint(2, 3)):
            if volume := creation(VOLUME, self.inventory, random, self._reach):
                self._add(volume if random.random() < 0.5 else Step(CREATE, volume.name))
        for name in self.inventory.of_kind(VOLUME):
            alike = {key: True for key in ("single_pod", "block") if self.inventory.present[name][key]}
            self._add(Step.of(CREATE, f"{CLAIM}-{table.number_of(name)}", volume=name, **alike))
        self._add_some({CLAIM: (0.5, 1)})

    def _attach_some(self) -> None:
        """Attach most of the volumes that the pods use, as in a running cluster."""
        present = self.inventory.present
        pods = (present[name] for name in self.inventory.of_kind(POD))
        used = {present[claim]["volume"]: pod["on"] for pod in pods for claim in pod["claims"]}
        for volume, node in used.items():
            if volume and self._random.random() < 0.7:
                name = f"{table.ATTACHMENT}-{len(self.inventory.of_kind(table.ATTACHMENT)) + 1}"
                self._add(Step.of(CREATE, name, volume=volume, node=node))

    def _bound_pod(self) -> Step:
        random, known = self._random, traits_of(POD, self._reach)
        name = f"{POD}-{1 + sum(each.verb == CREATE and kind_of(each.name) == POD for each in self.steps)}"
        keys = [key for key, chance in COMMON.items() if random.random() < chance]
        for _ in range(random.choice((1, 1, 2, 2))):
            keys.append(random.choice(self.favourites if random.random() < 0.7 else self._rules))
        amounts = {"cpu": (1, 2), "memory": (1, 2, 4, 8)}
        traits: dict[str, Any] = {
            key: random.choice(amounts[key]) for key in amounts if random.random() < 0.4
        }
        traits |= {key: value for key in keys if (value := drawn(known[key], self.inventory, random))}
        if table.NAMESPACE not in self.inventory.present or "device_claims" in traits:
            traits.pop("elsewhere", None)
        node = random.choice(self.inventory.of_kind(NODE) or [f"{NODE}-1"])
        return Step.of(CREATE, name, on=node, **varied(POD, traits, self.inventory, random, 0.35))

    def _add_some(self, kinds: Mapping[str, tuple[float, int]]) -> None:
        for kind, (chance, most) in kinds.items():
            for _ in range(self._random.randint(1, most) if self._random.random() < chance else 0):
                if step := creation(kind, self.inventory, self._random, self._reach):
                    self._create(step)

    def _create(self, step: Step) -> None:
        """Add the step. Now and then one of its traits is set by a later update instead."""
        kind, traits = kind_of(step.name), step.traits
        keys = [
            key for key in traits if table.can_change(step.name, key, TRAITS[kind][key].default, traits[key])
        ]
        keys = [key for key in keys if key not in ("on", "tolerant")]
        update = None
        if keys and kind in _QUICK_TO_UPDATE and self._random.random() < 0.15:
            key = self._random.choice(keys)
            update = Step.of(UPDATE, step.name, **{key: traits.pop(key)})
        if self._add(Step.of(CREATE, step.name, **traits)) and update:
            self._put_off.append(update)

    def _add(self, step: Step) -> bool:
        if self._is_race(step):
            return False
        self.inventory.apply(step)
        self.steps.append(step)
        return True

    def _is_race(self, step: Step) -> bool:
        """Return whether the step would have more than one correct outcome."""
        kind, traits, inventory = kind_of(step.name), step.traits, self.inventory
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
