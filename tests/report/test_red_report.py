"""A real red run, as its readers see it. One test, since each worker would make the run anew."""

import shutil
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from tests.support.runs import CONFORMANCE, execute

LOST, KEPT = (f"nomination.published-during-prebind[gate={word}]" for word in ("on", "off"))
EXTENT = "rect => [rect.getBBox().x, rect.getBBox().x + rect.getBBox().width]"
TAG = '<img src=x onerror="document.title=1">'


def test_red_run(red_run, open_page, tmp_path):
    assert red_run.status == 1, red_run.output
    page = open_page(shutil.copyfile(red_run.out / "report.html", tmp_path / "alone.html"))

    opens_on_the_verdict(page, red_run)
    marks_the_failed_expectation(page, red_run)
    shows_hostile_text_as_text(page)
    other_forms_keep_it_text(red_run)
    checked = execute([CONFORMANCE, "check", red_run.out / red_run.cases[LOST]["bundle"]], tmp_path)
    assert (checked.status, "invariants hold" in checked.output) == (0, True), checked.output


def case_of(page, id):
    return page.locator(".case").filter(has=page.locator("summary", has_text=id))


def opens_on_the_verdict(page, run):
    verdict = page.locator("#verdict")
    assert verdict.bounding_box()["y"] < 50
    assert page.inner_text("h1") == "Kubernetes 1.34.3: failure"
    for said in ("did not behave as expected in 2 cases", run.cases[LOST]["reason"].splitlines()[0]):
        assert said in verdict.inner_text()
    assert "nodes, provisioner" in page.inner_text("#simulated")
    page.click("#skipped summary")
    assert "this is 1.34.3" in page.inner_text("#skipped")


def marks_the_failed_expectation(page, run):
    lost, kept = case_of(page, LOST), case_of(page, KEPT)
    assert "to be nominated" in lost.locator(".unmet text").text_content()
    assert lost.locator(".steps .failed").inner_text().startswith("expect pod pod-1 to be nominated")
    assert lost.locator(".named").all_text_contents() == ["pod pod-1"]
    unmet, selected = (lost.locator(each).evaluate(EXTENT) for each in (".unmet rect", "rect.selected"))
    assert unmet[0] < unmet[1] and selected[0] < unmet[1] <= selected[1]
    assert not kept.locator("svg").is_visible()
    page.click(f"#grid a[data-name^='{KEPT}']")
    assert all(kept.locator(f"rect.{phase}").first.is_visible() for phase in ("selected", "volume", "bound"))
    assert not kept.locator(".unmet").count()
    assert case_of(page, "mine.hostile").locator("rect.down").count() == 1


def shows_hostile_text_as_text(page):
    assert page.title() == "Conformance: failure"
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 1)
    assert page.inner_text("main").count(TAG) >= 3
    assert "<b>Its meaning</b>" in page.inner_text("main")


def other_forms_keep_it_text(run):
    failure = ElementTree.parse(run.out / "junit.xml").find(".//testcase[@name='mine.hostile']/failure")
    assert TAG in failure.get("message")
    rendered = MarkdownIt("commonmark").enable("table").render((run.out / "summary.md").read_text())
    assert "&lt;img src=x" in rendered
    assert not any(each in rendered for each in ("<img", "<script", 'href="http://127'))
    assert "[red]rich[/red]" in run.output
    assert not any(each in run.output for each in ("\x1b", "\u202e", "##["))
    assert not any(line.strip().startswith("::") for line in run.output.splitlines())
