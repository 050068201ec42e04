"""A pytest plugin that gives each of the suite's own cases its fault from the table."""

import dataclasses

import pytest

from conformance.plugin.collection import Collection
from tests.controls.table import CONTROLS


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A release from before a behaviour is one more way to see its scenario fail."""
    for item in items:
        declared = item.get_closest_marker("scenario").args[0]
        item.add_marker(pytest.mark.scenario(dataclasses.replace(declared, since=None)), append=False)


@pytest.fixture(autouse=True)
def _fault(request, world, monkeypatch):
    plugins = request.config.pluginmanager.get_plugins()
    collection = next(each for each in plugins if isinstance(each, Collection))
    control = request.node.control = CONTROLS[collection.cases[request.node.nodeid].id]
    # The wrappers read this as they start, and the scheduler starts with the first pod.
    monkeypatch.setenv(f"FAULT_{control.component}", control.fault)
    if control.component == "controller_manager":
        world.controller_manager.restart()
        # The next lease starts it again, without the fault.
        request.addfinalizer(world.controller_manager.stop)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    pyfuncitem.funcargs.update(pyfuncitem.control.told)
    return (yield)
