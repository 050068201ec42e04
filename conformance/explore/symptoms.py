"""Describes what went wrong in a case, in a form that tells one defect from another.

An id names the kind and the symptom, as in `differs.nodes`. That of a stranded pod has the reason for its
refusal and the last change, as in `stranded.repulsion.node-created`. Several causes can share an id.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.api.refusals import REASONS
from conformance.explore.causes import traits_in
from conformance.explore.options import STRANDED, UNSETTLED
from conformance.steps import model, traits
from conformance.steps.asking import Difference, as_text
from conformance.steps.pod_states import StepResult, Stranded
from conformance.steps.storage_state import Unsettled

INVARIANT, CRASH = "invariant", "crash"

# Cases use these reasons to keep a pod off the second node, so any other reason is the likelier cause.
_FENCES = frozenset({"taint", "cordon", "resources", "node-affinity"})
_PREEMPTION = "preemption"
_IN_WORDS = {
    **{name: name.replace("-", " ") for name in REASONS},
    "affinity": "its pod affinity",
    "anti-affinity": "its anti-affinity",
    "repulsion": "another pod's anti-affinity",
}
PARTS = {
    "admitted": "Whether the API server admits {}",
    "nodes": "The nodes that {} may go to",
    "reasons": "Why nodes refuse {}, and how many",
    "victims": "Whom {} would preempt on each node",
    "breaches": "How many victims of {} would breach a budget",
    "best": "The nodes that score best for {}",
    "nominee": "The node on which {} preempts",
    "volumes": "The volumes that the claims of {} get",
    "storage": "The state in which {} comes to rest",
}
_FRAME = re.compile(r"^k8s\.io/kubernetes/\S*/([^/\s]+)\(", re.MULTILINE)
_NODE_CHANGES = {"zone": "labels", "special": "labels", "tainted": "taints", "lacks_driver": "driver"}


@dataclass(frozen=True)
class Symptom:
    kind: str
    subject: str
    """A pod, a claim, a volume, an invariant or a component."""
    causes: frozenset[str]
    """Why the scheduler refused the pod, or what differs, was left undone, broke or crashed."""
    triggers: tuple[str, ...]
    """The changes that were made while the pod was unschedulable."""
    seen: str
    traits: frozenset[str] = frozenset()
    """The fields and actions that the case's steps use, leaving out all test pods but the subject."""
    difference: Difference | None = None

    @property
    def id(self) -> str:
        return ".".join([self.kind, "-and-".join(sorted(self.causes)), *self.triggers[-1:]])

    @property
    def summary(self) -> str:
        if self.kind != STRANDED:
            return self.seen.partition("\n")[0]
        causes = " and ".join(_IN_WORDS.get(each, each) for each in sorted(self.causes - {_PREEMPTION}))
        after = f"after: {self.triggers[-1].replace('-', ' ')}" if self.triggers else "at all"
        woken = "woken to preempt" if _PREEMPTION in self.causes else "woken"
        return f"A pod refused for {causes} is not {woken} {after}"

    def repeats(self, other: "Symptom") -> bool:
        """Return whether a finding that has been shrunk to `other` explains this symptom too."""
        has_trigger = set(other.triggers[-1:]) <= set(self.triggers) if other.triggers else not self.triggers
        return self.kind == other.kind and other.causes <= self.causes and has_trigger

    def resembles(self, other: "Symptom") -> bool:
        """Return whether `other`, from a smaller case, is still the same symptom."""
        shared = (self.causes & other.causes) - {_PREEMPTION}
        return (self.kind, self.subject) == (other.kind, other.subject) and bool(shared)


def of_stranded(stranded: Stranded, results: Sequence[StepResult]) -> Symptom:
    said = stranded.refusal.partition(f"{_PREEMPTION}:")[0]
    reasons = frozenset(name for name, words in REASONS.items() if re.search(words, said))
    causes = reasons - _FENCES or reasons or frozenset({"other"})
    if stranded.preempted:
        causes |= {_PREEMPTION}
    creations = {each.step.name: i for i, each in enumerate(results) if each.step.verb == model.CREATE}
    # Each step is followed by its effects on other pods. The last trigger is the likeliest missed event.
    triggers: tuple[str, ...] = ()
    for result in results[creations[stranded.pod] :]:
        effects = (f"{each.role}-pod-{each.outcome}" for each in result.effects if each.pod != stranded.pod)
        triggers += (_action(result, stranded.pod), *effects)
    seen = f"Only after a scheduler restart was {stranded.pod} {stranded.progress}.\n"
    seen += f"The scheduler had said: {stranded.refusal}"
    own = traits_in(each.step for each in results)
    return Symptom(STRANDED, stranded.pod, causes, triggers[1:], seen, own)


def of_difference(kind: str, difference: Difference, steps: model.Steps, sides: tuple[str, str]) -> Symptom:
    name, part, here, there = difference
    own = traits_in(step for step in steps if step.name == name or not step.is_question)
    seen = f"{PARTS[part].format(name)}: {as_text(here)} by {sides[0]}, but {as_text(there)} by {sides[1]}."
    return Symptom(kind, name, frozenset({part}), (), seen, own, difference)


def of_unsettled(unsettled: Unsettled, steps: model.Steps) -> Symptom:
    own = traits_in(step for step in steps if not step.is_question)
    name, cause, seen = unsettled
    return Symptom(UNSETTLED, name, frozenset({cause}), (), f"At rest, {seen}.", own)


def of_invariant(name: str, text: str, results: Sequence[StepResult]) -> Symptom:
    triggers = tuple(_action(each, "") for each in results[-1:])
    own = traits_in(each.step for each in results)
    return Symptom(INVARIANT, name, frozenset({name}), triggers, text, own)


def of_crash(component: str, text: str, log: str) -> Symptom:
    frame = _FRAME.search(log.rpartition("\npanic: ")[2]) if "\npanic: " in log else None
    place = "-".join(re.findall(r"[a-z0-9]+", f"{component} {frame[1] if frame else ''}".lower()))
    return Symptom(CRASH, component, frozenset({place}), (), text)


def _action(result: StepResult, stranded: str) -> str:
    step, kind = result.step, traits.kind_of(result.step.name)
    if kind == traits.POD:
        kind = "own" if step.name == stranded else f"{result.role}-pod".lstrip("-")
    match step.verb:
        case model.UPDATE:
            key = step.items[0][0]
            key = _NODE_CHANGES.get(key, key) if kind == traits.NODE else key
            return f"{kind}-placed" if key == "on" else f"{kind}-{key.replace('_', '-')}-changed"
        case model.DELETE if traits.kind_of(step.name) in model.PROTECTED:
            return f"{kind}-terminating"
        case model.DELETE | model.FORCE_DELETE:
            return f"{kind}-gone"
        case model.CREATE:
            return f"{kind}-created"
    return f"{kind}-{step.verb.removesuffix('e')}ed"
