"""Keeps track of the files that the suite has written, so that it never deletes a user's."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from conformance.base.errors import UsageError

LIST = ".written"
"""In a bundle or a finding's folder: that folder's name with a slash, then the suite's files there."""

# A folder has no list if an earlier release wrote it, or if it was copied without its hidden files.
_USUAL_NAMES = re.compile(
    r"failure\.txt|objects\.json|replay\.json|steps\.txt|test_finding\.py"
    r"|(against-)?(history\.jsonl|timeline\.txt)"
    r"|(logs/|against-)?(etcd|kube-apiserver|kube-scheduler|kube-controller-manager|audit)(-\d+)?\.log"
    r"|logs/(kind|cluster-autoscaler|drainer-[\w-]+|(kubelet|csi-provisioner|hostpathplugin)\.[\w.-]+)\.log"
)


def timestamp() -> str:
    """Return the time that a result carries, by which a reader can tell an earlier one from a new one."""
    return datetime.now(UTC).isoformat(timespec="seconds")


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


def hidden(file: Path) -> Path:
    """Return the name that an earlier verdict has while a new command may still be refused."""
    return file.with_name(f".{file.name}.earlier")


def read_verdict(file: Path) -> bytes:
    """Read a file that may be hidden."""
    return (file if file.exists() else hidden(file)).read_bytes()


def remove_verdict(file: Path) -> None:
    file.unlink(missing_ok=True)
    hidden(file).unlink(missing_ok=True)


@contextmanager
def hiding(verdicts: Iterable[Path]) -> Iterator[None]:
    """Hide an earlier verdict, so that it does not pass for that of a command that fails or is killed.

    A command that is refused before it has removed those files puts them back.
    """
    moved = [file for file in verdicts if _rename(file, hidden(file))]
    try:
        yield
    except UsageError as error:
        if restored := [file for file in moved if not os.path.lexists(file) and _rename(hidden(file), file)]:
            raise UsageError(f"{error}\nNothing was changed: {restored[0]} is from an earlier run.") from None
        raise


def _rename(source: Path, target: Path) -> bool:
    with suppress(OSError):
        source.replace(target)
        return True
    return False
