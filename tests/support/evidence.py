"""Builds the evidence of a qualification, for tests that need no cluster."""

from dataclasses import replace
from types import SimpleNamespace

from conformance.base.errors import Failure, SkipKind
from conformance.compare.races import Repeats, Tally
from conformance.output.combining import folded
from conformance.results.model import CaseResult, DefectNote, Report, Skip
from conformance.results.rehearsal import (
    DrainPlan,
    FinishedStep,
    Harm,
    Hindrance,
    Rehearsal,
    RehearsalFinding,
    RehearsalStep,
)
from conformance.runner.repeating import repeat_suspects
from conformance.verdict.evidence import (
    OF_A_GATE,
    Evidence,
    GateChange,
    KubeletGroup,
    LostWorkaround,
    ManifestReplies,
    MovedWorkload,
    NotRun,
    PreflightResult,
    QualifyStep,
    Reply,
    SearchFinding,
    SearchResult,
    SnapshotAnswers,
    Why,
)
from conformance.verdict.judging import suspects, verdict
from conformance.workloads import gaps
from conformance.workloads.matching import Workloads

RAIN, KNOWN = "Expected rain, but it was dry.", "known-defect"
NEW = {"new_defects", "blockers"}
NO_TIME = NotRun(Why.NO_TIME)
UNSERVED, UNKNOWN_GROUP = Reply(is_served=False), Reply(is_served=False, has_group=False)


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


def rehearsed(*findings, **fields):
    finished = [FinishedStep(step, 3, 10, 10) for step in RehearsalStep]
    whole = Rehearsal("prod.json", "1.33.4", "1.34.3", 6, 40, DrainPlan(), list(RehearsalStep), finished)
    return replace(whole, findings=list(findings), **fields)


def harmed(step="drain", kind="stranded", hindrance=None, workload="ns/Deployment/d", **fields):
    hindrance = hindrance and Hindrance(hindrance)
    return RehearsalFinding(RehearsalStep(step), Harm(kind), workload, ["n1"], hindrance=hindrance, **fields)


def gap(cause):
    return gaps.Gap(gaps.Cause(cause), "ns/Pod/p", "A gap.")


def dry_run(before, after, api_version="example.com/v1", has_definition=False):
    replies = ManifestReplies("ns/Widget/w", "w.yaml", api_version, "Widget", has_definition, before, after)
    return PreflightResult(1, [replies])


# Each row has what differs from a clean upgrade, the verdict, and any id whose acceptance makes it go.
STEPS = [
    ({}, "go", None),
    ({"early_end": NotRun(Why.UNFINISHED)}, "unknown", None),
    ({"refusal": "No such flag."}, "no-go", None),
    ({"preflight": NO_TIME}, "unknown", None),
    ({"preflight": dry_run(Reply(), Reply("No."))}, "no-go", "manifests.refused:ns/Widget/w"),
    ({"preflight": dry_run(Reply("Never."), Reply("No."))}, "unknown", "manifests.refused-by-both:ns/*"),
    ({"preflight": dry_run(UNSERVED, UNSERVED)}, "unknown", "manifests.not-served:example.com/v1/Widget"),
    ({"preflight": dry_run(UNKNOWN_GROUP, UNKNOWN_GROUP)}, "go", None),
    ({"preflight": dry_run(Reply(), UNSERVED)}, "no-go", "manifests.removed-api:example.com/v1/Widget"),
    ({"preflight": dry_run(Reply(), Reply(warnings=("Old.",)))}, "go", None),
    ({"kubelets": [KubeletGroup("v1.31.0", ["a"], 3), KubeletGroup("v1.34.9", ["b"], 0)]}, "go", None),
    ({"kubelets": [KubeletGroup("v1.30.0", ["a"], 4)]}, "no-go", "kubelets.skew:v1.30.0"),
    ({"kubelets": [KubeletGroup("v1.35.0", ["a"], -1)]}, "no-go", "kubelets.skew:v1.35.0"),
    ({"kubelets": [KubeletGroup("edge", ["a"], None)]}, "unknown", "kubelets.skew:edge"),
    ({"kubelets": [KubeletGroup("", ["a"], None)]}, "go", None),
    (
        {"steps": (QualifyStep.PREFLIGHT,), "before": NO_TIME, "after": NO_TIME, "lifecycle": NO_TIME},
        "go",
        None,
    ),
    ({"steps": (QualifyStep.PREFLIGHT,), "defects": NO_TIME}, "unknown", None),
    ({"steps": (QualifyStep.UPGRADE,), "after": NO_TIME, "defects": NO_TIME}, "go", None),
    ({"steps": (QualifyStep.UPGRADE,), "lifecycle": NO_TIME}, "unknown", None),
    ({"steps": (QualifyStep.SCENARIOS,), "after": NO_TIME}, "unknown", None),
    ({"steps": (QualifyStep.DISTURB,), "disturbed": NO_TIME}, "unknown", None),
    ({"steps": (QualifyStep.DISTURB,), "disturbed": run(case(id="a.b@p"))}, "go", None),
    ({"steps": (QualifyStep.DISTURB,), "disturbed": run(case("error", "a.b@p"))}, "unknown", None),
    ({"disturbed": run(case("error", "a.b@p"))}, "go", None),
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
    ({"rehearsal": rehearsed()}, "go", None),
    ({"rehearsal": NotRun(Why.OWN_SCHEDULER)}, "unknown", None),
    ({"rehearsal": rehearsed(finished=[])}, "unknown", None),
    ({"rehearsal": rehearsed(error="etcd ended.")}, "unknown", None),
    ({"rehearsal": rehearsed(harmed())}, "no-go", "rehearsal.drain.stranded:ns/Deployment/d"),
    ({"rehearsal": rehearsed(harmed(kind="pending"), harmed("zone-loss", lost="zone=a"))}, "go", None),
    ({"rehearsal": rehearsed(gaps=[gap("unread")])}, "unknown", "snapshot.unread:ns/Pod/p"),
    ({"rehearsal": rehearsed(gaps=[gap("refused")])}, "unknown", "snapshot.refused"),
    ({"rehearsal": rehearsed(gaps=[gap("left-out")])}, "go", None),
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
