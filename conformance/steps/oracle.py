"""Which pods were stranded: those that a restart of the scheduler moves, although nothing else changed."""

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
    """What the old scheduler last said."""
    progress: str
    """What the new one did, to follow "it was"."""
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
        """As far as the API shows. A pod that is only refused for its selected node looks the same."""
        return not objects.bound_node(self.pods[pod]) and any(
            objects.selected_node(claim) and not objects.bound_volume(claim) for claim in self.claims_of(pod)
        )

    @property
    def has_reservations(self) -> bool:
        """Whether a pending pod may hold room, which a twin would find taken or would take again."""
        pending = (name for name, pod in self.pods.items() if not objects.bound_node(pod))
        return any(objects.nominated_node(self.pods[name]) or self.is_in_prebind(name) for name in pending)

    def claims_of(self, pod: str) -> list[Object]:
        return [self.claims[name] for name in objects.claim_names(self.pods[pod]) if name in self.claims]

    @property
    def suspects(self) -> list[str]:
        """The refused pods whose progress would prove something.

        A restart forgets what a pod in PreBind holds, which by affinity and spread reaches beyond its node.
        So beside such a pod no other is judged.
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
        # The claim of several pods may have been selected for another of them.
        was, now = (
            {objects.selected_node(each) for each in at.claims_of(name) if users[objects.name(each)] == 1}
            for at in (before, after)
        )
        nominee = objects.nominated_node(new)
        if node := objects.bound_node(new):
            progress = f"bound to {node}"
        elif selected := now - was - {None}:
            progress = f"given {selected.pop()} for its claim"
        elif nominee and nominee != objects.nominated_node(old):
            progress = f"nominated to {nominee}"
        else:
            continue
        has_preempted = progress.startswith("nominated") and not after.is_in_prebind(name)
        yield Stranded(name, refusal_of(old), progress, has_preempted)


def refusal_of(pod: Object) -> str:
    return str((objects.condition(pod, "PodScheduled") or {}).get("message", ""))


def is_miscount(pod: Stranded, steps: Iterable[Step]) -> bool:
    """The volume limit loses count of a volume whose object, claim or class is deleted.

    The volume is on the node all the same, so a scheduler that leaves the pod waiting does no wrong.
    """
    deleted = {kind_of(step.name) for step in steps if step.verb in (DELETE, FORCE_DELETE)}
    return "max volume count" in pod.refusal and bool(deleted & {CLAIM, VOLUME, CLASS})
