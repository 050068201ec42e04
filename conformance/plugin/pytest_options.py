"""Adds the options of a run to pytest, and gets the RunConfig for a pytest session."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import pytest

from conformance.base.errors import UsageError
from conformance.base.options import from_values, to_values
from conformance.base.text import inert
from conformance.output.folder import named_folder, taken
from conformance.output.layouts import RUN
from conformance.plugin.config import OPTIONS, Round, RunConfig
from conformance.plugin.settings_file import with_settings
from conformance.providers.options import EXISTING

PYTEST_KIND = "pytest-kind"
RUN_CONFIG = pytest.StashKey[RunConfig]()
"""The `conformance` command puts its RunConfig under this key."""
WORKER_INPUT = "conformance_config"

_ONLY_SHOWING = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test")


@contextmanager
def usage_errors_for_pytest() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(inert(str(error))) from None


def add_options(parser: pytest.Parser, plugins: pytest.PytestPluginManager) -> None:
    # pytest-kind has a --kubeconfig too, and whichever plugin came second would crash pytest. So that one is
    # loaded first, and its option is shared.
    plugins.load_setuptools_entrypoints("pytest11", PYTEST_KIND)
    group = parser.getgroup("conformance")
    for option in OPTIONS:
        if option.key == "kubeconfig" and plugins.has_plugin(PYTEST_KIND):
            continue
        how: dict[str, Any] = {"action": "store_true"}
        if not option.is_switch:
            how = {"action": "append" if option.repeatable else "store", "metavar": option.placeholder}
        # The prefix keeps our value apart from that of another plugin's option with a similar name.
        group.addoption(option.flag, dest=f"conformance_{option.key}", help=option.full_help, **how)


def take_out_folder(config: pytest.Config) -> None:
    """Take --out under plain pytest, as `conformance run` does."""
    out = config.getoption("--out")
    is_taken = hasattr(config, "workerinput") or RUN_CONFIG in config.stash
    if out is None or is_taken or any(config.getoption(name, None) for name in _ONLY_SHOWING):
        return
    stack = ExitStack()
    config.add_cleanup(stack.close)
    # A session that plans no scenario counts as refused. Any other has replaced the hidden report by its end.
    restore = stack.enter_context(taken(named_folder(out), RUN))
    stack.callback(restore)


def for_worker(run_config: RunConfig) -> str:
    """Return the options as a child command would get them, and the state that no option sets."""
    round_ = run_config.round and [
        run_config.round.number,
        [*run_config.round.ids],
        run_config.round.deadline,
    ]
    return json.dumps([to_values(run_config), run_config.is_command, round_])


def from_controller(sent: str) -> RunConfig:
    values, is_command, round_ = json.loads(sent)
    run_config = replace(from_values(RunConfig, values), is_command=is_command)
    if round_:
        number, ids, deadline = round_
        return replace(run_config, round=Round(number, frozenset(ids), deadline))
    return run_config


def run_config_of(config: pytest.Config) -> RunConfig:
    """Return the controller's or the command's RunConfig. Plain pytest makes one from its own options."""
    if sent := getattr(config, "workerinput", {}).get(WORKER_INPUT):
        return from_controller(sent)
    if RUN_CONFIG in config.stash:
        return config.stash[RUN_CONFIG]
    values = {option.key: config.getoption(option.flag) for option in OPTIONS}
    if values["provider"] != EXISTING and config.pluginmanager.has_plugin(PYTEST_KIND):
        # --kubeconfig is then meant for pytest-kind's own fixture.
        values["kubeconfig"] = None
    with with_settings(values) as (settled, _):
        made = RunConfig.from_options(settled)
    if made.disturbs:
        raise UsageError("--disturb takes several pytest sessions. Write `conformance run --disturb`.")
    made.check_workers(are_several=len(config.getoption("tx", None) or ()) > 1)
    return made
