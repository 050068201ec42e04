"""What a qualification writes: its page in three forms, and a folder and a log for each command."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.explore.folder import taken_for_search
from conformance.qualify.commands import LOG_START
from conformance.qualify.model import Qualification
from conformance.qualify.pages import as_html, as_markdown
from conformance.report.folder import plain_write_errors, remove_run, write_whole
from conformance.report.folder_lock import locked
from conformance.report.text import printable_data

OLD, NEW = "from", "to"
JSON, HTML, MARKDOWN = _FILES = ("qualification.json", "qualification.html", "qualification.md")

_PARTS = re.compile(rf"{OLD}|{NEW}|upgrade|search|snapshot|disturbed|gate|cases|repeat-\d+|replay-.+")


@contextmanager
def taken_for_qualification(folder: Path) -> Iterator[None]:
    """Lock it and remove an earlier verdict, which must not outlast a command that is refused or killed."""
    with locked(folder):
        if (present := [name for name in _FILES if (folder / name).exists()]) and not _is_ours(folder):
            raise UsageError(
                f"{folder / present[0]} is not from an earlier run and would be lost. Give another --out."
            )
        with plain_write_errors(folder):
            for name in reversed(present):
                (folder / name).unlink()
        yield


def remove_parts(folder: Path) -> None:
    """Those of an earlier qualification, and no other file."""
    names = {each.name.removesuffix(".log") for each in folder.glob("*")}
    logs = {folder / name: folder / f"{name}.log" for name in sorted(filter(_PARTS.fullmatch, names))}
    with plain_write_errors(folder):
        for part, log in logs.items():
            if not (log.is_file() and log.read_text(errors="replace").startswith(LOG_START)):
                own = part if part.exists() else log
                raise UsageError(f"{own} is not from a qualification and would be lost. Give another --out.")
        for part, log in logs.items():
            with taken_for_search(part, []):
                remove_run(part)
            if not any(each.is_file() for each in part.rglob("*")):
                shutil.rmtree(part, ignore_errors=True)
                log.unlink()


def write_qualification(folder: Path, found: Qualification) -> None:
    contents = (
        json.dumps(printable_data(found.to_json()), indent=1) + "\n",
        as_html(found),
        as_markdown(found),
    )
    with plain_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in zip(_FILES, contents, strict=True):
            write_whole(folder / name, content.encode())


def _is_ours(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        written = json.loads((folder / JSON).read_bytes())
        return all(key in written for key in ("schema", "verdict", "blockers"))
    return False
