"""Connects each pytest-xdist worker to the controller (xdist's main process) by an execnet channel.

The worker sends its planned cases, the progress of long cases, and its files if it is on another machine.
The channel closes when the controller is interrupted or killed. The worker then stops its cluster and exits
at once, though xdist would let it run for many seconds. On an existing cluster it first removes its objects.

A worker on another machine, which --tx starts, must have the suite and the input files at the same paths.
It fetches its own programs and starts its own clusters. xdist leaves a pyexecnetcache folder on that machine.
An execnet socket server runs whatever it is sent, so it should listen only on loopback, behind a tunnel.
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
from pathlib import Path, PurePosixPath
from typing import Any

import pytest

from conformance.base import timeouts
from conformance.base.children import Scratch
from conformance.base.options import from_values, to_values
from conformance.base.text import one_line, printable_data
from conformance.plugin.case_timeout import reason_from
from conformance.plugin.collection import Collection
from conformance.plugin.config import Round, RunConfig
from conformance.plugin.exits import exit_now
from conformance.plugin.results import ResultCollector
from conformance.providers.options import EXISTING
from conformance.results.model import CaseResult, ExitCode, Report

WORKER_INPUT = "conformance_config"
PROGRESS, STEP, PROBLEM = "progress", "step", "problem"

_FILE, _EXIT_REASON = "file", "exit reason"
_CHANNEL, _STACK_DUMP, _IS_REMOTE = "conformance_channel", "conformance_stack_dump", "conformance_is_remote"
_BUNDLES, _ALLURE = "bundles", "allure"
# xdist refuses an argument that names a file which it has not copied. This prefix gets past that check.
_DETOUR = "/not-copied-by-xdist/.."


class ControllerChannel:
    def __init__(self, run_config: RunConfig, collector: ResultCollector) -> None:
        self._run_config = run_config
        self._collector = collector
        self._channels: list[Any] = []
        self._exit_reasons: dict[object, str] = {}
        """Why a worker has ended its own process, by worker."""

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        """Make xdist pass the command line's paths to remote workers without copying the files."""
        if all(spec.popen for spec in specs) or config.getoption("rsyncdir"):
            return
        arguments: list[str] = []
        for argument in map(str, config.invocation_params.args):
            file, separator, test = argument.partition("::")
            path = config.invocation_params.dir / file
            if argument.startswith("-") or not os.path.exists(path):  # noqa: PTH110 - it never raises
                arguments.append(argument)
            elif argument in config.args:
                arguments.append(f"{_DETOUR}{path}{separator}{test}")
            else:
                # It is an option's value. Joined to its flag, xdist no longer takes it for a file.
                arguments[-1] += f"={path}" if arguments[-1].startswith("--") else str(path)
        config.invocation_params = dataclasses.replace(config.invocation_params, args=tuple(arguments))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.workerinput[_CHANNEL] = node.gateway.newchannel()
        node.workerinput[WORKER_INPUT] = for_worker(self._run_config)
        node.workerinput[_IS_REMOTE] = not node.gateway.spec.popen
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
        elif kind == PROBLEM:
            self._collector.problem = details[0]
        elif kind == _FILE:
            self._deliver(node.config, *details)
        elif kind == PROGRESS and self._collector.terminal:
            self._collector.terminal.progress(*details)
        elif kind == STEP and self._collector.terminal:
            self._collector.terminal.step(details[0], one_line(details[1]))

    def _deliver(self, config: pytest.Config, name: str, content: bytes) -> None:
        """Write a file that a remote worker has sent, in the place where a local worker would write it."""
        kind, *parts = PurePosixPath(name).parts
        folders = {_BUNDLES: self._run_config.out, _ALLURE: config.getoption("allure_report_dir", None)}
        if (folder := folders.get(kind)) and ".." not in parts:
            file = Path(folder, *parts)
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            except OSError as error:
                self._collector.problem = f"A worker's files could not be written: {error}."


class WorkerChannel:
    def __init__(self, config: pytest.Config, run_config: RunConfig, collection: Collection) -> None:
        self._run_config, self._collection = run_config, collection
        self._has_work = self._is_closed = False
        self._is_interrupted, self._has_ended = threading.Event(), threading.Event()
        given = config.workerinput  # type: ignore[attr-defined]
        self._channel, dump = given[_CHANNEL], given.get(_STACK_DUMP)
        self.stack_dump = os.open(dump, os.O_WRONLY | os.O_CREAT) if dump else None
        self.bundles = run_config.out
        self._outbox = Scratch() if given[_IS_REMOTE] else None
        """Holds a remote worker's failure evidence and Allure results until they go to the controller."""
        if self._outbox:
            config.add_cleanup(self._outbox.close)
            self.bundles = self._outbox.path / _BUNDLES
            if config.getoption("allure_report_dir", None):
                config.option.allure_report_dir = str(self._outbox.path / _ALLURE)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        planned = {nodeid: dataclasses.asdict(plan.result) for nodeid, plan in self._collection.plans.items()}
        self._channel.send(json.dumps([dataclasses.asdict(self._collection.blank_report()), planned]))
        if planned:
            self._has_work = True
            # Otherwise each full garbage collection would visit every case, and pause the fakes and relays.
            gc.freeze()
            self._channel.setcallback(self._on_close, endmarker=None)
            # Ctrl-C reaches the whole process group. Only the controller acts on it, and stops the workers.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, self._on_interrupt)

    def end_process(self, reason: str) -> None:
        """End this worker. The controller gives the running case this reason, and starts another worker."""
        self._has_work = False
        self.send(_EXIT_REASON, reason)
        exit_now(ExitCode.SETUP)

    def pytest_keyboard_interrupt(self) -> None:
        self._is_interrupted.set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._outbox:
                for file in filter(Path.is_file, sorted(self._outbox.path.glob("*/**/*"))):
                    self._channel.send((_FILE, str(file.relative_to(self._outbox.path)), file.read_bytes()))
                    file.unlink()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        try:
            return (yield)
        except OSError:
            # xdist could not reach a killed controller. pytest then skips `pytest_unconfigure`.
            self._has_ended.set()
            raise

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self._has_work = False
        self._has_ended.set()

    def send(self, *message: object) -> None:
        with contextlib.suppress(OSError):
            self._channel.send(printable_data(message))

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
    """Return the seconds that a worker gets to restart stopped components and delete what it created."""
    return 3 * run_config.cluster.timeouts.start_s


def for_worker(run_config: RunConfig) -> str:
    """Serialize a RunConfig to JSON for an xdist worker. `from_controller` reads it back."""
    round_ = run_config.round and dataclasses.astuple(run_config.round)
    return json.dumps([to_values(run_config), run_config.is_command, round_], default=list)


def from_controller(sent: str) -> RunConfig:
    values, is_command, round_ = json.loads(sent)
    if round_:
        number, ids, deadline = round_
        round_ = Round(number, frozenset(ids), deadline)
    return dataclasses.replace(from_values(RunConfig, values), is_command=is_command, round=round_)
