"""Connects each xdist worker to the controller by a channel of its own.

The worker sends its planned cases, the progress of long cases, and its files if it is on another machine.
The channel closes when the controller is interrupted or killed. The worker then stops its cluster and exits
at once, where xdist would let it go on for many seconds. On an existing cluster it first removes its objects.
"""

import contextlib
import dataclasses
import gc
import json
import os
import signal
import threading
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from conformance.base import timeouts
from conformance.base.text import one_line, printable
from conformance.plugin import remote
from conformance.plugin.case_timeout import reason_from
from conformance.plugin.collection import Collection
from conformance.plugin.config import RunConfig
from conformance.plugin.execution import PROBLEM
from conformance.plugin.exits import exit_now
from conformance.plugin.pytest_options import WORKER_INPUT, for_worker
from conformance.plugin.results import ResultCollector
from conformance.providers.options import EXISTING
from conformance.results.model import CaseResult, ExitCode, Report

_CHANNEL, _STACK_DUMP = "conformance_channel", "conformance_stack_dump"
_PROGRESS, _STEP, _FILE, _EXIT_REASON = "progress", "step", "file", "exit reason"


class ControllerChannel:
    def __init__(self, run_config: RunConfig, collector: ResultCollector) -> None:
        self._run_config = run_config
        self._collector = collector
        self._channels: list[Any] = []
        self._exit_reasons: dict[object, str] = {}
        """Why a worker has ended its own process, by worker."""

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        if not all(spec.popen for spec in specs) and not config.getoption("rsyncdir"):
            remote.keep_paths(config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.workerinput[_CHANNEL] = node.gateway.newchannel()
        node.workerinput[WORKER_INPUT] = for_worker(self._run_config)
        node.workerinput[remote.IS_REMOTE] = not node.gateway.spec.popen
        self._channels.append(channel)
        # faulthandler has only one timer, and plain pytest uses it itself.
        if self._run_config.is_command and node.gateway.spec.popen:
            node.workerinput[_STACK_DUMP] = str(Path(node.config.option.basetemp).with_name(node.gateway.id))
        if self._run_config.cluster.provider == EXISTING:
            node.nodemanager.EXIT_TIMEOUT = _cleaning_s(self._run_config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        blank, planned = json.loads(node.workerinput[_CHANNEL].receive())
        results = {nodeid: CaseResult(**result) for nodeid, result in planned.items()}
        self._collector.expect(Report(**blank), results)
        node.workerinput[_CHANNEL].setcallback(partial(self._receive, node))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if problem := getattr(node, "workeroutput", {}).get(PROBLEM):
            self._collector.problem = problem

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        node, reason = report.node, None
        if dump := node.workerinput.get(_STACK_DUMP):
            reason = reason_from(Path(dump).read_text(errors="replace"), node.config.rootpath / report.fspath)
        died = f"The worker that ran this case died: {report.longrepr}"
        report.longrepr = self._exit_reasons.pop(node, reason or died)

    def pytest_keyboard_interrupt(self) -> None:
        for channel in self._channels:
            with contextlib.suppress(OSError):
                channel.close()

    def _receive(self, node: Any, message: tuple[Any, ...]) -> None:
        kind, *details = message
        if kind == _EXIT_REASON:
            self._exit_reasons[node] = details[0]
        elif kind == _PROGRESS:
            self._collector.progress(*details)
        elif kind == _STEP:
            self._collector.step(*details)
        else:
            try:
                remote.deliver(details[0], details[1], node.config, self._run_config.out)
            except OSError as error:
                self._collector.problem = f"A worker's files could not be written: {error}."


class WorkerChannel:
    def __init__(
        self,
        config: pytest.Config,
        run_config: RunConfig,
        collection: Collection,
        outbox: remote.Outbox | None,
    ) -> None:
        self._run_config = run_config
        self._is_closed = False
        self._is_interrupted, self._has_ended = threading.Event(), threading.Event()
        self._outbox = outbox
        self._collection = collection
        self._channel = config.workerinput[_CHANNEL]  # type: ignore[attr-defined]
        self._has_work = False
        dump = config.workerinput.get(_STACK_DUMP)  # type: ignore[attr-defined]
        self.stack_dump = os.open(dump, os.O_WRONLY | os.O_CREAT) if dump else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        planned = {nodeid: dataclasses.asdict(plan.result) for nodeid, plan in self._collection.plans.items()}
        self._channel.send(json.dumps([dataclasses.asdict(self._collection.blank_report()), planned]))
        if planned:
            self._has_work = True
            # Otherwise each full garbage collection would visit every case, and pause the fakes and relays.
            gc.freeze()
            self._channel.setcallback(self._on_close, endmarker=None)
            # Ctrl-C reaches the whole process group, and the controller answers it for all of us.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, self._on_interrupt)

    def end_process(self, reason: str) -> None:
        """End this worker. The controller gives the running case this reason, and starts another worker."""
        self._has_work = False
        self._send(_EXIT_REASON, printable(reason))
        exit_now(ExitCode.SETUP)

    def pytest_keyboard_interrupt(self) -> None:
        self._is_interrupted.set()

    def progress(self, case_id: str, done: int, total: int) -> None:
        self._send(_PROGRESS, case_id, done, total)

    def step(self, case_id: str, text: str) -> None:
        self._send(_STEP, case_id, one_line(text))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            for name, content in self._outbox.take() if self._outbox else ():
                self._channel.send((_FILE, name, content))

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self._has_work = False
        self._has_ended.set()

    def _send(self, *message: object) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(message)

    def _on_interrupt(self, *_: object) -> None:
        if self._is_closed:
            self._is_closed = False
            raise KeyboardInterrupt

    def _on_close(self, _: None) -> None:
        if not self._has_work:
            return
        if self._run_config.cluster.provider == EXISTING:
            self._is_closed = True
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            # A scenario may swallow the interrupt.
            if self._is_interrupted.wait(timeouts.KILL_S):
                self._has_ended.wait(_cleaning_s(self._run_config))
        exit_now(ExitCode.SETUP)


def _cleaning_s(run_config: RunConfig) -> float:
    """Return the time allowed for ending an outage, removing a case's objects, and removing the run's."""
    return 3 * run_config.cluster.timeouts.start_s
