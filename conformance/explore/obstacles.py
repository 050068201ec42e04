"""Builds small worlds in which a pod is likely to be unschedulable, one for each kind of constraint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from conformance.explore.changes import varied
from conformance.steps import traits as table
from conformance.steps.model import CREATE, DELETE, Inventory, Step
from conformance.steps.traits import ATTACHMENT, CAPACITY, CLAIM, CLASS, DRIVER, NODE, POD, VOLUME, kind_of

Draft = dict[str, Any]

OPEN, OTHER = "node-1", "node-2"
RIVAL = "pod-1"


class Sketch:
    """A world being planned: a schedulable node, maybe a second node, a rival pod, and the pods to block."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.objects: dict[str, Draft] = {OPEN: {}}
        self.rival: Draft = {}
        self.rival_node = OPEN
        self.subjects: list[Draft] = []
        self._labels = random.sample(table.LABELS, len(table.LABELS))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def add(self, kind: str, **traits: Any) -> str:
        name = f"{kind}-{sum(kind_of(each) == kind for each in self.objects) + 1}"
        self.objects[name] = traits
        return name

    def single(self, name: str, **traits: Any) -> None:
        self.objects.setdefault(name, {}).update(traits)

    def fence(self) -> None:
        """Add a second node that is tainted or cordoned, so that it takes no pod."""
        if OTHER not in self.objects:
            barrier = self.random.choice(({"tainted": True}, {"cordoned": True}))
            self.objects[OTHER] = {"zone": self.random.choice(table.ZONES), **barrier}

    def terms(self) -> list[str]:
        """Return affinity terms. Labels are used in turn, so one pod's obstacle seldom blocks another."""
        count = self.random.choice((1, 1, 2))
        labels, self._labels = self._labels[:count], self._labels[count:] + self._labels[:count]
        return [f"{label} by {self.random.choice(('node', 'zone'))}" for label in labels]

    def some(self, terms: Sequence[str]) -> list[str]:
        return self.random.sample(terms, self.random.randint(1, len(terms)))

    def vary(self) -> None:
        """Give a few of the pods' rules a less usual form, such as another selector operator."""
        for draft in (self.rival, *self.subjects):
            draft.update(varied(POD, draft, Inventory(), self.random, 0.08))

    def steps(self) -> list[Step]:
        order = (NODE, DRIVER, CLASS, CAPACITY, VOLUME, CLAIM, ATTACHMENT)
        rival = self._placed_rival() if self.rival else []
        objects = sorted(self.objects, key=lambda name: order.index(kind_of(name)))
        subjects = (Step.of(CREATE, f"{POD}-{n}", **each) for n, each in enumerate(self.subjects, 3))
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
            self.single(CLASS, provisioner=table.HOLDS)
            _extend(rival, "claims", [self.add(CLAIM)])
            return [Step.of(CREATE, RIVAL, **rival)]
        needs_scheduler = any(
            not self.objects.get(claim, {}).get("volume") for claim in rival.get("claims", ())
        )
        created = Step.of(CREATE, RIVAL, **rival, on=None if needs_scheduler else self.rival_node)
        return [created, Step(DELETE, RIVAL)] if role == "terminates" else [created]


def _extend(draft: Draft, key: str, values: Sequence[str]) -> None:
    draft[key] = list(dict.fromkeys([*draft.get(key, ()), *values]))


def _label(draft: Draft, terms: Sequence[str]) -> None:
    _extend(draft, "labels", [term.partition(" ")[0] for term in terms])


def _bound_claim(sketch: Sketch, single_pod: bool = False, **volume: Any) -> str:
    return sketch.add(
        CLAIM, single_pod=single_pod, volume=sketch.add(VOLUME, single_pod=single_pod, **volume)
    )


def _resources(sketch: Sketch, pod: Draft) -> None:
    pod["cpu"] = 2
    if sketch.chance(0.75):
        sketch.rival["cpu"] = 3
    else:
        sketch.objects[OPEN]["cpu"] = 1


def _ports(sketch: Sketch, pod: Draft) -> None:
    pod["port"] = sketch.rival["port"] = True


def _disk(sketch: Sketch, pod: Draft) -> None:
    pod["disk"] = sketch.rival["disk"] = "writable"


def _node_affinity(sketch: Sketch, pod: Draft) -> None:
    pod.update(sketch.random.choice(({"special": True}, {"zone": "b"})))


def _taints(sketch: Sketch, pod: Draft) -> None:
    sketch.objects[OPEN][sketch.random.choice(("tainted", "cordoned"))] = True


def _gates(sketch: Sketch, pod: Draft) -> None:
    pod["gated"] = True


def _affinity(sketch: Sketch, pod: Draft) -> None:
    terms = pod["affinity"] = sketch.terms()
    if sketch.chance(0.25):
        sketch.objects[OPEN]["zone"] = None
    if sketch.chance(0.7):
        sketch.fence()
        sketch.rival_node = OTHER
        _label(sketch.rival, terms if sketch.chance(0.8) else terms[:1])
        _label(pod, terms if sketch.chance(0.6) else [])


def _anti_affinity(sketch: Sketch, pod: Draft) -> None:
    pod["anti_affinity"] = sketch.terms()
    _label(sketch.rival, sketch.some(pod["anti_affinity"]))


