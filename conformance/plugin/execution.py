"""Runs a case: gives it a world, judges it, and hangs its result on pytest's report."""

import dataclasses
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import allure
import pytest

from conformance.base.disk import full_disk
from conformance.base.errors import CannotRun, ExpectationFailed, SetupError
from conformance.plugin.calling import checked_call
from conformance.plugin.case_timeout import CaseTimeout, TimedOut
from conformance.plugin.collection import Collection
from conformance.plugin.config import RunConfig
from conformance.plugin.evidence import add_bundle, add_record
from conformance.plugin.exits import exit_if_threads_linger, refusing_exit
from conformance.plugin.judging import judge, weighed
from conformance.plugin.keeping import keep
from conformance.plugin.machine_lock import machine_lock
from conformance.plugin.threads import ScenarioThreads
from conformance.providers.cluster import Pool
from conformance.providers.pool import ClusterPool
from conformance.report.bundle import bundle_name
from conformance.report.defects import apply_known_defects
from conformance.report.model import RED, CaseResult, ExitCode, Outcome
from conformance.report.output import warn
from conformance.report.text import printable
from conformance.world.session import WorldSession
from conformance.world.world import World

RESULT_ATTRIBUTE = "conformance"
"""JSON on a test report, which xdist carries from the worker to the controller."""

PROBLEM = "conformance_problem"
"""In a worker's last message to the controller."""

_SESSION = pytest.StashKey[WorldSession]()
_ENDING = pytest.StashKey[BaseException | None]()
_NO_WORLD = "The scenario did not run on a cluster. Remove the other fixture or parameter named `world`."


class Execution:
    def __init__(
        self,
        run_config: RunConfig,
        collection: Collection,
        bundles: Path,
        on_progress: Callable[[str, int, int], None],
        timeout: CaseTimeout,
    ) -> None:
        self._timeout = timeout
        self._on_progress = on_progress
        self._run_config = run_config
        self._collection = collection
        self._bundles = bundles
        self._pool: Pool | None = None
        self._has_kept = False
        self.problem: str | None = None
        """What could not be cleaned up."""
        self._is_spoilt = False
        """The running case was cut short, or has left a thread, so its cluster is not to serve another."""
        self._has_left_thread = False
        self._in_subtests: list[BaseException] | None = None
        """While a scenario's function runs, what has gone wrong in its subtests."""
        self._session: pytest.Session | None = None

    # Inside xdist's, which tells the controller that this worker has finished.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        self._session = session
        try:
            return (yield)
        finally:
            try:
                if self._pool:
                    self._pool.discard()
            except SetupError as error:
                self.problem = f"The run could not clean up. {error}"
                getattr(session.config, "workeroutput", {})[PROBLEM] = self.problem
                session.exitstatus = session.exitstatus or ExitCode.SETUP

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        if self._session is None:
            return
        # A controller that was interrupted no longer listens.
        is_told = hasattr(config, "workerinput") and self._session.exitstatus != pytest.ExitCode.INTERRUPTED
        if self.problem and not is_told:
            warn(self.problem)
        if self._has_left_thread or (self._run_config.is_command and hasattr(config, "workerinput")):
            config.add_cleanup(partial(exit_if_threads_linger, self._session.exitstatus))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._users_code(item):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        with self._users_code(item):
            return (yield)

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
        on_progress = partial(self._on_progress, plan.result.id)
        with self._timeout.paused():
            held.enter_context(machine_lock(self._run_config.out, exclusive=runs_alone))
            session = request.node.stash[_SESSION] = WorldSession(
                pool.lease(spec), plan.result.id, on_progress
            )
            request.addfinalizer(lambda: self._end(session, pool))
            session.open()
        return session.world

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        session = pyfuncitem.stash.get(_SESSION, None)
        if session is None:
            return (yield)
        raised: BaseException | None = None
        in_subtests = self._in_subtests = []
        with ScenarioThreads(pyfuncitem.path) as threads:
            try:
                with self._users_code(pyfuncitem), ExitStack() as finalizers, checked_call(pyfuncitem):
                    finalizers.callback(session.finalize)
                    yield
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                raised = error
            left = threads.left_running(self._run_config.cluster.timeouts.quiet_s, session.expected_elsewhere)
            raised = weighed(raised, [*in_subtests, *threads.errors(session.unmet_elsewhere)], left)
        self._in_subtests = None
        self._has_left_thread |= left is not None
        self._is_spoilt = left is not None or isinstance(raised, TimedOut)
        with allure.step("check the invariants"):
            verdict = session.conclude(raised)
            verdict = pytest.skip.Exception(str(verdict)) if isinstance(verdict, CannotRun) else verdict
            pyfuncitem.stash[_ENDING] = verdict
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
        if self._in_subtests is not None:
            self._in_subtests += [call.excinfo.value] if call.excinfo and not report.skipped else []
        elif plan and (call.excinfo or call.when == "call"):
            # A conftest.py may have swallowed an exception, or replaced the world.
            ending = item.stash.get(_ENDING, SetupError(_NO_WORLD)) if call.when == "call" else None
            is_ours = ending is not None and _ENDING in item.stash
            error = call.excinfo.value if call.excinfo and not is_ours else ending
            session = item.stash.get(_SESSION, None) if call.when != "teardown" else None
            outcome, reason = judge(error, call.when, item.path)
            if outcome == Outcome.ERROR and "TMPDIR" not in reason and (full := full_disk(reason)):
                reason = str(full)
            findings = error.findings if isinstance(error, ExpectationFailed) else [reason]
            if session:
                findings = list(map(session.with_node_aliases, findings))
            outcome, reason = apply_known_defects(outcome, reason, findings, plan.defects, plan.changed_gates)
            result = dataclasses.replace(
                plan.result, outcome=outcome, reason=printable(reason), duration_s=round(call.duration, 2)
            )
            if session and result.flip:
                sides = self._collection.cases[item.nodeid].flipped(result.flip["gate"]).items()
                without = [each for gate, on in sides for each in session.without_gate(gate, on)]
                result.flip = {**result.flip, "without": without} if without else result.flip
            self._publish(report, result, session, error)
        return report

    @contextmanager
    def _users_code(self, item: pytest.Item) -> Iterator[None]:
        if not (case := self._collection.cases.get(item.nodeid)):
            yield
            return
        with self._timeout.limiting("The case", item.path, case.scenario), refusing_exit():
            yield

    def _end(self, session: WorldSession, pool: Pool) -> None:
        is_spoilt, self._is_spoilt = self._is_spoilt, False
        with self._timeout.paused(), ExitStack() as after:
            if is_spoilt and isinstance(pool, ClusterPool):
                after.callback(pool.discard)
            after.callback(pool.release, session.created)
            session.close()

    def _publish(
        self,
        report: pytest.TestReport,
        result: CaseResult,
        session: WorldSession | None,
        error: BaseException | None,
    ) -> None:
        cluster = add_record(result, session, error) if session else None
        if result.outcome in RED:
            report.outcome = "failed"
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
