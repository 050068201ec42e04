"""Stores a rehearsal in --out, and reads a stored one back."""

import json
from collections.abc import Callable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from conformance.base.errors import UsageError
from conformance.base.text import printable_data
from conformance.base.text_files import read_json
from conformance.output.folder import REHEARSAL, plain_write_errors, timestamp, write_files
from conformance.render.rehearsal import SCHEMA, RehearsalPage
from conformance.results.model import ExitCode
from conformance.results.rehearsal import Rehearsal

JSON, HTML = REHEARSAL.verdicts

_MOST_MIB = 256
_HINT = "Name the --out folder of a rehearsal."


def conclude(folder: Path, rehearsal: Rehearsal, say: Callable[[str], None]) -> ExitCode:
    write_rehearsal(folder, rehearsal)
    page = RehearsalPage(rehearsal, timestamp())
    for line in (*page.as_lines(), f"Page: {folder / HTML}"):
        say(line)
    return page.exit_code


def write_rehearsal(folder: Path, rehearsal: Rehearsal) -> None:
    page = RehearsalPage(rehearsal, timestamp())
    contents = {JSON: json.dumps(printable_data(page.as_json()), indent=1) + "\n", HTML: page.as_html()}
    with plain_write_errors(folder):
        write_files(folder, contents)


def read_rehearsal(folder: Path) -> Rehearsal:
    content = read_json(folder / JSON, _MOST_MIB, _HINT)
    cause = f"its schema is not {SCHEMA}"
    if isinstance(content, dict) and content.get("schema") == SCHEMA:
        try:
            return TypeAdapter(Rehearsal).validate_python(content)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    raise UsageError(f"{folder / JSON} is damaged, or from a later release ({cause}). {_HINT}")
