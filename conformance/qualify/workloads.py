"""Which of the user's workloads have what triggers a defect."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.explore.snapshot.gaps import Gap, gaps_of, unread_workloads
from conformance.qualify.manifests import UserManifests
from conformance.qualify.model import Item
from conformance.workloads.grouping import GroupedWorkload, grouped, namespace_of
from conformance.workloads.pruning import MALFORMED
from conformance.workloads.reading import Snapshot, read_snapshot

_CONSEQUENCE = "So it is not known which defects your workloads can meet. Correct it, or accept this id."


class WorkloadFields:
    """Everything of one name counts as one workload: a base and its patches, or a template and its pods."""

    def __init__(self, snapshot: Path | None, manifests: Path | None) -> None:
        self._lines: dict[str, str] = defaultdict(str)
        self._lacking_claims: set[str] = set()
        self.doubts: list[Item] = []
        """One for each part of the input that may be a workload and was not read."""
        place = snapshot
        try:
            if snapshot:
                found = read_snapshot(snapshot)
                self._add("snapshot", snapshot, found, gaps_of(found))
            if place := manifests:
                read = UserManifests(place)
                self._add("manifests", place, read.objects, [*read.gaps, *unread_workloads(read.objects)])
        except MALFORMED:
            raise UsageError(f"{place} has a workload that Kubernetes would not store.") from None

    def __len__(self) -> int:
        return len(self._lines)

    def with_all(self, triggers: Sequence[str]) -> list[str] | None:
        """Return the workloads that match every trigger, or None if it is not known whether any does."""
        terms = [cluster_data("defect-terms")["triggers"][each] for each in triggers]
        terms = [each for each in terms if "fields" in each]
        if not (terms and self._lines):
            return None
        if meeting := [name for name in self._lines if self._matches(name, terms)]:
            return meeting
        of_pod = [each for each in terms if not each.get("of_claim")]
        if self.doubts or any(self._matches(name, of_pod) for name in self._lacking_claims):
            return None
        return []

    def _matches(self, name: str, terms: Sequence[Object]) -> bool:
        return all(re.search(each["fields"], self._lines[name], re.MULTILINE) for each in terms)

    def _add(self, option: str, place: Path, found: Snapshot, gaps: Sequence[Gap]) -> None:
        workloads = {name: each for name, each in grouped(found).items() if each.is_readable}
        if not workloads:
            cause = gaps[0].summary if gaps else "Name rendered manifests."
            raise UsageError(f"{place} has no pods and no workloads that can be read. {cause}")
        claims: dict[tuple[str, str], list[Object]] = defaultdict(list)
        for claim in found[kinds.CLAIM.name]:
            claims[namespace_of(claim), objects.name(claim)].append(claim)
        for name, workload in workloads.items():
            lines = set(_pod_lines(workload))
            for key in _claims_named(workload):
                lines.update(_lines("claim", claims[key]))
                if not claims[key]:
                    self._lacking_claims.add(name)
            self._lines[name] += "".join(f"{line}\n" for line in lines)
        self.doubts += (
            Item(f"{option}.{each.cause}:{each.subject}", each.summary, _CONSEQUENCE, can_be_accepted=True)
            for each in {(gap.cause, gap.subject): gap for gap in gaps}.values()
        )


def _claims_named(workload: GroupedWorkload) -> set[tuple[str, str]]:
    return {
        (namespace_of(pod), volume["persistentVolumeClaim"].get("claimName"))
        for pod in (*workload.templates, *workload.pods)
        for volume in pod["spec"].get("volumes", ())
        if "persistentVolumeClaim" in volume
    }


def _pod_lines(workload: GroupedWorkload) -> Iterator[str]:
    specs = [each["spec"] for each in (*workload.templates, *workload.pods)]
    # The pods of a workload share their equal parts, so each part is looked at once.
    parts = {(key, id(value)): value for spec in specs for key, value in spec.items() if key != "nodeName"}
    on_host_network = any(spec.get("hostNetwork") for spec in specs)
    for (key, _), value in parts.items():
        if key == "volumes":
            for volume in value:
                yield from _volume_lines(volume)
            continue
        for line in _lines(f"spec.{key}", value):
            yield line
            if on_host_network:
                # The API server makes each port of such a pod a host port.
                yield line.replace(".ports.containerPort=", ".ports.hostPort=")


def _volume_lines(volume: Object) -> Iterator[str]:
    """A StatefulSet's claim template has been made into an ephemeral volume. Only that has a name."""
    template = volume.get("ephemeral", {}).get("volumeClaimTemplate", {})
    yield from _lines("spec.volumes", {"persistentVolumeClaim": {}} if "metadata" in template else volume)
    if template:
        yield from _lines("claim", template)


def _lines(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _lines(path, each)
    elif isinstance(value, dict) and value:
        for key, each in value.items():
            yield from _lines(f"{path}.{key}", each)
    else:
        yield f"{path}={value or ''}"
