"""Locks, checks and replaces the results in the --out folder, for every command.

One command at a time writes there, and it never overwrites a user's file. A command first hides the earlier
verdict (files such as report.json) by renaming it, so that a killed command leaves no stale result. After a
usage error, the verdict is put back. A result's index is its main JSON file.
"""

import errno
import fcntl
import json
import os
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from conformance.base.errors import SetupError, UsageError
from conformance.base.options import Option, path_of
from conformance.output.bundle import is_bundle, remove_empty_folders, remove_own_files

ALLURE_RESULTS = "allure-results"
REPLAY = "replay.json"
EVIDENCE = "qualification-evidence.json"
OUT = Option("--out", "The folder for the results. The default is results/<timestamp>.", "DIR", path_of)
LATEST = Path("results/latest")
LOG_START = "A part of a qualification or a bisection: "
"""If NAME.log begins with this text, then `qualify` or `bisect` wrote the folder NAME beside it."""

Restore = Callable[[], list[Path]]
"""Restores the hidden verdict files that have not been replaced yet, and returns their paths."""

_BY_ALLURE = re.compile(r"[0-9a-f-]{36}-((result|container|globals)\.json|attachment\..*)(\.tmp)?")
_OF_COST = re.compile(r"[\w.-]+\.(before|after)\.(pb\.gz|jsonl)")
_locked_here: set[Path] = set()
"""The folders that this process has locked. A command and its pytest plugin both ask for the lock."""


@dataclass(frozen=True)
class Layout:
    verdicts: tuple[str, ...]
    """The files that state the result. The first is the index, a JSON object."""
    index_keys: set[str]
    """An index with these keys shows that the suite wrote the folder's result."""
    subfolders: Callable[[Path, Any], list[Path]] = lambda _folder, _index: []
    """Finds the evidence folders of failed cases or `explore` findings. Each lists its files in .written."""
    other_files: Callable[[Path], list[Path]] = lambda _folder: []
    """Finds the result's files that state no verdict, and so are never hidden."""
    rendered_later: tuple[str, ...] = ()
    """HTML files that Allure makes from the result later. They are removed together with the result."""

    @property
    def index(self) -> str:
        return self.verdicts[0]


def _bundles(folder: Path, report: Any) -> list[Path]:
    reported = [case["bundle"] for case in report["scenarios"] if case.get("bundle")]
    return [each for each in folder.iterdir() if is_bundle(each, reported)]


def _allure_files(folder: Path) -> list[Path]:
    # Users put files of their own beside Allure's, such as categories.json.
    return [file for file in folder.glob(f"{ALLURE_RESULTS}/*") if _BY_ALLURE.fullmatch(file.name)]


def _findings(folder: Path, index: Any) -> list[Path]:
    listed = {each["replay"] for each in index["findings"]}
    return [file.parent for file in folder.glob(f"*/{REPLAY}") if f"{file.parent.name}/{REPLAY}" in listed]


RUN = Layout(
    ("report.json", "report.html", "junit.xml", "summary.md"),
    {"schema", "result", "clusters", "scenarios"},
    _bundles,
    _allure_files,
    rendered_later=("allure-report/index.html",),
)
SEARCH = Layout(("findings.json",), {"findings"}, _findings)
REHEARSAL = Layout(("rehearsal.json", "rehearsal.html"), {"schema", "findings", "not_checked"})
COST = Layout(
    ("cost.json",),
    {"schema", "series", "blames"},
    other_files=lambda folder: [each for each in folder.glob("*") if _OF_COST.fullmatch(each.name)],
)
QUALIFICATION = Layout(
    ("qualification.json", "qualification.html", "qualification.md"),
    {"schema", "verdict", "blockers"},
    other_files=lambda folder: list(folder.glob(EVIDENCE)),
)


def named_folder(out: str | None) -> Path | None:
    """Return the folder that --out names, or None if the option was not given."""
    return None if out is None else path_of(OUT.given({"out": out})[0])


def default_folder() -> Path:
    # The random part keeps apart two runs that start in the same second.
    return LATEST.with_name(time.strftime(f"%Y%m%d-%H%M%S-{secrets.token_hex(2)}")).absolute()


