"""Tables of evidence and the verdict that follows. No cluster is needed."""

from dataclasses import replace

import pytest

from conformance.base.errors import Failure, SkipKind
from conformance.compare.comparison import compare
from conformance.compare.flips import flip_differences
from conformance.render.qualification import Page
from conformance.results.model import DefectNote, Report, Skip
from conformance.verdict.evidence import (
    OF_A_GATE,
    Evidence,
    ListedDefect,
    Listing,
    Section,
    Worded,
)
from conformance.verdict.judging import suspects
from conformance.workloads import gaps
from conformance.workloads.matching import Workloads, WorkloadSource, WorkloadTriggers
from tests.support.evidence import CLEAN, KNOWN, NEW, OF_GATE, RAIN, STEPS, case, filled, judged, run, sides


@pytest.mark.parametrize(("fields", "answer", "id"), STEPS)
def test_each_step_and_what_can_be_accepted(fields, answer, id):
    evidence = replace(CLEAN, **fields)

    assert judged(evidence).answer == answer
    assert judged(evidence, [id or "*"]).answer == ("go" if id or answer == "go" else "unknown")


@pytest.mark.parametrize("gate", [None, "A"])
def test_no_evidence_is_no_go(gate):
    assert judged(Evidence("old", "new", gate, early_end=None), ["*"]).answer == "unknown"


@pytest.mark.parametrize("missing", OF_A_GATE)
def test_a_gate_needs_each_piece_of_evidence(missing):
    lifecycle = run(*(case("skipped" if id == missing else "passed", id) for id in OF_A_GATE))

    assert (judged(OF_GATE).answer, judged(replace(OF_GATE, lifecycle=lifecycle)).answer) == ("go", "unknown")


@pytest.mark.parametrize(
    ("before", "old", "new", "where"),
    [
        ("passed", ["passed"], ["failed"], "blockers"),
        ("passed", ["passed"], ["failed", "passed", "passed"], "blockers"),
        ("passed", ["passed", "failed"], ["failed", "passed"], "remaining_defects"),
        ("passed", ["passed", case("failed", message="Expected snow.")], ["failed", "passed"], "doubts"),
        ("passed", ["failed", "passed", "passed"], ["failed"], "blockers"),
        ("passed", [KNOWN], ["failed"], "blockers"),
        (KNOWN, [KNOWN], ["failed"], "blockers"),
        ("passed", ["passed"], ["passed"], "doubts"),
        ("passed", None, None, "doubts"),
        ("error", ["error"], ["failed"], "doubts"),
        ("failed", None, None, "remaining_defects"),
        ("flaky", ["passed"] * 19 + ["failed"], ["failed"], "blockers"),
        ("skipped", None, None, "blockers"),
    ],
)
def test_a_failure_blocks_only_if_it_is_no_race_of_both(before, old, new, where):
    assert filled(sides(before, "failed", old, new)) == {where}


@pytest.mark.parametrize("after", ["failed", case("failed", message="Expected snow."), "passed"])
@pytest.mark.parametrize("before", ["passed", "skipped", "failed", KNOWN])
def test_qualify_and_compare_agree(before, after):
    evidence = sides(before, after, [before], [after])

    assert judged(evidence).exit_code == compare(evidence.before, evidence.after).exit_code


CRASH = "Expected kube-scheduler to keep running, but it exited with status 2. Its log says:\n    "


@pytest.mark.parametrize(
    ("before", "after", "are_the_same"),
    [
        ([Failure("It was refused: no capacity.")], [Failure("It was refused: a taint.")], False),
        ([Failure("Expected 3 replicas, not 2.")], [Failure("Expected 3 replicas, not 0.")], False),
        ([Failure("Expected node-1, not node-1.")], [Failure("Expected node-1, not node-2.")], False),
        ([Failure(f"{CRASH}panic: index out of range")], [Failure(f"{CRASH}panic: nil map")], False),
        ([Failure(RAIN)], [Failure(RAIN), Failure("A volume leaked.")], False),
        ([Failure(RAIN, "One trail")], [Failure(RAIN, "Another trail")], True),
        (
            [Failure("web-x7k2p on node-1 after 20.0 s.")],
            [Failure("web-b4wzq on node-3 after 20.1 s.")],
            True,
        ),
        ([Failure(f"{CRASH}0xc0001 in queue.go:12")], [Failure(f"{CRASH}0xc0777 in queue.go:80")], True),
    ],
)
def test_failures_are_the_same_only_if_all_that_does_not_vary_agrees(before, after, are_the_same):
    evidence = sides(case("failed", failures=before), case("failed", failures=after))

    assert filled(evidence) == {"remaining_defects" if are_the_same else "doubts"}


def test_two_broken_sides_are_no_go():
    broken = Report(scenarios=[case("failed")])

    assert judged(replace(CLEAN, before=broken, after=broken)).answer == "unknown"


LISTED = Listing(DefectNote("dry", "It is dry"), "a.b", ("spread",), is_race=False, can_be_met=True)
RACE, DORMANT = replace(LISTED, is_race=True), replace(LISTED, can_be_met=False)


def with_defect(old, new, before, after, repeats_before=(), base=CLEAN):
    return sides(
        before, after, repeats_before, [after], base, defects=[ListedDefect("dry", ["a.b"], old, new)]
    )


