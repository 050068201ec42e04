"""Generates cases for the `stranded` oracle: a world with unschedulable pods, and then a few changes."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from random import Random

from conformance.base.versions import Version
from conformance.explore.changes import possible_changes
from conformance.explore.obstacles import OBSTACLES, OPEN, OTHER, Obstacle, Sketch
from conformance.steps.model import DELETE, FORCE_DELETE, UPDATE, Inventory, Step, Steps
from conformance.steps.traits import POD, kind_of

_MOST_SUBJECTS = 3
# A change costs a twentieth of a case, and most free no pod. But a later change can wake a stranded pod.
_CHANGES = (1, 2, 3, 3, 4)


def cases(seed: int, release: Version) -> Iterator[Steps]:
    random = Random(seed)
    tried: Counter[tuple[object, ...]] = Counter()
    while True:
        obstacles = _obstacles(random)
        sketch = Sketch(random)
        if sketch.chance(0.3):
            sketch.fence()
            if sketch.chance(0.6):
                sketch.rival_node, sketch.objects[OTHER]["zone"] = OTHER, "a"
        for obstacle in obstacles:
            sketch.subjects.append({"priority": int(sketch.chance(0.1))})
            obstacle.block(sketch, sketch.subjects[-1])
        sketch.vary()
        steps = sketch.steps()
        subjects = [step.name for step in steps[-len(obstacles) :]]
        for _ in range(random.choice(_CHANGES)):
            # Each case with an attacher costs a start of the controller manager.
            changes = possible_changes(Inventory(steps), random, release)
            cheap = [each for each in changes if not each.traits.get("attaches")]
            steps.append(_least_tried(cheap, dict(zip(subjects, obstacles, strict=True)), tried, random))
        yield tuple(steps)


def _obstacles(random: Random) -> list[Obstacle]:
    """Choose the obstacles of one case. With several blocked pods, each change is tested against several."""

    def draw(among: Sequence[Obstacle]) -> Obstacle:
        return random.choices(among, [each.weight for each in among])[0]

    chosen = [draw(OBSTACLES)]
    for _ in range(random.randrange(_MOST_SUBJECTS + 1) if chosen[0].group else 0):
        chosen.append(
            draw([each for each in OBSTACLES if each.group == chosen[0].group and each not in chosen])
        )
    return chosen[:_MOST_SUBJECTS]


def _least_tried(
    changes: list[Step], subjects: dict[str, Obstacle], tried: Counter[tuple[object, ...]], random: Random
) -> Step:
    """Choose the change whose combination with one of the case's obstacles has been tried least."""

    def pairs(change: Step) -> list[tuple[object, ...]]:
        kind = kind_of(change.name)
        form = (change.verb, "subject" if change.name in subjects else change.name, _trait(change))
        if _is_terminal(change, subjects):
            return []
        if change.name in subjects:
            return [(subjects[change.name], *form)]
        return [(obstacle, *form) for obstacle in subjects.values() if kind in obstacle.reads]

    def times_tried(change: Step) -> float:
        # Pods come and go far more often than anything else changes.
        rate = 3 if kind_of(change.name) == POD and change.name not in subjects else 1
        return (min(tried[pair] for pair in pairs(change)) + random.random()) / rate

    # Now and then, try a change that seems to have nothing to do with the obstacles.
    relevant = list(filter(pairs, changes))
    change = min(relevant, key=times_tried) if relevant and random.random() < 0.95 else random.choice(changes)
    tried.update(pairs(change))
    return change


def _is_terminal(change: Step, subjects: Container[str]) -> bool:
    """Return whether the change ends a blocked pod's wait, or closes the only node that it could get."""
    is_deletion = change.verb in (DELETE, FORCE_DELETE)
    if change.name in subjects:
        return is_deletion or _trait(change) in ("on", "ended")
    return change.name == OPEN and (
        is_deletion or change.items in ((("tainted", True),), (("cordoned", True),))
    )


def _trait(change: Step) -> str:
    return change.items[0][0] if change.verb == UPDATE else ""
