"""Provides the `world` fixture (a case's access to its cluster), and adds results to pytest's reports."""

import dataclasses
import json
import shlex
import shutil
import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from typing import Any

import allure
import pytest

from conformance.base.errors import CannotRun, SetupError, SkipKind, UsageError
from conformance.base.gates import gate_name
from conformance.base.text import printable, printable_data
from conformance.history.format import read_history
from conformance.history.invariants.own import read_invariants
from conformance.history.narrative import timeline
from conformance.history.redaction import masked
from conformance.output.bundle import RESULT, bundle_name, listed_as_own, write_bundle
from conformance.plugin.case import Case
from conformance.plugin.channel import PROBLEM, PROGRESS, STEP, WorkerChannel
from conformance.plugin.collection import Collection, Plan, release_of
from conformance.plugin.config import RunConfig
from conformance.plugin.exits import exit_if_threads_linger
from conformance.plugin.guard import SESSION, Guard
from conformance.plugin.judging import Ending, Skipped, judge
from conformance.plugin.machine_lock import machine_lock
from conformance.plugin.results import RESULT_ATTRIBUTE
from conformance.providers.cluster import Pool
from conformance.providers.plane import StartFailed
from conformance.providers.pool import ClusterPool
from conformance.render.output import warn
from conformance.render.reasons import explanation, note_on, with_defect, with_fault
from conformance.results.defects import apply_known_defects
from conformance.results.model import FAKE, MOST_FAILURES, REAL, RED, CaseResult, ExitCode, Outcome
from conformance.results.timeline import timeline_of
from conformance.world.session import WorldSession
from conformance.world.world import World

_MOST_LINES = 5000


