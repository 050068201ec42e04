"""A report that has only sentences is read into the same typed results as a new one."""

import json
from pathlib import Path

import pytest

from conformance.base.errors import Details, SkipKind, failure
from conformance.compare.failures import signature
from conformance.results.model import CaseResult, DefectNote, Report
from conformance.results.reading import case_of_bundle, case_of_finding, read_report

TRAIL = "Last changes of pod db:\n    0.886s  unbound\nIts last events:\n  Scheduled on pod db"
FAILURE = failure("pod db to wait", "it was bound", Details("The condition read: spec.nodeName.\n", TRAIL))


def read(tmp_path, **fields):
    (tmp_path / "report.json").write_text(json.dumps({"schema": 1, "scenarios": [{"id": "a.b", **fields}]}))
    return read_report(tmp_path).scenarios[0]


def test_the_released_report():
    passed, known, skipped = read_report(Path(__file__).with_name("schema-1")).scenarios

    assert (passed.failures, passed.skip, passed.defect, passed.is_unfinished) == ([], None, None, False)
    assert known.defect.summary == "The claims of one pod are checked one by one, not together"
    assert known.defect.upstream.endswith("/111755")
    assert known.failures[0].message.startswith("Expected both claims")
    assert [step["text"][:18] for step in known.timeline["steps"] if step.get("has_failed")] == [
        "expect both claims"
    ]
    assert skipped.is_of_other_release


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("Describes Kubernetes 1.34 and later; your --emulated-version is 1.33.", SkipKind.RELEASE),
        ("Needs A off, which went after 1.33; this is 1.34.3.", SkipKind.GATE),
        ("kube-scheduler 1.34.3 has feature gate A locked to true.", SkipKind.GATE),
        ("kube-scheduler 1.34.3 has no feature gate A. Did you mean B?", SkipKind.GATE),
        ("Needs zonal storage.", SkipKind.OTHER),
    ],
)
def test_a_skip_gets_its_kind(tmp_path, reason, kind):
    assert read(tmp_path, outcome="skipped", reason=reason).skip.kind == kind


def test_an_unfinished_case(tmp_path):
    assert read(tmp_path, outcome="error", reason="The run ended before this case did.").is_unfinished
    assert not read(tmp_path, outcome="error", reason="etcd did not start.").is_unfinished


def test_a_defect_without_an_id_goes_by_its_summary(tmp_path):
    defect = {"summary": "It is dry", "severity": "low", "advice": "", "upstream": "", "gates_off": []}

    assert read(tmp_path, outcome="known-defect", defect=defect).defect == DefectNote("It is dry", **defect)


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        ("failed", f"{FAILURE}\nThis is not, or not only, the known defect, which reads: Expected rain"),
        ("flaky", f"Its runs differ (1 passed, 1 failed): {FAILURE}"),
        ("known-defect", f"It is dry (unreported)\n{FAILURE}\nThe fault: The write was refused."),
    ],
)
def test_a_failure_has_the_signature_that_it_has_in_a_new_report(tmp_path, outcome, reason):
    new = CaseResult("a.b", outcome="failed", failures=FAILURE.failures)

    assert signature(read(tmp_path, outcome=outcome, reason=reason)) == signature(new) != ""


def test_the_sentences_of_a_new_report_are_not_read(tmp_path):
    case = CaseResult("a.b", outcome="error", reason="The run ended before this case did.")

    assert read(tmp_path, **Report([], [case]).to_json()["scenarios"][0]) == case


def test_the_released_bundle():
    case = case_of_bundle((Path(__file__).with_name("schema-1") / "mine.released/failure.txt").read_text())

    (found,) = case.failures
    assert (case.outcome, case.meaning) == ("failed", "The database is never bound.")
    assert found.message.startswith("Expected pod db never to be bound")
    assert found.trail.startswith("Last changes of pod db:")


def test_a_finding_that_has_only_its_steps():
    case = case_of_finding("It broke\n1. create pod-1\nExpected one node (invariant bound-once)\n")

    assert (case.meaning, case.failures[0].invariant) == ("It broke", "bound-once")
