"""Gaps: the parts of a snapshot or of manifests that could not be checked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from conformance.api import kinds, objects
from conformance.api.kinds import Kind
from conformance.workloads.grouping import grouped, namespace_of, pod_terms
from conformance.workloads.reading import CONTROLLERS, Snapshot, header_of

_NODE_DRIVERS = "csi.volume.kubernetes.io/nodeid"
_DEVICE_KINDS = (kinds.DEVICE_CLAIM, kinds.DEVICE_SLICE, kinds.DEVICE_CLASS)
# A snapshot's other objects do not show whether these kinds are missing. Each has the effect of its absence.
_NOT_REFERRED_TO = {
    kinds.BUDGET: "no budget limits the drain",
    kinds.PRIORITY_CLASS: "the classes are derived from the pods' priorities",
    kinds.SERVICE: "the scheduler does not spread pods by their Services",
}


class Cause(StrEnum):
    UNREAD = "unread"
    INCOMPLETE = "incomplete"
    REFUSED = "refused"
    FITS_NOWHERE = "fits-nowhere"
    DEVICES = "devices"
    NOT_LISTED = "not-listed"
    """The snapshot may lack a kind, since nothing shows that it was asked for."""
    NOT_ADJACENT = "not-adjacent"
    DIFFERS = "differs"
    """An object's status in the copy is not as in the snapshot."""
    OTHER_SCHEDULER = "other-scheduler"
    """kube-scheduler found no node for a workload whose own scheduler may find one, or bring one."""
    CHANGED = "changed"
    """The controllers changed a workload as soon as it was loaded."""
    LEFT_OUT = "left-out"
    """A step does not apply to something, or took a sample of a large cluster."""


@dataclass(frozen=True)
class Gap:
    cause: Cause
    subject: str
    """The file, kind, object or workload that was not checked."""
    summary: str
    source: Literal["snapshot", "manifests", "rehearsal"] = "snapshot"

    @property
    def decides(self) -> bool:
        """Whether the gap keeps a result from being green. The other gaps are only noted."""
        return self.cause not in (Cause.DEVICES, Cause.NOT_LISTED, Cause.CHANGED, Cause.LEFT_OUT)

    @property
    def id(self) -> str:
        """The name by which an --accepted file accepts this gap."""
        return f"{self.source}.{self.cause}:{self.subject}"


def gaps_of(snapshot: Snapshot) -> list[Gap]:
    """Return the kinds that the scheduler's filters need and the snapshot lacks, and unreadable workloads."""
    only_rehearsed = [each.name for each in (*_NOT_REFERRED_TO, *_DEVICE_KINDS, kinds.DEVICE_TEMPLATE)]
    forbidden = [each for each in _forbidden(snapshot) if each.subject not in only_rehearsed]
    lacking = _lacking(snapshot, _needed_kinds(snapshot))
    return _each_once(*forbidden, *lacking, *unread_workloads(snapshot))


def gaps_for_rehearsal(snapshot: Snapshot) -> list[Gap]:
    """Return `gaps_of`, and what else the controllers and the Eviction API need and the snapshot may lack."""
    return _each_once(
        *gaps_of(snapshot),
        *_forbidden(snapshot),
        *_lacking(snapshot, _needed_device_kinds(snapshot)),
        *_lacking_replica_sets(snapshot),
        *_perhaps_not_listed(snapshot),
    )


def unread_workloads(found: Snapshot) -> list[Gap]:
    return [
        Gap(Cause.UNREAD, name, f"{name} may run pods, but it has no pod template with containers to read.")
        for name, workload in grouped(found).items()
        if not workload.is_readable
    ]


def _each_once(*gaps: Gap) -> list[Gap]:
    """Return the first gap about each subject."""
    first: dict[str, Gap] = {}
    for gap in gaps:
        first.setdefault(gap.subject, gap)
    return list(first.values())


def _was_listed(snapshot: Snapshot, kind: Kind) -> bool:
    return (header := header_of(snapshot)) is not None and kind.name in header.listed


def _is_absent(snapshot: Snapshot, kind: Kind) -> bool:
    return not (snapshot[kind.name] or _was_listed(snapshot, kind))


def _export_again(kind: Kind) -> str:
    return f"Export it again with {kind.plural} among kubectl's kinds, or use `conformance snapshot`."


def _incomplete(kind: Kind, problem: str) -> Gap:
    return Gap(Cause.INCOMPLETE, kind.name, f"The snapshot is incomplete: {problem}. {_export_again(kind)}")


def _forbidden(snapshot: Snapshot) -> Iterator[Gap]:
    for name in header.forbidden if (header := header_of(snapshot)) else ():
        yield Gap(
            Cause.INCOMPLETE,
            name,
            f"The snapshot is incomplete: its user had no right to list the kind {name}. "
            "Grant the ClusterRole in docs/operators.md, and take the snapshot again.",
        )


