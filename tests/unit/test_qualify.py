"""How a qualification weighs what its runs have reported."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from conformance.base.errors import UsageError
from conformance.base.versions import Version
from conformance.plugin.config import RunConfig
from conformance.qualify.accepted import acceptance_of, read_accepted
from conformance.qualify.bisecting import ancestors, deciding_gate, narrowed
from conformance.qualify.builds import Build
from conformance.qualify.commands import NotRun
from conformance.qualify.defects import DefectLedger
from conformance.qualify.folder import QUALIFICATION_PARTS, remove_parts
from conformance.qualify.inquiry import note_skips
from conformance.qualify.model import Item, Qualification
from conformance.qualify.pages import as_html, as_markdown
from conformance.qualify.regressions import Outcomes, Regressions
from conformance.qualify.upgrade import changed_cases
from conformance.results.defects import Defect, ReleaseRange
from conformance.results.defects_file import read_with_the_suites
from conformance.results.model import CaseResult, Report
from conformance.results.repeats import folded
from conformance.workloads.matching import read_workloads
from tests.support.runs import ROOT

FAILURE = "Expected rain, but it was dry."


class Scripted:
    """Stands for the repeats: each side has its outcomes in turn."""

    def __init__(self, **outcomes):
        self._outcomes = outcomes

    def run(self, name, doing, arguments):
        if not (outcomes := self._outcomes.get(doing.split()[-1])):
            raise NotRun("No time.")
        count = next(int(each.partition("=")[2]) for each in arguments if each.startswith("--repeat"))
        reason = self._outcomes.get(f"{doing.split()[-1]}_reason", FAILURE)
        runs = [
            CaseResult("a.b", outcome=outcomes[each % len(outcomes)], reason=reason) for each in range(count)
        ]
        return Report(scenarios=[folded(runs)])


def side(name, outcome, version="1.34.0", reason=FAILURE, off=()):
    provider = SimpleNamespace(
        version=Version.parse(version),
        is_off=off.__contains__,
        is_disabled=off.__contains__,
        takes=lambda _: True,
    )
    return Outcomes(
        Build(name, RunConfig(), provider), {"a.b": CaseResult("a.b", outcome=outcome, reason=reason)}
    )


def filled(found):
    return {name for name, value in vars(found).items() if value and isinstance(value, list)}


@pytest.mark.parametrize(
    ("before", "old", "new", "where"),
    [
        ("passed", ["passed"], ["failed"], "blockers"),
        ("passed", ["passed"], ["failed", "passed", "passed"], "blockers"),
        ("passed", ["passed", "failed"], ["failed", "passed"], "remaining_defects"),
        ("passed", ["failed", "passed", "passed"], ["failed"], "blockers"),
        ("passed", ["known-defect"], ["failed"], "blockers"),
        ("known-defect", None, None, "doubts"),
        ("passed", ["passed"], ["passed"], "doubts"),
        ("passed", None, None, "doubts"),
        ("error", ["error"], ["failed"], "doubts"),
        ("failed", None, None, "remaining_defects"),
        ("flaky", ["passed"] * 19 + ["failed"], ["failed"], "blockers"),
        ("skipped", None, None, "blockers"),
    ],
)
def test_a_failure_blocks_only_if_it_is_no_race_of_both(before, old, new, where):
    found = Qualification("old", "new")

    Regressions(Scripted(old=old, new=new), found).judge_failures(side("old", before), side("new", "failed"))

    assert filled(found) == {where}


def test_another_failure_of_a_case_that_was_red_is_no_go():
    found, crashed = (
        Qualification("old", "new"),
        side("new", "failed", reason=f"{FAILURE}\nExpected no crash, but"),
    )

    Regressions(Scripted(), found).judge_failures(side("old", "failed"), crashed)

    assert found.verdict == "unknown"


CRASH = "Expected kube-scheduler to keep running, but it exited with status 2. Its log says:\n    "
TRAIL = (
    "\nLast changes of pod pod-1:\n    0.031s  unbound\nIts last events:\n  FailedScheduling on pod pod-1: "
)


@pytest.mark.parametrize(
    ("before", "after", "are_the_same"),
    [
        (
            "Expected a pod, but it was refused: no capacity.",
            "Expected a pod, but it was refused: a taint.",
            False,
        ),
        ("Expected 3 replicas, but it had 2.", "Expected 3 replicas, but it had 0.", False),
        ("Expected node-1, but node-1 refused it.", "Expected node-1, but node-2 refused it.", False),
        (f"{CRASH}panic: index out of range", f"{CRASH}panic: nil map", False),
        ("Something is wrong.\nassert 1 == 2", "Something is wrong.\nassert 1 == 7", False),
        (f"{FAILURE}{TRAIL}x\nA volume leaked.", f"{FAILURE}{TRAIL}x", False),
        (f"{FAILURE}{TRAIL}one", f"Its runs differ (1 passed, 1 failed): {FAILURE}{TRAIL}another", True),
        ("Expected web-x7k2p on node-1 after 20.0 s.", "Expected web-b4wzq on node-3 after 20.1 s.", True),
        (f"{CRASH}panic at 0xc0001 in queue.go:12", f"{CRASH}panic at 0xc0777 in queue.go:80", True),
    ],
)
def test_failures_are_the_same_only_if_all_that_does_not_vary_agrees(before, after, are_the_same):
    found, sides = (
        Qualification("old", "new"),
        (side("old", "failed", reason=before), side("new", "failed", reason=after)),
    )

    Regressions(Scripted(), found).judge_failures(*sides)

    assert filled(found) == {"remaining_defects" if are_the_same else "doubts"}


def test_another_race_on_the_old_side_excuses_nothing():
    found, both = Qualification("old", "new"), ["passed", "failed"]
    repeats = Scripted(old=both, new=both[::-1], old_reason="Expected snow, but it was dry.")

    Regressions(repeats, found).judge_failures(side("old", "passed"), side("new", "failed"))

    assert filled(found) == {"doubts"}


@pytest.mark.parametrize(
    ("intermittent", "on", "count"),
    [(True, "known-defect", 0), (False, "known-defect", 1), (True, "failed", 1)],
)
def test_a_listed_race_is_nothing_that_a_gate_changes(intermittent, on, count):
    cases = [
        CaseResult(
            f"a.b[A={is_on}]",
            outcome=outcome,
            intermittent=intermittent,
            flip={"gate": "A", "on": is_on, "case": "a.b"},
        )
        for is_on, outcome in ((False, "passed"), (True, on))
    ]

    assert len(Report(scenarios=cases).flip_differences) == count
    cases[1].defect = {"gates": ["A"]}
    assert len(Report(scenarios=cases).flip_differences) == 1


@pytest.mark.parametrize(
    ("old", "unconfirmed"), [(["passed"], set()), (["failed"], {"a.b"}), (None, {"a.b"})]
)
def test_only_repeats_confirm_a_difference(old, unconfirmed):
    regressions = Regressions(Scripted(old=old, new=["failed"]), Qualification("old", "new"))

    regressions.judge_failures(side("old", "passed"), side("new", "failed"))

    assert regressions.unconfirmed == unconfirmed


def test_two_broken_sides_are_no_go():
    note_skips(side("new", "failed"), found := Qualification("old", "new"))

    assert found.verdict == "unknown"


ALL, FROM, UNTIL = (
    ReleaseRange(*each) for each in ((None, None), (Version(1, 34), None), (None, Version(1, 34)))
)
KNOWN, NEW = "known-defect", {"new_defects", "blockers"}
CASE = SimpleNamespace(
    matches="a.b".__eq__, scenario=SimpleNamespace(id="a.b", gates={}, vary={}, controllers=())
)


@pytest.mark.parametrize(
    ("span", "how", "before", "after", "where"),
    [
        (FROM, {}, "passed", KNOWN, NEW),
        (FROM, {}, "skipped", KNOWN, NEW),
        (FROM, {"intermittent": True}, "passed", "passed", NEW),
        (FROM, {}, "passed", "fixed", set()),
        (FROM, {"gates": ("Always",)}, "passed", KNOWN, {"dormant_defects"}),
        (ALL, {"gates": ("Before",)}, KNOWN, KNOWN, NEW),
        (ALL, {}, KNOWN, KNOWN, {"remaining_defects"}),
        (ALL, {"intermittent": True}, "passed", KNOWN, {"remaining_defects"}),
        (ALL, {}, "fixed", KNOWN, NEW),
        (ALL, {}, "passed", KNOWN, NEW),
        (ALL, {}, "passed", "error", {"remaining_defects"}),
        (UNTIL, {}, KNOWN, "passed", {"fixed_defects"}),
        (UNTIL, {}, KNOWN, "skipped", set()),
        (UNTIL, {}, KNOWN, "failed", set()),
    ],
)
def test_defects_are_new_fixed_or_remaining(span, how, before, after, where):
    defect = replace(Defect("a.b", (span,), "unreported", (), False, "It is dry", ""), **how)
    old, new = (
        side(name, outcome, version, str(defect) if outcome == KNOWN else "", off)
        for name, outcome, version, off in (
            ("old", before, "1.33.0", ("Always", "Before")),
            ("new", after, "1.34.0", ("Always",)),
        )
    )
    cases, found = {"a.b": CASE}, Qualification("old", "new")
    repeats = Regressions(Scripted(old=[before], new=[after]), found)

    DefectLedger([defect], cases, read_workloads(None, None)).enter(old, new, repeats, found)

    assert filled(found) == where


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
    defect = Defect("a.b", (ALL,), "unreported", (), True, "It is dry", "")
    old, new = side("old", off), side("new", KNOWN, reason=str(defect))
    found = Qualification("old", "new", "SomeGate")
    repeats = Regressions(Scripted(old=repeats_off, new=[KNOWN]), found)

    DefectLedger([defect], {"a.b": CASE}, read_workloads(None, None)).enter(old, new, repeats, found)

    assert filled(found) == where


def test_workloads_are_told_by_their_fields(tmp_path):
    (tmp_path / "values.yaml").write_text("replicas: 3")
    (tmp_path / "app.yaml").write_text("""
        {apiVersion: v1, kind: List, items: [
          {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {
            volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOncePod]}}],
            template: {spec: {containers: [{name: c}]}}}},
          {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {
            template: {spec: {containers: [{name: c, resources: {limits: {example.com/gpu: 1}}}],
            topologySpreadConstraints: [{labelSelector: {}}]}}}}]}
    """.replace("{apiVersion: v1", "--- {apiVersion: v1", 1).strip())  # fmt: skip

    workloads = read_workloads(None, tmp_path)

    assert workloads.with_all(["single-pod-claim", "volume", "preemption"]) == ["default/StatefulSet/db"]
    assert workloads.with_all(["empty-spread", "extended-resource"]) == ["shop/Deployment/web"]
    assert workloads.with_all(["spread", "volume"]) == workloads.with_all(["ephemeral-volume"]) == []
    assert workloads.with_all(["preemption"]) is None


def test_accepting_a_defect_accepts_no_other_failure_of_its_case():
    found, reasons = Qualification("old", "new"), read_accepted(ROOT / "examples/accepted.yaml", ())
    Regressions(Scripted(), found, {"a.b"}).judge_failures(side("old", "skipped"), side("new", "failed"))

    assert "Your reason" in acceptance_of(Item("score.pod-level-requests-of-pod", ""), reasons).detail
    assert acceptance_of(found.blockers[0], {"a.b": "It is known"}) is None


@pytest.mark.parametrize("name", ["upgrade/report.json", "search.log"])
def test_the_files_of_others_are_not_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")

    with pytest.raises(UsageError, match="would be lost"):
        remove_parts(tmp_path, QUALIFICATION_PARTS)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has `schema: 1`"),
        ("{schema: 2, accepted: []}", "reads schema 1"),
        ("{schema: 1, accepted: [a.b]}", "accepted.yaml:1: accepted: This must be a map"),
        ("{schema: 1, accepted: [{id: a.b}]}", "reason: This key is missing"),
        ("{schema: 1, accepted: [{id: a.b, reson: x}]}", "Did you mean reason?"),
        ("{schema: 1, accepted: [{id: '*', reason: x}]}", "would accept anything"),
    ],
)
def test_a_bad_file_of_accepted_blockers(tmp_path, text, said):
    (file := tmp_path / "accepted.yaml").write_text(text)

    with pytest.raises(UsageError, match=said):
        read_accepted(file, ())


@pytest.mark.parametrize("pattern", ["*e*", "*.*", "s*", "*/*", "*[*", "*pod*", "*ing*", "*ent*"])
def test_a_pattern_for_nearly_everything_is_refused(tmp_path, pattern):
    with pytest.raises(UsageError, match="would accept anything"):
        accepted(tmp_path, pattern)


@pytest.mark.parametrize("pattern", ["devices.*", "*pod-level*", "dev*", "*/DaemonSet/*", "qa/*", "a.b"])
def test_a_pattern_that_names_something_is_read(tmp_path, pattern):
    assert accepted(tmp_path, pattern) == {pattern: "x"}


def accepted(folder, pattern):
    (file := folder / "accepted.yaml").write_text(
        f"{{schema: 1, accepted: [{{id: '{pattern}', reason: x}}]}}"
    )
    return read_accepted(file, [each.scenario for each in read_with_the_suites(())])


def test_no_field_becomes_markup():
    text = "<b>x</b> [y](http://127.0.0.1/) `z`"
    item = Item(f"a.{text}", text, text, "javascript:x", text, {"severity": "low"})
    found = Qualification(text, text, text, blockers=[item] * 9, doubts=[item])

    for page in (as_html(found), MarkdownIt("commonmark").render(as_markdown(found))):
        assert not any(each in page for each in ("<b>", 'href="http', "javascript:"))
    written = json.loads(json.dumps(found.to_json()))
    assert (written["verdict"], written["not_checked"][0]["decides"]) == ("no-go", True)


def test_bisecting_goes_round_what_cannot_be_judged():
    places = list(map(Path, "abcdefg"))
    outcomes = dict(zip(places, (False, False, False, None, True, True, True), strict=True))

    assert narrowed(places, outcomes.get) == places[2:5]


def test_only_ancestors_of_the_bad_release_are_tried():
    releases = map(Version.parse, ["1.31.9", "1.32.0", "1.32.5", "1.33.0-rc.1", "1.33.0", "1.33.1", "1.33.2"])

    tried = ancestors(Version.parse("1.31.2"), Version.parse("1.33.2"), list(releases))

    assert list(map(str, tried)) == ["1.32.0", "1.33.0", "1.33.1"]


def test_a_gate_is_found_among_gates_that_refuse_each_other():
    assert deciding_gate("ABCDE", lambda some: None if "A" in some else "D" in some) == "D"
    assert deciding_gate("ABCD", lambda some: {"A", "D"} <= set(some)) is None


@pytest.mark.parametrize(("gates", "says"), [({}, "No longer so"), ({"A": False}, "No longer checked")])
def test_a_scenario_that_ends_with_its_gate_is_no_change_of_behaviour(gates, says):
    before = CaseResult("a.b", outcome="passed", gates=gates)
    after = CaseResult("a.b", outcome="skipped", reason="Describes Kubernetes up to 1.37.")

    (change,) = changed_cases(*(Outcomes(None, {"a.b": each}) for each in (before, after)))

    assert change.summary.startswith(says)
