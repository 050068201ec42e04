import json
from xml.etree import ElementTree

import pytest

from conformance.base.errors import SetupError, UsageError
from conformance.base.text import printable
from conformance.compare.flips import flip_pairs
from conformance.output.bundle import bundle_name, write_bundle
from conformance.output.reports import begin_run
from conformance.render.html import html_page
from conformance.render.junit import junit_xml
from conformance.results.model import CaseResult, Report


def report_of(outcomes, **fields):
    cases = [CaseResult(f"a.b{i}", outcome=each, **fields) for i, each in enumerate(outcomes.split())]
    return Report([], cases)


@pytest.mark.parametrize(
    ("outcomes", "fail_on", "result", "code"),
    [
        ("passed fixed", [], "success", 0),
        ("passed skipped known-defect", [], "partial", 0),
        ("passed skipped", ["skipped"], "partial", 1),
        ("passed skipped", ["known-defect"], "partial", 0),
        ("passed known-defect", ["known-defect"], "partial", 1),
        ("passed failed", [], "failure", 1),
        ("passed flaky", [], "failure", 1),
        ("passed error", [], "failure", 3),
        ("failed error", [], "failure", 1),
        ("skipped", [], "partial", 2),
        ("", [], "partial", 2),
    ],
)
def test_verdict_and_exit_code(outcomes, fail_on, result, code):
    report = report_of(outcomes)

    report.fail_on = fail_on

    assert (report.result, report.exit_code) == (result, code)


def test_junit_tells_failures_from_errors_and_skips():
    root = ElementTree.fromstring(junit_xml(report_of("passed failed error error skipped")))

    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "2", "1"]
    assert [each.tag for each in root.iterfind(".//testcase/*")] == ["failure", "error", "error", "skipped"]


def test_what_the_cluster_said_stays_text():
    reason = printable("<script>alert(1)</script> \x1b[31m\x00")
    report = report_of("failed", reason=reason, upstream=["javascript:alert(1)"])

    assert "<script>alert" not in html_page(report)
    assert "javascript:" not in html_page(report)
    assert ElementTree.fromstring(junit_xml(report)).find(".//failure").get("message") == reason
    assert reason.endswith(r"\x1b[31m\x00")


def test_bundle_names_stay_inside_the_folder_and_apart():
    names = {bundle_name(CaseResult(f"a.b[x={value}]"), False) for value in ("../y", "..?y", "y" * 999)}

    assert len(names) == 3
    assert all("/" not in name and len(name) < 255 for name in names)


def test_a_new_run_replaces_the_old_one_and_nothing_else(tmp_path):
    begin_run(tmp_path, report_of("passed"), False)
    write_bundle(tmp_path / "a.b", CaseResult("a.b"), {}, None, {})
    (tmp_path / "notes.txt").write_text("mine")

    begin_run(tmp_path, report_of("error"), False)

    assert {each.name for each in tmp_path.iterdir()} == {
        "report.json",
        "report.html",
        "junit.xml",
        "summary.md",
        "notes.txt",
    }
    assert json.loads((tmp_path / "report.json").read_text())["result"] == "failure"


def test_an_old_verdict_does_not_outlast_a_full_disk(tmp_path):
    begin_run(tmp_path, report_of("passed"), False)
    (tmp_path / ".report.json.partial").symlink_to("/dev/full")

    with pytest.raises(SetupError, match="No space left"):
        begin_run(tmp_path, report_of("error"), False)
    assert not list(tmp_path.iterdir())


def test_someone_elses_report_is_not_overwritten(tmp_path):
    (tmp_path / "junit.xml").write_text("mine")

    with pytest.raises(UsageError, match="would be lost"):
        begin_run(tmp_path, report_of("passed"), False)
    assert (tmp_path / "junit.xml").read_text() == "mine"


def test_the_case_that_flip_gate_adds_does_not_make_up_for_a_skipped_selection():
    flips = ({"gate": "G", "on": on, "case": "a.b"} for on in (False, True))
    sides = [CaseResult(f"a.b[G={flip['on']}]", outcome="skipped", flip=flip) for flip in flips]

    report = Report([], [*sides, CaseResult("lifecycle.gate-flip[flipped=G]", outcome="passed")])

    assert (report.exit_code, flip_pairs(report)) == (2, {})
