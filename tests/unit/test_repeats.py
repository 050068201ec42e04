import pytest

from conformance.output.combining import folded
from conformance.results.model import CaseResult, Report


def runs(outcomes, intermittent=False):
    return [
        CaseResult("a.b", is_unfinished=True)
        if each == "unfinished"
        else CaseResult("a.b", outcome=each, reason=each, intermittent=intermittent)
        for each in outcomes.split()
    ]


@pytest.mark.parametrize(
    ("outcomes", "intermittent", "outcome"),
    [
        ("passed passed", False, "passed"),
        ("failed failed", False, "failed"),
        ("passed failed passed", False, "flaky"),
        ("passed error", False, "flaky"),
        ("passed skipped", False, "flaky"),
        ("fixed known-defect", False, "flaky"),
        ("passed known-defect", True, "known-defect"),
        ("passed known-defect failed", True, "flaky"),
        ("passed unfinished", False, "error"),
        ("passed failed unfinished", False, "flaky"),
    ],
)
def test_outcome(outcomes, intermittent, outcome):
    assert folded(runs(outcomes, intermittent)).outcome == outcome


def test_a_case_with_runs_to_go_makes_the_report_interrupted():
    assert Report([], [folded(runs("passed unfinished"))]).to_json()["interrupted"]
