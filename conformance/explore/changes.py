"""Every change that can be made to a world, by the table of traits."""

from collections.abc import Iterator
from itertools import count
from random import Random
from typing import Any

from conformance.steps import model
from conformance.steps import traits as table
from conformance.steps.model import Inventory, Step
from conformance.steps.traits import TRAITS, Trait, kind_of

_TRAIT_IS_SET = 0.25


def possible_changes(inventory: Inventory, random: Random) -> Iterator[Step]:
    """One of each form, with values drawn at random."""
    for name, traits in inventory.present.items():
        kind = kind_of(name)
        for key, trait in TRAITS[kind].items():
            values = [
                each for each in _values(trait, inventory) if table.can_change(name, key, traits[key], each)
            ]
            if values and _applies(key, traits):
                yield Step.of(model.UPDATE, name, **{key: random.choice(values)})
        for word, verb in model.PLAIN_VERBS.items():
            if kind in verb.kinds and verb.is_worth_trying(inventory, name):
                yield Step(word, name)
    yield from filter(None, (_creation(kind, inventory, random) for kind in TRAITS))


def _applies(key: str, traits: table.Traits) -> bool:
    """A pod that was created on a node cannot be nominated, and has no use for a toleration."""
    return not (key in ("nominee", "tolerant") and traits["on"])


def _values(trait: Trait, inventory: Inventory) -> list[Any]:
    values = inventory.of_kind(trait.names) if trait.names else list(trait.values)
    if trait.is_list:
        return [*[()] * len(values), *((each,) for each in values), tuple(values)]
    return [None, *values] if trait.names else values


def _creation(kind: str, inventory: Inventory, random: Random) -> Step | None:
    if kind in table.SINGLE:
        name = kind
    else:
        unused = (f"{kind}-{number}" for number in count(1) if f"{kind}-{number}" not in inventory.present)
        name = next((each for each in _awaited(inventory) if kind_of(each) == kind), None) or next(unused)
    required = table.REQUIRED.get(kind, ())
    traits = {}
    for key, trait in TRAITS[kind].items():
        values = [each for each in _values(trait, inventory) if each != trait.default]
        # Most traits of a pod matter only to that pod itself. These two matter to others.
        chance = 0.8 if key in ("on", "labels") else _TRAIT_IS_SET / (3 if kind == table.POD else 1)
        if values and trait.at_creation and (key in required or random.random() < chance):
            traits[key] = random.choice([each for each in values if key != "spread" or len(each) == 1])
    if "on" in traits:
        traits.pop("gated", None)
    if name in inventory.present or not traits.keys() >= set(required):
        return None
    return Step.of(model.CREATE, name, **traits)


def _awaited(inventory: Inventory) -> Iterator[str]:
    """Objects that are named and do not exist."""
    for name, traits in inventory.present.items():
        for key, trait in TRAITS[kind_of(name)].items():
            named = traits[key] if trait.is_list else (traits[key],)
            yield from (each for each in named if trait.names and each and each not in inventory.present)
