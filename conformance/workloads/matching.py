"""Finds out which of the user's workloads have the fields that trigger a known defect.

A trigger is a necessary condition and not a prediction. A defect is ruled out only if no single workload has
all of its triggers, or if a snapshot shows that the cluster lacks one. A claim that is not in the input may
have any field. Manifests do not show what webhooks and operators add, such as injected sidecars, so with
manifests alone a defect that needs such a field can be ruled out wrongly.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.workloads.commonest import CommonPod, commonest_pods
from conformance.workloads.gaps import Gap, gaps_of, unread_workloads
from conformance.workloads.grouping import grouped
from conformance.workloads.manifests import UserManifests
from conformance.workloads.originals import Original
from conformance.workloads.reading import (
    Snapshot,
    cluster_name,
    header_of,
    read_snapshot,
    refusing_malformed,
    server_version,
)
from conformance.workloads.triggers import (
    CLAIM,
    DEVICE_CLAIM,
    WorkloadFields,
    cluster_triggers,
    paths_of,
    triggers_in,
)


@dataclass(frozen=True)
class WorkloadTriggers:
    """The defect triggers in one workload. A kustomize base and its patches count as one workload."""

    name: str
    triggers: tuple[str, ...]
    has_missing_claim: bool
    """Whether the workload uses a claim that is not in the input, and so may have more triggers."""
    has_missing_device_claim: bool = False
    files: tuple[str, ...] = ()
    """The files of --manifests that define it."""

    def may_have(self, paths: list[list[str]]) -> bool:
        """Return whether one of these paths leads into a claim that is not in the input."""
        is_missing = {CLAIM: self.has_missing_claim, DEVICE_CLAIM: self.has_missing_device_claim}
        return any(is_missing.get(path[0]) for path in paths)


@dataclass(frozen=True)
class WorkloadSource:
    """The workloads, and the parts that could not be read (gaps), of a snapshot or of --manifests."""

    workloads: tuple[WorkloadTriggers, ...]
    gaps: tuple[Gap, ...]
    checked_triggers: tuple[str, ...]
    """The triggers that were looked for. A later version of the suite may know more."""
    cluster: str | None = None
    """The name of the cluster that a snapshot was taken from, if the file records it."""
    cluster_triggers: tuple[str, ...] = ()
    """The triggers that were found in objects other than workloads."""


@dataclass(frozen=True)
class Workloads:
    """The user's workloads. It is stored and published, so it holds names and no value of any field."""

    snapshot: WorkloadSource | None = None
    manifests: WorkloadSource | None = None
    has_later_manifests: bool = False
    """Whether the manifests were given to --rejudge, and so not to any API server."""

    def __len__(self) -> int:
        return len({each.name for source in self._sources for each in source.workloads})

    @property
    def gaps(self) -> list[Gap]:
        """The parts of the input that may be workloads and were not read."""
        return [gap for source in self._given for gap in source.gaps]

    @property
    def cluster(self) -> str | None:
        return self.snapshot.cluster if self.snapshot else None

    def with_manifests_of(self, other: "Workloads") -> "Workloads":
        """Return a copy that keeps this snapshot and takes its manifests from `other`."""
        return replace(self, manifests=other.manifests, has_later_manifests=True)

    def files_of(self, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """Return the manifest files of each of these workloads that has any."""
        known = {each.name: each.files for source in self._sources for each in source.workloads if each.files}
        return {name: known[name] for name in names if name in known}

    def with_all(self, triggers: Sequence[str]) -> list[str] | None:
        """Return the workloads that have every trigger, or None if it is not known whether any does.

        A trigger that cannot be read from the input, such as a failed API call, counts as met.
        """
        found = self._among_those_read(triggers)
        return None if found == [] and self.gaps else found

    def rule_out(self, triggers: Sequence[str]) -> bool:
        """Return whether it is known that none of the workloads that were read has every trigger."""
        return self._among_those_read(triggers) == []

    def _among_those_read(self, triggers: Sequence[str]) -> list[str] | None:
        terms, paths = cluster_data("defect-terms")["triggers"], paths_of("fields")
        workloads = [each for source in self._sources for each in source.workloads]
        found: dict[str, set[str]] = defaultdict(set)
        for each in workloads:
            found[each.name].update(each.triggers)
        of_cluster = {name for name in triggers if {"objects", "affects_others"} & set(terms.get(name, ()))}
        present = set().union(*found.values(), *(each.cluster_triggers for each in self._given))
        absent = set(self.snapshot.checked_triggers) - present if self.snapshot else set()
        if of_cluster & absent:
            return []
        # The other pod of a conflict, and the DeviceClass behind a resource, may be outside the input.
        for own in found.values():
            if "hard-rule" in own and not self.snapshot:
                own.add("priority-conflict")
            if "extended-resource" in own and "extended-resource-class" not in absent:
                own.add("device")
        readable = {name for name in triggers if all(name in each.checked_triggers for each in self._sources)}
        if not (self._sources and (wanted := (readable & paths.keys()) - of_cluster)):
            return [name for name, own in found.items() if own & of_cluster] or None
        if meeting := [name for name, own in found.items() if wanted <= own]:
            return meeting
        for each in workloads:
            if all(each.may_have(paths[name]) for name in wanted - found[each.name]):
                return None
        return []

    @property
    def _given(self) -> list[WorkloadSource]:
        return [each for each in (self.snapshot, self.manifests) if each]

    @property
    def _sources(self) -> list[WorkloadSource]:
        """Those of the inputs that have workloads."""
        return [each for each in self._given if each.workloads]


@dataclass(frozen=True)
class ClusterFiles:
    """What --snapshot and --manifests hold. Each is read only once, since it may be a pipe."""

    workloads: Workloads
    originals: list[Original]
    kubelets: dict[str, list[str]]
    """The names of the snapshot's nodes, by their kubelet's version. That is empty if a node has none."""
    version: str
    """The API server's version, if the snapshot records it."""
    commonest: list[CommonPod]


def workloads_in(file: Path, found: Snapshot) -> Workloads:
    """Return the workloads among these objects, which are only some of those in the file."""
    if not (source := _source(found, (), {})).workloads:
        raise _without_workloads(file, source)
    # Other pods decide whether these triggers are there.
    terms, paths = cluster_data("defect-terms")["triggers"], paths_of("fields")
    of_others = {
        name for name, own in paths.items() if terms[name].get("affects_others") or own[0][0] == "derived"
    }
    return Workloads(replace(source, checked_triggers=tuple(set(source.checked_triggers) - of_others)))


def read_workloads(snapshot: Path | None, manifests: Path | None) -> Workloads:
    return read_cluster_files(snapshot, manifests).workloads


def read_cluster_files(snapshot: Path | None, manifests: Path | None) -> ClusterFiles:
    originals, kubelets, version, commonest = [], defaultdict(list), "", []
    from_snapshot = from_manifests = None
    if snapshot:
        with refusing_malformed(snapshot):
            found = read_snapshot(snapshot)
            from_snapshot = replace(_source(found, gaps_of(found), {}), cluster=cluster_name(found))
            version, commonest = server_version(found) or "", commonest_pods(found)
            for node in found["Node"]:
                kubelet = node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", "")
                kubelets[str(kubelet)].append(node["metadata"]["name"])
        if not from_snapshot.workloads:
            raise _without_workloads(snapshot, from_snapshot)
    if manifests:
        with refusing_malformed(manifests):
            read = UserManifests(manifests)
            gaps = [replace(each, source="manifests") for each in read.gaps + unread_workloads(read.objects)]
            from_manifests = _source(read.objects, gaps, read.files)
        # Manifests with no workload still have their dry run, but they rule out no defect.
        if not (originals := read.originals):
            raise _without_workloads(manifests, from_manifests)
    return ClusterFiles(Workloads(from_snapshot, from_manifests), originals, kubelets, version, commonest)


def _without_workloads(path: Path, source: WorkloadSource) -> UsageError:
    cause = source.gaps[0].summary if source.gaps else "Name rendered manifests."
    return UsageError(f"{path} has no pods and no workloads that can be read. {cause}")


def _source(found: Snapshot, gaps: Sequence[Gap], files: Mapping[str, list[str]]) -> WorkloadSource:
    groups, paths = grouped(found), paths_of("fields")
    all_fields, workloads = WorkloadFields(found, groups), []
    for name, workload in groups.items():
        if workload.is_readable:
            fields, missing = all_fields.of(name, workload)
            triggers, own_files = triggers_in(fields, paths), tuple(dict.fromkeys(files.get(name, ())))
            workloads.append(
                WorkloadTriggers(name, triggers, CLAIM in missing, DEVICE_CLAIM in missing, own_files)
            )
    checked = dict.fromkeys(paths, True)
    listed = header.listed if (header := header_of(found)) else ()
    for name, own in paths_of("objects").items():
        # Whoever exported a file with no object of a kind may not have asked for that kind.
        checked[name] = all(found[kind] or kind in listed for kind, *_ in own)
    return WorkloadSource(
        tuple(workloads),
        tuple({gap.id: gap for gap in gaps}.values()),
        tuple(filter(checked.get, checked)),
        cluster_triggers=cluster_triggers(found),
    )
