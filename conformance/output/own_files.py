"""Lists the suite's files in a bundle or a finding's folder, so that the user's notes there can stay."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

LIST = ".written"
"""The list holds the folder's own name with a slash, and then the names of the suite's files there."""

# A folder has no list if an earlier release wrote it, or if it was copied without its hidden files.
_USUAL_NAMES = re.compile(
    r"failure\.txt|objects\.json|replay\.json|steps\.txt|test_finding\.py"
    r"|(against-)?(history\.jsonl|timeline\.txt)"
    r"|(logs/|against-)?(etcd|kube-apiserver|kube-scheduler|kube-controller-manager|audit)(-\d+)?\.log"
    r"|logs/(kind|cluster-autoscaler|drainer-[\w-]+|(kubelet|csi-provisioner|hostpathplugin)\.[\w.-]+)\.log"
)


def list_as_own(folder: Path, names: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LIST).open("a", encoding="utf-8") as file:
        file.writelines(f"{name}\n" for name in (f"{folder.name}/", *names))


def listed_as_own(folder: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set((folder / LIST).read_text(encoding="utf-8", errors="replace").splitlines())
    return set()


def remove_own_files(folder: Path) -> None:
    """Remove the suite's files from a bundle or a finding's folder, and the folder if that empties it."""
    listed = listed_as_own(folder)
    # The list only selects among what is in the folder, so it cannot lead anywhere else.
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
