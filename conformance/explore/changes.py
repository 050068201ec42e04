"""Generates the steps that could change a world, from the table of traits."""

from collections.abc import Iterator
from functools import cache
from itertools import count
from random import Random
from typing import Any

from conformance.base.versions import Version
from conformance.steps import model
from conformance.steps import traits as table
from conformance.steps.model import Inventory, Step
from conformance.steps.traits import TRAITS, Trait, kind_of

_TRAIT_IS_SET = 0.25
_TRAITS_SET = 2.2
"""How many traits a new object gets on average, if its kind has many."""


def possible_changes(inventory: Inventory, random: Random, release: Version) -> Iterator[Step]:
    """Yield one step for each change that this release's API allows, with random values."""
    for name, traits in inventory.present.items():
        kind = kind_of(name)
        for key, trait in traits_of(kind, release).items():
            values = [
                each for each in values_of(trait, inventory) if table.can_change(name, key, traits[key], each)
            ]
            if values and _applies(key, trait, traits):
                yield Step.of(model.UPDATE, name, **{key: random.choice(values)})
        for word, verb in model.PLAIN_VERBS.items():
            if kind in verb.kinds and verb.is_worth_trying(inventory, name):
                yield Step(word, name)
    yield from filter(None, (creation(kind, inventory, random, release) for kind in TRAITS))


@cache
def traits_of(kind: str, release: Version) -> dict[str, Trait]:
    """Return the traits of this kind that the release has. There are none if it lacks the kind."""

    def has(since: str) -> bool:
        return not since or release.at_least(Version.parse(since))

    return {key: each for key, each in TRAITS[kind].items() if has(each.since or table.SINCE.get(kind, ""))}


def _applies(key: str, trait: Trait, traits: table.Traits) -> bool:
    """Return whether the trait would have an effect. A nomination or a toleration has none on a bound pod."""
    is_idle = trait.of and not any(traits[each] for each in trait.of)
    return not (is_idle or (key in ("nominee", "tolerant") and traits["on"]))


def values_of(trait: Trait, inventory: Inventory) -> list[Any]:
    values = inventory.of_kind(trait.names) if trait.names else list(trait.values)
    if trait.is_list:
        return [*[()] * len(values), *((each,) for each in values), tuple(values)]
    return [None, *values] if trait.names else values


def drawn(trait: Trait, inventory: Inventory, random: Random) -> Any:
    """Return a random value of the trait that is not its default, if there is one."""
    values = (
        inventory.of_kind(trait.names) if trait.names else [e for e in trait.values if e != trait.default]
    )
    # No node is in a rack, so a term about racks usually makes a pod fit nowhere, which tells little.
    if trait.values is table.TERMS and random.random() > 0.15:
        values = [each for each in values if not each.endswith("rack")]
    if not values:
        return trait.default
    if trait.is_list:
        return tuple(random.sample(values, min(random.choice((1, 1, 2)), len(values))))
    if trait.default == 0:
        # Large amounts fit nowhere, which tells little.
        return min(random.choices(values, k=2))
    return random.choice(values)


def varied(
    kind: str, traits: table.Traits, inventory: Inventory, random: Random, chance: float
) -> dict[str, Any]:
    """Return the traits, and with this chance each further trait that modifies one of them."""
    variations = {
        key: drawn(trait, inventory, random)
        for key, trait in TRAITS[kind].items()
        if trait.at_creation and any(map(traits.get, trait.of)) and random.random() < chance
    }
    return {**variations, **traits}


def creation(kind: str, inventory: Inventory, random: Random, release: Version) -> Step | None:
    if kind in table.SINGLE:
        name = kind
    else:
        unused = (f"{kind}-{number}" for number in count(1) if f"{kind}-{number}" not in inventory.present)
        name = next((each for each in _missing_objects(inventory) if kind_of(each) == kind), None) or next(
            unused
        )
    required, known = table.REQUIRED.get(kind, ()), traits_of(kind, release)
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


def _missing_objects(inventory: Inventory) -> Iterator[str]:
    """Yield the objects that other objects name, and that do not exist."""
    for name, traits in inventory.present.items():
        for key, trait in TRAITS[kind_of(name)].items():
            named = traits[key] if trait.is_list else (traits[key],)
            yield from (each for each in named if trait.names and each and each not in inventory.present)
