"""Finds out which of the user's workloads have the fields that trigger a known defect."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.workloads.gaps import Gap, gaps_of, unread_workloads
from conformance.workloads.grouping import GroupedWorkload, grouped, namespace_of
from conformance.workloads.manifests import UserManifests
from conformance.workloads.reading import Snapshot, read_snapshot, refusing_malformed


@dataclass(frozen=True)
class WorkloadTriggers:
    """One workload's triggers. A base and its patches, or a template and its pods, are one workload."""

    name: str
    triggers: tuple[str, ...]
    has_missing_claim: bool
    """Whether the workload uses a claim that is not in the input, and so may have more triggers."""


@dataclass(frozen=True)
class WorkloadSource:
    """What was found in a snapshot, or in manifests."""

    workloads: tuple[WorkloadTriggers, ...]
    gaps: tuple[Gap, ...]
    checked_triggers: tuple[str, ...]
    """The triggers that were looked for. A later version of the suite may know more."""


@dataclass(frozen=True)
class Workloads:
    """The user's workloads. It is stored and published, so it holds names and no value of any field."""

    snapshot: WorkloadSource | None = None
    manifests: WorkloadSource | None = None

    def __len__(self) -> int:
        return len({each.name for source in self._sources for each in source.workloads})

    @property
    def gaps(self) -> list[Gap]:
        """The parts of the input that may be workloads and were not read."""
        return [gap for source in self._sources for gap in source.gaps]

    def with_manifests_of(self, other: "Workloads") -> "Workloads":
        """Return a copy that keeps this snapshot and takes its manifests from `other`."""
        return replace(self, manifests=other.manifests)

    def with_all(self, triggers: Sequence[str]) -> list[str] | None:
        """Return the workloads that have every trigger, or None if it is not known whether any does.

        A trigger that cannot be read from a manifest, such as preemption, counts as met.
        """
        wanted = {each for each in triggers if all(each in s.checked_triggers for s in self._sources)}
        if not (wanted and self._sources):
            return None
        workloads = [each for source in self._sources for each in source.workloads]
        found: dict[str, set[str]] = defaultdict(set)
        for each in workloads:
            found[each.name].update(each.triggers)
        if meeting := [name for name, own in found.items() if wanted <= own]:
            return meeting
        of_pod = {each for each in wanted if not _readable_triggers()[each].get("of_claim")}
        if self.gaps or any(each.has_missing_claim and of_pod <= found[each.name] for each in workloads):
            return None
        return []

    @property
    def _sources(self) -> list[WorkloadSource]:
        return [each for each in (self.snapshot, self.manifests) if each]


def read_workloads(snapshot: Path | None, manifests: Path | None) -> Workloads:
    """Read the files that --snapshot and --manifests name."""
    from_snapshot = from_manifests = None
    if snapshot:
        with refusing_malformed(snapshot):
            found = read_snapshot(snapshot)
            from_snapshot = _source(snapshot, found, gaps_of(found))
    if manifests:
        with refusing_malformed(manifests):
            read = UserManifests(manifests)
            gaps = [replace(each, source="manifests") for each in read.gaps + unread_workloads(read.objects)]
            from_manifests = _source(manifests, read.objects, gaps)
    return Workloads(from_snapshot, from_manifests)


def _readable_triggers() -> dict[str, Object]:
    return {name: each for name, each in cluster_data("defect-terms")["triggers"].items() if "fields" in each}


def _source(path: Path, found: Snapshot, gaps: Sequence[Gap]) -> WorkloadSource:
    claims: dict[tuple[str, str], list[Object]] = defaultdict(list)
    for claim in found[kinds.CLAIM.name]:
        claims[namespace_of(claim), objects.name(claim)].append(claim)
    workloads = tuple(
        _triggers_of(name, each, [claims[key] for key in _claims_named(each)])
        for name, each in grouped(found).items()
        if each.is_readable
    )
    if not workloads:
        cause = gaps[0].summary if gaps else "Name rendered manifests."
        raise UsageError(f"{path} has no pods and no workloads that can be read. {cause}")
    return WorkloadSource(workloads, tuple({gap.id: gap for gap in gaps}.values()), (*_readable_triggers(),))


def _triggers_of(name: str, workload: GroupedWorkload, claims: list[list[Object]]) -> WorkloadTriggers:
    """Match the triggers. `claims` has, for each claim that the workload names, the objects of that name."""
    lines = "\n".join({*_pod_lines(workload), *_lines("claim", claims)})
    triggers = [
        trigger
        for trigger, term in _readable_triggers().items()
        if re.search(term["fields"], lines, re.MULTILINE)
    ]
    return WorkloadTriggers(name, tuple(triggers), has_missing_claim=not all(claims))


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
