"""Generates cases that look for stranded pods: pods that stay unschedulable although they now fit.

A case blocks a few pods (the subjects), each with one constraint (an obstacle), and then changes objects.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from conformance.explore.changes import possible_changes, varied
from conformance.explore.reach import Reach
from conformance.steps import traits as table
from conformance.steps.model import CREATE, DELETE, FORCE_DELETE, UPDATE, Inventory, Step, Steps
from conformance.steps.traits import ATTACHMENT, CAPACITY, CLAIM, CLASS, DRIVER, NODE, POD, VOLUME, kind_of

Draft = dict[str, Any]

OPEN, OTHER, RIVAL = "node-1", "node-2", "pod-1"
_MOST_SUBJECTS = 3
# A change adds only 5 % to a case's time, and most unblock no pod. But a later one may hide a stranded pod.
_CHANGES = (1, 2, 3, 3, 4)


class Sketch:
    """The planned objects of a case: one or two nodes, any storage objects, and a pod in the way (rival)."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.objects: dict[str, Draft] = {OPEN: {}}
        self.rival: Draft = {}
        self.rival_node = OPEN
        self.mates: list[Draft] = []
        self._labels = random.sample(table.LABELS, len(table.LABELS))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def add(self, kind: str, **traits: Any) -> str:
        number = sum(kind_of(each) == kind for each in self.objects) + 1
        name = kind if kind in table.SINGLE else f"{kind}-{number}"
        self.objects.setdefault(name, {}).update(traits)
        return name

    def fence(self) -> None:
        """Add a second node that is tainted or cordoned, so that it takes no pod."""
        if OTHER not in self.objects:
            barrier = self.random.choice(({"tainted": True}, {"cordoned": True}))
            self.objects[OTHER] = {"zone": self.random.choice(table.ZONES), **barrier}

    def terms(self) -> list[str]:
        """Return affinity terms. Labels are used in turn, so that two pods' terms seldom share a label."""
        count = self.random.choice((1, 1, 2))
        labels, self._labels = self._labels[:count], self._labels[count:] + self._labels[:count]
        return [f"{label} by {self.random.choice(('node', 'zone'))}" for label in labels]

    def some(self, terms: Sequence[str]) -> list[str]:
        return self.random.sample(terms, self.random.randint(1, len(terms)))

    def steps(self, obstacles: Sequence["Obstacle"]) -> list[Step]:
        """Return the steps that create the objects. The last steps create one blocked pod per obstacle."""
        if self.chance(0.3):
            self.fence()
            if self.chance(0.6):
                self.rival_node, self.objects[OTHER]["zone"] = OTHER, "a"
        pods: list[Draft] = []
        for obstacle in obstacles:
            pods.append({"priority": int(self.chance(0.1))})
            obstacle.block(self, pods[-1])
        # Give a few of the pods' rules a less usual form, such as another selector operator.
        for draft in (self.rival, *pods):
            draft.update(varied(POD, draft, Inventory(), self.random, 0.08))
        order = (NODE, DRIVER, CLASS, CAPACITY, VOLUME, CLAIM, ATTACHMENT, table.GANG)
        rival = self._placed_rival() if self.rival else []
        objects = sorted(self.objects, key=lambda name: order.index(kind_of(name)))
        subjects = (Step.of(CREATE, f"{POD}-{n}", **each) for n, each in enumerate([*self.mates, *pods], 3))
        return [*(Step.of(CREATE, name, **self.objects[name]) for name in objects), *rival, *subjects]

    def _placed_rival(self) -> list[Step]:
        """Return steps that leave the rival running, terminating, preempting or waiting for its volume."""
        roles = ("runs", "terminates", "preempts", "binds")
        (role,) = self.random.choices(roles, (6, 1, 2, 1)) if self.rival_node == OPEN else ("runs",)
        rival = {**self.rival, "finalizer": self.chance(0.15)}
        if role == "preempts":
            victim = Step.of(CREATE, f"{POD}-2", on=OPEN, port=True)
            return [victim, Step.of(CREATE, RIVAL, **{**rival, "port": True, "priority": 2})]
        if role == "binds":
            self.add(CLASS, provisioner=table.HOLDS)
            _extend(rival, "claims", [self.add(CLAIM)])
            return [Step.of(CREATE, RIVAL, **rival)]
        claims = (self.objects.get(name, {}) for name in rival.get("claims", ()))
        needs_scheduler = not all(claim.get("volume") for claim in claims)
        created = Step.of(CREATE, RIVAL, **rival, on=None if needs_scheduler else self.rival_node)
        return [created, Step(DELETE, RIVAL)] if role == "terminates" else [created]

    def _bound_claim(self, single_pod: bool = False, **volume: Any) -> str:
        name = self.add(VOLUME, single_pod=single_pod, **volume)
        return self.add(CLAIM, single_pod=single_pod, volume=name)

    # Each of the remaining methods is an obstacle: it makes it likely that `pod` is refused.

    def resources(self, pod: Draft) -> None:
        pod["cpu"] = 2
        if self.chance(0.75):
            self.rival["cpu"] = 3
        else:
            self.objects[OPEN]["cpu"] = 1

    def ports(self, pod: Draft) -> None:
        pod["port"] = self.rival["port"] = True

    def disk(self, pod: Draft) -> None:
        pod["disk"] = self.rival["disk"] = "writable"

    def node_affinity(self, pod: Draft) -> None:
        pod.update(self.random.choice(({"special": True}, {"zone": "b"})))

    def taints(self, pod: Draft) -> None:
        self.objects[OPEN][self.random.choice(("tainted", "cordoned"))] = True

    def gates(self, pod: Draft) -> None:
        pod["gated"] = True

    def affinity(self, pod: Draft) -> None:
        terms = pod["affinity"] = self.terms()
        if self.chance(0.25):
            self.objects[OPEN]["zone"] = None
        if self.chance(0.7):
            self.fence()
            self.rival_node = OTHER
            _label(self.rival, terms if self.chance(0.8) else terms[:1])
            _label(pod, terms if self.chance(0.6) else [])

    def anti_affinity(self, pod: Draft) -> None:
        pod["anti_affinity"] = self.terms()
        _label(self.rival, self.some(pod["anti_affinity"]))

    def repelled(self, pod: Draft) -> None:
        terms = self.terms()
        _extend(self.rival, "anti_affinity", terms)
        _label(pod, self.some(terms))

    def spread(self, pod: Draft) -> None:
        # The API allows one constraint for each topology key.
        terms = pod["spread"] = list({term.split()[-1]: term for term in self.terms()}.values())
        _label(pod, terms)
        _label(self.rival, self.some(terms))
        pod["honors_taints"] = self.chance(0.3)
        if self.chance(0.4):
            pod["min_domains"] = 2
            return
        self.fence()
        self.objects[OTHER]["zone"] = "b"
        if self.chance(0.4):
            # The second zone is empty and schedulable, but its node is too small for the pod.
            self.objects[OTHER].update(tainted=False, cordoned=False, cpu=0)
            pod["cpu"] = 1

    def gang(self, pod: Draft) -> None:
        # A gang's members share its priority. Either would fit beside the rival, but not both.
        pod.update(gang=self.add(table.GANG, size=self.random.choice((2, 2, 3))), priority=0, cpu=2)
        self.mates.append(dict(pod))
        self.rival["cpu"] = 1

    def unready_claim(self, pod: Draft) -> None:
        match self.random.randrange(4):
            case 0:
                self.add(CLASS)
                pod["claims"] = [f"{CLAIM}-9"]
            case 1:
                self.add(CLASS, immediate=True, provisioner=table.HOLDS)
                pod["claims"] = [self.add(CLAIM)]
            case 2:
                pod["claims"] = [self.add(CLAIM, volume=self.random.choice((None, f"{VOLUME}-9")))]
            case _:
                self.add(CLASS, provisioner=table.HOLDS)
                pod["claims"] = [self.add(CLAIM, selected=OTHER)]

    def no_volume(self, pod: Draft) -> None:
        pod["claims"] = [self.add(CLAIM, size=2)]
        if self.chance(0.3):
            self.add(CLASS, zone="b")
            return
        self.add(CLASS, provisioner=table.ABSENT)
        flaws = ({"size": 1}, {"zone": "b"}, {"reserved": f"{CLAIM}-8"}, {"single_pod": True})
        self.add(VOLUME, **{"size": 2, **self.random.choice(flaws)})

    def volume_elsewhere(self, pod: Draft) -> None:
        where: Draft = {self.random.choice(("zone", "zone_label")): "b"}
        pod["claims"] = [self._bound_claim(**where)]

    def capacity(self, pod: Draft) -> None:
        self.add(DRIVER, tracking=True)
        self.add(CLASS)
        pod["claims"] = [self.add(CLAIM, size=2)]
        if self.chance(0.3):
            self.objects.setdefault(OTHER, {})
        if self.chance(0.75):
            flaws: Sequence[Draft] = ({"size": 1}, {"maximum": 1}, {"zone": "b"}, {"size": None})
            self.add(CAPACITY, **self.random.choice(flaws))

    def single_pod_claim(self, pod: Draft) -> None:
        pod["claims"] = [self._bound_claim(single_pod=True)]
        _extend(self.rival, "claims", pod["claims"])

    def volume_limit(self, pod: Draft) -> None:
        self.objects[OPEN]["volume_limit"] = 1
        self.add(CLASS)
        pod.update({"ephemeral": True} if self.chance(0.2) else {"claims": [self.add(CLAIM)]})
        if self.chance(0.5):
            self.add(ATTACHMENT, volume=self.add(VOLUME, single_pod=True), node=OPEN)
        else:
            _extend(self.rival, "claims", [self.add(CLAIM) if self.chance(0.5) else self._bound_claim()])


