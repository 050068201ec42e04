"""Ties xdist's workers to their controller.

Each worker gets a channel of its own. It sends its planned cases down it, then the progress of long ones
and, from another machine, its files.
When the channel closes, because the controller was interrupted or killed, it stops its cluster and exits at
once. xdist by itself would let it go on for many seconds.
"""

import contextlib
import dataclasses
import json
import os
import signal
import threading
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import pytest

from conformance.base import children
from conformance.plugin import remote
from conformance.plugin.collection import Collection
from conformance.plugin.config import RunConfig
from conformance.plugin.pytest_options import WORKER_INPUT, for_worker
from conformance.plugin.results import ResultCollector
from conformance.report.model import CaseResult, ExitCode, Report

_CHANNEL = "conformance_channel"
_PROGRESS, _FILE = "progress", "file"


class ControllerChannel:
    def __init__(self, run_config: RunConfig, collector: ResultCollector) -> None:
        self._run_config = run_config
        self._collector = collector
        self._channels: list[Any] = []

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

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        blank, planned = json.loads(node.workerinput[_CHANNEL].receive())
        results = {nodeid: CaseResult(**result) for nodeid, result in planned.items()}
        self._collector.expect(Report(**blank), results)
        node.workerinput[_CHANNEL].setcallback(partial(self._receive, node.config))

    def pytest_keyboard_interrupt(self) -> None:
        for channel in self._channels:
            with contextlib.suppress(OSError):
                channel.close()

    def _receive(self, config: pytest.Config, message: tuple[Any, ...]) -> None:
        if message[0] == _PROGRESS:
            self._collector.progress(*message[1:])
            return
        try:
            remote.deliver(message[1], message[2], config, self._run_config.out)
        except OSError as error:
            self._collector.problem = f"A worker's files could not be written: {error}."


class WorkerChannel:
    def __init__(self, config: pytest.Config, collection: Collection, outbox: remote.Outbox | None) -> None:
        self._outbox = outbox
        self._collection = collection
        self._channel = config.workerinput[_CHANNEL]  # type: ignore[attr-defined]
        self._has_work = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        planned = {nodeid: dataclasses.asdict(plan.result) for nodeid, plan in self._collection.plans.items()}
        self._channel.send(json.dumps([dataclasses.asdict(self._collection.blank_report()), planned]))
        if planned:
            self._has_work = True
            self._channel.setcallback(self._on_close, endmarker=None)
            # Ctrl-C reaches the whole process group, and the controller answers it for all of us.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, lambda *_: None)

    def progress(self, case_id: str, done: int, total: int) -> None:
        with contextlib.suppress(OSError):
            self._channel.send((_PROGRESS, case_id, done, total))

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

    def _on_close(self, _: None) -> None:
        if self._has_work:
            try:
                children.close_all()
            finally:
                os._exit(ExitCode.SETUP)
