import io

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from conformance.render.summary import summary
from conformance.render.terminal import Terminal
from conformance.results.model import CaseResult, DefectNote, Report

MARKUP = "<b>x</b> | `a` ````\n```\n# [y](http://127.0.0.1/) *z* \x1b[2J"


def test_no_field_of_a_stored_report_becomes_markup(tmp_path):
    cases = [
        CaseResult(MARKUP + outcome, outcome=outcome, reason=MARKUP, version=MARKUP + outcome, rerun=MARKUP)
        for outcome in ("failed", "known-defect", "skipped")
    ]
    cases[1].defect = DefectNote(MARKUP, MARKUP, MARKUP, upstream=MARKUP, gates_off=[MARKUP], advice=MARKUP)
    report, screen = Report([{"simulated": [MARKUP]}], cases), io.StringIO()

    rendered = MarkdownIt("commonmark").enable("table").render(summary(report))
    Terminal(Console(file=screen)).verdict(report, tmp_path, None)

    assert not any(tag in rendered for tag in ("<b>", "<a ", "<em>", "<h1>", "\x1b"))
    assert rendered.count("<table>") == 3
    assert "\x1b" not in screen.getvalue()


def test_a_huge_run_fits_on_a_job_page():
    cases = [
        CaseResult(f"a.b{number}", outcome=outcome, reason=f"{number} {'x' * 5000}")
        for number, outcome in enumerate(("failed", "known-defect", "skipped") * 1000)
    ]

    text = summary(Report([], cases))

    assert len(text.encode()) < 2**20
    assert "report.html has 975 cases more that went wrong" in text


@pytest.mark.parametrize(("etcd", "is_named"), [("3.4.16", True), ("3.6.17", False), ("unknown", False)])
def test_an_etcd_that_turns_off_read_paths_is_named(etcd, is_named):
    cluster = {"simulated": [], "components": {"etcd": {"version": etcd, "gates": {}}}}

    text = summary(Report([cluster], [CaseResult("a.b", outcome="passed")]))

    assert (f"with etcd {etcd} they are off" in text) == is_named
