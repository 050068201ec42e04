"""report.html: one plain page that loads nothing."""

from pathlib import Path

from conformance.base.gates import CLEAR, NOMINATE, gate_name
from conformance.report.model import RED, Report
from conformance.report.tables import tables


def html_page(report: Report) -> str:
    # Imported here because `--help` and `list` should not pay for it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").render(
        report=report,
        tables=tables(report),
        red=[case for case in report.scenarios if case.outcome in RED],
        gates=[(gate.partition(":")[0], gate_name(gate)) for gate in (NOMINATE, CLEAR)],
    )