def _lacking(snapshot: Snapshot, needed: Iterable[tuple[Kind, str]]) -> Iterator[Gap]:
    for kind, reason in dict(needed).items():
        if _is_absent(snapshot, kind):
            yield _incomplete(kind, f"it has no {kind.name}, although {reason}")


def _lacking_replica_sets(snapshot: Snapshot) -> Iterator[Gap]:
    kind = kinds.REPLICA_SET
    if _was_listed(snapshot, kind):
        return
    present = {(namespace_of(e), objects.name(e)) for e in snapshot[CONTROLLERS] if e["kind"] == kind.name}
    for pod in snapshot[kinds.POD.name]:
        if objects.has_ended(pod) or objects.is_terminating(pod):
            continue
        for owner in pod["metadata"].get("ownerReferences", ()):
            is_replica_set = owner["kind"] == kind.name and owner.get("controller")
            if is_replica_set and (namespace_of(pod), owner["name"]) not in present:
                name = f"{namespace_of(pod)}/{owner['name']}"
                yield _incomplete(kind, f"it lacks ReplicaSet {name}, which owns pod {objects.name(pod)}")
                return


def _perhaps_not_listed(snapshot: Snapshot) -> Iterator[Gap]:
    """Yield the absent kinds that no object refers to, so that the cluster may or may not have them."""
    absent = [kind for kind in _NOT_REFERRED_TO if _is_absent(snapshot, kind)]
    for kind in absent:
        problem = f"it has no {kind.name}, so {_NOT_REFERRED_TO[kind]}"
        # Every cluster has a Service and two PriorityClasses, so none of the three kinds was asked for.
        if kind == kinds.BUDGET and len(absent) == len(_NOT_REFERRED_TO):
            yield _incomplete(kind, problem)
        else:
            summary = f"The snapshot may be incomplete: {problem}. {_export_again(kind)}"
            yield Gap(Cause.NOT_LISTED, kind.name, summary)


def _needed_device_kinds(snapshot: Snapshot) -> Iterator[tuple[Kind, str]]:
    for pod in snapshot[kinds.POD.name]:
        claims = pod["spec"].get("resourceClaims", ())
        if (claims or "extendedResourceClaimStatus" in pod.get("status", ())) and not objects.has_ended(pod):
            name = f"pod {namespace_of(pod)}/{objects.name(pod)}"
            yield from ((kind, f"{name} claims a device") for kind in _DEVICE_KINDS)
            if any("resourceClaimTemplateName" in each for each in claims):
                yield kinds.DEVICE_TEMPLATE, f"{name} names one"


def _needed_kinds(snapshot: Snapshot) -> Iterator[tuple[Kind, str]]:
    """Yield each kind that scheduling needs and the snapshot refers to, with words for that reference."""
    claims = list(snapshot[kinds.CLAIM.name])
    for name, workload in grouped(snapshot).items():
        for pod in workload.pods[-1:] or workload.templates:
            for volume in pod["spec"].get("volumes", ()):
                if "persistentVolumeClaim" in volume or (workload.pods and "ephemeral" in volume):
                    yield kinds.CLAIM, f"{name} uses a claim"
                elif "ephemeral" in volume:
                    claims.append({"metadata": {"name": name}, **volume["ephemeral"]["volumeClaimTemplate"]})
            if any(term.get("namespaceSelector") for term in pod_terms(pod["spec"])):
                yield kinds.NAMESPACE, f"{name} selects namespaces by their labels"
            # Admission has already copied the RuntimeClass's overhead and node selector into a pod.
            if pod["spec"].get("runtimeClassName") and not workload.pods:
                yield kinds.RUNTIME_CLASS, f"{name} names one"
    for claim in claims:
        if claim.get("spec", {}).get("volumeName"):
            yield kinds.VOLUME, f"claim {objects.name(claim)} is bound to one"
        if claim.get("spec", {}).get("storageClassName"):
            yield kinds.STORAGE_CLASS, f"claim {objects.name(claim)} names one"
    for controller in snapshot[CONTROLLERS]:
        if controller["has_pods"]:
            yield kinds.POD, f"{controller['kind']} {objects.name(controller)} has replicas"
    if any("csi" in each["spec"] for each in snapshot[kinds.VOLUME.name]):
        for node in snapshot[kinds.NODE.name]:
            if _NODE_DRIVERS in objects.annotations(node):
                yield kinds.CSI_NODE, f"node {objects.name(node)} runs a CSI driver"
                yield kinds.CSI_DRIVER, f"node {objects.name(node)} runs one"
    for driver in snapshot[kinds.CSI_DRIVER.name]:
        if driver["spec"].get("storageCapacity"):
            yield kinds.CAPACITY, f"driver {objects.name(driver)} publishes its capacity"
    if snapshot[kinds.CAPACITY.name]:
        yield kinds.CSI_DRIVER, "a driver has published its capacity"
