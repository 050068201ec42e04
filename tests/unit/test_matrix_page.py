from conformance.results.model import CaseResult
from tools.matrix import page


def test_page_has_a_cell_for_each_case_and_release():
    outcomes = {"1.29.4": ("known-defect", "skipped"), "1.34.3": ("passed", "fixed")}
    cases = [
        CaseResult(id, outcome=outcome, version=version)
        for version, pair in outcomes.items()
        for id, outcome in zip(("b.one[gate=on]", "a.two"), pair, strict=True)
    ]

    cases.append(CaseResult("b.three", outcome="passed", version="1.34.3", intermittent=True))

    lines = page(cases).splitlines()

    assert "| `known-defect` | 1 | 0 |" in lines
    assert [line for line in lines if line.startswith(("## ", "| `a.", "| `b."))] == [
        "## a",
        "| `a.two` | - | **FIXED** |",
        "## b",
        "| `b.one[gate=on]` | **bug** | ok |",
        "| `b.three` |  | *race* |",
    ]
