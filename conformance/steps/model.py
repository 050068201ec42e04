"""Defines a step, checks that it is valid after the earlier steps, and describes it in a sentence."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.base.errors import UsageError, did_you_mean
from conformance.steps import traits as table
from conformance.steps.traits import TRAITS, Trait, Traits, kind_of

CREATE, UPDATE, DELETE, FORCE_DELETE = "create", "update", "delete", "force_delete"
RELEASE, REJECT = "release", "reject"
ASK, SCORE, PLACE = "ask", "score", "place"
QUESTIONS = {ASK: "Ask about {}", SCORE: "Ask for the scores of {}", PLACE: "Let the scheduler place {}"}
"""The sentence for each verb that asks the scheduler about a test pod. Such steps come after all others."""
_NOT_OF_QUESTIONS = ("on", "gated", "finalizer", "ephemeral", "gang")
NOT_ASKED = {
    ASK: _NOT_OF_QUESTIONS,
    # A pod that is scored reaches PreBind, which would write to its claims.
    SCORE: (*_NOT_OF_QUESTIONS, "claims", "device_claims"),
    PLACE: _NOT_OF_QUESTIONS,
}
PROTECTED = (table.POD, table.CLAIM, table.VOLUME, table.ATTACHMENT)
"""After a graceful deletion, an object of these kinds may stay terminating."""

# No controller would empty the namespace, and a pod whose device claim or gang is missing is never tried.
_DELETABLE = [kind for kind in TRAITS if kind not in (table.NAMESPACE, table.DEVICE_CLAIM, table.GANG)]
_NUMBERED = [kind for kind in TRAITS if kind not in table.SINGLE]
_NAME = re.compile(rf"(?:{'|'.join(_NUMBERED)})-[0-9]{{1,3}}|{'|'.join(table.SINGLE)}")


@dataclass(frozen=True)
class Verb:
    """A kind of step that takes only a name. `StepRunner` carries it out, and has a method of that name."""

    sentence: str
    is_worth_trying: Callable[["Inventory", str], bool]
    """Says whether a search should try this verb on the object of this name."""
    kinds: Sequence[str]


def _is_held_claim(inventory: "Inventory", name: str) -> bool:
    return bool(inventory.present.get(table.CLASS, {}).get("provisioner") == table.HOLDS)


PLAIN_VERBS = {
    DELETE: Verb("Delete {}.", lambda inventory, name: name not in inventory.deleted, _DELETABLE),
    FORCE_DELETE: Verb("Force-delete {}.", lambda _, name: kind_of(name) in PROTECTED, _DELETABLE),
    RELEASE: Verb("Let the provisioner serve {}.", _is_held_claim, [table.CLAIM]),
    REJECT: Verb("Let the provisioner reject the node of {}.", _is_held_claim, [table.CLAIM]),
}
VERBS = (CREATE, UPDATE, *PLAIN_VERBS, *QUESTIONS)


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

    @property
    def is_question(self) -> bool:
        return self.verb in QUESTIONS

    @property
    def describes_object(self) -> bool:
        return self.verb == CREATE or self.is_question


Steps = tuple[Step, ...]


class Inventory:
    """Tracks the objects that steps have created and their fields, and refuses a step that is not valid."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.present: dict[str, dict[str, Any]] = {}
        self.deleted: set[str] = set()
        """The objects that were deleted gracefully, and so may still be terminating."""
        self.questions: dict[str, Step] = {}
        for step in steps:
            self.apply(step)

    def of_kind(self, kind: str) -> list[str]:
        return [name for name in self.present if kind_of(name) == kind]

    def apply(self, step: Step) -> None:
        _check_form(step)
        name = step.name
        if lacking := self.lacks(step):
            raise UsageError(f"There is no {lacking} for {name}. Create it first.")
        if step.is_question:
            if name in self.present or name in self.questions:
                raise UsageError(f"There is a {name} already. Give the test pod another number.")
            if self.questions and next(reversed(self.questions.values())).verb == PLACE:
                raise UsageError(f"{name} follows a `{PLACE}`, which changes the cluster. Put that last.")
            self.questions[name] = step
        elif self.questions:
            raise UsageError(f"A step about {name} follows ask, score or place. Put those steps last.")
        elif step.verb == CREATE:
            if name in self.present:
                raise UsageError(f"{name} is created twice. Force-delete it first, or take another number.")
            self.present[name] = table.completed(name, step.traits)
        elif name not in self.present:
            raise UsageError(f"There is no {name} to {step.verb.replace('_', '-')}. Create it first.")
        elif step.verb == UPDATE:
            ((key, value),) = step.items
            if not table.can_change(name, key, old := self.present[name][key], value):
                raise UsageError(
                    f"{key} of {name} cannot change from {old!r} to {value!r}. Create a new one."
                )
            self.present[name][key] = value
        elif step.verb == DELETE and kind_of(name) in PROTECTED:
            self.deleted.add(name)
        elif step.verb in (DELETE, FORCE_DELETE):
            del self.present[name]
            self.deleted.discard(name)

    def lacks(self, step: Step) -> str | None:
        """Return an object that the step needs and that does not exist, if there is one."""
        traits = step.traits
        needed = [*traits.get("device_claims", ()), *filter(None, [traits.get("gang")])]
        if traits.get("elsewhere"):
            needed = [table.NAMESPACE, *(f"{each} in the second namespace" for each in needed)]
        return next((each for each in needed if each not in self.present), None)


