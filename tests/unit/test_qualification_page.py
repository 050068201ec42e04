"""What the page of a qualification says first, what it leaves out, and its accepted file."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import SkipKind
from conformance.qualify.accepted import read_accepted
from conformance.qualify.preflight import gate_changes
from conformance.render.overview import MOST_WORDS
from conformance.render.qualification import Page
from conformance.results.model import DefectNote, Skip
from conformance.runner.side import names_of
from conformance.verdict.evidence import GateChange, ListedDefect, Listing, NotRun, Why
from conformance.verdict.judging import verdict
from conformance.workloads.matching import Workloads, WorkloadSource, WorkloadTriggers
from tests.support.evidence import CLEAN, NO_TIME, OF_GATE, case, gap, harmed, judged, rehearsed, run

INPUTS = {"snapshot": "prod.json", "manifests": "deploy", "cluster-config": "a.yaml", "scheduler-config": "b"}
SPREAD = tuple(WorkloadTriggers(f"shop/Deployment/web-{each}", ("spread",), False) for each in range(40))
WORKLOADS = Workloads(WorkloadSource(SPREAD, (), ("spread",), cluster="prod-eu"))


def defects(count, words=12):
    notes = (DefectNote(f"a.dry-{each}", f"Defect {each}{' word' * words}", "high") for each in range(count))
    return [
        ListedDefect(each.id, ["a.b"], None, Listing(each, each.id, ("spread",), True, True))
        for each in notes
    ]


def page_of(base=CLEAN, **fields):
    evidence = replace(base, began="2027-03-04T05:06:07+00:00", inputs=INPUTS, **fields)
    return Page(judged(evidence, workloads=WORKLOADS), "")


def first_screen(page):
    return " ".join(re.sub("<[^>]*>", " ", re.search("(?s)<header.*</header>", page.as_html())[0]).split())


def test_the_first_screen_names_the_cluster_inputs_date_and_workloads():
    page = page_of(defects=defects(1, words=0))

    for text in (first_screen(page), page.as_markdown(), " ".join(page.as_lines())):
        assert "May we upgrade prod-eu from old to new?" in text
        assert "on 4 March 2027 for 40 workloads, with snapshot prod.json, manifests deploy" in text
        assert "shop/Deployment/web-0" in text
    assert "Defect 0. Affects shop/Deployment/web-0," in first_screen(page)


@pytest.mark.parametrize("base", [CLEAN, OF_GATE], ids=["upgrade", "gate"])
@pytest.mark.parametrize(("count", "words"), [(1, 12), (4, 12), (8, 12), (60, 1), (60, 12), (2, 300)])
def test_the_first_screen_stays_short_and_counts_every_blocker(base, count, words):
    text = first_screen(page_of(base, defects=defects(count, words), only=("a.*",)))

    more = re.search(r"details have (\d+) more", text)
    assert len(text.split()) <= MOST_WORDS
    assert text.count("Defect ") + int(more[1] if more else 0) == count
    assert bool(more) == (count > 4 or words > MOST_WORDS)


def test_alike_findings_share_a_line():
    blocked = [harmed("drain", "drain-blocked", "budget", f"ns/Deployment/d{each}") for each in range(30)]

    page = page_of(rehearsal=rehearsed(*blocked, harmed(kind="unmanaged", workload="ns/Pod/p")))

    assert [each.findings for each in page.overview.reasons] == [30, 1]
    assert page.overview.reasons[0].text.endswith("ns/Deployment/d2 and 27 more.")


def test_warnings_about_the_users_workloads_come_first_and_the_others_share_a_line():
    unmet = [replace(each, new=replace(each.new, lacks_settings=True)) for each in defects(12)]

    page = page_of(defects=unmet, rehearsal=rehearsed(harmed(kind="pending")))

    assert [each.text for each in page.warnings] == [
        "When nodes are drained, pods are Pending for a while. Affects ns/Deployment/d.",
        "The new side has defects that your scheduler's configuration cannot trigger (12 findings).",
    ]


@pytest.mark.parametrize(
    ("base", "fields", "words"),
    [
        (CLEAN, {}, "You may upgrade."),
        (OF_GATE, {}, "You may turn the gate on."),
        (CLEAN, {"rehearsal": rehearsed(harmed(kind="pending"))}, "Read the warnings"),
        (CLEAN, {"only": ("a.b",)}, "Run the whole qualification"),
        (CLEAN, {"steps": ("preflight",)}, "Run the whole qualification"),
        (CLEAN, {"search": NO_TIME}, "more --minutes"),
        (CLEAN, {"search": NotRun(Why.ERROR)}, "Resolve what prevented"),
        (CLEAN, {"refusal": "No such flag."}, "Correct your settings"),
        (OF_GATE, {"defects": defects(1)}, "Leave the gate off"),
    ],
)
def test_the_next_step(base, fields, words):
    assert words in page_of(base, **fields).as_json()["next_step"]


def test_the_accepted_file_can_be_pasted_and_keeps_earlier_reasons(tmp_path):
    findings = [harmed(workload=name) for name in ('ns/Pod/a: "b" #c', "ns/Pod/ü😀", "ns/Pod/known")]
    evidence = replace(CLEAN, defects=defects(2), rehearsal=rehearsed(*findings, gaps=[gap("unread")]))
    page = Page(judged(evidence, ["rehearsal.*known"], WORKLOADS), "")
    (tmp_path / "accepted.yaml").write_text(page.accepted_file)

    accepted = read_accepted(tmp_path / "accepted.yaml", ())

    again = verdict(evidence, WORKLOADS, accepted)
    assert (page.verdict.answer, again.answer, again.unused_patterns) == ("no-go", "go", [])
    assert again.reasons[findings[2].id] == "We know."
    assert page.accepted_file in page.as_markdown()
    assert not Page(again, "").accepted_file


def test_only_changed_behaviour_and_relevant_gates_are_listed():
    skipped = {"outcome": "skipped", "skip": Skip(SkipKind.RELEASE)}
    page = page_of(
        before=run(case(id="a.ends"), case(id="a.begins", **skipped), case(id="a.locked")),
        after=run(
            case(id="a.ends", **skipped),
            case(id="a.begins"),
            case("skipped", "a.locked", skip=Skip(SkipKind.GATE)),
        ),
        gates=[
            GateChange("WinDSR", "stable", True, False),
            GateChange("GangScheduling", "stable", True, True),
        ],
    )

    assert [each["id"] for each in page.as_json()["changes"]] == ["a.ends"]
    assert [each["id"] for each in page.as_json()["gates"]] == ["WinDSR", "GangScheduling"]
    for text in (page.as_html(), page.as_markdown()):
        assert ("WinDSR" in text, "GangScheduling" in text) == (False, True)


@pytest.mark.parametrize(("users", "is_listed"), [({}, False), ({"kube-apiserver:WinDSR": True}, True)])
def test_a_gate_that_the_user_sets_is_relevant(users, is_listed):
    def side(on):
        programs = dict.fromkeys(KUBE_COMPONENTS, SimpleNamespace(gate_defaults={"WinDSR": on}))
        return SimpleNamespace(programs=programs, spec=SimpleNamespace(run_gates=users))

    assert [each.is_in_scope for each in gate_changes(side(False), side(True))] == [is_listed]


def test_two_builds_of_one_version_are_named_by_their_folders():
    old, new = (
        SimpleNamespace(
            name="1.34.3 in _output/bin", version="1.34.3", place=Path(f"/src/{each}/_output/bin")
        )
        for each in ("main", "patched")
    )

    assert names_of(old, new) == ("1.34.3 in src/main/_output/bin", "1.34.3 in src/patched/_output/bin")
