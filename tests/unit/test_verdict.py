"""Tables of evidence and the verdict that follows. No cluster is needed."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from conformance.base.errors import Failure, SkipKind
from conformance.compare.comparison import compare
from conformance.compare.flips import flip_differences
from conformance.compare.races import Repeats, Tally
from conformance.output.combining import folded
from conformance.qualify.folder import Stored, read_qualification, write_qualification
from conformance.render.qualification import Page
from conformance.results.model import CaseResult, DefectNote, Report, Skip
from conformance.runner.repeating import repeat_suspects
from conformance.verdict.evidence import (
    OF_A_GATE,
    Evidence,
    GateChange,
    ListedDefect,
    Listing,
    LostWorkaround,
    MovedWorkload,
    NotRun,
    SearchFinding,
    SearchResult,
    Section,
    SnapshotAnswers,
    Why,
    Worded,
)
from conformance.verdict.judging import suspects, verdict
from conformance.workloads import gaps
from conformance.workloads.matching import Workloads, WorkloadSource, WorkloadTriggers

RAIN, KNOWN = "Expected rain, but it was dry.", "known-defect"
NEW = {"new_defects", "blockers"}
NO_TIME = NotRun(Why.NO_TIME)


def case(outcome="passed", id="a.b", message=RAIN, **fields):
    if outcome in ("failed", "flaky", KNOWN):
        fields = {"reason": message, "failures": [Failure(message)]} | fields
    if outcome == KNOWN:
        fields["defect"] = DefectNote("dry", "It is dry")
    return CaseResult(id, outcome=outcome, **fields)


def run(*cases):
    return Report(scenarios=[*cases, case(id="a.steady")])


CLEAN = Evidence(
    "old",
    "new",
    before=run(),
    after=run(),
    defects=[],
    lifecycle=run(),
    search=SearchResult(300, [], [], True),
    early_end=None,
)
OF_GATE = replace(CLEAN, gate="A", lifecycle=run(*(case(id=id) for id in OF_A_GATE)), search=None)


class Scripted:
    """Stands for the commands that repeat a case. Each side gives its results in turn, or has no time."""

    def __init__(self, old, new):
        self._results = {"old": old, "new": new}

    def numbered(self, stem):
        return stem

    def run(self, name, doing, arguments):
        side, repeat, _ = arguments
        if not (results := self._results[side]):
            return NO_TIME
        results = [case(each) if isinstance(each, str) else each for each in results]
        return run(folded([results[each % len(results)] for each in range(int(repeat.partition("=")[2]))]))


def sides(before, after, old=None, new=None, base=CLEAN, **fields):
    """Return the evidence of one case that had these results, and then these in its repeats."""
    before, after = (case(each) if isinstance(each, str) else each for each in (before, after))
    evidence = replace(base, before=run(before), after=run(after), **fields)
    both = (SimpleNamespace(name=name, arguments=[name]) for name in ("old", "new"))
    return replace(evidence, repeats=repeat_suspects(Scripted(old, new), *both, suspects(evidence)))


def judged(evidence, accepted=(), workloads=None):
    return verdict(evidence, workloads or Workloads(), dict.fromkeys(accepted, "We know."))


def filled(evidence, *arguments):
    return {section for section, findings in judged(evidence, *arguments).findings.items() if findings}


def found(repeats=None, known_as=None):
    findings = [SearchFinding("crash.x", "It crashed", [], "", "", known_as, repeats)]
    return SearchResult(300, findings, [], True)


def answers(*moved, cause=None):
    return SnapshotAnswers(1, 1, list(moved), [gaps.Gap(cause, "ns/Pod/p", "A gap.")] if cause else [])


# Each row has what differs from a clean upgrade, the verdict, and any id whose acceptance makes it go.
STEPS = [
    ({}, "go", None),
    ({"early_end": NotRun(Why.UNFINISHED)}, "unknown", None),
    ({"refusal": "No such flag."}, "no-go", None),
    ({"before": NO_TIME}, "unknown", None),
    ({"after": NotRun(Why.ERROR, "The disk is full.")}, "unknown", None),
    ({"before": run(case("error"))}, "unknown", None),
    ({"after": run(case("skipped"), case("skipped", "a.c"))}, "unknown", None),
    (
        {"after": run(*(case("skipped", id, skip=Skip(SkipKind.RELEASE)) for id in ("a.b", "a.c")))},
        "go",
        None,
    ),
    ({"after": Report(scenarios=[case("skipped", skip=Skip(SkipKind.RELEASE))])}, "unknown", None),
    ({"before": run(case("skipped")), "after": run(case("failed"))}, "no-go", "a.b"),
    ({"before": run(case()), "after": run(case("failed"))}, "unknown", None),
    ({"defects": NotRun(Why.ERROR, "No metrics.")}, "unknown", None),
    (
        {
            "gates": [GateChange("A", "removed", True, True)],
            "lost_workarounds": [LostWorkaround("A=false", ["It is dry"])],
        },
        "go",
        None,
    ),
    ({"lifecycle": run(case("failed"))}, "no-go", "a.b"),
    ({"lifecycle": run(case("error"))}, "unknown", None),
    ({"lifecycle": Report(scenarios=[case("skipped")])}, "unknown", None),
    ({"lifecycle": NotRun(Why.NOT_ADJACENT)}, "unknown", None),
    ({"lifecycle": NotRun(Why.SAME_PROGRAMS)}, "go", None),
    ({"snapshot": NotRun(Why.OWN_SCHEDULER)}, "unknown", None),
    ({"snapshot": answers(MovedWorkload("ns/Pod/p", ["a"], []))}, "no-go", "ns/Pod/p"),
    ({"snapshot": answers(MovedWorkload("ns/Pod/p", ["a"], ["b"]))}, "go", None),
    ({"snapshot": answers(cause=gaps.Cause.FITS_NOWHERE)}, "unknown", "snapshot.fits-nowhere:ns/Pod/p"),
    ({"snapshot": answers(cause=gaps.Cause.REFUSED)}, "unknown", "snapshot.refused"),
    ({"snapshot": answers(cause=gaps.Cause.DEVICES)}, "go", None),
    ({"search": NO_TIME}, "unknown", None),
    ({"search": NotRun(Why.OWN_SCHEDULER)}, "go", None),
    ({"search": SearchResult(299, [], [], True)}, "unknown", None),
    ({"search": SearchResult(300, [], ["Once."], False)}, "unknown", None),
    ({"search": found()}, "no-go", "crash.x"),
    ({"search": found(known_as="a.b")}, "go", None),
    ({"search": found(Repeats(Tally(5, 5), Tally(0, 2)))}, "no-go", "crash.x"),
    ({"search": found(Repeats(Tally(5, 5), Tally(1, 1)))}, "go", None),
    ({"search": found(Repeats(Tally(2, 25), Tally(0, 25)))}, "unknown", "crash.x"),
    ({"disturbed": NO_TIME}, "go", None),
    ({"disturbed": run(case("failed", "a.b@p"))}, "unknown", None),
    (
        {"disturbed": run(case("failed", "a.b@p")), "repeats": {"a.b@p": Repeats(Tally(5, 5), Tally(0, 5))}},
        "no-go",
        "a.b@p",
    ),
]


@pytest.mark.parametrize(("fields", "answer", "id"), STEPS)
def test_each_step_and_what_can_be_accepted(fields, answer, id):
    evidence = replace(CLEAN, **fields)

    assert judged(evidence).answer == answer
    assert judged(evidence, [id or "*"]).answer == ("go" if id or answer == "go" else "unknown")


@pytest.mark.parametrize("fields", [fields for fields, _, _ in STEPS])
def test_stored_evidence_gives_the_same_page(fields, tmp_path):
    page = write_qualification(tmp_path, Stored(replace(CLEAN, **fields), Workloads(), {}))

    stored = read_qualification(tmp_path)

    assert stored.evidence == page.evidence
    assert f"Verdict: {page.verdict.answer}." in "".join(page.as_lines())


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
    ("gates", "kind", "change"),
    [({}, "release", "ends"), ({"A": False}, "release", "ends_with_gate"), ({}, "gate", "ends_with_gate")],
)
def test_a_scenario_that_ends_with_its_gate_is_no_change_of_behaviour(gates, kind, change):
    evidence = sides(case(gates=gates), case("skipped", reason="No gate.", skip=Skip(SkipKind(kind))))

    assert [each.change for each in judged(evidence).findings["changes"]] == [change]


def test_no_field_becomes_markup():
    text = "<b>x</b> [y](http://127.0.0.1/) `z` {new}"
    findings = [SearchFinding(f"a.{text}", text, [text], "javascript:x", text, None, None)] * 9
    evidence = replace(OF_GATE, old=text, new=text, gate=text, search=SearchResult(0, findings, [text], True))
    page = Page(judged(replace(evidence, before=NotRun(Why.ERROR, text), rejudged_from=text)), "")

    for html in (page.as_html(), MarkdownIt("commonmark").render(page.as_markdown())):
        assert not any(each in html for each in ("<b>", 'href="http', "javascript:"))
    written = json.loads(json.dumps(page.as_json()))
    assert (written["verdict"], written["not_checked"][0]["decides"]) == ("no-go", True)
