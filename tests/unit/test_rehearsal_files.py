"""What a rehearsal writes and prints, and how a qualification runs it and takes it in."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest

from conformance.base.errors import UsageError
from conformance.base.versions import Version
from conformance.output.folder import LOG_START, remove_parts
from conformance.plugin.config import RunConfig
from conformance.providers.options import ClusterOptions
from conformance.qualify.folder import QUALIFICATION_PARTS
from conformance.qualify.rehearsing import rehearse
from conformance.rehearse.folder import conclude, read_rehearsal, write_rehearsal
from conformance.render.drain_picture import DrainPicture
from conformance.render.qualification import Page
from conformance.render.rehearsal_findings import advice_of, summary_of
from conformance.results.rehearsal import DrainPlan, Harm, Hindrance, NodeDrain, RehearsalStep
from conformance.verdict.evidence import Section
from conformance.workloads import gaps
from tests.support.evidence import CLEAN, answers, gap, harmed, judged, rehearsed


@pytest.mark.parametrize(
    ("rehearsal", "code"),
    [
        (rehearsed(), 0),
        (rehearsed(harmed(kind="pending"), gaps=[gap("left-out")]), 0),
        (rehearsed(harmed()), 1),
        (rehearsed(harmed(), finished=[]), 1),
        (rehearsed(finished=[]), 3),
        (rehearsed(error="etcd ended."), 3),
        (rehearsed(gaps=[gap("refused")]), 3),
    ],
)
def test_exit_code_agrees_with_the_file(rehearsal, code, tmp_path):
    assert conclude(tmp_path, rehearsal, print) == code

    written = json.loads((tmp_path / "rehearsal.json").read_text())
    assert any(each["blocks"] for each in written["findings"]) == (code == 1)
    assert code == 1 or any(each["decides"] for each in written["not_checked"]) == (code == 3)
    assert read_rehearsal(tmp_path) == rehearsal


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        (
            harmed("control-plane", "restarted", is_rollback=True),
            "rollback restarts 1 pod of ns/Deployment/d",
        ),
        (harmed(kind="restarted", preempted_by=["ns/Job/j"]), "to preemption by ns/Job/j"),
        (harmed("drain", "drain-blocked", "budget", budgets=["ns/b"]), "PodDisruptionBudget ns/b refuses"),
        (harmed("drain", "drain-blocked", "drain-command", "-/Node/n1"), "The drain of n1 never finishes"),
        (harmed(hindrance="volume", volumes=["pv-1"]), "its volume pv-1. The drain replaces that node"),
        (harmed(hindrance="room", surge_mends=True), "One surge node mends this: tried"),
        (harmed(hindrance="room", surge_mends=False), "does not mend"),
        (harmed("rollout", hindrance="rule"), "A rollout of ns/Deployment/d never finishes"),
        (harmed("zone-loss", "pending", lost="zone=a"), "until the lost Node objects are deleted"),
        (harmed("zone-loss", hindrance="room", lost="zone=a"), "for good, because no node has room"),
        (harmed(is_new=True), "new in 1.34.3"),
        (harmed(is_new=False), "also on 1.33.4, or depends on a tie"),
    ],
)
def test_a_finding_says_its_cause_and_what_to_do(finding, words):
    assert words in f"{summary_of(finding)} {advice_of(finding, rehearsed())}"


def test_in_place_is_not_advised_to_a_user_who_gave_it():
    finding = harmed(hindrance="volume", volumes=["pv-1"])

    assert "--in-place" not in advice_of(finding, rehearsed(plan=DrainPlan(in_place=True)))


def test_every_finding_has_words_and_the_terminal_gets_the_blocking_ones_first(tmp_path):
    findings = [harmed(*each) for each in product(RehearsalStep, Harm, [None, *Hindrance])]
    lines = []

    conclude(tmp_path, rehearsed(*reversed(findings), faked=["db/Cluster/pg"]), lines.append)

    assert all(line.startswith("Blocks: ") for line in lines[:18])
    assert len(lines) == 22
    assert "controller of db/Cluster/pg" in lines[-3]
    assert (tmp_path / "rehearsal.html").read_text().count('<li id="finding-') == len(findings)


def test_the_terminal_has_one_line_for_a_harm_that_several_losses_do(tmp_path):
    lines = []

    conclude(tmp_path, rehearsed(*(harmed("zone-loss", lost=f"zone={each}") for each in "abc")), lines.append)

    assert [line for line in lines if "zone=" in line] == lines[:1]
    assert "The same holds for b, c." in lines[0]


def test_no_field_becomes_markup_or_a_control_character(tmp_path):
    text, lines = '"><b>x</b>\n\x1b[2J{new}', []
    finding = harmed("zone-loss", "stranded", "volume", text, message=text, volumes=[text], lost=f"a={text}")
    drains = [NodeDrain(text, text, 0, 0, 1, 1, True)]

    conclude(
        tmp_path, rehearsed(finding, snapshot=text, faked=[text], error=text, drains=drains), lines.append
    )

    assert "<b>" not in (tmp_path / "rehearsal.html").read_text()
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize("content", ["[]", '{"schema": 2}', '{"schema": 1, "findings": 3}'])
def test_a_damaged_file_is_refused(content, tmp_path):
    (tmp_path / "rehearsal.json").write_text(content)

    with pytest.raises(UsageError, match="is damaged, or from a later release"):
        read_rehearsal(tmp_path)


def test_only_drains_that_overlap_get_rows_of_their_own():
    drains = [NodeDrain(f"n{each}", "a", each // 2, each // 2 + 1, 5, 0, each == 7) for each in range(500)]

    picture = DrainPicture(drains)

    assert len({bar.top for bar in picture.bars}) == 2
    assert (picture.bars[-1].drain.node, picture.headings[0][0]) == ("n7", "a: 500 nodes, 1 blocked")


def test_the_next_qualification_removes_the_rehearsal(tmp_path):
    write_rehearsal(tmp_path / "rehearsal", rehearsed())
    (tmp_path / "rehearsal.log").write_text(LOG_START)

    remove_parts(tmp_path, QUALIFICATION_PARTS)

    assert not list(tmp_path.iterdir())


def test_a_qualification_lists_warnings_and_each_gap_once():
    rehearsal = rehearsed(harmed(kind="pending"), gaps=[gap("fits-nowhere")])
    evidence = replace(CLEAN, rehearsal=rehearsal, snapshot=answers(cause=gaps.Cause.FITS_NOWHERE))

    page = Page(judged(evidence), "")

    assert [each["workload"] for each in page.as_json()["warnings"]] == ["ns/Deployment/d"]
    assert len(page.items[Section.DOUBTS]) == 1
    assert 'href="./rehearsal/rehearsal.html"' in page.as_html()


def test_a_qualification_passes_on_only_the_options_that_rehearse_takes(tmp_path):
    write_rehearsal(tmp_path, rehearsed(harmed()))
    given = []

    def call(name, doing, arguments, result):
        given.extend(arguments)
        return tmp_path / result

    cluster = ClusterOptions(versions=(Version.parse("1.34.3"),), gates={"A": True}, csi_bin_dir=tmp_path)
    config = RunConfig(cluster=cluster, settings_file=Path("/dev/null"), case_timeout_s=5)
    old, new = (SimpleNamespace(place=place, config=config) for place in ("1.33.4", "1.34.3"))

    assert rehearse(SimpleNamespace(call=call), old, new, Path("f")) == rehearsed(harmed())
    assert " ".join(given) == (
        "rehearse --snapshot=f --from=1.33.4 --to=1.34.3 --feature-gates=A=true --settings=/dev/null"
    )
