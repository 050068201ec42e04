"""The options of a run as pytest's own, and how pytest comes by the run's description."""

import io
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from conformance.base.errors import UsageError
from conformance.base.options import path_of
from conformance.base.text import inert
from conformance.output.folder import named_folder, taken
from conformance.output.layouts import RUN
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.plugin.settings_file import with_settings
from conformance.providers.options import EXISTING

PYTEST_KIND = "pytest-kind"
RUN_CONFIG = pytest.StashKey[RunConfig]()
"""Where the `conformance` command puts the one that it has made."""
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
        value = {
            "action": "append" if option.repeatable else "store",
            "metavar": option.metavar or "|".join(option.choices),
        }
        how = {"action": "store_true"} if option.is_switch else value
        # Prefixed, so that another plugin's option of a like name cannot be mistaken for ours.
        group.addoption(option.flag, dest=f"conformance_{option.key}", help=option.help, **how)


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


def for_worker(run_config: RunConfig) -> bytes:
    pickler = pickle.Pickler(file := io.BytesIO())
    # A worker's Python may be another minor, and pathlib's classes have moved between those.
    pickler.dispatch_table = {type(Path()): lambda path: (path_of, (str(path),))}
    pickler.dump(run_config)
    return file.getvalue()


def run_config_of(config: pytest.Config) -> RunConfig:
    """A worker's is its controller's. Only plain pytest makes one from its own options."""
    if handed_down := getattr(config, "workerinput", {}).get(WORKER_INPUT):
        received: RunConfig = pickle.loads(handed_down)
        return received
    if RUN_CONFIG in config.stash:
        return config.stash[RUN_CONFIG]
    values = {option.key: config.getoption(option.flag) for option in OPTIONS}
    if values["provider"] != EXISTING and config.pluginmanager.has_plugin(PYTEST_KIND):
        # It is then meant for that plugin's own fixture.
        values["kubeconfig"] = None
    with with_settings(values) as (settled, _):
        made = RunConfig.from_options(settled)
    if made.disturbs:
        raise UsageError("--disturb takes several pytest sessions. Write `conformance run --disturb`.")
    made.check_workers(are_several=len(config.getoption("tx", None) or ()) > 1)
    return made
