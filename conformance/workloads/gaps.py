"""Gaps: the parts of a snapshot or of manifests that could not be checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from conformance.api import kinds, objects
from conformance.api.kinds import Kind
from conformance.workloads.grouping import grouped, pod_terms
from conformance.workloads.reading import CONTROLLERS, RUNTIME_CLASS, Snapshot

_NODE_DRIVERS = "csi.volume.kubernetes.io/nodeid"


class Cause(StrEnum):
    UNREAD = "unread"
    INCOMPLETE = "incomplete"
    REFUSED = "refused"
    FITS_NOWHERE = "fits-nowhere"
    DEVICES = "devices"
    NOT_LISTED = "not-listed"
    """The snapshot may lack a kind, since nothing shows that it was asked for."""
    NOT_ADJACENT = "not-adjacent"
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
    """Return the kinds that the snapshot refers to and lacks, and the workloads that cannot be read."""
    gaps = [
        Gap(
            Cause.INCOMPLETE,
            kind.name,
            f"The snapshot is incomplete: it has no {kind.name}, although {reason}. "
            f"Export it again with {kind.plural} among the kinds of `kubectl get -A -o json`.",
        )
        for kind, reason in dict(_needed_kinds(snapshot)).items()
        if not snapshot[kind.name]
    ]
    return gaps + unread_workloads(snapshot)


def unread_workloads(found: Snapshot) -> list[Gap]:
    return [
        Gap(Cause.UNREAD, name, f"{name} may run pods, but it has no pod template with containers to read.")
        for name, workload in grouped(found).items()
        if not workload.is_readable
    ]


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
                yield RUNTIME_CLASS, f"{name} names one"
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
