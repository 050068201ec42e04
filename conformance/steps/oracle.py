"""Finds stranded pods: those that a restart of the scheduler places, although nothing else changed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.history.recorder import Recorder
from conformance.steps.model import DELETE, FORCE_DELETE, Step
from conformance.steps.traits import CLAIM, CLASS, VOLUME, kind_of


@dataclass(frozen=True)
class Stranded:
    pod: str
    refusal: str
    """The last message of the old scheduler about the pod."""
    progress: str
    """What the new scheduler did, in words that follow "it was"."""
    preempted: bool


@dataclass(frozen=True)
class PodStates:
    """The pods and claims at one moment, by name."""

    pods: Mapping[str, Object]
    claims: Mapping[str, Object]

    @classmethod
    def now(cls, recorder: Recorder) -> "PodStates":
        return cls(
            *({objects.name(each): each for each in recorder.all(kind)} for kind in (kinds.POD, kinds.CLAIM))
        )

    def is_in_prebind(self, pod: str) -> bool:
        """Return whether the pod seems to be in PreBind. One refused on its selected node looks the same."""
        return not objects.bound_node(self.pods[pod]) and any(
            objects.selected_node(claim) and not objects.bound_volume(claim) for claim in self.claims_of(pod)
        )

    @property
    def has_reservations(self) -> bool:
        """Whether a pending pod may have reserved room on a node, which would make a twin's answer wrong."""
        pending = (name for name, pod in self.pods.items() if not objects.bound_node(pod))
        return any(objects.nominated_node(self.pods[name]) or self.is_in_prebind(name) for name in pending)

    def claims_of(self, pod: str) -> list[Object]:
        return [self.claims[name] for name in objects.claim_names(self.pods[pod]) if name in self.claims]

    @property
    def suspects(self) -> list[str]:
        """The unschedulable pods that were stranded if a restart places them.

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
        yield Stranded(name, refusal_of(old), progress, has_preempted)


def refusal_of(pod: Object) -> str:
    return str((objects.condition(pod, "PodScheduled") or {}).get("message", ""))


def is_miscount(pod: Stranded, steps: Iterable[Step]) -> bool:
    """Return whether the pod only moved because the volume limit stopped counting a deleted volume.

    That happens when a volume, its claim or its class is deleted. The volume is still on the node, so it
    is no bug to leave the pod waiting.
    """
    deleted = {kind_of(step.name) for step in steps if step.verb in (DELETE, FORCE_DELETE)}
    return "max volume count" in pod.refusal and bool(deleted & {CLAIM, VOLUME, CLASS})
