"""Generates random steps that create, update or delete objects, from the fields (traits) in `TRAITS`."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, count
from random import Random
from typing import Any

from conformance.base.versions import Version
from conformance.explore.reach import Reach
from conformance.steps import model
from conformance.steps import traits as table
from conformance.steps.model import Inventory, Step
from conformance.steps.traits import TRAITS, Trait, kind_of

_TRAIT_IS_SET = 0.25
_TRAITS_SET = 2.2
"""How many fields (traits) are set on a new object on average, if its kind has many."""


def possible_changes(inventory: Inventory, random: Random, reach: Reach) -> Iterator[Step]:
    """Yield one step for each change that this release's API allows, with random values."""
    for name, traits in inventory.present.items():
        kind = kind_of(name)
        for key, trait in traits_of(kind, reach).items():
            values = _values_of(trait, inventory)
            values = [each for each in values if table.can_change(name, key, traits[key], each)]
            modifies_nothing = trait.of and not any(traits[each] for each in trait.of)
            # A nomination or a toleration has no effect on a bound pod.
            is_too_late = key in ("nominee", "tolerant") and traits.get("on")
            if values and not (modifies_nothing or is_too_late):
                yield Step.of(model.UPDATE, name, **{key: random.choice(values)})
        for word, verb in model.PLAIN_VERBS.items():
            if kind in verb.kinds and verb.is_worth_trying(inventory, name):
                yield Step(word, name)
    yield from filter(None, (creation(kind, inventory, random, reach) for kind in TRAITS))


@cache
def traits_of(kind: str, reach: Reach) -> dict[str, Trait]:
    """Return the fields (traits) of this kind that the release's API has, or none if it lacks the kind."""
    if kind == table.GANG and not reach.has_gangs:
        return {}
    return {
        key: trait
        for key, trait in TRAITS[kind].items()
        if not (since := trait.since or table.SINCE.get(kind)) or reach.release.at_least(Version.parse(since))
        if key not in reach.dropped
    }


def _values_of(trait: Trait, inventory: Inventory) -> list[Any]:
    values = inventory.of_kind(trait.names) if trait.names else list(trait.values)
    if trait.is_list:
        return [*[()] * len(values), *((each,) for each in values), tuple(values)]
    return [None, *values] if trait.names else values


def drawn(trait: Trait, inventory: Inventory, random: Random) -> Any:
    """Return a random value of the trait that is not its default, if there is one."""
    values = inventory.of_kind(trait.names) if trait.names else list(trait.values)
    values = [each for each in values if each != trait.default]
    # No node is in a rack, so a term about racks usually makes a pod fit nowhere, which tells little.
    if trait.values is table.TERMS and random.random() > 0.15:
        values = [each for each in values if not each.endswith("rack")]
    if not values:
        return trait.default
    if trait.is_list:
        return tuple(random.sample(values, min(random.choice((1, 1, 2, 2, 3)), len(values))))
    if trait.default == 0:
        # Prefer small amounts: a pod with large requests fits on no node, which tests little.
        return min(random.choices(values, k=2))
    return random.choice(values)


def varied(
    kind: str, traits: table.Traits, inventory: Inventory, random: Random, chance: float
) -> dict[str, Any]:
    """Return `traits`, and add each trait that modifies one of them with the probability `chance`."""
    variations = {
        key: drawn(trait, inventory, random)
        for key, trait in TRAITS[kind].items()
        if trait.at_creation and any(map(traits.get, trait.of)) and random.random() < chance
    }
    return {**variations, **traits}


def creation(kind: str, inventory: Inventory, random: Random, reach: Reach) -> Step | None:
    # Prefer a name that another object already refers to, but that does not exist yet.
    names = chain(_named_by_others(kind, inventory), (f"{kind}-{number}" for number in count(1)))
    name = kind if kind in table.SINGLE else next(each for each in names if each not in inventory.present)
    required, known = table.REQUIRED.get(kind, ()), traits_of(kind, reach)
    traits = {}
    for key, trait in known.items():
        # A pod's node and labels affect other pods too, so they are set more often.
        chance = 0.8 if key in ("on", "labels") else min(_TRAIT_IS_SET, _TRAITS_SET / len(known))
        is_set = trait.at_creation and not trait.of and (key in required or random.random() < chance)
        if is_set and (value := drawn(trait, inventory, random)) != trait.default:
            traits[key] = value
    if "on" in traits:
        traits.pop("gated", None)
    step = Step.of(model.CREATE, name, **varied(kind, traits, inventory, random, _TRAIT_IS_SET))
    is_possible = known and name not in inventory.present and traits.keys() >= set(required)
    return step if is_possible and not inventory.lacks(step) else None


def _named_by_others(kind: str, inventory: Inventory) -> Iterator[str]:
    for name, traits in inventory.present.items():
        for key, trait in TRAITS[kind_of(name)].items():
            if trait.names == kind and traits[key]:
                yield from traits[key] if trait.is_list else [traits[key]]