def valid_steps(steps: Iterable[Step]) -> Steps:
    """Leave out each step that is not valid after the earlier ones, such as an update of a missing pod."""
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
    known = TRAITS[kind_of(step.name)]

    def phrase(key: str, value: Any) -> str:
        if value is None:
            return f"with no {key}"
        return known[key].phrase.format(" and ".join(value) if known[key].is_list else value)

    name = f"the {step.name}" if step.name in table.SINGLE else step.name
    if step.describes_object:
        phrases = (phrase(key, value) for key, value in step.items if value != known[key].default)
        return ", ".join([QUESTIONS.get(step.verb, "Create {}").format(name), *phrases]) + "."
    if step.verb == UPDATE:
        ((key, value),) = step.items
        if table.is_unset(value):
            return f"Update {name}: no longer {phrase(key, before[key])}."
        return f"Update {name}: now {phrase(key, value)}."
    if step.verb == DELETE and kind_of(step.name) == table.POD:
        return f"Delete {name} gracefully, and let no kubelet finish that."
    return PLAIN_VERBS[step.verb].sentence.format(name)


def _check_form(step: Step) -> None:
    if not isinstance(step.name, str) or not _NAME.fullmatch(step.name):
        examples = [*(f"{kind}-1" for kind in _NUMBERED), *table.SINGLE]
        raise UsageError(f"{step.name!r} is not a name. Write one like {', '.join(examples)}.")
    kind = kind_of(step.name)
    if (verb := PLAIN_VERBS.get(step.verb)) and kind not in verb.kinds:
        raise UsageError(f"No step can {step.verb} {step.name}. Name a {' or '.join(verb.kinds)}.")
    if step.verb == UPDATE and len(step.items) != 1:
        raise UsageError(f"An update changes one field, not {len(step.items)}. Write a step for each.")
    if step.is_question and kind != table.POD:
        raise UsageError(f"No step can {step.verb} {step.name}. Name a pod.")
    if step.verb in PLAIN_VERBS and step.items:
        raise UsageError(f"{step.verb} takes no traits. Leave out {step.items[0][0]}.")
    for key, value in step.items:
        if key not in TRAITS[kind]:
            raise UsageError(f"A {kind} has no trait {key!r}.{did_you_mean(key, TRAITS[kind])}")
        if key in NOT_ASKED.get(step.verb, ()):
            raise UsageError(f"`{step.verb}` takes no {key}. Leave it out.")
        if step.describes_object and not TRAITS[kind][key].at_creation:
            raise UsageError(f"A {kind} cannot be created with {key}. Set that in an update.")
        _check_value(f"{key} of {step.name}", TRAITS[kind][key], value)
    for key in table.REQUIRED.get(kind, ()):
        if step.verb == CREATE and not step.traits.get(key):
            raise UsageError(f"{step.name} cannot be created without `{key}`. Add it to the step.")


def _check_value(what: str, trait: Trait, value: Any) -> None:
    def is_allowed(each: object) -> bool:
        if type(each) is int and 1 <= each <= trait.most:
            return True
        if not trait.names:
            return any(each == allowed and type(each) is type(allowed) for allowed in trait.values)
        if isinstance(each, str):
            return bool(_NAME.fullmatch(each)) and kind_of(each) == trait.names
        return each is None and not trait.is_list

    values = value if isinstance(value, tuple) else (value,)
    if isinstance(value, tuple) != trait.is_list or not all(map(is_allowed, values)):
        choices = f"names like {trait.names}-1" if trait.names else ", ".join(map(repr, trait.values))
        form = "a list from" if trait.is_list else "one of"
        numbers = f", or a number from 1 to {trait.most}" if trait.most else ""
        raise UsageError(f"{what} is {value!r}. Give {form}: {choices}{numbers}.")
    if len(set(values)) < len(values):
        raise UsageError(f"{what} has a value twice. Keep one.")
