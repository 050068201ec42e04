"""Writes report.html, which is one file and loads nothing: a grid of scenarios, and each case's timeline."""

import base64
import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.base.gates import CLEAR, NOMINATE, gate_name
from conformance.base.ids import split_point
from conformance.base.text import count_of, is_link, printable
from conformance.render import advice
from conformance.render.tables import tables
from conformance.results.model import RED, CaseResult, Outcome, Report, Timeline

if TYPE_CHECKING:
    import jinja2

_PAGE = Path(__file__).with_name("page")
STATES = DEFAULT, ON, OFF, MIXED = "gates at default", "gate on", "gate off", "gates on and off"
_WORST_FIRST: tuple[str, ...] = (*RED, Outcome.KNOWN_DEFECT, Outcome.FIXED, Outcome.PASSED, Outcome.SKIPPED)


def html_page(report: Report) -> str:
    script = (_PAGE / "filters.js").read_text(encoding="utf-8")
    return rendered(
        "report.html.j2",
        report=report,
        rows=_rows(report),
        columns=_columns(report),
        tables=list(tables(report)),
        is_as_expected=advice.is_as_expected(report),
        defects=advice.by_defect(report),
        red_groups=advice.by_reason(report, *RED),
        skips=advice.by_reason(report, Outcome.SKIPPED),
        outcomes=[outcome for outcome in _WORST_FIRST if report.counts[outcome]],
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
    for function in (anchor, case_label, count_of, gate_state, with_room, x_positions):
        environment.globals[function.__name__] = function
    environment.globals |= {"RED": RED, "STATES": STATES, "advice": advice}
    environment.tests["link"] = is_link
    return environment


def _rows(report: Report) -> dict[str, list[CaseResult]]:
    """Return the cases of each scenario. Among scenarios and among their cases, the worst come first."""
    cases = defaultdict(list)
    for case in sorted(report.scenarios, key=lambda case: (_WORST_FIRST.index(case.outcome), case.id)):
        cases[split_point(case.id)[0].partition("[")[0]].append(case)
    return cases


def _columns(report: Report) -> list[tuple[str, str]]:
    """Return the grid's columns: each pair of version and gate setting that a case has, oldest first."""
    used = {(case.version, gate_state(case)) for case in report.scenarios}
    versions = sorted(report.versions, key=lambda text: list(map(int, re.findall("[0-9]{1,9}", text))))
    return [(version, state) for version in versions for state in STATES if (version, state) in used]


def gate_state(case: CaseResult) -> str:
    values = {case.flip["on"]} if case.flip else set(case.gates.values())
    if len(values) == 1:
        return ON if True in values else OFF
    return MIXED if values else DEFAULT


def case_label(case: CaseResult) -> str:
    """Return the parameters and injected fault that tell the case from the others in its grid cell."""
    undisturbed, point = split_point(case.id)
    return " ".join(filter(None, [undisturbed.partition("[")[2].removesuffix("]"), point]))


def anchor(case: CaseResult) -> str:
    """Return an HTML id for the case. It is the same in every run, so that a link can be shared."""
    return re.sub(r"[^A-Za-z0-9.=,\[\]-]", lambda each: f"_{ord(each[0]):x}_", f"{case.id}-{case.version}")


def x_positions(timeline: Timeline, left: int, right: int) -> dict[float, float]:
    """Return the x of each moment of a timeline, in order.

    Most of a case happens within a second, and then it may wait for twenty. So time is not to scale: each
    change gets the same least width, and a long wait gets only a little more.
    """
    spans = [span for lane in timeline["lanes"] for span in lane["spans"]]
    times = {t for span in spans for t in (span["since"], span["until"]) if t is not None}
    times |= {timeline["seconds"], *(step["t"] for step in timeline["steps"])}
    if unmet := timeline["unmet"]:
        times |= {unmet["since"], unmet["until"]}
    moments = sorted(times)
    weights = [1 + 1.5 * math.log1p((later - earlier) / 0.1) for earlier, later in pairwise(moments)]
    # The right end of the picture is left free for the states that last to the end.
    total = (sum(weights) or 1) / 0.86
    offsets = accumulate(weights, initial=0.0)
    return {t: round(left + (right - left) * x / total, 1) for t, x in zip(moments, offsets, strict=True)}


def with_room(times: Iterable[float], x_of: dict[float, float], room: int) -> Iterator[tuple[int, float]]:
    """Yield the index and value of each time that gets a label, keeping labels `room` pixels apart."""
    last = -math.inf
    for index, t in enumerate(times):
        if x_of[t] - last >= room:
            last = x_of[t]
            yield index, t