def timestamp() -> str:
    """Return the time to store in a result, by which a reader can tell an earlier result from a new one."""
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def taken(folder: Path | None, layout: Layout) -> Iterator[Restore]:
    """Lock the folder and hide its earlier verdict. A UsageError in the block puts that verdict back.

    Without --out, `folder` is None. The symlink results/latest is then hidden, if its result is of this kind.
    """
    with locked(folder) if folder else nullcontext():
        verdicts = []
        if folder:
            check_folder(folder, layout)
            verdicts = [folder / name for name in layout.verdicts]
        elif _own_subfolders(LATEST, layout) is not None and LATEST.is_symlink():
            verdicts = [LATEST]
        moved = [file for file in reversed(verdicts) if _rename(file, _hidden(file))]

        def restore() -> list[Path]:
            vacant = [file for file in reversed(moved) if not os.path.lexists(file)]
            return [file for file in vacant if _rename(_hidden(file), file)]

        try:
            yield restore
        except UsageError as error:
            if not (restored := restore()):
                raise
            raise UsageError(f"{error}\nNothing was changed: {restored[0]} is from an earlier run.") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out of the folder. A folder that this creates is removed again if it stays empty.

    The lock is on the folder itself, so not even a killed command leaves a lock file.
    """
    _check_writable(folder)
    with ExitStack() as stack:
        if (real := folder.resolve()) not in _locked_here:
            missing = [each for each in (real, *real.parents) if not each.exists()]
            with plain_write_errors(folder):
                real.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(real, os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"Another run is writing to {folder}. Wait for it to end, or give another --out."
                ) from None
            except OSError:
                pass  # Some file systems, such as NFS, cannot lock a folder.
            _locked_here.add(real)
            stack.callback(_locked_here.remove, real)
            stack.callback(_remove_while_empty, missing)
        yield


def check_folder(folder: Path, layout: Layout) -> list[Path] | None:
    """Refuse a folder that is not writable, or in which the command would overwrite a file of the user's.

    Return the evidence folders of the earlier result, or None if the folder holds no earlier result.
    """
    _check_writable(folder)
    subfolders = _own_subfolders(folder, layout)
    verdicts = [folder / name for name in layout.verdicts if (folder / name).exists()]
    if subfolders is None and (in_the_way := [*verdicts, *layout.other_files(folder)]):
        raise _would_be_lost(in_the_way[0])
    # The suite writes the index first and hides it last, so it did not write these verdict files.
    if verdicts and folder / layout.index not in verdicts:
        raise _would_be_lost(verdicts[0])
    return subfolders


def remove_earlier(folder: Path, layout: Layout) -> None:
    """Remove the files of the earlier result in the folder, and no others."""
    if (subfolders := check_folder(folder, layout)) is None:
        return
    with plain_write_errors(folder):
        for subfolder in subfolders:
            remove_own_files(subfolder)
        for file in layout.other_files(folder):
            file.unlink()
        # The index goes last, since it shows that the other files are ours.
        for name in (*layout.rendered_later, *reversed(layout.verdicts)):
            (folder / name).unlink(missing_ok=True)
            _hidden(folder / name).unlink(missing_ok=True)


def remove_parts(folder: Path, pattern: str) -> None:
    """Remove the subfolders and logs that an earlier `qualify` or `bisect` left, if they match `pattern`."""
    names = {each.name.removesuffix(".log") for each in folder.glob("*")}
    logs = {folder / name: folder / f"{name}.log" for name in sorted(names) if re.fullmatch(pattern, name)}
    with plain_write_errors(folder):
        for part, log in logs.items():
            if not (log.is_file() and log.read_text(errors="replace").startswith(LOG_START)):
                raise _would_be_lost(part if part.exists() else log)
            for layout in (RUN, SEARCH, REHEARSAL, COST):
                check_folder(part, layout)
        for part, log in logs.items():
            with locked(part):
                for layout in (COST, REHEARSAL, SEARCH, RUN):
                    remove_earlier(part, layout)
            remove_empty_folders(part)
            # The log shows that the folder is ours, so it stays as long as the folder does.
            if part.exists():
                log.write_text(f"{LOG_START}removed\n")
            else:
                log.unlink()


def write_files(folder: Path, contents: Mapping[str, str | bytes | Iterator[bytes]]) -> None:
    """Write the files in order, each atomically, so that even a full disk leaves no half-written file."""
    for name, content in contents.items():
        file = folder / name
        partial = file.with_name(f".{file.name}.partial")
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            data = content.encode() if isinstance(content, str) else content
            with partial.open("wb") as stream:
                stream.writelines([data] if isinstance(data, bytes) else data)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
        _hidden(file).unlink(missing_ok=True)


def write_into_empty(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """Write the files of `conformance export`. The folder must be empty, since no index lists its files."""
    with locked(folder), plain_write_errors(folder):
        if any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty, and its files could be lost. Give another --out.")
        write_files(folder, contents)


def point_latest_at(folder: Path) -> None:
    latest, link = folder.with_name(LATEST.name), folder.with_name(f".latest-{folder.name}")
    if latest.is_symlink() or not latest.exists():
        # The link is only a convenience, and some file systems have no links.
        with suppress(OSError):
            link.symlink_to(folder.name)
            link.replace(latest)
            _hidden(latest).unlink(missing_ok=True)


@contextmanager
def plain_write_errors(folder: Path) -> Iterator[None]:
    """Turn a full disk into a SetupError, and any other OSError into a UsageError about --out."""
    try:
        yield
    except OSError as error:
        kind = SetupError if error.errno in (errno.ENOSPC, errno.EDQUOT) else UsageError
        raise kind(f"Cannot write results to {folder}: {error.strerror}. Give another --out.") from None


def _hidden(file: Path) -> Path:
    """Return the path under which an earlier verdict file is hidden until it is replaced or restored."""
    return file.with_name(f".{file.name}.earlier")


def _rename(source: Path, target: Path) -> bool:
    with suppress(OSError):
        source.replace(target)
        return True
    return False


def _own_subfolders(folder: Path, layout: Layout) -> list[Path] | None:
    """Return the subfolders of the earlier result, or None if its index is missing or is not the suite's."""
    file = folder / layout.index
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        index = json.loads((file if file.exists() else _hidden(file)).read_bytes())
        if index.keys() >= layout.index_keys:
            return layout.subfolders(folder, index)
    return None


def _check_writable(folder: Path) -> None:
    existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        problem = "is not writable" if existing.is_dir() else "is not a folder"
        raise UsageError(f"Cannot write results to {folder}: {existing} {problem}. Give another --out.")


def _would_be_lost(file: Path) -> UsageError:
    return UsageError(f"{file} is not from an earlier run and would be lost. Give another --out.")


def _remove_while_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