class Execution:
    def __init__(
        self,
        run_config: RunConfig,
        collection: Collection,
        guard: Guard,
        channel: WorkerChannel | None = None,
    ) -> None:
        self._run_config, self._collection = run_config, collection
        self._guard, self._channel = guard, channel
        self._pool: Pool | None = None
        self._has_kept = False
        self._earlier_values: set[str] = set()
        """The values that were redacted in earlier cases. A reused cluster may still log them."""

    # This runs inside xdist's hook, which tells the controller that this worker has finished.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        if self._guard.has_left_thread or (self._run_config.is_command and self._channel):
            session.config.add_cleanup(lambda: exit_if_threads_linger(session.exitstatus))
        try:
            return (yield)
        finally:
            try:
                if self._pool:
                    self._pool.discard()
            except SetupError as error:
                problem = f"The run could not clean up. {error}"
                # After an interrupt, xdist's controller process no longer reads the channel.
                if self._channel and session.exitstatus != pytest.ExitCode.INTERRUPTED:
                    self._channel.send(PROBLEM, problem)
                else:
                    session.config.add_cleanup(partial(warn, problem))
                session.exitstatus = session.exitstatus or ExitCode.SETUP

    @pytest.fixture
    def world(self, request: pytest.FixtureRequest) -> World:
        """An empty cluster that fits the scenario's declaration."""
        plan = self._collection.plans.get(request.node.nodeid)
        if plan is None:
            pytest.fail('Only a scenario can use `world`. Add @scenario("area.name").', pytrace=False)
        if isinstance(plan.run_on, CannotRun):
            raise Skipped(plan.run_on)
        if isinstance(plan.run_on, SetupError):
            raise plan.run_on.with_traceback(None)
        case, (provider, spec) = plan.case, plan.run_on
        owner = getattr(request.config, "workerinput", {}).get("workerid", "main")
        if points := self._run_config.round:
            owner += f"-round{points.number}"
            if time.time() > points.deadline:
                raise Skipped(
                    CannotRun("--disturb-seconds ran out before this case began.", SkipKind.NO_TIME)
                )
        pool = self._pool = self._pool or provider.pool(owner)
        held = ExitStack()
        request.addfinalizer(held.close)
        with self._guard.timeout.paused():
            is_spoiled, self._guard.needs_new_cluster = self._guard.needs_new_cluster, False
            if is_spoiled and isinstance(pool, ClusterPool):
                pool.discard()
            held.enter_context(machine_lock(self._run_config.out, exclusive=case.scenario.runs_alone))
            session = request.node.stash[SESSION] = WorldSession(
                pool.lease(spec),
                case.id,
                partial(self._send, PROGRESS, case.id),
                read_invariants(self._run_config.invariant_files),
                partial(self._send, STEP, case.id),
            )
            request.addfinalizer(lambda: self._end(session, pool))
            session.open()
            if case.point:
                session.disturb(case.point)
            elif self._run_config.disturbs and case.can_be_disturbed:
                session.note_sites()
        return session.world

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        plan = self._collection.plans.get(item.nodeid)
        if plan and (call.excinfo or call.when == "call") and not self._guard.is_calling:
            error = self._guard.ending(item, call)
            session = item.stash.get(SESSION, None) if call.when != "teardown" else None
            result = _result_of(plan, judge(error, call.when, item.path), session)
            result.duration_s = round(call.duration, 2)
            if call.when == "teardown" and (ended := item.stash.get(SESSION, None)):
                result.rewrite_texts(ended.redaction.text)
            self._publish(report, plan.case, result, session, error)
        return report

    @pytest.hookimpl(specname="pytest_runtest_makereport", wrapper=True, tryfirst=True)
    def pytest_mask_report(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Mask redacted values in pytest's test report, and escape text that xdist could not send."""
        report = yield
        if item.nodeid in self._collection.plans:
            for name in vars(report).keys() & {"longrepr", "sections", "user_properties", "wasxfail"}:
                value = getattr(report, name)
                if session := item.stash.get(SESSION, None):
                    # A subtest's failure is an object with a traceback, which can be masked only as text.
                    value = session.redaction.data(str(value) if hasattr(value, "toterminal") else value)
                setattr(report, name, printable_data(value))
        return report

    def _send(self, *message: object) -> None:
        if self._channel:
            self._channel.send(*message)

    def _end(self, session: WorldSession, pool: Pool) -> None:
        with self._guard.timeout.paused():
            try:
                session.close()
            finally:
                self._earlier_values |= session.redaction.masked
                pool.release(session.created)

    def _publish(
        self,
        report: pytest.TestReport,
        case: Case,
        result: CaseResult,
        session: WorldSession | None,
        error: BaseException | None,
    ) -> None:
        cluster = _add_record(result, session, error) if session else None
        if result.outcome in RED:
            report.outcome = "failed"
        if result.outcome == Outcome.KNOWN_DEFECT:
            # pytest shows a known defect as xfailed.
            report.outcome, report.wasxfail = "skipped", result.headline
        if result.outcome in (*RED, Outcome.KNOWN_DEFECT):
            self._add_bundle(case, result, session, error)
            if session and result.outcome in (*RED, *self._run_config.fail_on):
                self._keep(result, session)
            kept = f"\nIts cluster is kept: {result.kubectl}" if result.kubectl else ""
            report.longrepr = explanation(result, self._run_config.out) + kept
        sites = dict(session.sites) if session else {}
        carried = {"case": dataclasses.asdict(result), "cluster": cluster, "sites": sites}
        setattr(report, RESULT_ATTRIBUTE, json.dumps(carried))

    def _add_bundle(
        self, case: Case, result: CaseResult, session: WorldSession | None, error: BaseException | None
    ) -> None:
        name = bundle_name(result, in_matrix=len(self._run_config.cluster.versions) > 1)
        if self._run_config.repeat > 1:
            name += f".run-{case.run}"
        folder = (self._channel.bundles if self._channel else self._run_config.out) / name
        try:
            if session:
                logs = session.logs(with_exported=result.outcome in RED)
                logs = {program: masked(log, self._earlier_values) for program, log in logs.items()}
                history = session.stored_history() if session.has_history else None
                write_bundle(folder, result, logs, history, session.objects())
            else:
                write_bundle(folder, result, error.logs if isinstance(error, StartFailed) else {}, None, {})
        except OSError as trouble:
            result.reason += f"\nThe bundle could not be written: {trouble}"
            return
        result.bundle, own = name, listed_as_own(folder)
        for file in (*folder.glob("*.json*"), *sorted(folder.glob("logs/*.log"))):
            if file.relative_to(folder).as_posix() in own and file.name != RESULT:
                allure.attach.file(file, file.name, allure.attachment_type.TEXT)

    def _keep(self, result: CaseResult, session: WorldSession) -> None:
        """Keep the cluster of a failed case. Each worker keeps only one, to save memory."""
        if not self._run_config.keeps_on_failure or self._has_kept:
            return
        if not session.api_is_up:
            result.reason += "\nIts cluster is not kept, since its API server or etcd is not running."
            return
        assert isinstance(self._pool, ClusterPool)
        session.close()
        kubeconfig, self._has_kept = str(self._pool.keep()), True
        kubectl, tools = "kubectl", session.cluster.spec.tools
        if not shutil.which(kubectl) and tools.kubectl:
            with suppress(SetupError, UsageError):
                kubectl = str(tools.kubectl()[0])
        look = ["--namespace", session.namespace, "get", "pods,pvc,pv,nodes", "-o", "wide"]
        result.kubectl = shlex.join([kubectl, "--kubeconfig", kubeconfig, *look])


def _result_of(plan: Plan, judged: Ending, session: WorldSession | None) -> CaseResult:
    """Return the case's result. A failure that matches a listed defect becomes `known-defect`."""
    failures = judged.failures
    if session:
        failures = [each.rewritten(session.with_node_aliases) for each in failures]
    outcome, defect = apply_known_defects(judged.outcome, failures, plan.defects, bool(plan.departures))
    result = dataclasses.replace(
        plan.result,
        outcome=outcome,
        reason=with_defect(judged.message, outcome, defect, plan.departures),
        failures=list(judged.failures[:MOST_FAILURES]),
        skip=judged.skip,
        is_unfinished=False,
    )
    if defect and outcome == Outcome.KNOWN_DEFECT:
        assert isinstance(plan.run_on, tuple)
        provider = plan.run_on[0]
        result.defect = note_on(defect, release_of(defect, provider), provider)
    if session and result.flip:
        case, name = plan.case, gate_name(result.flip["gate"])
        sides = case.side or {gate: on for gate, on in case.gates.items() if gate_name(gate) == name}
        if without := [each for gate, on in sides.items() for each in session.without_gate(gate, on)]:
            result.flip = {**result.flip, "without": without}
    if session and session.disturbance and session.disturbance.told:
        result.fault = session.disturbance.told
        result.reason = with_fault(result.reason, result.fault, session.disturbance.excused)
    result.rewrite_texts(printable)
    return result


def _add_record(result: CaseResult, session: WorldSession, error: BaseException | None) -> dict[str, Any]:
    """Add the case's timeline and measurements to `result`, and return a description of its cluster."""
    session.stop_recording()
    # The history of a case under load takes seconds to read, and nothing of it is stored if the case passes.
    if error is not None or not session.cluster.spec.is_under_load:
        session.note_withheld()
    result.rewrite_texts(session.redaction.text)
    cluster = dataclasses.asdict(session.facts)
    result.cluster, result.measurements = cluster["id"], session.world.measurements
    result.nodes = REAL if session.cluster.infrastructure.workers else FAKE
    result.restarts, result.chart = session.report.restarts, session.report.chart
    if session.has_history:
        has_failed = error is not None and result.outcome != Outcome.SKIPPED
        failure = (str(error) or result.reason) if has_failed else ""
        result.timeline = session.redaction.data(
            timeline_of(read_history(session.history), failure), is_text=False
        )
        lines = list(islice(timeline(read_history(session.history)), _MOST_LINES + 1))
        if len(lines) > _MOST_LINES:
            lines[-1] = "The rest is left out."
        allure.attach("\n".join(lines), "timeline", allure.attachment_type.TEXT)
    return cluster
