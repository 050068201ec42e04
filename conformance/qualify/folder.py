"""What a qualification writes: its page in three forms, and a folder and a log for each command."""

import json
import re
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.base.text import printable_data
from conformance.explore.folder import earlier_findings, remove_search
from conformance.output.folder import check_folder, plain_write_errors, remove_run, write_whole
from conformance.output.folder_lock import locked, taken
from conformance.output.own_files import hidden, remove_empty_folders, timestamp
from conformance.qualify.commands import LOG_START
from conformance.qualify.model import Qualification
from conformance.qualify.pages import as_html, as_markdown

OLD, NEW = "from", "to"
JSON, HTML, MARKDOWN = _FILES = ("qualification.json", "qualification.html", "qualification.md")

QUALIFICATION_PARTS = rf"{OLD}|{NEW}|upgrade|search|snapshot|disturbed|gate|cases|repeat-\d+|replay-.+"
BISECTION_PARTS = r"try-\d+"


def taken_for_qualification(folder: Path) -> AbstractContextManager[None]:
    return taken(folder, _FILES, _check_verdict)


def remove_parts(folder: Path, pattern: str) -> None:
    """Remove the runs and logs of an earlier qualification or bisection, and no other file."""
    names = {each.name.removesuffix(".log") for each in folder.glob("*")}
    logs = {folder / name: folder / f"{name}.log" for name in sorted(names) if re.fullmatch(pattern, name)}
    with plain_write_errors(folder):
        for part, log in logs.items():
            if not (log.is_file() and log.read_text(errors="replace").startswith(LOG_START)):
                own = part if part.exists() else log
                raise UsageError(f"{own} is not from an earlier run and would be lost. Give another --out.")
            check_folder(part)
            earlier_findings(part)
        for part, log in logs.items():
            with locked(part):
                remove_search(part)
                remove_run(part)
            remove_empty_folders(part)
            # The log shows that the folder is ours, so it stays as long as that does.
            if part.exists():
                log.write_text(f"{LOG_START}removed\n")
            else:
                log.unlink()


def write_qualification(folder: Path, found: Qualification) -> None:
    found = replace(found, written=timestamp())
    contents = (
        json.dumps(printable_data(found.to_json()), indent=1) + "\n",
        as_html(found),
        as_markdown(found),
    )
    with plain_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in zip(_FILES, contents, strict=True):
            write_whole(folder / name, content.encode())
            hidden(folder / name).unlink(missing_ok=True)


def _check_verdict(folder: Path) -> None:
    if (present := [name for name in _FILES if (folder / name).exists()]) and not _is_ours(folder):
        raise UsageError(
            f"{folder / present[0]} is not from an earlier run and would be lost. Give another --out."
        )


def _is_ours(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        written = json.loads((folder / JSON).read_bytes())
        return all(key in written for key in ("schema", "verdict", "blockers"))
    return False
