"""The files that a qualification writes: its stored evidence and its pages."""

import json
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from conformance.qualify.folder import Stored, read_qualification, write_qualification
from conformance.render.qualification import Page
from conformance.verdict.evidence import (
    NotRun,
    SearchFinding,
    SearchResult,
    Why,
)
from conformance.workloads.matching import Workloads
from tests.support.evidence import CLEAN, OF_GATE, STEPS, judged


@pytest.mark.parametrize("fields", [fields for fields, _, _ in STEPS])
def test_stored_evidence_gives_the_same_page(fields, tmp_path):
    page = write_qualification(tmp_path, Stored(replace(CLEAN, **fields), Workloads(), {}))

    stored = read_qualification(tmp_path)

    assert stored.evidence == page.evidence
    assert f"Verdict: {page.verdict.answer}." in "".join(page.as_lines())


def test_no_field_becomes_markup():
    text = "<b>x</b> [y](http://127.0.0.1/) `z` {new}"
    findings = [SearchFinding(f"a.{text}", text, [text], "javascript:x", text, None, None)] * 9
    evidence = replace(OF_GATE, old=text, new=text, gate=text, search=SearchResult(0, findings, [text], True))
    page = Page(judged(replace(evidence, before=NotRun(Why.ERROR, text), rejudged_from=text)), "")

    for html in (page.as_html(), MarkdownIt("commonmark").render(page.as_markdown())):
        assert not any(each in html for each in ("<b>", 'href="http', "javascript:"))
    written = json.loads(json.dumps(page.as_json()))
    assert (written["verdict"], written["not_checked"][0]["decides"]) == ("no-go", True)
