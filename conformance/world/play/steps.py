"""A step, whether it makes sense after those before it, and what it is in words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from conformance.base.errors import UsageError, did_you_mean
from conformance.world.play import things
from conformance.world.play.things import TRAITS, Trait, Traits, kind_of

CREATE, UPDATE, DELETE, FORCE_DELETE = "create", "update", "delete", "force_delete"
RELEASE, REJECT = "release", "reject"
VERBS = (CREATE, UPDATE, DELETE, FORCE_DELETE, RELEASE, REJECT)
PROTECTED = (things.POD, things.CLAIM, things.VOLUME, things.ATTACHMENT)
"""A graceful deletion may leave these terminating."""

_NUMBERED = [kind for kind in TRAITS if kind not in things.SINGLE]
_NAME = re.compile(rf"(?:{'|'.join(_NUMBERED)})-[0-9]{{1,3}}|{'|'.join(things.SINGLE)}")
_SENTENCES = {
    DELETE: "Delete {}.",
    FORCE_DELETE: "Force-delete {}.",
    RELEASE: "Let the provisioner serve {}.",
    REJECT: "Let the provisioner reject the node of {}.",
}


@dataclass(frozen=True)
class Step:
    verb: str
    name: str
    items: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, verb: str, name: str, /, **traits: Any) -> "Step":
        items = ((key, tuple(value) if isinstance(value, list) else value) for key, value in traits.items())
        return cls(verb, name, tuple(items))

    @property
    def traits(self) -> dict[str, Any]:
        return dict(self.items)


Steps = tuple[Step, ...]


class Inventory:
    """The things that steps have made, as the steps have left them. It refuses a step that makes no sense."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.present: dict[str, dict[str, Any]] = {}
        self.deleted: set[str] = set()
        """Those that may linger, since their deletion was graceful."""
        for step in steps:
            self.apply(step)

    def of_kind(self, kind: str) -> list[str]:
        return [name for name in self.present if kind_of(name) == kind]

    def apply(self, step: Step) -> None:
        _check_form(step)
        name = step.name
        if step.verb == CREATE:
            if name in self.present:
                raise UsageError(f"{name} is created twice. Force-delete it first, or take another number.")
            self.present[name] = things.completed(name, step.traits)
        elif name not in self.present:
            raise UsageError(f"There is no {name} to {step.verb.replace('_', '-')}. Create it first.")
        elif step.verb == UPDATE:
            ((key, value),) = step.items
            if not things.can_change(name, key, old := self.present[name][key], value):
                raise UsageError(
                    f"{key} of {name} cannot change from {old!r} to {value!r}. Create a new one."
                )
            self.present[name][key] = value
        elif step.verb == DELETE and kind_of(name) in PROTECTED:
            self.deleted.add(name)
        elif step.verb in (DELETE, FORCE_DELETE):
            del self.present[name]
            self.deleted.discard(name)


def without_senseless(steps: Iterable[Step]) -> Steps:
    inventory, kept = Inventory(), []
    for step in steps:
        try:
            inventory.apply(step)
        except UsageError:
            continue
        kept.append(step)
    return tuple(kept)


def in_words(steps: Iterable[Step]) -> Iterator[str]:
    inventory = Inventory()
    for step in steps:
        yield sentence(step, inventory.present.get(step.name, {}))
        inventory.apply(step)


def sentence(step: Step, before: Traits) -> str:
    table = TRAITS[kind_of(step.name)]
    name = f"the {step.name}" if step.name in things.SINGLE else step.name
    if step.verb == CREATE:
        phrases = (
            _phrase(key, table[key], value) for key, value in step.items if value != table[key].default
        )
        return ", ".join([f"Create {name}", *phrases]) + "."
    if step.verb == UPDATE:
        ((key, value),) = step.items
        if value is None or value is False or value == ():
            return f"Update {name}: no longer {_phrase(key, table[key], before[key])}."
        return f"Update {name}: now {_phrase(key, table[key], value)}."
    if step.verb == DELETE and kind_of(step.name) == things.POD:
        return f"Delete {name} gracefully, and let no kubelet finish that."
    return _SENTENCES[step.verb].format(name)


def _phrase(key: str, trait: Trait, value: Any) -> str:
    return (
        f"with no {key}"
        if value is None
        else trait.phrase.format(" and ".join(value) if trait.is_list else value)
    )


def _check_form(step: Step) -> None:
    if not isinstance(step.name, str) or not _NAME.fullmatch(step.name):
        examples = [*(f"{kind}-1" for kind in _NUMBERED), *things.SINGLE]
        raise UsageError(f"{step.name!r} is not a name. Write one like {', '.join(examples)}.")
    kind = kind_of(step.name)
    if step.verb in (RELEASE, REJECT) and kind != things.CLAIM:
        raise UsageError(f"The provisioner cannot {step.verb} {step.name}. Name a claim.")
    if step.verb == UPDATE and len(step.items) != 1:
        raise UsageError(f"An update changes one trait, not {len(step.items)}. Write a step for each.")
    if step.verb not in (CREATE, UPDATE) and step.items:
        raise UsageError(f"{step.verb} takes no traits. Leave out {step.items[0][0]}.")
    for key, value in step.items:
        if key not in TRAITS[kind]:
            raise UsageError(f"A {kind} has no trait {key!r}.{did_you_mean(key, TRAITS[kind])}")
        if step.verb == CREATE and not TRAITS[kind][key].at_creation:
            raise UsageError(f"A {kind} cannot be created with {key}. Set that in an update.")
        _check_value(f"{key} of {step.name}", TRAITS[kind][key], value)
    for key in things.REQUIRED.get(kind, ()) if step.verb == CREATE else ():
        if not step.traits.get(key):
            raise UsageError(f"{step.name} lacks {key}. Name one.")


def _check_value(what: str, trait: Trait, value: Any) -> None:
    def is_allowed(each: object) -> bool:
        if not trait.names:
            return any(each == allowed and type(each) is type(allowed) for allowed in trait.values)
        if isinstance(each, str):
            return bool(_NAME.fullmatch(each)) and kind_of(each) == trait.names
        return each is None and not trait.is_list

    values = value if isinstance(value, tuple) else (value,)
    if isinstance(value, tuple) != trait.is_list or not all(map(is_allowed, values)):
        choices = f"names like {trait.names}-1" if trait.names else ", ".join(map(repr, trait.values))
        raise UsageError(
            f"{what} is {value!r}. Give {'a list from' if trait.is_list else 'one of'}: {choices}."
        )
    if len(set(values)) < len(values):
        raise UsageError(f"{what} has a value twice. Keep one.")
