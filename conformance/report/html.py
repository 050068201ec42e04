"""report.html: one file that loads nothing."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.base.gates import CLEAR, NOMINATE, gate_name
from conformance.report import advice, picture
from conformance.report.grid import WORST_FIRST, anchor, grid_of
from conformance.report.model import RED, Outcome, Report
from conformance.report.tables import tables
from conformance.report.text import count_of, is_link, printable

if TYPE_CHECKING:
    import jinja2

_PAGE = Path(__file__).with_name("page")


def html_page(report: Report) -> str:
    script = (_PAGE / "filters.js").read_text(encoding="utf-8")
    page = _template().render(
        report=report,
        grid=grid_of(report),
        tables=list(tables(report)),
        to_do=list(advice.to_do(report)),
        faked=list(advice.faked(report)),
        red_groups=advice.red_groups(report),
        skips=advice.by_reason(report, Outcome.SKIPPED),
        outcomes=[outcome for outcome in WORST_FIRST if report.counts[outcome]],
        gates=[(gate.partition(":")[0], gate_name(gate)) for gate in (NOMINATE, CLEAR)],
        style=(_PAGE / "style.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


@cache
def _template() -> "jinja2.Template":
    # Imported here because `--help` and `list` should not pay for it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"RED": RED, "anchor": anchor, "count_of": count_of, "layout": picture}
    environment.tests["link"] = is_link
    environment.tests["expectation"] = lambda step: step.startswith("expect ")
    return environment.get_template("report.html.j2")