def _repelled(sketch: Sketch, pod: Draft) -> None:
    terms = sketch.terms()
    _extend(sketch.rival, "anti_affinity", terms)
    _label(pod, sketch.some(terms))


def _spread(sketch: Sketch, pod: Draft) -> None:
    # The API allows one constraint for each topology key.
    terms = pod["spread"] = list({term.split()[-1]: term for term in sketch.terms()}.values())
    _label(pod, terms)
    _label(sketch.rival, sketch.some(terms))
    pod["honors_taints"] = sketch.chance(0.3)
    if sketch.chance(0.4):
        pod["min_domains"] = 2
        return
    sketch.fence()
    sketch.objects[OTHER]["zone"] = "b"
    if sketch.chance(0.4):
        # The second zone is empty and schedulable, but its node is too small for the pod.
        sketch.objects[OTHER].update(tainted=False, cordoned=False, cpu=0)
        pod["cpu"] = 1


def _unready_claim(sketch: Sketch, pod: Draft) -> None:
    match sketch.random.randrange(4):
        case 0:
            sketch.single(CLASS)
            pod["claims"] = [f"{CLAIM}-9"]
        case 1:
            sketch.single(CLASS, immediate=True, provisioner=table.HOLDS)
            pod["claims"] = [sketch.add(CLAIM)]
        case 2:
            pod["claims"] = [sketch.add(CLAIM, volume=sketch.random.choice((None, f"{VOLUME}-9")))]
        case _:
            sketch.single(CLASS, provisioner=table.HOLDS)
            pod["claims"] = [sketch.add(CLAIM, selected=OTHER)]


def _no_volume(sketch: Sketch, pod: Draft) -> None:
    pod["claims"] = [sketch.add(CLAIM, size=2)]
    if sketch.chance(0.3):
        sketch.single(CLASS, zone="b")
        return
    sketch.single(CLASS, provisioner=table.ABSENT)
    flaw = sketch.random.choice(
        ({"size": 1}, {"zone": "b"}, {"reserved": f"{CLAIM}-8"}, {"single_pod": True})
    )
    sketch.add(VOLUME, **{"size": 2, **flaw})


def _volume_elsewhere(sketch: Sketch, pod: Draft) -> None:
    where: Draft = {sketch.random.choice(("zone", "zone_label")): "b"}
    pod["claims"] = [_bound_claim(sketch, **where)]


def _capacity(sketch: Sketch, pod: Draft) -> None:
    sketch.single(DRIVER, tracking=True)
    sketch.single(CLASS)
    pod["claims"] = [sketch.add(CLAIM, size=2)]
    if sketch.chance(0.3):
        sketch.objects.setdefault(OTHER, {})
    if sketch.chance(0.75):
        sketch.add(
            CAPACITY, **sketch.random.choice(({"size": 1}, {"maximum": 1}, {"zone": "b"}, {"size": None}))
        )


def _single_pod_claim(sketch: Sketch, pod: Draft) -> None:
    pod["claims"] = [_bound_claim(sketch, single_pod=True)]
    _extend(sketch.rival, "claims", pod["claims"])


def _volume_limit(sketch: Sketch, pod: Draft) -> None:
    sketch.objects[OPEN]["volume_limit"] = 1
    sketch.single(CLASS)
    pod.update({"ephemeral": True} if sketch.chance(0.2) else {"claims": [sketch.add(CLAIM)]})
    if sketch.chance(0.5):
        sketch.add(ATTACHMENT, volume=sketch.add(VOLUME, single_pod=True), node=OPEN)
    else:
        _extend(sketch.rival, "claims", [sketch.add(CLAIM) if sketch.chance(0.5) else _bound_claim(sketch)])


@dataclass(frozen=True)
class Obstacle:
    block: Callable[[Sketch, Draft], None]
    reads: tuple[str, ...]
    """The kinds of object that the scheduler reads for this constraint, besides the pod itself."""
    group: str = ""
    """Obstacles of the same group can be combined in one world."""
    weight: int = 1


_OF_PODS = "of pods"
OBSTACLES = (
    Obstacle(_resources, (POD, NODE), _OF_PODS),
    Obstacle(_ports, (POD, NODE), _OF_PODS),
    Obstacle(_disk, (POD, NODE), _OF_PODS),
    Obstacle(_node_affinity, (NODE,), _OF_PODS),
    # Rules between pods have the most forms.
    Obstacle(_affinity, (POD, NODE), _OF_PODS, 3),
    Obstacle(_anti_affinity, (POD, NODE), _OF_PODS, 3),
    Obstacle(_repelled, (POD, NODE), _OF_PODS, 3),
    Obstacle(_spread, (POD, NODE), _OF_PODS, 3),
    Obstacle(_gates, (), _OF_PODS),
    Obstacle(_taints, (NODE,)),
    Obstacle(_unready_claim, (CLAIM, VOLUME, CLASS, NODE)),
    Obstacle(_no_volume, (CLAIM, VOLUME, CLASS, NODE)),
    Obstacle(_volume_elsewhere, (CLAIM, VOLUME, NODE)),
    Obstacle(_capacity, (CLAIM, VOLUME, CLASS, DRIVER, CAPACITY, NODE), weight=2),
    Obstacle(_single_pod_claim, (POD, CLAIM, VOLUME), _OF_PODS),
    Obstacle(_volume_limit, (POD, CLAIM, VOLUME, CLASS, DRIVER, ATTACHMENT, NODE), weight=2),
)
