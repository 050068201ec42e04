"""Runs a case: gives it a world, judges it, and hangs its result on pytest's report."""

import dataclasses
import json
import traceback
from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from pathlib import Path

import allure
import pytest

from conformance.api.client import ApiError
from conformance.base.disk import full_disk
from conformance.base.errors import CannotRun, ExpectationFailed, SetupError, UsageError
from conformance.plugin.collection import Collection
from conformance.plugin.config import RunConfig
from conformance.plugin.evidence import add_bundle, add_record
from conformance.plugin.keeping import keep
from conformance.plugin.machine_lock import machine_lock
from conformance.providers.cluster import Pool
from conformance.report.bundle import bundle_name
from conformance.report.defects import apply_known_defects
from conformance.report.model import RED, CaseResult, ExitCode, Outcome
from conformance.report.output import warn
from conformance.report.text import printable
from conformance.world.session import WorldSession
from conformance.world.world import World

RESULT_ATTRIBUTE = "conformance"
"""JSON on a test report, which xdist carries from the worker to the controller."""

_BAD_MANIFEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_SESSION = pytest.StashKey[WorldSession]()


class Execution:
    def __init__(
        self,
        run_config: RunConfig,
        collection: Collection,
        bundles: Path,
        on_progress: Callable[[str, int, int], None],
    ) -> None:
        self._on_progress = on_progress
        self._run_config = run_config
        self._collection = collection
        self._bundles = bundles
        self._pool: Pool | None = None
        self._has_kept = False
        self.problem: str | None = None
        """What could not be cleaned up."""

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            try:
                if self._pool:
                    self._pool.discard()
            except SetupError as error:
                self.problem = f"The run could not clean up. {error}"
                session.exitstatus = session.exitstatus or ExitCode.SETUP

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        if self.problem:
            warn(self.problem)

    @pytest.fixture
    def world(self, request: pytest.FixtureRequest) -> World:
        """An empty cluster that fits the scenario's declaration."""
        plan = self._collection.plans.get(request.node.nodeid)
        if plan is None:
            pytest.fail('Only a function declared with @scenario("area.name") gets a world.', pytrace=False)
        if isinstance(plan.run_on, CannotRun):
            pytest.skip(str(plan.run_on))
        if isinstance(plan.run_on, SetupError):
            raise SetupError(str(plan.run_on))
        provider, spec = plan.run_on
        owner = getattr(request.config, "workerinput", {}).get("workerid", "main")
        pool = self._pool = self._pool or provider.pool(owner)
        held, runs_alone = ExitStack(), self._collection.cases[request.node.nodeid].scenario.runs_alone
        request.addfinalizer(held.close)
        held.enter_context(machine_lock(self._run_config.out, exclusive=runs_alone))
        session = WorldSession(pool.lease(spec), plan.result.id, partial(self._on_progress, plan.result.id))
        request.node.stash[_SESSION] = session
        request.addfinalizer(lambda: _end(session, pool))
        session.open()
        return session.world

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        session = pyfuncitem.stash.get(_SESSION, None)
        if session is None:
            return (yield)
        raised: BaseException | None = None
        try:
            yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            raised = error
        with allure.step("check the invariants"):
            verdict = session.conclude(raised)
            if isinstance(verdict, CannotRun):
                pytest.skip(str(verdict))
            if verdict is not None and verdict is not raised:
                raise verdict from None
        if raised is not None:
            raise raised
        return True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        plan = self._collection.plans.get(item.nodeid)
        if plan and (call.excinfo or call.when == "call"):
            error = call.excinfo.value if call.excinfo else None
            session = item.stash.get(_SESSION, None) if call.when != "teardown" else None
            outcome, reason = _judge(error, call.when, item.path)
            if outcome == Outcome.ERROR and "TMPDIR" not in reason and (full := full_disk(reason)):
                reason = str(full)
            findings = error.findings if isinstance(error, ExpectationFailed) else [reason]
            if session:
                findings = list(map(session.with_node_aliases, findings))
            outcome, reason = apply_known_defects(outcome, reason, findings, plan.defects)
            result = dataclasses.replace(
                plan.result, outcome=outcome, reason=printable(reason), duration_s=round(call.duration, 2)
            )
            self._publish(report, result, session, error)
        return report

    def _publish(
        self,
        report: pytest.TestReport,
        result: CaseResult,
        session: WorldSession | None,
        error: BaseException | None,
    ) -> None:
        cluster = add_record(result, session, error) if session else None
        if result.outcome == Outcome.KNOWN_DEFECT:
            # pytest's word for it is xfailed.
            report.outcome, report.wasxfail = "skipped", result.headline
        if result.outcome in (*RED, Outcome.KNOWN_DEFECT):
            name = bundle_name(result, in_matrix=len(self._run_config.cluster.versions) > 1)
            name += f".run-{self._collection.cases[report.nodeid].run}" * (self._run_config.repeat > 1)
            add_bundle(result, self._bundles / name, session, error)
            if session and result.outcome in (*RED, *self._run_config.fail_on):
                self._keep(result, session)
            lines = [result.reason, f"Rerun: {result.rerun}"]
            lines += [f"Bundle: {self._run_config.out / name}"] * bool(result.bundle)
            report.longrepr = "\n".join(
                lines + [f"Its cluster is kept: {result.kubectl}"] * bool(result.kubectl)
            )
        setattr(
            report, RESULT_ATTRIBUTE, json.dumps({"case": dataclasses.asdict(result), "cluster": cluster})
        )

    def _keep(self, result: CaseResult, session: WorldSession) -> None:
        """One a worker, so that a run with many failures cannot fill the memory."""
        if not self._run_config.keeps_on_failure or self._has_kept:
            return
        if not session.serves:
            result.reason += "\nIts cluster is not kept, since its API server or etcd is not running."
            return
        assert self._pool
        result.kubectl, self._has_kept = keep(session, self._pool), True


def _end(session: WorldSession, pool: Pool) -> None:
    try:
        session.close()
    finally:
        pool.release(session.created)


def _judge(error: BaseException | None, phase: str, file: Path) -> tuple[Outcome, str]:
    if error is None:
        return Outcome.PASSED, ""
    if isinstance(error, pytest.skip.Exception):
        return Outcome.SKIPPED, str(error)
    if isinstance(error, ApiError) and error.status in _BAD_MANIFEST:
        return Outcome.ERROR, f"{error}{_place(error, file)}"
    if isinstance(error, SetupError | UsageError):
        return Outcome.ERROR, str(error)
    if isinstance(error, AssertionError | pytest.fail.Exception):
        place = "" if isinstance(error, ExpectationFailed) else _place(error, file)
        return Outcome.FAILED if phase == "call" else Outcome.ERROR, (str(error) or "AssertionError") + place
    return Outcome.ERROR, f"{type(error).__name__}: {error}{_place(error, file)}"


def _place(error: BaseException, file: Path) -> str:
    """Where in the scenario's own code."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename) == file]
    frame = (own or frames)[-1]
    return f"\n  at {frame.filename}:{frame.lineno}: {frame.line}"
