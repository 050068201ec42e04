"""Stores a qualification in --out, and reads a stored one back.

The evidence file has the results of the cases, the defects as they were listed at that time, and the names,
files and triggers of the user's workloads. It has no field of a workload, unless an API server quotes one in
a refusal that the page shows too. It is not meant for scripts.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from conformance.base.errors import UsageError
from conformance.base.text import printable_data
from conformance.base.text_files import read_json
from conformance.output.folder import (
    EVIDENCE,
    QUALIFICATION,
    plain_write_errors,
    remove_parts,
    timestamp,
    write_files,
)
from conformance.render.qualification import Page
from conformance.results.model import ExitCode
from conformance.verdict.evidence import HOP, Evidence, Section, Worded
from conformance.verdict.judging import verdict
from conformance.workloads.matching import Workloads

OLD, NEW = "from", "to"
JSON, HTML, MARKDOWN = QUALIFICATION.verdicts

QUALIFICATION_PARTS = (
    rf"{OLD}|{NEW}|upgrade|rehearsal|cost|search|snapshot|disturbed|gate|cases|repeat-\d+|replay-.+"
)
BISECTION_PARTS = r"try-\d+"

_MOST_MIB = 256
_HINT = "Name the --out folder of a qualification."


@dataclass(frozen=True)
class Stored:
    """The arguments of `verdict`, as the evidence file has them."""

    evidence: Evidence
    workloads: Workloads
    accepted: dict[str, str]
    written: str = ""
    schema: Literal[1] = 1


def remove_earlier_runs(folder: Path) -> None:
    """Remove the runs and logs of an earlier qualification, including those of its hops."""
    for hop in folder.glob(f"{HOP}[0-9]/"):
        remove_parts(hop, QUALIFICATION_PARTS)
        with suppress(OSError):
            hop.rmdir()
    remove_parts(folder, QUALIFICATION_PARTS)


def conclude(folder: Path, stored: Stored, say: Callable[[str], None]) -> ExitCode:
    page = write_qualification(folder, stored)
    for line in (*page.as_lines(), f"Page: {folder / HTML}"):
        say(line)
    return page.verdict.exit_code


def write_qualification(folder: Path, stored: Stored) -> Page:
    """Compute the verdict, and write the evidence file and qualification.json, .html and .md."""
    stored = replace(stored, written=timestamp())
    runs = os.path.relpath(Path(stored.evidence.rejudged_from or folder).resolve(), folder.resolve())
    page = Page(verdict(stored.evidence, stored.workloads, stored.accepted), stored.written, runs)
    evidence = TypeAdapter(Stored).dump_python(stored)
    contents = {
        JSON: json.dumps(printable_data(page.as_json()), indent=1) + "\n",
        HTML: page.as_html(),
        MARKDOWN: page.as_markdown(),
        EVIDENCE: json.dumps(evidence, default=sorted) + "\n",
    }
    with plain_write_errors(folder):
        write_files(folder, contents)
    return page


def read_qualification(folder: Path) -> Stored:
    file, page = folder / EVIDENCE, read_json(folder / JSON, _MOST_MIB, _HINT)
    try:
        if file.exists():
            stored = TypeAdapter(Stored).validate_python(read_json(file, _MOST_MIB, _HINT))
            # An older version of the suite may have rewritten qualification.json and left this file stale.
            if isinstance(page, dict) and stored.written == page.get("written"):
                return stored
        file = folder / JSON
        return _from_page(_WrittenPage.model_validate(page))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise UsageError(f"{file} is damaged, or from a later release ({cause}). {_HINT}") from None


class _WrittenItem(BaseModel, extra="allow"):
    id: str
    summary: str


class _WrittenPage(BaseModel, extra="allow"):
    version: Literal[1] = Field(alias="schema")
    old: str = Field(alias="from")
    new: str = Field(alias="to")
    gate: str | None
    seconds: float
    written: str = ""


def _from_page(page: _WrittenPage) -> Stored:
    """Read an old qualification.json that has no evidence file. Accepted findings become blockers again."""
    worded, accepted = [], {}
    for section in Section:
        # A file that is this old has no `warnings`.
        absent = () if section == Section.WARNINGS else None
        written = [] if section == Section.DOUBTS else getattr(page, section, absent)
        for item in TypeAdapter(list[_WrittenItem]).validate_python(written):
            fields = item.model_dump()
            own = Section.DOUBTS if fields.pop("decides", False) else section
            if section == Section.ACCEPTED:
                own, accepted[item.id] = Section.BLOCKERS, str(fields.pop("reason", ""))
                fields.pop("detail", None)
            worded.append(Worded(item.id, own, fields))
    evidence = Evidence(page.old, page.new, page.gate, seconds=page.seconds, worded=worded)
    return Stored(evidence, Workloads(), accepted, page.written)
