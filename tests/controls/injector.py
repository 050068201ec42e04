"""A pytest plugin that gives each of the suite's own cases its fault from the table."""

import dataclasses
import functools
import itertools

import pytest

from conformance import Ability, Component, Drainer, Rollout, StorageApi
from conformance.plugin.collection import Collection
from conformance.plugin.listed import ListedDefects
from tests.controls.table import AFTER_SIX_MINUTES, CONTROLS, SCENARIO_CONTROLS


def pytest_addoption(parser):
    parser.addoption("--after-six-minutes", action="store_true", help="Take the faults from that table.")


def pytest_configure(config):
    """With no defect listed, a release's own bug is one more way to see a scenario fail."""
    patch = pytest.MonkeyPatch()
    patch.setattr(ListedDefects, "of", lambda self, case: [])
    config.add_cleanup(patch.undo)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """So is a release from before or after a behaviour, a gate, and an upgrade within one minor."""
    for item in items:
        declared = item.get_closest_marker("scenario").args[0]
        gates = {**declared.gates, **SCENARIO_CONTROLS[declared.id].gates}
        needs = declared.needs - {Ability.CHANGE_MINOR}
        # Nobody reads a control's figures, so those of the scale profile need not run alone.
        changed = dataclasses.replace(
            declared, since=None, until=None, gates=gates, needs=needs, profile="core"
        )
        item.add_marker(pytest.mark.scenario(changed), append=False)


@pytest.fixture(autouse=True)
def _fault(request, world, monkeypatch):
    plugins = request.config.pluginmanager.get_plugins()
    collection = next(each for each in plugins if isinstance(each, Collection))
    table = AFTER_SIX_MINUTES if request.config.getoption("after_six_minutes") else CONTROLS
    control = request.node.control = table[collection.cases[request.node.nodeid].id]
    # The wrappers read this as they start, and the scheduler starts with the first pod.
    inject = functools.partial(monkeypatch.setenv, f"FAULT_{control.component}", control.fault)
    if control.from_stop:
        stop, stops = Component.stop, itertools.count(1)

        def inject_and_stop(self, **how):
            if next(stops) == control.from_stop:
                inject()
            stop(self, **how)

        monkeypatch.setattr(Component, "stop", inject_and_stop)
    else:
        inject()
    if control.drainer:
        _replace_drainer(monkeypatch, control.drainer)
    if control.component == "controller_manager":
        world.controller_manager.restart()
        # The next lease starts it again, without the fault.
        request.addfinalizer(world.controller_manager.stop)


def _replace_drainer(monkeypatch, drainer):
    """CI has time for one old node, a few volumes and short waits."""
    make, run = Rollout.__init__, Rollout.run

    def make_small(self, world, api=None, *, nodes=1, volumes=8):
        api = api or StorageApi()
        slow = {number: min(seconds, 10) for number, seconds in api.slow_detaches.items()}
        api = dataclasses.replace(api, outage_s=min(api.outage_s, 10), slow_detaches=slow)
        make(self, world, api, nodes=1, volumes=4 if drainer == Drainer.REFERENCE else volumes)

    monkeypatch.setattr(Rollout, "__init__", make_small)
    monkeypatch.setattr(Rollout, "run", lambda self, *_, **how: run(self, drainer, **how))


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    pyfuncitem.funcargs.update(pyfuncitem.control.told)
    return (yield)
