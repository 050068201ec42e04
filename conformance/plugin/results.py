"""Gathers the results of all xdist workers into the run's Report, and sets the exit code."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from conformance.base.errors import Failure, SetupError
from conformance.base.text import printable
from conformance.output.bundle import remove_own_files
from conformance.output.combining import folded, without_false_fixes
from conformance.output.folder import locked, plain_write_errors
from conformance.output.reports import begin_run, write_report
from conformance.plugin.collection import Collection
from conformance.plugin.config import RunConfig
from conformance.plugin.judging import usage_errors_for_pytest
from conformance.relay.points import Site
from conformance.render.terminal import Terminal
from conformance.results.model import RED, UNJUDGED, CaseResult, ExitCode, Outcome, Report

RESULT_ATTRIBUTE = "conformance"
"""The attribute of a test report in which xdist carries the result, as JSON, to the controller."""

_PYTEST_VERDICTS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Rounds:
    """Joins several pytest sessions into one run. This base class stands for a run with a single session."""

    def note(self, case: CaseResult, sites: Mapping[str, Site]) -> None:
        """Note the case's sites: the API writes and watch events at which a fault can be injected."""

    def joined(self, report: Report) -> Report:
        """Return this session's report joined with the reports of the earlier sessions."""
        return report


class ResultCollector:
    """Collects each case's result. A case counts as an error until its own result arrives."""

    def __init__(self, run_config: RunConfig, collection: Collection) -> None:
        self._run_config = run_config
        self._collection = collection
        self._results: dict[str, CaseResult] = {}
        self._runs: dict[tuple[str, str], list[str]] = defaultdict(list)
        """The pytest node ids of each case. Under --repeat a case has several."""
        self._blank = Report()
        self._reported: set[str] = set()
        self._clusters: dict[str, dict[str, Any]] = {}
        self._other_tests_failed = False
        self._lock = ExitStack()
        self.terminal: Terminal | None = None
        self.rounds = Rounds()
        self.problem: str | None = None
        """Why the results could not be written."""

    @property
    def report(self) -> Report:
        return self.rounds.joined(self._own_report)

    @property
    def _own_report(self) -> Report:
        cases = without_false_fixes([self._folded(nodeids) for nodeids in self._runs.values()])
        return dataclasses.replace(self._blank, clusters=list(self._clusters.values()), scenarios=cases)

    def expect(self, blank: Report, results: Mapping[str, CaseResult]) -> None:
        """Register the planned cases, by pytest node id, and write the first report.json. This runs once."""
        if self._results or not results:
            return
        self._blank, self._results, out = blank, dict(results), self._run_config.out
        for nodeid, result in results.items():
            self._runs[result.id, result.version].append(nodeid)
        try:
            with usage_errors_for_pytest(), plain_write_errors(out):
                self._lock.enter_context(locked(out))
                if self._run_config.round:
                    write_report(out, self.report)
                else:
                    begin_run(out, self.report, self._run_config.out_is_default)
        except (pytest.UsageError, SetupError):
            # The folder was refused, so nothing may be written there at the end either.
            self._results.clear()
            self._runs.clear()
            raise
        if self.terminal:
            self.terminal.begin(self._own_report)

    def pytest_collection_finish(self) -> None:
        planned = {nodeid: plan.result for nodeid, plan in self._collection.plans.items()}
        self.expect(self._collection.blank_report(), planned)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result = self._results.get(report.nodeid)
        if result is None:
            self._other_tests_failed |= report.failed
            return
        if isinstance(report, pytest.SubtestReport):
            return
        first = report.nodeid not in self._reported
        if carried := getattr(report, RESULT_ATTRIBUTE, None):
            payload = json.loads(carried)
            if cluster := payload["cluster"]:
                self._clusters[cluster["id"]] = cluster
            # Trouble in tearing down must not hide what the scenario itself found.
            if first or result.outcome not in RED:
                result = self._results[report.nodeid] = CaseResult.from_dict(payload["case"])
                self.rounds.note(result, {key: Site(*each) for key, each in payload["sites"].items()})
        elif not report.failed:
            return
        # The worker died, or another plugin failed the case, as plugins for soft assertions do.
        if report.failed and (result.outcome not in RED or (first and not carried)):
            outcome = Outcome.FAILED if carried and report.when == "call" else Outcome.ERROR
            result.outcome, result.reason = outcome.value, printable(str(report.longrepr))
            result.failures = [Failure(result.reason)] if outcome == Outcome.FAILED else []
            result.skip, result.defect, result.is_unfinished = None, None, False
        self._reported.add(report.nodeid)
        runs = self._runs[result.id, result.version]
        if first and self.terminal and self._reported.issuperset(runs):
            self.terminal.advance(self._folded(runs))

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """Make plain pytest show a scenario that could not be set up as an error, and not as a failure."""
        carried = getattr(report, RESULT_ATTRIBUTE, None)
        is_error = carried and json.loads(carried)["case"]["outcome"] == Outcome.ERROR
        return ("error", "E", "ERROR") if is_error else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._results:
            return
        _add_slowdowns(self.report)
        # Under --repeat, a known defect keeps only one bundle (evidence folder): the one in report.json.
        named = {case.bundle for case in self.report.scenarios}
        for run in self._results.values():
            if run.outcome == Outcome.KNOWN_DEFECT and run.bundle and run.bundle not in named:
                with suppress(OSError):
                    remove_own_files(self._run_config.out / run.bundle)
        code = self.report.exit_code
        try:
            write_report(self._run_config.out, self.report)
        except OSError as error:
            self.problem = f"The report could not be written to {self._run_config.out}: {error.strerror}."
        if self.problem:
            code = code or ExitCode.SETUP
        if session.exitstatus in _PYTEST_VERDICTS and not self._other_tests_failed:
            session.exitstatus = code

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results:
            where = self.problem or f"Report: {self._run_config.out / 'report.html'}"
            terminalreporter.write_line(f"Conformance: {self.report.result}. {self.report.tally}. {where}")

    def pytest_unconfigure(self) -> None:
        self._lock.close()

    def _folded(self, nodeids: list[str]) -> CaseResult:
        return folded([self._results[nodeid] for nodeid in nodeids])


def _add_slowdowns(report: Report) -> None:
    """Add `slowdown` to each `scale.fill` case: how many times slower it was than `scale.no-volumes`."""

    def size(case: CaseResult) -> tuple[object, ...]:
        return case.version, case.figures["nodes"], case.figures["pods"], case.flip and case.flip["on"]

    timed = [
        each for each in report.scenarios if each.outcome not in UNJUDGED and each.figures.get("pods_per_s")
    ]
    rates = {
        size(case): case.figures["pods_per_s"] for case in timed if case.id.startswith("scale.no-volumes[")
    }
    for case in timed:
        if case.id.startswith("scale.fill[") and (rate := rates.get(size(case))):
            case.measurements["slowdown"] = round(rate / case.figures["pods_per_s"], 2)
