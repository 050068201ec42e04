"""Finds the fewest steps and traits that still show a symptom, by delta debugging.

A trial mostly waits, so all single cuts are tried in parallel, and then the successful ones are combined. A
large case would need too many trials for that, so whole kinds of object and runs of steps are cut first.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from conformance.steps.model import Step, Steps, valid_steps
from conformance.steps.traits import BUDGET, NAMESPACE, NODE, POD, SINGLE, TRAITS, kind_of

Judge = Callable[[Sequence[Steps]], list[bool]]
"""Says for each case whether it shows the symptom."""

_FEW_STEPS = 8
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


def without_bystanders(steps: Steps, nodes: Collection[str], judge: Judge) -> Steps:
    """Try two large cuts first: all other nodes with their pods, and then the objects that no pod uses."""
    others = {step.name for step in steps if kind_of(step.name) == NODE} - set(nodes) if nodes else set()
    pods = {step.name for step in steps if step.traits.get("on") in others}
    for guess in (lambda _: others | pods, _unused):
        names = guess(steps)
        smaller = _cut(steps, [_Cut(index) for index, step in enumerate(steps) if step.name in names])
        steps = smaller if judge([smaller])[0] else steps
    return steps


def _unused(steps: Steps) -> set[str]:
    """Return the storage and device objects that no pod uses, directly or through a claim."""
    named = {step.name for step in steps if kind_of(step.name) in (NODE, POD, NAMESPACE, BUDGET, *SINGLE)}
    for _ in range(2):
        values = [value for step in steps if step.name in named for _, value in step.items]
        named |= {each for value in values for each in (value if isinstance(value, tuple) else [value])}
    return {step.name for step in steps} - named


def fewest_steps(steps: Steps, judge: Judge) -> Steps:
    for is_cut in _GROUPS if len(steps) > _FEW_STEPS else ():
        cuts = [_Cut(index) for index, step in enumerate(steps) if is_cut(step) and not step.is_question]
        if cuts and judge([smaller := _cut(steps, cuts)])[0]:
            steps = smaller
    size = len(steps)
    while len(steps) > _FEW_STEPS and (size := (size + 1) // 2) > 1:
        # Cut from the end, so that a cut never invalidates the steps that are still to be tried.
        for end in range(len(steps) - steps[-1].is_question, 0, -size):
            smaller = _cut(steps, [_Cut(index) for index in range(max(end - size, 0), end)])
            steps = smaller if judge([smaller])[0] else steps
    return _shrunk(steps, [_Cut(index) for index in reversed(range(len(steps)))], judge)


def fewest_traits(steps: Steps, judge: Judge) -> Steps:
    if len(list(_traits(steps))) > _FEW_STEPS:
        # Most objects only need to exist, so first try each with no traits at all.
        for index in range(len(steps)):
            cuts = [each for each in _traits(steps) if each.step == index]
            if len(cuts) > 1 and len(plain := _cut(steps, cuts)) == len(steps) and judge([plain])[0]:
                steps = plain
    return _shrunk(steps, list(_traits(steps)), judge)


def _shrunk(steps: Steps, cuts: list[_Cut], judge: Judge) -> Steps:
    """Make as many of the cuts as keep the symptom. A cut that has failed once is not tried again."""
    made: list[_Cut] = []
    while cuts:
        verdicts = judge([_cut(steps, [*made, each]) for each in cuts])
        cuts = [cut for cut, works in zip(cuts, verdicts, strict=True) if works]
        count = len(cuts)
        while count > 1 and not judge([_cut(steps, made + cuts[:count])])[0]:
            count //= 2
        made, cuts = made + cuts[:count], cuts[count:]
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
