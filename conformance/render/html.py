"""Writes report.html, which is one file and loads nothing."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.base.gates import CLEAR, NOMINATE, gate_name
from conformance.base.text import count_of, is_link, printable
from conformance.render import advice, grid, picture
from conformance.render.tables import tables
from conformance.results.model import RED, Outcome, Report

if TYPE_CHECKING:
    import jinja2

_PAGE = Path(__file__).with_name("page")


def html_page(report: Report) -> str:
    script = (_PAGE / "filters.js").read_text(encoding="utf-8")
    return rendered(
        "report.html.j2",
        report=report,
        rows=grid.rows(report),
        columns=grid.columns(report),
        tables=list(tables(report)),
        advice=advice,
        is_as_expected=advice.is_as_expected(report),
        defects=advice.by_defect(report),
        red_groups=advice.by_reason(report, *RED),
        skips=advice.by_reason(report, Outcome.SKIPPED),
        outcomes=[outcome for outcome in grid.WORST_FIRST if report.counts[outcome]],
        gates=[(gate.partition(":")[0], gate_name(gate)) for gate in (NOMINATE, CLEAR)],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def rendered(template: str, **values: object) -> str:
    """Render a template with the style sheet that all of the suite's pages share."""
    style = (_PAGE / "style.css").read_text(encoding="utf-8")
    return printable(_environment().get_template(template).render(style=style, **values))


@cache
def _environment() -> "jinja2.Environment":
    # Imported here because `--help` and `list` should not pay for it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "RED": RED,
        "grid": grid,
        "anchor": grid.anchor,
        "count_of": count_of,
        "layout": picture,
    }
    environment.tests["link"] = is_link
    return environment
