"""Which of the user's workloads have what triggers a defect."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from conformance.api import kinds, objects
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.explore.snapshot.reading import read_manifests, read_snapshot
from conformance.explore.snapshot.workloads import workloads_of


class WorkloadFields:
    def __init__(self, snapshot: Path | None, manifests: Path | None) -> None:
        self._lines: dict[str, str] = {}
        for place, read in ((snapshot, read_snapshot), (manifests, read_manifests)):
            if place:
                try:
                    own = dict(_workloads(read(place)))
                except (KeyError, TypeError, AttributeError):
                    raise UsageError(f"{place} has a workload that Kubernetes would not store.") from None
                if not own:
                    raise UsageError(f"{place} has no pods and no workloads. Name rendered manifests.")
                self._lines |= own

    def __len__(self) -> int:
        return len(self._lines)

    def with_all(self, triggers: Sequence[str]) -> list[str] | None:
        """None where their fields do not tell."""
        terms = cluster_data("defect-terms")["triggers"]
        patterns = [terms[each]["fields"] for each in triggers if "fields" in terms[each]]
        if not (patterns and self._lines):
            return None
        return [
            name
            for name, lines in self._lines.items()
            if all(re.search(each, lines, re.MULTILINE) for each in patterns)
        ]


def _workloads(found: dict[str, list[kinds.Object]]) -> Iterator[tuple[str, str]]:
    claims = {(objects.namespace(e) or "default", objects.name(e)): e for e in found[kinds.CLAIM.name]}
    for each in workloads_of(found):
        namespace = objects.namespace(each.pod)
        named = [claims.get((namespace, name)) for name in objects.claim_names(each.pod)]
        spec = {**each.like["spec"], "volumes": list(map(_as_written, each.like["spec"].get("volumes", ())))}
        lines = [
            *_lines("spec", spec),
            *_lines("claim", list(filter(None, named + each.claims))),
        ]
        yield each.name, "\n".join(lines)


def _as_written(volume: kinds.Object) -> kinds.Object:
    """A StatefulSet's claim template has been made into an ephemeral volume. Only that has a name."""
    template = volume.get("ephemeral", {}).get("volumeClaimTemplate", {})
    return {"persistentVolumeClaim": {}} if "metadata" in template else volume


def _lines(path: str, value: object) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _lines(path, each)
    elif isinstance(value, dict) and value:
        for key, each in value.items():
            yield from _lines(f"{path}.{key}", each)
    else:
        yield f"{path}={value or ''}"
