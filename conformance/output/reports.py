"""Writes a run's report in its four formats."""

import json
from dataclasses import replace
from pathlib import Path

from conformance.base.text import printable_data
from conformance.compare.flips import flip_differences, flip_pairs
from conformance.output.folder import (
    RUN,
    plain_write_errors,
    point_latest_at,
    remove_earlier,
    timestamp,
    write_files,
)
from conformance.render.html import html_page
from conformance.render.junit import junit_xml
from conformance.render.summary import summary
from conformance.results.model import Report


def begin_run(folder: Path, report: Report, link_as_latest: bool) -> None:
    """Replace an earlier run's files, so that a run that is killed cannot leave an old verdict standing."""
    remove_earlier(folder, RUN)
    with plain_write_errors(folder):
        write_report(folder, report)
    if link_as_latest:
        point_latest_at(folder)


def write_report(folder: Path, report: Report) -> None:
    report = replace(report, written=report.written or timestamp())
    flip = report.flipped_gate and {
        "gate": report.flipped_gate,
        "compared": len(flip_pairs(report)),
        "differences": [pair._asdict() for pair in flip_differences(report)],
    }
    as_json = json.dumps(printable_data({**report.to_json(), "flip": flip}), indent=1) + "\n"
    contents: list[str | bytes] = [as_json, html_page(report), junit_xml(report), summary(report)]
    write_files(folder, dict(zip(RUN.verdicts, contents, strict=True)))
