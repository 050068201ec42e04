"""--out: one command at a time has that folder, and one that is refused leaves it as it was."""

from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

import pytest

from conformance.base.errors import UsageError
from conformance.base.options import from_values
from conformance.output.folder import REPORT_FILES, check_folder, latest_link
from conformance.output.folder_lock import taken
from conformance.output.own_files import hiding
from conformance.plugin.config import RunConfig
from conformance.plugin.pytest_options import RUN_CONFIG

_ONLY_SHOWING = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test")


def named_folder(out: str | None) -> Path | None:
    return None if out is None else from_values(RunConfig, {"out": out}).out


def taken_for_run(out: str | None) -> AbstractContextManager[None]:
    folder = named_folder(out)
    return taken(folder, REPORT_FILES, check_folder) if folder else hiding(latest_link())


def take_for_pytest(config: pytest.Config) -> None:
    """Do the same under plain pytest. A session that never plans a scenario counts as refused."""
    out = config.getoption("--out")
    is_taken = hasattr(config, "workerinput") or RUN_CONFIG in config.stash
    if out is None or is_taken or any(config.getoption(name, None) for name in _ONLY_SHOWING):
        return
    stack = ExitStack()
    stack.enter_context(taken_for_run(out))

    def release() -> None:
        # A session that has planned scenarios has removed the earlier report, so nothing is put back then.
        with suppress(UsageError), stack:
            raise UsageError

    config.add_cleanup(release)