def _extend(draft: Draft, key: str, values: Sequence[str]) -> None:
    draft[key] = list(dict.fromkeys([*draft.get(key, ()), *values]))


def _label(draft: Draft, terms: Sequence[str]) -> None:
    _extend(draft, "labels", [term.partition(" ")[0] for term in terms])


@dataclass(frozen=True)
class Obstacle:
    block: Callable[[Sketch, Draft], None]
    trait: str
    """The trait of the blocked pod that --plugin knows the obstacle by."""
    reads: tuple[str, ...]
    """The kinds of object that the scheduler reads for this constraint, besides the pod itself."""
    group: str = ""
    """Obstacles of the same group can be combined in one world."""
    weight: int = 1


_OF_PODS = "of pods"
OBSTACLES = (
    Obstacle(Sketch.resources, "cpu", (POD, NODE), _OF_PODS),
    Obstacle(Sketch.ports, "port", (POD, NODE), _OF_PODS),
    Obstacle(Sketch.disk, "disk", (POD, NODE), _OF_PODS),
    Obstacle(Sketch.node_affinity, "zone", (NODE,), _OF_PODS),
    # Rules between pods have the most forms.
    Obstacle(Sketch.affinity, "affinity", (POD, NODE), _OF_PODS, 3),
    Obstacle(Sketch.anti_affinity, "anti_affinity", (POD, NODE), _OF_PODS, 3),
    Obstacle(Sketch.repelled, "labels", (POD, NODE), _OF_PODS, 3),
    Obstacle(Sketch.spread, "spread", (POD, NODE), _OF_PODS, 3),
    Obstacle(Sketch.gates, "gated", (), _OF_PODS),
    Obstacle(Sketch.gang, "gang", (POD, NODE), weight=3),
    Obstacle(Sketch.taints, "tolerant", (NODE,)),
    Obstacle(Sketch.unready_claim, "claims", (CLAIM, VOLUME, CLASS, NODE)),
    Obstacle(Sketch.no_volume, "claims", (CLAIM, VOLUME, CLASS, NODE)),
    Obstacle(Sketch.volume_elsewhere, "claims", (CLAIM, VOLUME, NODE)),
    Obstacle(Sketch.capacity, "claims", (CLAIM, VOLUME, CLASS, DRIVER, CAPACITY, NODE), weight=2),
    Obstacle(Sketch.single_pod_claim, "claims", (POD, CLAIM, VOLUME), _OF_PODS),
    Obstacle(Sketch.volume_limit, "claims", (POD, CLAIM, VOLUME, CLASS, DRIVER, ATTACHMENT, NODE), weight=2),
)


