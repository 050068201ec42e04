"""--out, read before any other option, so that a run that is refused leaves no earlier verdict standing."""

import argparse
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from conformance.base.errors import SetupError, UsageError
from conformance.base.options import from_values
from conformance.plugin.config import RunConfig
from conformance.plugin.pytest_options import RUN_CONFIG
from conformance.report.folder import remove_run, unlink_latest
from conformance.report.folder_lock import locked

_ONLY_SHOWING = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test")


def named_folder(out: str | None) -> Path | None:
    return None if out is None else from_values(RunConfig, {"out": out}).out


def out_among(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """Its value and the other words, from a command line that cannot be parsed as a whole."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", nargs="?")
    known, others = parser.parse_known_args(arguments)
    return known.out, others


@contextmanager
def taken_for_run(out: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if folder := named_folder(out):
            stack.enter_context(locked(folder))
            remove_run(folder)
        else:
            unlink_latest()
        yield


class OutOption:
    """The same under plain pytest, where a session need not be about scenarios at all."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_settled = False
        # pytest calls no hook when it refuses an option or a conftest.py, but it does clean up.
        config.add_cleanup(self._withdraw_verdict)

    def take(self) -> None:
        config, out = self._config, self._config.getoption("--out")
        is_taken = hasattr(config, "workerinput") or RUN_CONFIG in config.stash
        self._is_settled = is_taken or any(config.getoption(name, None) for name in _ONLY_SHOWING)
        if out is not None and not self._is_settled:
            self._is_settled = True
            config.add_cleanup((stack := ExitStack()).close)
            stack.enter_context(taken_for_run(out))

    def pytest_runtest_logstart(self) -> None:
        self._is_settled = True

    def _withdraw_verdict(self) -> None:
        if not self._is_settled:
            with suppress(UsageError, SetupError, ValueError):
                added = [*self._config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
                with taken_for_run(out_among([*added, *map(str, self._config.invocation_params.args)])[0]):
                    pass
