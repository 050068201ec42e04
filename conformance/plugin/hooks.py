"""Registers the plugin's options and hooks with pytest. Tests that are not scenarios are not affected.

PYTEST_DONT_REWRITE: the command line runs several pytest sessions, and only the first imports this.
"""

from contextlib import ExitStack
from functools import partial
from typing import Any

import pytest

from conformance.base.errors import UsageError
from conformance.output.folder import RUN, named_folder, taken
from conformance.plugin.allure_results import AllureResults
from conformance.plugin.case_timeout import CaseTimeout, end_run
from conformance.plugin.channel import WORKER_INPUT, ControllerChannel, WorkerChannel, from_controller
from conformance.plugin.collection import Collection
from conformance.plugin.completeness import Completeness
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.plugin.execution import Execution
from conformance.plugin.guard import Guard
from conformance.plugin.judging import usage_errors_for_pytest
from conformance.plugin.results import ResultCollector
from conformance.plugin.settings_file import with_settings
from conformance.providers.options import EXISTING
from conformance.render.output import guarded

PYTEST_KIND = "pytest-kind"
RUN_CONFIG = pytest.StashKey[RunConfig]()
"""The `conformance` command puts its RunConfig under this key."""

_ONLY_SHOWING = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test")


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # pytest-kind has a --kubeconfig too, and whichever plugin came second would crash pytest. So that one is
    # loaded first, and its option is shared.
    pluginmanager.load_setuptools_entrypoints("pytest11", PYTEST_KIND)
    group = parser.getgroup("conformance")
    for option in OPTIONS:
        if option.key == "kubeconfig" and pluginmanager.has_plugin(PYTEST_KIND):
            continue
        how: dict[str, Any] = {"action": "store_true"}
        if not option.is_switch:
            how = {"action": "append" if option.repeatable else "store", "metavar": option.placeholder}
        # The prefix keeps our value apart from that of another plugin's option with a similar name.
        group.addoption(option.flag, dest=f"conformance_{option.key}", help=option.full_help, **how)


def _run_config_of(config: pytest.Config) -> RunConfig:
    """Return the RunConfig that xdist or our command passed in. Otherwise build one, and lock --out."""
    if sent := getattr(config, "workerinput", {}).get(WORKER_INPUT):
        return from_controller(sent)
    if RUN_CONFIG in config.stash:
        return config.stash[RUN_CONFIG]
    out = config.getoption("--out")
    if out is not None and not any(config.getoption(name, None) for name in _ONLY_SHOWING):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        # If the session plans no scenario, the earlier report.json is restored. Otherwise it is replaced.
        restore = stack.enter_context(taken(named_folder(out), RUN))
        stack.callback(restore)
    values = {option.key: config.getoption(option.flag) for option in OPTIONS}
    if values["provider"] != EXISTING and config.pluginmanager.has_plugin(PYTEST_KIND):
        # --kubeconfig is then meant for pytest-kind's own fixture.
        values["kubeconfig"] = None
    with with_settings(values) as (settled, _):
        made = RunConfig.from_options(settled)
    if made.disturbs:
        raise UsageError("--disturb does not work in plain pytest. Use `conformance run --disturb`.")
    made.check_workers(are_several=len(config.getoption("tx", None) or ()) > 1)
    return made


# This runs before Allure's and xdist's hooks, which read options that are changed here.
@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scenario(declaration): set by conformance.scenario")
    with usage_errors_for_pytest():
        run_config = _run_config_of(config)
        completeness = Completeness(run_config.is_command)
        collection = Collection(run_config, completeness)
    plugins: list[object] = [completeness, collection, AllureResults(collection)]
    if hasattr(config, "workerinput"):
        channel = WorkerChannel(config, run_config, collection)
        guard = Guard(run_config, CaseTimeout(run_config, channel.end_process, channel.stack_dump))
        plugins += [Execution(run_config, collection, guard, channel), channel]
    else:
        specs = config.getoption("tx", None) or ()
        if specs and not config.option.numprocesses and config.option.maxworkerrestart is None:
            # xdist would otherwise try for ever to replace a remote worker that has died.
            config.option.maxworkerrestart = "0" if any("socket=" in spec for spec in specs) else "8"
        collector = ResultCollector(run_config, collection)
        guard = Guard(run_config, CaseTimeout(run_config, partial(end_run, config)))
        plugins.append(Execution(run_config, collection, guard))
        plugins += [] if config.option.collectonly else [collector, ControllerChannel(run_config, collector)]
    for plugin in (*plugins, guard, guard.timeout):
        config.pluginmanager.register(plugin, f"conformance-{type(plugin).__name__.lower()}")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.pluginmanager.has_plugin("terminalreporter"):
        writer = session.config.get_terminal_writer()
        writer._file = guarded(writer._file, is_styled=True)  # noqa: SLF001 - pytest has no hook for this
