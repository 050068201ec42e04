"""Against a scheduler that refuses every pod, or binds all to one node, a case is red or has a reason."""

import re

import pytest

from tests.controls.useless_schedulers import NOT_RED
from tests.support.runs import bin_dir, conformance_run, with_fault

RED = ("failed", "error")


def whole_run(folder, programs, fault):
    """Without --autoscaler, that profile runs its cases that are about the scheduler alone."""
    programs = bin_dir(folder, programs, kube_scheduler=with_fault(fault))
    profiles = ["--profile=core", "--profile=autoscaling"]
    return conformance_run(folder, f"--bin-dir={programs}", *profiles, "--timeout-scale=0.4", "-n6")


@pytest.mark.parametrize("fault", NOT_RED)
def test_only_cases_with_a_reason_are_not_red(tmp_path, programs, fault):
    run = whole_run(tmp_path, programs, fault)

    assert run.status == 1, run.output
    # A known defect and a fixed one count as green, since they let a run succeed.
    green = {id for id, outcome in run.outcomes.items() if outcome not in (*RED, "skipped")}
    assert green == NOT_RED[fault].keys()
    # A cluster that did not start would be red too.
    reasons = [case["reason"] for case in run.cases.values() if case["outcome"] in RED]
    assert [reason for reason in reasons if not re.search("Expected |has no pod on", reason)] == []


def test_the_short_waits_turn_nothing_red(tmp_path, programs):
    run = whole_run(tmp_path, programs, "Fault")

    assert run.status == 0, run.output
