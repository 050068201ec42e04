"""Records what a step has done to pods, directly or through the scheduler."""

from dataclasses import dataclass

from conformance.api import objects
from conformance.steps.model import Step
from conformance.steps.oracle import PodStates


@dataclass(frozen=True)
class Effect:
    pod: str
    role: str
    """The pod's state before the step: bound, held (in PreBind), nominated or pending."""
    outcome: str
    """What became of the pod: gone, terminating, placed or displaced."""


@dataclass(frozen=True)
class StepResult:
    step: Step
    role: str = ""
    """The state of the pod that the step names, as in `Effect`."""
    effects: tuple[Effect, ...] = ()

    @classmethod
    def between(cls, step: Step, before: PodStates, after: PodStates) -> "StepResult":
        roles = (_role(each, step.name) for each in (before, after) if step.name in each.pods)
        outcomes = ((pod, _outcome(pod, before, after)) for pod in sorted(before.pods))
        effects = (Effect(pod, _role(before, pod), outcome) for pod, outcome in outcomes if outcome)
        return cls(step, next(roles, ""), tuple(effects))


def _role(states: PodStates, pod: str) -> str:
    if objects.bound_node(states.pods[pod]):
        return "bound"
    if states.is_in_prebind(pod):
        return "held"
    return "nominated" if objects.nominated_node(states.pods[pod]) else "pending"


def _outcome(pod: str, before: PodStates, after: PodStates) -> str | None:
    """Return what became of the pod. One that has finished counts as gone, as it does for the scheduler."""
    old, new = before.pods[pod], after.pods.get(pod)
    if not new or objects.has_ended(new):
        return None if objects.has_ended(old) else "gone"
    if objects.is_terminating(new) and not objects.is_terminating(old):
        return "terminating"
    if objects.bound_node(new):
        return None if objects.bound_node(old) else "placed"
    has_left_prebind = before.is_in_prebind(pod) and not after.is_in_prebind(pod)
    has_lost_nomination = objects.nominated_node(old) not in (None, objects.nominated_node(new))
    return "displaced" if has_left_prebind or has_lost_nomination else None
