"""Which results of an earlier run may stand for the old side, and how steps share the machine."""

import threading
from dataclasses import replace

import pytest

from conformance.base.versions import Version
from conformance.binaries.cache import CACHE_VARIABLE
from conformance.plugin.config import RunConfig
from conformance.providers.options import ClusterOptions
from conformance.qualify import overlapping
from conformance.qualify.baseline import EarlierResults
from conformance.results.model import CaseResult, Outcome, Report
from conformance.runner import driver
from conformance.runner.commands import Commands
from conformance.runner.side import Side
from conformance.verdict.evidence import Evidence
from tests.support.runs import TESTED, bin_dir, when_serving


@pytest.fixture(scope="module")
def cases():
    return driver.collect((), RunConfig(only=("capacity.*",)))[0][:3]


def side_with(**options):
    return Side.of(RunConfig(cluster=ClusterOptions(versions=(Version.parse(TESTED),), **options)), print)


def report_of(cases, *outcomes):
    pairs = zip(cases, outcomes, strict=False)
    return Report(
        scenarios=[CaseResult(case.id, outcome=each, meaning=case.scenario.meaning) for case, each in pairs]
    )


def test_the_cache_keeps_no_failure_and_serves_only_the_same_options(tmp_path, monkeypatch, cases):
    plain, gated = side_with(), side_with(gates={"SchedulerAsyncPreemption": False})
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))

    EarlierResults(plain, cases, 1).keep(report_of(cases, Outcome.PASSED, Outcome.FAILED, Outcome.ERROR))

    assert [each.id for each in EarlierResults(plain, cases, 1).in_cache().scenarios] == [cases[0].id]
    assert EarlierResults(gated, cases, 1).in_cache() is None
    assert EarlierResults(plain, cases, 2).in_cache() is None


def test_a_damaged_cache_is_replaced(tmp_path, monkeypatch, cases):
    side = side_with()
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    earlier = EarlierResults(side, cases, 1)
    earlier.keep(report_of(cases, Outcome.PASSED))
    next(tmp_path.glob("results/*/report.json")).write_text("{")

    assert earlier.in_cache() is None
    earlier.keep(report_of(cases, Outcome.PASSED))
    assert len(earlier.in_cache().scenarios) == 1


def test_the_results_of_a_script_are_not_kept(tmp_path, monkeypatch, programs, cases):
    side = side_with(bin_dir=bin_dir(tmp_path, programs, kube_scheduler=when_serving('exec "$real" "$@"')))
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))

    EarlierResults(side, cases, 1).keep(report_of(cases, Outcome.PASSED))

    assert EarlierResults(side, cases, 1).in_cache() is None


def test_steps_overlap_and_their_evidence_is_joined(tmp_path, monkeypatch):
    monkeypatch.setattr(overlapping, "_BYTES_PER_STEP", 1024)
    both = threading.Barrier(2, timeout=20)

    def step_that_sets(**changes):
        def step(commands, evidence):
            both.wait()
            yield replace(evidence, **changes)

        return step

    steps = [step_that_sets(cached_cases=3), step_that_sets(refusal="no")]

    *_, last = overlapping.side_by_side(steps, Commands(tmp_path, 60, None, print), Evidence("a", "b"))

    assert (last.cached_cases, last.refusal) == (3, "no")


def test_an_error_in_one_step_ends_the_time_of_the_other(tmp_path):
    def breaks(commands, evidence):
        raise KeyError
        yield

    commands = Commands(tmp_path, 600, None, print)

    with pytest.raises(KeyError):
        list(overlapping.side_by_side([breaks, breaks], commands, Evidence("a", "b")))

    assert commands.left_s == 0
