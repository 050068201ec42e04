"""What a finding's case has, and which listed defect or deliberate change that makes it."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import Gates, gate_name
from conformance.base.versions import Version
from conformance.results.defects import Defect
from conformance.steps.model import CREATE, PLAIN_VERBS, UPDATE, Step
from conformance.steps.traits import POD, TRAITS, kind_of

QUESTION = "question"
_SEVERAL, _NONE = "several", "none"
_MATCHES_ITSELF, BEST_EFFORT = f"{POD}.matches_itself", f"{QUESTION}.best_effort"
_REQUESTS = ("cpu", "memory", "init_cpu", "sidecar_cpu", "pod_cpu")
_ALTERNATIVE = " or "


def traits_in(steps: Iterable[Step]) -> frozenset[str]:
    """As in `pod.port`, `question.operator=NotIn`, `pod.affinity=several` and `node.delete`."""
    return frozenset(trait for step in steps for trait in _traits_of(step))


@lru_cache(maxsize=4096)
def _traits_of(step: Step) -> list[str]:
    kind = kind_of(step.name)
    owner = QUESTION if step.is_question else kind
    found = [] if step.is_question else [f"{kind}.{step.verb}"]
    for key, value in step.items:
        trait, values = TRAITS[kind][key], value if isinstance(value, tuple) else (value,)
        if value != trait.default or not step.describes_object:
            modes = [*(values if trait.is_mode else ()), *[_SEVERAL] * (len(values) > 1)]
            modes += [_NONE] * (value is None or value is False or value == ())
            found += [f"{owner}.{key}", *(f"{owner}.{key}={each}" for each in modes)]
    if step.is_question and not any(map(step.traits.get, _REQUESTS)):
        found.append(BEST_EFFORT)
    if own := step.traits.get("affinity"):
        labels = step.traits.get("labels", ())
        is_selected = "operator" in step.traits or all(each.split()[0] in labels for each in own)
        found += [_MATCHES_ITSELF] * is_selected
    return found


def has_all(traits: Set[str], wanted: Iterable[str]) -> bool:
    return all(not traits.isdisjoint(_meant_by(each)) for each in wanted)


@lru_cache(maxsize=1024)
def _meant_by(pattern: str) -> frozenset[str]:
    alternatives = pattern.split(_ALTERNATIVE)
    return frozenset(each for each in _every_trait() if any(fnmatchcase(each, one) for one in alternatives))


def _every_trait() -> Iterator[str]:
    yield from (_MATCHES_ITSELF, BEST_EFFORT)
    for kind, traits in TRAITS.items():
        yield from (f"{kind}.{verb}" for verb in (CREATE, UPDATE, *PLAIN_VERBS))
        for owner in (kind, *[QUESTION] * (kind == POD)):
            for key, trait in traits.items():
                modes = [*(trait.values if trait.is_mode else ()), *[_SEVERAL] * trait.is_list, _NONE]
                yield from (f"{owner}.{key}", *(f"{owner}.{key}={each}" for each in modes))


@dataclass(frozen=True)
class Side:
    """Of a comparison."""

    release: Version
    gates: Gates

    def __str__(self) -> str:
        return str(self.release)


class Listed:
    """The entries that can explain a finding on these sides."""

    def __init__(self, entries: Sequence[Defect], here: Side, there: Side | None) -> None:
        for entry in entries:
            for pattern in (each for trait in entry.traits for each in trait.split(_ALTERNATIVE)):
                if not _meant_by(pattern):
                    hint = did_you_mean(pattern, _every_trait())
                    raise UsageError(f"{entry.place}: No case can have the trait {pattern!r}.{hint}")
        self._present = [each for each in entries if each.affects(here.release) and not each.is_deliberate]
        self._between = [each for each in entries if there and _tells_apart(each, here, there)]

    def with_id(self, id: str) -> list[Defect]:
        entries = self._between if id.startswith("differs.") else self._present
        return [each for each in entries if each.is_found_as(id)]

    def with_cause(self, id: str, traits: Set[str]) -> list[Defect]:
        """One that names a gate has still to be tried. A crash's id has its place, which is a cause."""
        entries = (each for each in self.with_id(id) if each.traits or each.gate or id.startswith("crash."))
        return [each for each in entries if has_all(traits, each.traits)]


def _tells_apart(entry: Defect, here: Side, there: Side) -> bool:
    ours, theirs = ({gate_name(gate): on for gate, on in each.gates.items()} for each in (here, there))
    return entry.affects(here.release) != entry.affects(there.release) or ours.get(entry.gate) != theirs.get(
        entry.gate
    )
