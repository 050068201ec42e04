"""The manual stays short, and whatever points into it finds its place."""

import re
import subprocess

import pytest

from tests.support.runs import ROOT

WRITTEN = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def is_broken(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return not target.exists() or bool(anchor and anchor not in anchors(target))


def test_the_manual_has_at_most_12_pages_and_16000_words():
    assert len(WRITTEN) <= 12
    assert sum(len(page.read_text().split()) for page in WRITTEN) <= 16_000


@pytest.mark.parametrize(
    "page", [*WRITTEN, *sorted(ROOT.glob("docs/generated/*.md"))], ids=lambda it: it.name
)
def test_every_link_has_its_target(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())

    assert [link for link in links if is_broken(link, page)] == []


def test_the_code_cites_only_pages_that_exist():
    folders = ["benchmarks", "clusters", "conformance", "examples", "scenarios", "tools", "Makefile"]
    argv = ["grep", "-rIoh", "-E", r"docs/[a-z/-]+\.md(#[a-z-]+)?", *folders]
    cited = set(subprocess.check_output(argv, cwd=ROOT, text=True).split())

    assert [link for link in sorted(cited) if is_broken(link, ROOT / "README.md")] == []
