"""Finds out which of the user's workloads have the fields that trigger a known defect."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.api import kinds, objects
from conformance.api.fields import has_field
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.workloads.gaps import Gap, gaps_of, unread_workloads
from conformance.workloads.grouping import grouped, namespace_of
from conformance.workloads.manifests import UserManifests
from conformance.workloads.originals import Original
from conformance.workloads.reading import Snapshot, cluster_name, read_snapshot, refusing_malformed


@dataclass(frozen=True)
class WorkloadTriggers:
    """The defect triggers in one workload. A kustomize base and its patches count as one workload."""

    name: str
    triggers: tuple[str, ...]
    has_missing_claim: bool
    """Whether the workload uses a claim that is not in the input, and so may have more triggers."""


@dataclass(frozen=True)
class WorkloadSource:
    """The workloads, and the parts that could not be read (gaps), of a snapshot or of --manifests."""

    workloads: tuple[WorkloadTriggers, ...]
    gaps: tuple[Gap, ...]
    checked_triggers: tuple[str, ...]
    """The triggers that were looked for. A later version of the suite may know more."""
    cluster: str | None = None
    """The name of the cluster that a snapshot was taken from, if the file records it."""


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
        return [gap for source in (self.snapshot, self.manifests) if source for gap in source.gaps]

    @property
    def cluster(self) -> str | None:
        return self.snapshot.cluster if self.snapshot else None

    def with_manifests_of(self, other: "Workloads") -> "Workloads":
        """Return a copy that keeps this snapshot and takes its manifests from `other`."""
        return replace(self, manifests=other.manifests, has_later_manifests=True)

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
        terms = cluster_data("defect-terms")["triggers"]
        of_pod = {each for each in wanted if not terms[each].get("of_claim")}
        if self.gaps or any(each.has_missing_claim and of_pod <= found[each.name] for each in workloads):
            return None
        return []

    @property
    def _sources(self) -> list[WorkloadSource]:
        return [each for each in (self.snapshot, self.manifests) if each and each.workloads]


@dataclass(frozen=True)
class ClusterFiles:
    """What --snapshot and --manifests hold. Each is read only once, since it may be a pipe."""

    workloads: Workloads
    originals: list[Original]
    kubelets: dict[str, list[str]]
    """The names of the snapshot's nodes, by their kubelet's version. That is empty if a node has none."""


def read_workloads(snapshot: Path | None, manifests: Path | None) -> Workloads:
    return read_cluster_files(snapshot, manifests).workloads


def read_cluster_files(snapshot: Path | None, manifests: Path | None) -> ClusterFiles:
    originals, kubelets = [], defaultdict(list)
    from_snapshot = from_manifests = None
    if snapshot:
        with refusing_malformed(snapshot):
            found = read_snapshot(snapshot)
            from_snapshot = replace(_source(found, gaps_of(found)), cluster=cluster_name(found))
            for node in found["Node"]:
                version = node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", "")
                kubelets[str(version)].append(node["metadata"]["name"])
        if not from_snapshot.workloads:
            raise _without_workloads(snapshot, from_snapshot)
    if manifests:
        with refusing_malformed(manifests):
            read = UserManifests(manifests)
            gaps = [replace(each, source="manifests") for each in read.gaps + unread_workloads(read.objects)]
            from_manifests = _source(read.objects, gaps)
        # Manifests with no workload still have their dry run, but they rule out no defect.
        if not (originals := read.originals):
            raise _without_workloads(manifests, from_manifests)
    return ClusterFiles(Workloads(from_snapshot, from_manifests), originals, kubelets)


def _without_workloads(path: Path, source: WorkloadSource) -> UsageError:
    cause = source.gaps[0].summary if source.gaps else "Name rendered manifests."
    return UsageError(f"{path} has no pods and no workloads that can be read. {cause}")


def _source(found: Snapshot, gaps: Sequence[Gap]) -> WorkloadSource:
    # Only some triggers can be read from a manifest.
    terms = cluster_data("defect-terms")["triggers"]
    paths = {name: each["fields"] for name, each in terms.items() if "fields" in each}
    claims: dict[tuple[str, str], list[Object]] = defaultdict(list)
    for claim in found[kinds.CLAIM.name]:
        claims[namespace_of(claim), objects.name(claim)].append(claim)
    workloads = []
    for name, workload in grouped(found).items():
        if workload.is_readable:
            pods = [*workload.templates, *workload.pods]
            own_claims = [claims[key] for key in _claims_named(pods)]
            fields = _fields_of(pods, own_claims)
            triggers = [key for key in paths if any(has_field(fields, each.split()) for each in paths[key])]
            workloads.append(WorkloadTriggers(name, tuple(triggers), has_missing_claim=not all(own_claims)))
    return WorkloadSource(tuple(workloads), tuple({gap.id: gap for gap in gaps}.values()), tuple(paths))


def _claims_named(pods: list[Object]) -> set[tuple[str, str]]:
    return {
        (namespace_of(pod), volume["persistentVolumeClaim"].get("claimName"))
        for pod in pods
        for volume in pod["spec"].get("volumes", ())
        if "persistentVolumeClaim" in volume
    }


def _fields_of(pods: list[Object], claims: list[list[Object]]) -> Object:
    """Return the object in which triggers are looked up. Each field lists its values in all of the pods."""
    spec: dict[str, list[Any]] = defaultdict(list)
    # The pods of a workload share their equal parts, so each part is looked at once.
    parts = {(key, id(part)): part for pod in pods for key, part in pod["spec"].items()}
    for (key, _), value in parts.items():
        spec[key] += value if isinstance(value, list) else [value]
    templates = [each.get("ephemeral", {}).get("volumeClaimTemplate", {}) for each in spec["volumes"]]
    # A StatefulSet's claim template became an ephemeral volume. It differs from real ones by its metadata.
    spec["volumes"] = [
        {"persistentVolumeClaim": True} if "metadata" in template else volume
        for volume, template in zip(spec["volumes"], templates, strict=True)
    ]
    for key in ("containers", "initContainers"):
        # On the host's network, the API server makes every port a host port.
        if any(spec["hostNetwork"]) and has_field(spec[key], ["ports"]):
            spec[key].append({"ports": {"hostPort": True}})
    return {"spec": spec, "claim": [claims, templates]}
