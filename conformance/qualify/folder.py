"""What a qualification writes: its page in three forms, and a folder and a log for each command."""

import json
from dataclasses import replace
from pathlib import Path

from conformance.base.text import printable_data
from conformance.output.folder import plain_write_errors, timestamp, write_files
from conformance.output.layouts import QUALIFICATION
from conformance.qualify.model import Qualification
from conformance.qualify.pages import as_html, as_markdown

OLD, NEW = "from", "to"
JSON, HTML, MARKDOWN = QUALIFICATION.verdicts

QUALIFICATION_PARTS = rf"{OLD}|{NEW}|upgrade|search|snapshot|disturbed|gate|cases|repeat-\d+|replay-.+"
BISECTION_PARTS = r"try-\d+"


def write_qualification(folder: Path, found: Qualification) -> None:
    found = replace(found, written=timestamp())
    contents = (
        json.dumps(printable_data(found.to_json()), indent=1) + "\n",
        as_html(found),
        as_markdown(found),
    )
    with plain_write_errors(folder):
        write_files(folder, dict(zip(QUALIFICATION.verdicts, contents, strict=True)))