def cases(seed: int, reach: Reach) -> Iterator[Steps]:
    random = Random(seed)
    tried: Counter[tuple[object, ...]] = Counter()
    while True:
        obstacles = _obstacles(random, obstacles_in(reach))
        steps = Sketch(random).steps(obstacles)
        subjects = {step.name: each for step, each in zip(steps[-len(obstacles) :], obstacles, strict=True)}
        for _ in range(random.choice(_CHANGES)):
            # Leave out CSI attachers, since each case with one has to start kube-controller-manager.
            changes = possible_changes(Inventory(steps), random, reach)
            cheap = [each for each in changes if not each.traits.get("attaches")]
            steps.append(_least_tried(cheap, subjects, tried, random))
        yield tuple(steps)


def obstacles_in(reach: Reach) -> list[Obstacle]:
    possible = [each for each in OBSTACLES if reach.has_gangs or each.block != Sketch.gang]
    # Any blocked pod may have priority.
    return [each for each in possible if each.trait in reach.focus or set(reach.focus) <= {"priority"}]


def _obstacles(random: Random, possible: Sequence[Obstacle]) -> list[Obstacle]:
    """Choose the constraints that block a case's pods. With several, each change tests several at once."""

    def draw(among: Sequence[Obstacle]) -> Obstacle:
        return random.choices(among, [each.weight for each in among])[0]

    chosen = [draw(possible)]
    for _ in range(random.randrange(_MOST_SUBJECTS + 1) if chosen[0].group else 0):
        if others := [each for each in possible if each.group == chosen[0].group and each not in chosen]:
            chosen.append(draw(others))
    return chosen[:_MOST_SUBJECTS]


