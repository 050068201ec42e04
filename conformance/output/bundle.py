"""Writes and removes a bundle: the folder of evidence for a case that failed or could not be set up.

The file .written in a bundle lists the suite's files. Only those are ever removed, so the user's notes stay.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import orjson

from conformance.api.kinds import Object
from conformance.history.format import read_history
from conformance.history.narrative import timeline
from conformance.results.model import CaseResult, Report

MARKER, RESULT = "failure.txt", "result.json"

_LONGEST_NAME = 200
_RUN = re.compile(r"\.run-\d+$")
_TAKEN = re.compile(r"\.*|report\.(json|html)|junit\.xml|summary\.md|allure-(results|report)")
LIST = ".written"
"""The file that lists the folder's own name with a slash, and then the files that the suite wrote there."""

# The files to remove if .written is missing: in a folder from an older suite, or a copy without dotfiles.
_USUAL_NAMES = re.compile(
    r"failure\.txt|objects\.json|replay\.json|steps\.txt|test_finding\.py"
    r"|(against-)?(history\.jsonl|timeline\.txt)"
    r"|(logs/|against-)?(etcd|kube-apiserver|kube-scheduler|kube-controller-manager|audit)(-\d+)?\.log"
    r"|logs/(kind|cluster-autoscaler|drainer-[\w-]+|(kubelet|csi-provisioner|hostpathplugin)\.[\w.-]+)\.log"
)


def bundle_name(case: CaseResult, in_matrix: bool) -> str:
    """Return the bundle's folder name: the case's id, made safe for shells and CI artifact stores."""
    name = case.id.replace("[", ".").removesuffix("]") + (f".{case.version}" if in_matrix else "")
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    is_kept = safe == name and not _TAKEN.fullmatch(name)
    return name if is_kept else f"{safe}.{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def is_bundle(folder: Path, reported: Collection[str]) -> bool:
    """Return whether a run wrote this folder under this name. A copy that the user made does not count.

    A folder without .written counts if it is in `reported`, the bundle names from report.json.
    """
    if folder.is_symlink() or not os.path.isfile(folder / MARKER):  # noqa: PTH113 - never raises
        return False
    if listed := listed_as_own(folder):
        return f"{folder.name}/" in listed
    return _RUN.sub("", folder.name) in {_RUN.sub("", name) for name in reported}


def result_text(case: CaseResult) -> str:
    """Return the content of result.json, which is a report with only this case. `export` reads it."""
    return json.dumps(Report(scenarios=[case]).to_json(), indent=1)


def write_bundle(
    folder: Path,
    case: CaseResult,
    logs: Mapping[str, str],
    history: Path | None,
    objects: Mapping[str, list[Object]],
) -> None:
    of_history = ("history.jsonl", "timeline.txt", "objects.json") if history else ()
    list_as_own(folder, [MARKER, RESULT, *of_history, *(f"logs/{name}" for name in logs)])
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    explanation = f"{case.id}: {case.outcome}\n{case.meaning}\n\n{case.reason}\n\nRerun: {case.rerun}\n"
    (folder / MARKER).write_text(explanation, encoding="utf-8")
    (folder / RESULT).write_text(result_text(case), encoding="utf-8")
    for name, log in logs.items():
        (folder / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "logs" / name).write_text(log, encoding="utf-8")
    if history:
        shutil.copyfile(history, folder / "history.jsonl")
        with (folder / "timeline.txt").open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in timeline(read_history(history)))
        (folder / "objects.json").write_bytes(orjson.dumps(objects, option=orjson.OPT_INDENT_2))


def list_as_own(folder: Path, names: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LIST).open("a", encoding="utf-8") as file:
        file.writelines(f"{name}\n" for name in (f"{folder.name}/", *names))


def listed_as_own(folder: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set((folder / LIST).read_text(encoding="utf-8", errors="replace").splitlines())
    return set()


def remove_own_files(folder: Path) -> None:
    """Remove the files that the suite wrote in the folder, and then the folder itself if it is empty."""
    listed = listed_as_own(folder)
    # Walk the folder and not .written, so that an edited list cannot delete files elsewhere.
    for parent, _, names in os.walk(folder):
        for file in (Path(parent, name) for name in names):
            name = file.relative_to(folder).as_posix()
            if name in listed or (not listed and _USUAL_NAMES.fullmatch(name)):
                file.unlink()
    (folder / LIST).unlink(missing_ok=True)
    remove_empty_folders(folder)


def remove_empty_folders(folder: Path) -> None:
    for parent, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(parent).rmdir()
