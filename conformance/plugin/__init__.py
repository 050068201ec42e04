"""The pytest plugin. It leaves tests that are not scenarios alone.

PYTEST_DONT_REWRITE: the command line imports this before pytest does.
"""

import pytest

from conformance.plugin.collection import Collection
from conformance.plugin.execution import Execution
from conformance.plugin.ledger import Ledger
from conformance.plugin.lifeline import ControllerLifeline, WorkerLifeline
from conformance.plugin.options import add_options
from conformance.plugin.remote import IS_REMOTE, Outbox, limit_restarts
from conformance.plugin.settings import Settings, usage_errors_for_pytest


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    add_options(parser, pluginmanager)


# Before Allure's and xdist's, which read options that are changed here.
@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scenario(declaration): set by conformance.scenario")
    with usage_errors_for_pytest():
        settings = Settings.from_pytest(config)
        collection = Collection(settings)
    plugins: list[object] = [collection]
    if hasattr(config, "workerinput"):
        outbox = Outbox(config) if config.workerinput.get(IS_REMOTE) else None
        lifeline = WorkerLifeline(config, collection, outbox)
        bundles = outbox.bundles if outbox else settings.out
        plugins += [Execution(settings, collection, bundles, lifeline.progress), lifeline]
    else:
        limit_restarts(config)
        ledger = Ledger(settings, collection)
        plugins.append(Execution(settings, collection, settings.out, ledger.progress))
        plugins += [] if config.option.collectonly else [ledger, ControllerLifeline(settings, ledger)]
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"conformance-{type(plugin).__name__.lower()}")