def _least_tried(
    changes: list[Step], subjects: dict[str, Obstacle], tried: Counter[tuple[object, ...]], random: Random
) -> Step:
    """Choose the change whose combination with one of the case's obstacles has been tried least."""

    def pairs(change: Step) -> list[tuple[object, ...]]:
        trait = change.items[0][0] if change.verb == UPDATE else ""
        is_deletion = change.verb in (DELETE, FORCE_DELETE)
        # Skip changes that test nothing: binding or removing a blocked pod, or closing its only node.
        if change.name in subjects:
            ends_wait = is_deletion or trait in ("on", "ended")
            return [] if ends_wait else [(subjects[change.name], change.verb, "subject", trait)]
        if change.name == OPEN and (is_deletion or change.traits in ({"tainted": True}, {"cordoned": True})):
            return []
        readers = (each for each in subjects.values() if kind_of(change.name) in each.reads)
        return [(obstacle, change.verb, change.name, trait) for obstacle in readers]

    def times_tried(change: Step) -> float:
        # Pods come and go far more often than anything else changes.
        rate = 3 if kind_of(change.name) == POD and change.name not in subjects else 1
        return (min(tried[pair] for pair in pairs(change)) + random.random()) / rate

    # Now and then, try a change that seems to have nothing to do with the obstacles.
    relevant = list(filter(pairs, changes))
    change = min(relevant, key=times_tried) if relevant and random.random() < 0.95 else random.choice(changes)
    tried.update(pairs(change))
    return change
