"""Registers the parts of the plugin with pytest. They leave tests that are not scenarios alone.

PYTEST_DONT_REWRITE: the command line runs several pytest sessions, and only the first imports this.
"""

from functools import partial

import pytest

from conformance.plugin.allure_results import AllureResults
from conformance.plugin.case_timeout import CaseTimeout, end_run
from conformance.plugin.channel import ControllerChannel, WorkerChannel
from conformance.plugin.collection import Collection
from conformance.plugin.completeness import Completeness
from conformance.plugin.execution import Execution
from conformance.plugin.guard import Guard
from conformance.plugin.pytest_options import (
    add_options,
    run_config_of,
    take_out_folder,
    usage_errors_for_pytest,
)
from conformance.plugin.remote import IS_REMOTE, Outbox, limit_restarts
from conformance.plugin.results import ResultCollector
from conformance.render.output import guarded


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    add_options(parser, pluginmanager)


# Before Allure's and xdist's, which read options that are changed here.
@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scenario(declaration): set by conformance.scenario")
    with usage_errors_for_pytest():
        take_out_folder(config)
        run_config = run_config_of(config)
        completeness = Completeness(run_config.is_command)
        collection = Collection(run_config, completeness)
    plugins: list[object] = [
        completeness,
        collection,
        AllureResults(collection),
    ]
    if hasattr(config, "workerinput"):
        outbox = Outbox(config) if config.workerinput.get(IS_REMOTE) else None
        channel = WorkerChannel(config, run_config, collection, outbox)
        guard = Guard(run_config, CaseTimeout(run_config, channel.end_process, channel.stack_dump))
        bundles = outbox.bundles if outbox else run_config.out
        plugins += [Execution(run_config, collection, bundles, channel, guard), channel]
    else:
        limit_restarts(config)
        collector = ResultCollector(run_config, collection)
        guard = Guard(run_config, CaseTimeout(run_config, partial(end_run, config)))
        plugins.append(Execution(run_config, collection, run_config.out, collector, guard))
        plugins += [] if config.option.collectonly else [collector, ControllerChannel(run_config, collector)]
    for plugin in (*plugins, guard, guard.timeout):
        config.pluginmanager.register(plugin, f"conformance-{type(plugin).__name__.lower()}")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.pluginmanager.has_plugin("terminalreporter"):
        writer = session.config.get_terminal_writer()
        writer._file = guarded(writer._file, is_styled=True)  # noqa: SLF001 - pytest has no hook for this
