import pytest

from conformance.results.model import CaseResult, Report
from tools.parity import differences


@pytest.mark.parametrize(
    ("outcomes", "is_race", "differs"),
    [
        (["passed", "passed", "skipped"], False, True),
        (["skipped", "skipped"], False, False),
        (["passed", "known-defect"], False, True),
        (["passed", "known-defect"], True, False),
        (["passed", "failed"], True, True),
        (["error", "error"], False, True),
    ],
)
def test_outcomes_must_agree(outcomes, is_race, differs):
    reports = {
        str(run): Report([], [CaseResult("a.b", outcome=outcome, intermittent=is_race)])
        for run, outcome in enumerate(outcomes)
    }

    assert bool(list(differences(reports))) == differs
