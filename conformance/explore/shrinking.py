"""Shrinks a case by delta debugging. A cut removes one step or field.

A run mostly waits, so all cuts are tried in parallel, and those that keep the symptom are combined. A large
case would need too many runs for that, so whole kinds of object and sequences of steps are cut first.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from conformance.steps.asking import Difference
from conformance.steps.model import CREATE, Step, Steps, valid_steps
from conformance.steps.traits import (
    ATTACHMENT,
    BUDGET,
    CAPACITY,
    CLAIM,
    DEVICE_CLAIM,
    NAMESPACE,
    NODE,
    POD,
    SINGLE,
    SLICE,
    TRAITS,
    VOLUME,
    kind_of,
)

Judge = Callable[[Sequence[Steps]], list[bool]]
"""Says for each case whether it shows the symptom."""

_FEW_STEPS, _FEW_TRAITS = 16, 4
# Storage comes first, since its steps take longest.
_GROUPS: tuple[Callable[[Step], bool], ...] = (
    lambda step: kind_of(step.name) not in (NODE, POD, NAMESPACE, BUDGET),
    lambda step: kind_of(step.name) in (POD, BUDGET),
    lambda step: not step.describes_object,
)


class _Cut(NamedTuple):
    step: int
    trait: str | None = None
    element: str | None = None


def without_bystanders(steps: Steps, difference: Difference, judge: Judge) -> Steps:
    """Try to remove at once all that seems unrelated: bound pods, other nodes and unused objects."""

    _, part, here, there = difference
    bystanders: list[set[str]] = [set()]
    if part in ("nodes", "victims") and (disputed := set(here or ()) ^ set(there or ())):
        # One node that only one of the answers names is enough to show the difference.
        others = {step.name for step in steps if kind_of(step.name) == NODE} - {min(disputed)}
        bystanders.insert(
            0,
            others
            | {each.name for each in steps if each.traits.get("on", each.traits.get("node")) in others},
        )
    residents = {step.name for step in steps if kind_of(step.name) in (POD, BUDGET) and not step.is_question}
    bystanders[:0] = [bystanders[0] | residents]
    for names in bystanders:
        smaller = _tidied([step for step in steps if step.name not in names])
        if smaller != steps and judge([smaller])[0]:
            return smaller
    return steps


def _tidied(steps: Sequence[Step]) -> Steps:
    """Keep only the objects that pods may depend on, directly or through a claim."""
    of_pods = _reached(steps, [POD])
    kinds = {kind_of(step.name) for step in steps if step.name in of_pods}
    roots = [NODE, POD, BUDGET, NAMESPACE]
    if CLAIM in kinds or any(step.traits.get("ephemeral") or step.traits.get("disk") for step in steps):
        roots += (*SINGLE, CAPACITY, ATTACHMENT)
    used = _reached(steps, [*roots, SLICE] if DEVICE_CLAIM in kinds else roots)
    # A claim that names no volume may take any.
    if any(
        step.name in used
        and kind_of(step.name) == CLAIM
        and step.verb == CREATE
        and "volume" not in step.traits
        for step in steps
    ):
        used |= {step.name for step in steps if kind_of(step.name) == VOLUME}
    return valid_steps(step for step in steps if step.name in used)


def _reached(steps: Sequence[Step], kinds: Sequence[str]) -> set[object]:
    reached: set[object] = {step.name for step in steps if kind_of(step.name) in kinds}
    for _ in range(2):
        values = [value for step in steps if step.name in reached for _, value in step.items]
        reached |= {each for value in values for each in (value if isinstance(value, tuple) else [value])}
    return reached


def fewest_objects(steps: Steps, judge: Judge) -> Steps:
    """Cut steps together with the claims and volumes that only they use, which takes few runs."""
    steps = _roughly(steps, judge, 2 * _FEW_STEPS)
    # A difference in the storage itself is lost with the unused objects.
    if not (steps[-1].is_question and judge([_tidied(steps)])[0]):
        return fewest_steps(steps, judge)
    own = (
        index
        for index, step in enumerate(steps[:-1])
        if step.verb != CREATE or kind_of(step.name) not in (CLAIM, VOLUME)
    )
    cuts = [[_Cut(index)] for index in own]
    return _tidied(_shrunk(steps, cuts, lambda cases: judge(list(map(_tidied, cases)))))


def fewest_steps(steps: Steps, judge: Judge) -> Steps:
    steps = _roughly(steps, judge, _FEW_STEPS)
    return _shrunk(steps, [[_Cut(index)] for index in reversed(range(len(steps)))], judge)


def _roughly(steps: Steps, judge: Judge, few: int) -> Steps:
    for is_cut in _GROUPS if len(steps) > few else ():
        cuts = [_Cut(index) for index, step in enumerate(steps) if is_cut(step) and not step.is_question]
        if cuts and judge([smaller := _cut(steps, cuts)])[0]:
            steps = smaller
    size = len(steps)
    while len(steps) > few and (size := (size + 1) // 2) > 1:
        # Cut from the end, so that a cut never invalidates the steps that are still to be tried.
        for end in range(len(steps) - steps[-1].is_question, 0, -size):
            smaller = _cut(steps, [_Cut(index) for index in range(max(end - size, 0), end)])
            steps = smaller if judge([smaller])[0] else steps
    return steps


def fewest_traits(steps: Steps, judge: Judge) -> Steps:
    if len(cuts := list(_traits(steps))) > _FEW_TRAITS:
        # Most objects only need to exist, so first try each with no traits but those that name others.
        plain = [cut for cut in cuts if not TRAITS[kind_of(steps[cut.step].name)][str(cut.trait)].names]
        of_steps = ([cut for cut in plain if cut.step == index] for index in range(len(steps)))
        steps = _shrunk(steps, list(filter(None, of_steps)), judge)
    return _shrunk(steps, [[cut] for cut in _traits(steps)], judge)


def _shrunk(steps: Steps, choices: list[list[_Cut]], judge: Judge) -> Steps:
    """Make as many of the choices of cuts as the symptom allows. One that fails is not tried again."""
    made: list[_Cut] = []
    while choices:
        verdicts = judge([_cut(steps, made + each) for each in choices])
        choices = [cuts for cuts, works in zip(choices, verdicts, strict=True) if works]
        count = len(choices)
        while count > 1 and not judge([_cut(steps, [*made, *chain(*choices[:count])])])[0]:
            count //= 2
        made, choices = [*made, *chain(*choices[:count])], choices[count:]
    return _cut(steps, made)


def _traits(steps: Steps) -> Iterator[_Cut]:
    for index, step in enumerate(steps):
        for key, value in step.items:
            if isinstance(value, tuple):
                yield from (_Cut(index, key, each) for each in value)
            # Left to the scheduler, a pod might land on another node in each replay.
            elif step.describes_object and key != "on":
                yield _Cut(index, key)


def _cut(steps: Steps, cuts: Sequence[_Cut]) -> Steps:
    def rest(index: int, step: Step) -> Step:
        items = []
        for key, value in step.items:
            if isinstance(value, tuple):
                value = tuple(each for each in value if _Cut(index, key, each) not in cuts)
            is_default = step.describes_object and value == TRAITS[kind_of(step.name)][key].default
            if not is_default and _Cut(index, key) not in cuts:
                items.append((key, value))
        return Step(step.verb, step.name, tuple(items))

    return valid_steps(rest(index, step) for index, step in enumerate(steps) if _Cut(index) not in cuts)
