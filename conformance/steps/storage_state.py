"""Describes the state of claims, volumes and attachments, and what the controllers have left undone."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.selectors import matches_labels
from conformance.history.recorder import Recorder

CAUSES = (
    *("claim-not-bound", "claim-without-class", "volume-not-available", "volume-shared"),
    *("changed-by-restart", "volume-without-owner", "attachment-without-owner", "finalizer-without-owner"),
)

_CLAIM_PROTECTION, _VOLUME_PROTECTION = "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"


class Unsettled(NamedTuple):
    name: str
    cause: str
    seen: str


@dataclass(frozen=True)
class StorageState:
    claims: dict[str, Object]
    volumes: dict[str, Object]
    classes: dict[str, Object]
    attachments: list[Object]
    """The attachments that the controller has made, without those that steps have made."""
    pods: list[Object]
    """The pods that are bound to a node."""
    nodes: set[str]
    step_name: Callable[[str], str]

    @classmethod
    def now(cls, recorder: Recorder, step_name: Callable[[str], str]) -> "StorageState":
        of_kinds = (kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS, kinds.ATTACHMENT, kinds.NODE)
        claims, volumes, classes, attachments, nodes = (by_name(recorder, kind) for kind in of_kinds)
        of_controller = [each for name, each in attachments.items() if name.startswith("csi-")]
        pods = list(filter(objects.bound_node, recorder.all(kinds.POD)))
        return cls(claims, volumes, classes, of_controller, pods, set(nodes), step_name)

    def in_words(self) -> dict[str, str]:
        """Describe each claim's and volume's phase and binding, under a name that is the same in each run."""
        states = {}
        for name, claim in self.claims.items():
            bound = objects.bound_volume(claim)
            states[name] = _phase(claim) + (f" with {self._volume_name(bound)}" if bound else "")
        for name, volume in self.volumes.items():
            own = (each for each in self.attachments if objects.attached_volume(each) == name)
            nodes = sorted(each["spec"]["nodeName"] for each in own)
            states[self._volume_name(name)] = ", attached to ".join([_phase(volume), *nodes])
        return states

    @property
    def is_changing(self) -> bool:
        is_unseen = (objects.phase(each) == "Pending" for each in self.volumes.values())
        return any(is_unseen) or any(self.unsettled())

    def unsettled(self) -> Iterator[Unsettled]:
        """Yield the work that any correct volume controller would have finished, omitting unclear cases."""
        yield from self._of_claims()
        yield from self._of_volumes()
        for attachment in self.attachments:
            volume, node = objects.attached_volume(attachment), attachment["spec"]["nodeName"]
            if volume in self.volumes and node in self.nodes and not self._may_be_used(volume, node):
                name = self._volume_name(volume)
                seen = f"{name} stays attached to {node} with no pod"
                yield Unsettled(name, "attachment-without-owner", seen)

    def _of_claims(self) -> Iterator[Unsettled]:
        annotations = map(objects.annotations, self.classes.values())
        has_default = any(each.get(objects.DEFAULT_CLASS) == "true" for each in annotations)
        used = {claim for pod in self.pods for claim in objects.claim_names(pod)}
        for name, claim in self.claims.items():
            if objects.is_terminating(claim):
                if _CLAIM_PROTECTION in claim["metadata"].get("finalizers", ()) and name not in used:
                    yield Unsettled(name, "finalizer-without-owner", f"{name} is kept, though no pod uses it")
            elif objects.phase(claim) == "Pending":
                if has_default and not claim["spec"].keys() & {"storageClassName", "volumeName"}:
                    yield Unsettled(name, "claim-without-class", f"{name} has not got the default class")
                for volume in (key for key, each in self.volumes.items() if self._could_bind(claim, each)):
                    seen = f"{name} is Pending, though {self._volume_name(volume)} is there for it"
                    yield Unsettled(name, "claim-not-bound", seen)

    def _of_volumes(self) -> Iterator[Unsettled]:
        bound = (each for each in self.claims.values() if objects.phase(each) == "Bound")
        holders = Counter(map(objects.bound_volume, bound))
        uids = set(map(objects.uid, self.claims.values()))
        for real_name, volume in self.volumes.items():
            name, phase = self._volume_name(real_name), objects.phase(volume)
            if holders[real_name] > 1:
                yield Unsettled(name, "volume-shared", f"{holders[real_name]} claims are bound to {name}")
            if phase == "Bound" and volume["spec"].get("claimRef", {}).get("uid") not in uids:
                yield Unsettled(name, "volume-without-owner", f"{name} stays Bound, though its claim is gone")
            if phase == "Pending" and "claimRef" not in volume["spec"]:
                yield Unsettled(name, "volume-not-available", f"{name} stays Pending")
            is_protected = _VOLUME_PROTECTION in volume["metadata"].get("finalizers", ())
            if objects.is_terminating(volume) and is_protected and phase != "Bound":
                yield Unsettled(name, "finalizer-without-owner", f"{name} is kept, though it is {phase}")

    def _could_bind(self, claim: Object, volume: Object) -> bool:
        wanted, offered = claim["spec"], volume["spec"]
        if reference := offered.get("claimRef"):
            has_its_uid = reference.get("uid") in (None, objects.uid(claim))
            is_for_it = has_its_uid and reference["name"] == objects.name(claim)
        else:
            mode = self.classes.get(wanted.get("storageClassName"), {}).get("volumeBindingMode")
            is_for_it = "volumeName" in wanted or mode != "WaitForFirstConsumer"
            if "selector" in wanted and "volumeName" not in wanted:
                is_for_it &= matches_labels(wanted["selector"], objects.labels(volume))
        must_be_equal = ("storageClassName", "volumeMode", "accessModes")
        return (
            is_for_it
            and wanted.get("volumeName") in (None, objects.name(volume))
            and not objects.is_terminating(volume)
            and all(wanted.get(key) == offered.get(key) for key in must_be_equal)
            and objects.quantity(offered["capacity"]["storage"])
            >= objects.quantity(wanted["resources"]["requests"]["storage"])
        )

    def _may_be_used(self, volume: str, node: str) -> bool:
        running = (pod for pod in self.pods if not objects.has_ended(pod))
        residents = (pod for pod in running if objects.bound_node(pod) == node)
        claims = [self.claims.get(name) for pod in residents for name in objects.claim_names(pod)]
        # A claim that was force-deleted or created again may have been bound to the volume before.
        return any(not claim or objects.bound_volume(claim) in (volume, None) for claim in claims)

    def _volume_name(self, name: str) -> str:
        volume = self.volumes.get(name)
        if volume and objects.PROVISIONED_BY in objects.annotations(volume):
            return f"the volume made for {objects.reserved_for(volume)}"
        return "a volume that is gone" if name.startswith("pvc-") else self.step_name(name)


def by_name(recorder: Recorder, kind: Kind) -> dict[str, Object]:
    return {objects.name(each): each for each in recorder.all(kind)}


def _phase(item: Object) -> str:
    phase = str(objects.phase(item))
    return f"{phase} and terminating" if objects.is_terminating(item) else phase