@pytest.mark.parametrize(
    ("old", "new", "before", "after", "where"),
    [
        (None, LISTED, "passed", KNOWN, NEW),
        (None, LISTED, "skipped", KNOWN, NEW),
        (None, RACE, "passed", "passed", NEW),
        (None, LISTED, "passed", "fixed", set()),
        (None, DORMANT, "passed", KNOWN, {"dormant_defects"}),
        (DORMANT, LISTED, KNOWN, KNOWN, NEW),
        (LISTED, LISTED, KNOWN, KNOWN, {"remaining_defects"}),
        (RACE, RACE, "passed", KNOWN, {"remaining_defects"}),
        (LISTED, LISTED, "fixed", KNOWN, NEW),
        (LISTED, LISTED, "passed", KNOWN, NEW),
        (LISTED, LISTED, "passed", "error", {"remaining_defects", "doubts"}),
        (LISTED, None, KNOWN, "passed", {"fixed_defects"}),
        (LISTED, None, KNOWN, "skipped", set()),
        (LISTED, None, KNOWN, "failed", {"blockers"}),
    ],
)
def test_defects_are_new_fixed_or_remaining(old, new, before, after, where):
    assert filled(with_defect(old, new, before, after, [before])) - {"changes"} == where


@pytest.mark.parametrize(
    ("off", "repeats_off", "where"),
    [
        ("passed", ["passed"], NEW),
        ("skipped", None, NEW),
        ("passed", [KNOWN], {"remaining_defects"}),
        ("passed", None, {"remaining_defects", "doubts"}),
    ],
)
def test_a_race_that_only_a_gate_brings_is_new_though_its_entry_lacks_the_gate(off, repeats_off, where):
    assert filled(with_defect(RACE, RACE, off, KNOWN, repeats_off, OF_GATE)) == where


def test_a_defect_shows_only_in_a_case_whose_outcome_is_known_defect():
    cut_short, flaky = (replace(case(KNOWN), outcome=each) for each in ("error", "flaky"))

    assert filled(with_defect(LISTED, LISTED, KNOWN, cut_short)) == {"remaining_defects", "doubts"}
    assert filled(with_defect(LISTED, LISTED, flaky, KNOWN, ["passed"])) == NEW


def test_a_case_that_needs_the_gate_does_not_show_its_defect_with_the_gate_off():
    defects = [ListedDefect("dry", ["a.b", "a.c"], LISTED, LISTED)]
    evidence = replace(
        OF_GATE, before=run(case()), after=run(case(KNOWN), case(KNOWN, "a.c")), defects=defects
    )

    assert [each.name for each in suspects(evidence)] == ["a.b"]


@pytest.mark.parametrize(
    ("id", "answer"), [("a.b", "go"), ("search", "unknown"), ("lifecycle.version-skew[a=b]", "unknown")]
)
def test_a_released_page_lets_the_same_doubts_be_accepted(id, answer):
    evidence = Evidence("old", "new", worded=[Worded(id, Section.DOUBTS, {"summary": "It is open."})])

    assert judged(evidence, ["*"]).answer == answer


@pytest.mark.parametrize("id", ["dry", "a.b"])
def test_a_defect_is_accepted_by_its_id_whatever_its_summary(id):
    reworded = replace(LISTED, note=DefectNote("dry", "No rain falls"))

    assert judged(with_defect(None, reworded, "passed", KNOWN), [id]).answer == "go"


def test_accepting_a_defect_accepts_no_other_failure_of_its_case():
    result = judged(sides("skipped", "failed", listed_ids=("a.b",)), ["a.b"])

    assert (result.answer, result.unused_patterns) == ("no-go", ["a.b"])


@pytest.mark.parametrize(
    ("triggers", "unread", "affected", "answer"),
    [(("spread",), False, ["ns/Pod/p"], "go"), ((), False, [], "go"), ((), True, None, "unknown")],
)
def test_workloads_are_named_and_unread_ones_are_a_doubt(triggers, unread, affected, answer):
    own = (gaps.Gap(gaps.Cause.UNREAD, "x.yaml", "It is broken.", "manifests"),) if unread else ()
    source = WorkloadSource((WorkloadTriggers("ns/Pod/p", triggers, False),), own, ("spread",))

    result = judged(with_defect(LISTED, LISTED, KNOWN, KNOWN), (), Workloads(manifests=source))

    assert (result.findings["remaining_defects"][0].workloads, result.answer) == (affected, answer)
    html = Page(result, "").as_html()
    assert ("None of your workloads" in html, "manifests.unread:x.yaml" in html) == (affected == [], unread)


def flipped(outcome, on, **fields):
    return case(outcome, flip={"gate": "A", "on": on, "case": "a.b"}, **fields)


@pytest.mark.parametrize(
    ("intermittent", "on", "needs", "count"),
    [(True, KNOWN, [], 0), (True, KNOWN, ["A"], 1), (False, KNOWN, [], 1), (True, "failed", [], 1)],
)
def test_a_listed_race_is_a_difference_only_if_it_needs_the_gate(intermittent, on, needs, count):
    cases = [
        flipped("passed", False, intermittent=intermittent),
        flipped(on, True, intermittent=intermittent),
    ]
    cases[1].defect = DefectNote("dry", "It is dry", gates=needs)

    assert len(flip_differences(Report(scenarios=cases))) == count


@pytest.mark.parametrize(("off", "on"), [("passed", "failed"), ("failed", "passed")])
def test_only_repeats_confirm_what_a_gate_changes(off, on):
    def changes(old, new):
        return len(
            judged(sides(flipped(off, False), flipped(on, True), old, new, OF_GATE)).findings["changes"]
        )

    assert (changes([off], [on]), changes(["failed"], ["failed"]), changes(None, None)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("gates", "kind", "changes"),
    [({}, "release", ["ends"]), ({"A": False}, "release", []), ({}, "gate", [])],
)
def test_a_scenario_that_ends_with_its_gate_is_no_change_of_behaviour(gates, kind, changes):
    evidence = sides(case(gates=gates), case("skipped", reason="No gate.", skip=Skip(SkipKind(kind))))

    assert [each.change for each in judged(evidence).findings["changes"]] == changes
