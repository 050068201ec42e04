"""Delta debugging: the fewest steps and traits that still show a symptom.

A trial is mostly waiting, so all single cuts are tried at once, and then those that worked together.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from conformance.steps.model import CREATE, Step, Steps, without_senseless
from conformance.steps.traits import TRAITS, kind_of

Judge = Callable[[Sequence[Steps]], list[bool]]
"""For each case, whether it shows the symptom."""


class _Cut(NamedTuple):
    step: int
    trait: str | None = None
    element: str | None = None


def fewest_steps(steps: Steps, judge: Judge) -> Steps:
    return _shrunk(steps, [_Cut(index) for index in reversed(range(len(steps)))], judge)


def fewest_traits(steps: Steps, judge: Judge) -> Steps:
    return _shrunk(steps, list(_traits(steps)), judge)


def _shrunk(steps: Steps, cuts: list[_Cut], judge: Judge) -> Steps:
    """A cut that has failed once is not tried again."""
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
            elif step.verb == CREATE and key != "on":
                yield _Cut(index, key)


def _cut(steps: Steps, cuts: Sequence[_Cut]) -> Steps:
    def rest(index: int, step: Step) -> Step:
        items = (
            (
                key,
                tuple(e for e in value if (index, key, e) not in cuts) if isinstance(value, tuple) else value,
            )
            for key, value in step.items
            if _Cut(index, key) not in cuts
        )
        return _without_defaults(Step(step.verb, step.name, tuple(items)))

    return without_senseless(rest(index, step) for index, step in enumerate(steps) if _Cut(index) not in cuts)


def _without_defaults(step: Step) -> Step:
    if step.verb != CREATE:
        return step
    table = TRAITS[kind_of(step.name)]
    return Step(CREATE, step.name, tuple(item for item in step.items if item[1] != table[item[0]].default))
