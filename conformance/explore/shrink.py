"""Delta debugging: the fewest steps and traits that still show a symptom.

A trial is mostly waiting, so all single cuts are tried at once, and then those that worked together.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from conformance.world.play.steps import CREATE, Step, Steps, without_senseless
from conformance.world.play.things import TRAITS, kind_of

Judge = Callable[[Sequence[Steps]], list[bool]]
"""For each case, whether it shows the symptom."""


class _Cut(NamedTuple):
    step: int
    trait: str | None = None
    element: str | None = None


def shrink(steps: Steps, judge: Judge) -> Steps:
    """No single cut of the result shows the symptom."""
    verdicts: dict[Steps, bool] = {}

    def shown(cases: Sequence[Steps]) -> list[bool]:
        new = [case for case in dict.fromkeys(cases) if case not in verdicts]
        verdicts.update(zip(new, judge(new), strict=True))
        return [verdicts[case] for case in cases]

    steps = tuple(map(_without_defaults, steps))
    while smaller := _smaller(steps, list(_steps(steps)), shown) or _smaller(
        steps, list(_traits(steps)), shown
    ):
        steps = smaller
    return steps


def _smaller(steps: Steps, cuts: list[_Cut], shown: Judge) -> Steps | None:
    good = [
        cut for cut, works in zip(cuts, shown([_cut(steps, [each]) for each in cuts]), strict=True) if works
    ]
    while good:
        if shown([together := _cut(steps, good)])[0]:
            return together
        good = good[: len(good) // 2]
    return None


def _steps(steps: Steps) -> Iterator[_Cut]:
    return map(_Cut, reversed(range(len(steps))))


def _traits(steps: Steps) -> Iterator[_Cut]:
    for index, step in enumerate(steps):
        for key, value in step.items:
            # Left to the scheduler, a pod might land on another node in each replay.
            if step.verb == CREATE and key != "on":
                yield _Cut(index, key)
            if isinstance(value, tuple) and len(value) > (step.verb == CREATE):
                yield from (_Cut(index, key, each) for each in value)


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
