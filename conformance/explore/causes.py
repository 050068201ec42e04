"""Matches a finding to a known defect or an intended change in Kubernetes, by the traits of its case.

A trait is a field that a step sets, or an action that it takes. A question is a test pod for the scheduler.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.versions import Version
from conformance.results.defects import Defect
from conformance.steps.model import CREATE, PLAIN_VERBS, UPDATE, Inventory, Step
from conformance.steps.traits import ATTACHMENT, POD, TRAITS, is_unset, kind_of

QUESTION = "question"
_SEVERAL, _NONE = "several", "none"
_MATCHES_ITSELF, BEST_EFFORT = f"{POD}.matches_itself", f"{QUESTION}.best_effort"
_IN_USE, _LEFT_OVER = f"{ATTACHMENT}.in_use", f"{ATTACHMENT}.left_over"
_REQUESTS = ("cpu", "memory", "init_cpu", "sidecar_cpu", "pod_cpu", "overhead")
_ALTERNATIVE = " or "


def traits_in(steps: Iterable[Step]) -> frozenset[str]:
    """Return names such as `pod.port`, `question.operator=NotIn`, `pod.affinity=several` or `node.delete`."""
    steps = tuple(steps)
    world = tuple(step for step in steps if not step.is_question)
    return _traits_of_world(world).union(*(_traits_of(step) for step in steps if step.is_question))


@lru_cache(maxsize=64)
def _traits_of_world(steps: tuple[Step, ...]) -> frozenset[str]:
    traits = {trait for step in steps for trait in _traits_of(step)}
    if f"{ATTACHMENT}.{CREATE}" in traits:
        traits.update(_of_attachments(Inventory(steps), steps))
    return frozenset(traits)


def _of_attachments(inventory: Inventory, steps: Iterable[Step]) -> Iterator[str]:
    """Yield for each attachment whether a running pod on its node has a claim that names its volume."""
    present = inventory.present
    pods = [present[name] for name in inventory.of_kind(POD)]
    used = {
        (present.get(claim, {}).get("volume"), pod["on"])
        for pod in pods
        for claim in pod["claims"]
        if not (pod["ended"] or pod["elsewhere"])
    }
    for each in (step.traits for step in steps if (step.verb, kind_of(step.name)) == (CREATE, ATTACHMENT)):
        yield _IN_USE if (each["volume"], each["node"]) in used else _LEFT_OVER


@lru_cache(maxsize=4096)
def _traits_of(step: Step) -> list[str]:
    kind = kind_of(step.name)
    owner = QUESTION if step.is_question else kind
    found = [] if step.is_question else [f"{kind}.{step.verb}"]
    for key, value in step.items:
        trait, values = TRAITS[kind][key], value if isinstance(value, tuple) else (value,)
        if value == trait.default and step.describes_object:
            continue
        found.append(f"{owner}.{key}")
        if trait.is_mode:
            found += (f"{owner}.{key}={each}" for each in values)
        if len(values) > 1 or (trait.is_list and values and step.traits.get("padded")):
            found.append(f"{owner}.{key}={_SEVERAL}")
        if is_unset(value):
            found.append(f"{owner}.{key}={_NONE}")
    if step.is_question and not any(map(step.traits.get, _REQUESTS)):
        found.append(BEST_EFFORT)
    terms, labels = step.traits.get("affinity"), step.traits.get("labels", ())
    if terms and ("operator" in step.traits or all(each.split()[0] in labels for each in terms)):
        found.append(_MATCHES_ITSELF)
    return found


def has_all(traits: Set[str], wanted: Iterable[str]) -> bool:
    return all(not traits.isdisjoint(_traits_matching(each)) for each in wanted)


@lru_cache(maxsize=1024)
def _traits_matching(pattern: str) -> frozenset[str]:
    alternatives = pattern.split(_ALTERNATIVE)
    return frozenset(each for each in _every_trait() if any(fnmatchcase(each, one) for one in alternatives))


def _every_trait() -> Iterator[str]:
    yield from (_MATCHES_ITSELF, BEST_EFFORT, _IN_USE, _LEFT_OVER)
    for kind, traits in TRAITS.items():
        yield from (f"{kind}.{verb}" for verb in (CREATE, UPDATE, *PLAIN_VERBS))
        for owner, (key, trait) in product((POD, QUESTION) if kind == POD else (kind,), traits.items()):
            yield from (f"{owner}.{key}", f"{owner}.{key}={_NONE}")
            if trait.is_mode:
                yield from (f"{owner}.{key}={each}" for each in trait.values)
            if trait.is_list:
                yield f"{owner}.{key}={_SEVERAL}"


class Listed:
    """The known defects, and the intended changes between releases, that can explain a finding."""

    def __init__(
        self, entries: Sequence[Defect], here: Version, there: Version, differing_gates: Collection[str] = ()
    ) -> None:
        """`here` is the release under test, and `there` the one it is compared with, or `here` again."""
        for entry in entries:
            for pattern in (each for trait in entry.traits for each in trait.split(_ALTERNATIVE)):
                if not _traits_matching(pattern):
                    hint = did_you_mean(pattern, _every_trait())
                    raise UsageError(f"{entry.place}: No case can have the trait {pattern!r}.{hint}")
        self._present = [each for each in entries if each.affects(here) and not each.is_deliberate]
        self._between = [
            each
            for each in entries
            if each.affects(here) != each.affects(there) or each.gate in differing_gates
        ]

    def with_id(self, id: str) -> list[Defect]:
        entries = self._between if id.startswith("differs.") else self._present
        return [each for each in entries if each.is_found_as(id)]

    def with_cause(self, id: str, traits: Set[str]) -> list[Defect]:
        """Return the known-defects entries that match the id and traits. The caller must test their `gate`.

        A crash needs no traits, because its id names the function that crashed.
        """
        entries = (each for each in self.with_id(id) if each.traits or each.gate or id.startswith("crash."))
        return [each for each in entries if has_all(traits, each.traits)]
