"""Compares the pods at two moments, to tell what a step or a restart of the scheduler did to them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.history.recorder import Recorder
from conformance.steps.model import DELETE, FORCE_DELETE, Step
from conformance.steps.storage_state import by_name
from conformance.steps.traits import CLAIM, CLASS, VOLUME, kind_of


@dataclass(frozen=True)
class PodStates:
    """The pods and claims at one moment, by name."""

    pods: Mapping[str, Object]
    claims: Mapping[str, Object]

    @classmethod
    def now(cls, recorder: Recorder) -> "PodStates":
        return cls(by_name(recorder, kinds.POD), by_name(recorder, kinds.CLAIM))

    def is_in_prebind(self, pod: str) -> bool:
        """Return whether the pod seems to be in PreBind. A pod refused on its claim's node looks the same."""
        return not objects.bound_node(self.pods[pod]) and any(
            objects.selected_node(claim) and not objects.bound_volume(claim) for claim in self.claims_of(pod)
        )

    def role(self, pod: str) -> str:
        """Return the pod's state: bound, held (in PreBind), nominated or pending."""
        if objects.bound_node(self.pods[pod]):
            return "bound"
        if self.is_in_prebind(pod):
            return "held"
        return "nominated" if objects.nominated_node(self.pods[pod]) else "pending"

    def has_verdict(self, pod: str) -> bool:
        if pod not in self.pods:
            return True
        return self.role(pod) in ("bound", "held") or bool(objects.unscheduled_reason(self.pods[pod]))

    def may_be_polled(self, pod: str) -> bool:
        """Return whether the pod has claims and may be in PreBind, which polls them."""
        item, claims = self.pods[pod], self.claims_of(pod)
        if objects.bound_node(item) or not objects.claim_names(item):
            return False
        is_ready = any(objects.selected_node(each) or objects.bound_volume(each) for each in claims)
        return is_ready or objects.unscheduled_reason(item) in (None, "SchedulerError")

    @property
    def has_reservations(self) -> bool:
        """Whether a pending pod may have reserved room on a node, so that a copy of it would not fit."""
        return any(self.role(pod) in ("held", "nominated") for pod in self.pods)

    def refusal(self, pod: str) -> str:
        return str((objects.condition(self.pods[pod], "PodScheduled") or {}).get("message", ""))

    def claims_of(self, pod: str) -> list[Object]:
        return [self.claims[name] for name in objects.claim_names(self.pods[pod]) if name in self.claims]

    @property
    def suspects(self) -> list[str]:
        """The unschedulable pods to check. Each was stranded if a restart of the scheduler then places it.

        A new scheduler forgets the reservation of a pod in PreBind, which through affinity and spread
        affects other nodes too. So while there is such a pod, no other pod is judged.
        """
        holders = set(filter(self.is_in_prebind, self.pods))
        return [
            name
            for name, pod in sorted(self.pods.items())
            if objects.unscheduled_reason(pod) == "Unschedulable"
            and not (objects.bound_node(pod) or objects.is_terminating(pod) or holders - {name})
        ]


class Stranded(NamedTuple):
    """A pod that a restart of the scheduler places, although nothing else has changed."""

    pod: str
    refusal: str
    """The last message of the old scheduler about the pod."""
    progress: str
    """What the new scheduler did, in words that follow "it was"."""
    preempted: bool


def stranded(before: PodStates, after: PodStates) -> Iterator[Stranded]:
    pending = (pod for pod in before.pods.values() if not objects.bound_node(pod))
    users = Counter(claim for pod in pending for claim in objects.claim_names(pod))
    for name in before.suspects:
        if name not in after.pods:
            continue
        old, new = before.pods[name], after.pods[name]
        # If pods share a claim, its node may have been selected for another of them.
        was, now = (
            {objects.selected_node(each) for each in at.claims_of(name) if users[objects.name(each)] == 1}
            for at in (before, after)
        )
        nominee, has_preempted = objects.nominated_node(new), False
        if node := objects.bound_node(new):
            progress = f"bound to {node}"
        elif selected := now - was - {None}:
            progress = f"given {selected.pop()} for its claim"
        elif nominee and nominee != objects.nominated_node(old):
            progress, has_preempted = f"nominated to {nominee}", not after.is_in_prebind(name)
        else:
            continue
        yield Stranded(name, before.refusal(name), progress, has_preempted)


def is_miscount(pod: Stranded, steps: Iterable[Step]) -> bool:
    """Return whether the pod only moved because the volume limit stopped counting a deleted volume.

    That happens when a volume, its claim or its StorageClass is deleted. The volume is still on the node,
    so it is not a bug to leave the pod waiting.
    """
    deleted = {kind_of(step.name) for step in steps if step.verb in (DELETE, FORCE_DELETE)}
    return "max volume count" in pod.refusal and bool(deleted & {CLAIM, VOLUME, CLASS})


class Effect(NamedTuple):
    pod: str
    role: str
    """The pod's state before the step: bound, held (in PreBind), nominated or pending."""
    outcome: str
    """What became of the pod: gone, terminating, placed or displaced."""


@dataclass(frozen=True)
class StepResult:
    step: Step
    role: str = ""
    """If the step names a pod, its state: bound, held (in PreBind), nominated or pending."""
    effects: tuple[Effect, ...] = ()

    @classmethod
    def between(cls, step: Step, before: PodStates, after: PodStates) -> "StepResult":
        roles = (each.role(step.name) for each in (before, after) if step.name in each.pods)
        outcomes = ((pod, _outcome(pod, before, after)) for pod in sorted(before.pods))
        effects = (Effect(pod, before.role(pod), outcome) for pod, outcome in outcomes if outcome)
        return cls(step, next(roles, ""), tuple(effects))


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
