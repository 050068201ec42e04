"""The grid and its filters, in a browser."""

from conformance.render.html import html_page
from conformance.results.model import CaseResult, Report


def matrix(tmp_path):
    cases = [
        CaseResult(id, outcome=outcome, version=version, gates=gates)
        for version, outcomes in (
            ("1.100.0", "passed failed skipped"),
            ("1.34.3", "passed passed known-defect"),
        )
        for (id, gates), outcome in zip(
            (
                ("b.varied[gate=off]", {"Nominate": False}),
                ("b.varied[gate=on]", {"Nominate": True}),
                ("a.plain", {}),
            ),
            outcomes.split(),
            strict=True,
        )
    ]
    (tmp_path / "report.html").write_text(html_page(Report([], cases)))
    return tmp_path / "report.html"


def rows(page):
    shown = page.locator("#grid tbody tr:visible").all()
    return [[cell.strip() for cell in row.locator("td:visible").all_inner_texts()] for row in shown]


def test_grid_and_filters(tmp_path, open_page):
    page = open_page(matrix(tmp_path))

    assert page.locator("#grid th[colspan]").all_inner_texts() == ["1.34.3", "1.100.0"]
    assert rows(page) == [
        ["", "passed", "passed", "", "failed", "passed"],
        ["known-defect", "", "", "skipped", "", ""],
    ]
    page.select_option("[name=state]", "gate on")
    assert rows(page) == [["passed", "failed"]]
    page.uncheck("[value=passed]")
    assert (rows(page), page.inner_text("output")) == ([["", "failed"]], "1 of 6 cases")
    assert page.locator(".case:visible").count() == 1
    page.reload()
    page.select_option("[name=state]", "")
    page.check("[value=passed]")
    page.select_option("[name=version]", "1.34.3")
    page.fill("[name=text]", "NOMIN")
    assert rows(page) == [["", "passed", "passed"]]

    page.click("#verdict .red a")
    assert page.locator(".case[open]:visible summary").inner_text().startswith("failed b.varied[gate=on]")


def test_it_reads_without_scripts_and_on_a_phone(tmp_path, open_page):
    page = open_page(matrix(tmp_path), java_script_enabled=False, viewport={"width": 390, "height": 800})

    assert (len(rows(page)), page.is_visible("#filters")) == (2, False)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
