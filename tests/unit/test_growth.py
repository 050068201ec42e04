"""The work on a report grows in step with its cases. It is counted in lines of Python, not timed."""

import io
import json
import sys

import pytest
from rich.console import Console

from conformance.compare.comparison import compare
from conformance.output.merging import merge
from conformance.render.comparison_text import as_markdown, for_terminal
from conformance.render.terminal import Terminal
from conformance.results.model import CaseResult, Outcome, Report

OUTCOMES = [each.value for each in Outcome]
STEP = 4 * len(OUTCOMES)


def case(number, is_flipped):
    scenario, side = f"a.b{number // 2:04}", bool(number % 2)
    return CaseResult(
        f"{scenario}[G={int(side)}]",
        outcome=OUTCOMES[number % len(OUTCOMES)],
        reason=f"Reason {number:04}.",
        version=f"1.3{number // 2 % 2}.0",
        measurements={"pods_per_s": 1},
        flip={"gate": "G", "on": side, "case": scenario} if is_flipped else None,
    )


def lines_run(folder, count, is_flipped):
    stored = Report([], [case(number, is_flipped) for number in range(count)])
    (file := folder / f"{count}.json").write_text(json.dumps(stored.to_json()))
    lines, earlier = 0, sys.gettrace()

    def trace(frame, *_):
        nonlocal lines
        lines += 1
        # The page's templates count too.
        return trace if "conformance" in frame.f_code.co_filename else None

    sys.settrace(trace)
    try:
        merged = merge([file], folder / f"merged {count}", [])
        Terminal(Console(file=io.StringIO())).verdict(merged, folder, None)
        comparison = compare(Report([], stored.scenarios[::2]), merged)
        assert list(for_terminal(comparison)) and as_markdown(comparison)
    finally:
        sys.settrace(earlier)
    return lines


@pytest.mark.parametrize("is_flipped", [False, True])
def test_further_cases_cost_no_more_than_the_first(tmp_path, is_flipped):
    # The first one loads the templates.
    _, few, more, most = (lines_run(tmp_path, count, is_flipped) for count in (8, STEP, 2 * STEP, 3 * STEP))

    assert 0 < most - more <= 1.005 * (more - few)
