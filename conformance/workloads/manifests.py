"""Reads the file or folder of --manifests, and names whatever in it may be a workload but was not read."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.api.kinds import Object
from conformance.base.errors import UsageError
from conformance.workloads.documents import read_objects
from conformance.workloads.gaps import Cause, Gap
from conformance.workloads.grouping import workload_name
from conformance.workloads.originals import Original
from conformance.workloads.reading import CONTROLLERS, MALFORMED, Pruner, Snapshot, has_containers

_SUFFIXES = (".yaml", ".yml", ".json")
_NEED_RENDERING = {*_SUFFIXES, ".cue", ".gotmpl", ".jsonnet", ".tgz", ".zip"}
_PROSE = (".md", ".rst", ".adoc")
_CONTAINERS = re.compile(rb"""\bcontainers["']?\s*[:=]\s*[-[#{]""")
_MOST_SEARCHED = 2**20
_KUSTOMIZE_GROUP = "kustomize.config.k8s.io"
# These keys of a kustomization make or change objects by rules that only kustomize can apply.
_KUSTOMIZE_RULES = ("helmCharts", "generators", "transformers", "replacements", "patchesJson6902")


class UserManifests:
    """The objects in a file or folder. Objects that share a name are all kept, as in prod/ and staging/."""

    def __init__(self, place: Path) -> None:
        self.originals: list[Original] = []
        self.objects: Snapshot = defaultdict(list)
        self.gaps: list[Gap] = []
        self.files: dict[str, list[str]] = defaultdict(list)
        """The files that define each object, by its namespace/Kind/name."""
        self._place, self._pruner = place, Pruner()
        self._visited: set[Path] = set()
        self._patches: set[Path] = set()
        self._kustomizations: list[tuple[Path, Object]] = []
        if os.path.isdir(place):  # noqa: PTH112 - never raises
            self._read_path(place)
        else:
            self._read_file(place)
        for file, kustomization in self._kustomizations:
            for reason in self._not_applied(file, kustomization):
                self._note(file, f"was not applied: {reason}. Give the output of `kustomize build`.")
        if self._patches:
            self.originals = [
                replace(each, is_patch=Path(os.path.realpath(place / each.file)) in self._patches)
                for each in self.originals
            ]

    def _read_path(self, path: Path) -> None:
        """Read a file or a folder. Symbolic links are followed, and each file is read once."""
        real = Path(os.path.realpath(path))
        try:
            if path.is_dir():
                if real not in self._visited and path.name != ".git":
                    self._visited.add(real)
                    for each in sorted(path.iterdir()):
                        self._read_path(each)
            elif not path.is_file():
                self._note(path, "was not read: it is a broken link, or not a regular file.")
            elif path.suffix.lower() in _SUFFIXES or path.name == "Kustomization":
                if real not in self._visited:
                    self._read_file(path)
            elif _may_make_workloads(path):
                self._note(path, "was not read: only .yaml, .yml and .json files are. Render or rename it.")
        except OSError as error:
            self._note(path, f"cannot be read: {error.strerror}.")
        except UsageError as error:
            self.gaps.append(Gap(Cause.UNREAD, self._name(path), str(error)))

    def _read_file(self, file: Path) -> None:
        self._visited.add(Path(os.path.realpath(file)))
        types = set()
        for number, item in enumerate(read_objects(file), 1):
            types.add(type(item))
            try:
                self._read_object(file, item)
            except MALFORMED:
                self._note(file, f"was not read whole: object {number} has a wrong kind, name or field.")
        if types == {str}:
            self._note(file, "has only text and no objects. It may be a Git LFS pointer or a broken link.")

    def _read_object(self, file: Path, item: Any) -> None:
        fields = item if isinstance(item, dict) else {}
        # A chart's values may have a `kind` too, so that alone does not make a Kubernetes object.
        own = fields.keys() & {"apiVersion", "kind", "metadata", "spec"}
        if file.stem.lower() == "kustomization" or _KUSTOMIZE_GROUP in str(fields.get("apiVersion")):
            self._kustomizations.append((file, {**item}))
        elif len(own) >= 3 or own == {"kind", "metadata"}:
            self.originals.append(Original.of(self._name(file), item))
            if pruned := self._pruner.pruned(item):
                self.objects[pruned[0]].append(pruned[1])
                name = workload_name(item["kind"], pruned[1], {})
                self.files[name].append(self._name(file))
                if pruned[0] == CONTROLLERS and has_containers(item.get("spec"), outside_templates=True):
                    summary = f"{name} has containers outside any pod template, which were not read."
                    self.gaps.append(Gap(Cause.UNREAD, name, summary))
        elif has_containers(item):
            self._note(file, "was not read whole: it has containers outside any Kubernetes object.")
        elif file.name == "Chart.yaml" and fields.get("dependencies"):
            self._note(
                file, "depends on other charts, which were not read. Give the output of `helm template`."
            )

    def _not_applied(self, file: Path, kustomization: Object) -> Iterator[str]:
        """Yield each reason why the kustomization's output cannot be told from the files that were read."""
        for key in _KUSTOMIZE_RULES:
            if kustomization.get(key):
                yield f"it has {key}"
        for key in ("resources", "bases", "components", "patchesStrategicMerge", "patches"):
            entries = kustomization.get(key, [])
            for entry in entries if isinstance(entries, list) else [entries]:
                path = entry["path"] if isinstance(entry, dict) and entry.keys() == {"path"} else entry
                if not isinstance(path, str) or "\0" in path:
                    yield "it has a patch that is inline or has a target"
                elif (real := Path(os.path.realpath(file.parent / path))) not in self._visited:
                    # The entry is not quoted, since a URL may hold a token.
                    yield f"an entry of its {key} is not among the files that were read"
                elif key.startswith("patches"):
                    self._patches.add(real)

    def _note(self, path: Path, words: str) -> None:
        name = self._name(path)
        if all(each.subject != name for each in self.gaps):
            self.gaps.append(Gap(Cause.UNREAD, name, f"{path} {words}"))

    def _name(self, path: Path) -> str:
        return path.name if path == self._place else path.relative_to(self._place).as_posix()


def _may_make_workloads(file: Path) -> bool:
    suffixes = [each.lower() for each in file.suffixes]
    if _NEED_RENDERING.intersection(suffixes):
        return True
    with file.open("rb") as stream:
        return file.suffix.lower() not in _PROSE and bool(_CONTAINERS.search(stream.read(_MOST_SEARCHED)))
