"""Runs pytest in this process for the command line, with pytest's own output kept out of sight."""

import errno
import io
import os
import sys
import traceback
from collections.abc import Generator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from conformance.base.children import Scratch
from conformance.base.data import SCENARIOS
from conformance.base.errors import SetupError, UsageError, did_you_mean
from conformance.base.text import printable
from conformance.base.usage import NO_SPACE
from conformance.plugin.case import Case
from conformance.plugin.collection import Collection
from conformance.plugin.config import RunConfig
from conformance.plugin.exits import refusing_exit
from conformance.plugin.hooks import PYTEST_KIND, RUN_CONFIG
from conformance.plugin.judging import TimedOut, place_in
from conformance.plugin.results import ResultCollector, Rounds
from conformance.render.terminal import Terminal
from conformance.results.model import Report

# Given the whole package, pytest would rewrite the asserts of all its modules again in every worker.
_PLUGIN = "-pconformance.plugin.hooks"
_LIVE_FLIP = SCENARIOS / "lifecycle/test_any_gate.py"
_ENDINGS = (SystemExit, TimedOut, pytest.exit.Exception, pytest.skip.Exception)
_DISK_FULL = f"The run stopped: {NO_SPACE}. Free some space, or name other folders in --out and TMPDIR."


def collect(paths: Sequence[str], run_config: RunConfig) -> tuple[list[Case], Report]:
    """Return the selected cases, and a Report that has no cases yet. Nothing is fetched or started."""
    probe = _Probe(run_config)
    added = _pytest(paths, ["--collect-only", "--assert=plain"], probe)
    if probe.broken:
        raise UsageError("\n".join(probe.broken))
    if probe.crash:
        raise SetupError(probe.crash)
    if probe.is_interrupted:
        raise KeyboardInterrupt
    cases = probe.collection.cases
    if strays := [item for item in probe.items if item.nodeid not in cases]:
        raise UsageError(
            f"{strays[0].name} in {strays[0].path} is not a scenario, so the report would leave it out. "
            'Declare it with @scenario("area.name"), or run it with pytest.'
        )
    if not cases or all(case.file in added for case in probe.collection.found):
        raise UsageError(
            f"There is no scenario in {', '.join(paths)}. In a folder, only files named test_*.py are read."
        )
    if sys.flags.optimize and not all(case.file.is_relative_to(SCENARIOS) for case in cases.values()):
        raise UsageError(
            "Python runs with -O, which removes asserts from imported code. Unset PYTHONOPTIMIZE."
        )
    for remark in probe.collection.remarks:
        print(f"Warning: {printable(remark)}", file=sys.stderr)
    return [case for case in cases.values() if case.run == 1], probe.collection.blank_report()


def execute(
    paths: Sequence[str], run_config: RunConfig, arguments: Sequence[str], terminal: Terminal, rounds: Rounds
) -> Report:
    """Run the selected cases. `arguments` are for pytest's other plugins."""
    probe = _Probe(run_config, terminal, rounds)
    _pytest(paths, arguments, probe)
    if probe.crash:
        raise SetupError(probe.crash)
    if not probe.collector.report.scenarios:
        raise SetupError(
            "\n".join(["The run ended before any case began.", *probe.broken, *probe.lost_workers[:1]])
        )
    if problem := probe.collector.problem:
        raise SetupError(f"{problem} The run had {probe.collector.report.tally}.")
    return probe.collector.report


class _Probe:
    """A pytest plugin that passes the RunConfig in, and collects the session's cases, results and errors."""

    def __init__(
        self, run_config: RunConfig, terminal: Terminal | None = None, rounds: Rounds | None = None
    ) -> None:
        self.run_config = replace(run_config, is_command=True)
        self._terminal, self._rounds = terminal, rounds
        self.items: list[pytest.Item] = []
        self.broken: list[str] = []
        self.is_interrupted = False
        self.lost_workers: list[str] = []
        self.crash: str | None = None
        """The message for an internal error of pytest, if there was one."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        config.stash[RUN_CONFIG] = self.run_config

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = session.config.pluginmanager.get_plugins()
        self.collection = next(each for each in plugins if isinstance(each, Collection))
        if self._rounds:
            self.collector = next(each for each in plugins if isinstance(each, ResultCollector))
            self.collector.terminal, self.collector.rounds = self._terminal, self._rounds

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        # If a file failed to load, report that error, and not that an --only pattern matches nothing.
        if self.broken:
            items.clear()
        yield
        self.items = items

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.is_interrupted = True
        if isinstance(excinfo.value, _ENDINGS):
            self.broken.append(_ending(excinfo.value))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            said = str(error).strip().splitlines() or [""]
            self.lost_workers.append(f"Worker {node.gateway.id} ended with: {said[-1]}")

    def pytest_internalerror(self, excrepr: object, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, _ENDINGS):
            self.broken.append(_ending(excinfo.value))
        else:
            self.crash = self.crash or _crash(excinfo, str(excrepr))

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[object]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.broken.append(_load_error(node.path, call.excinfo.value))


def _crash(error: pytest.ExceptionInfo[BaseException], trace: str) -> str:
    if NO_SPACE in trace:
        return _DISK_FULL
    if any(entry.name == "setup_node" for entry in error.traceback):
        return (
            f"A worker could not be started: {error.exconly().rpartition('.HostNotFound: ')[2]}. "
            "Check each --tx, and that its machine has this suite installed."
        )
    return f"The run stopped on a bug in the suite, or in a plugin or conftest.py:\n{trace}"


def _ending(error: BaseException) -> str:
    if isinstance(error, TimedOut):
        return str(error)
    verb = "skips" if isinstance(error, pytest.skip.Exception) else "ends"
    place = place_in(traceback.extract_tb(error.__traceback__), Path())
    return f"A file {verb} the whole run on import. Move that call into a scenario, or remove it.{place}"


def _load_error(file: Path, error: BaseException) -> str:
    error = error.__cause__ or error
    if isinstance(error, _ENDINGS):
        return _ending(error)
    if isinstance(error, SyntaxError):
        return f"{error.filename or file}:{error.lineno or 1}: {error.msg}"
    frames = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename) == file]
    place = f"{file}:{frames[-1].lineno}" if frames else file
    kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
    return f"{place}: {kind}{error}"


def _pytest(paths: Sequence[str], arguments: Sequence[str], probe: _Probe) -> list[Path]:
    """Run pytest on `paths`, and return the scenario files that --flip-gate added to them."""
    files = [_existing(path) for path in paths] or [SCENARIOS]
    root = Path(os.path.commonpath([file if file.is_dir() else file.parent for file in files]))
    # --flip-gate always adds the suite's scenario that switches the gate on a running cluster.
    lacks_flip = probe.run_config.cluster.flip_gate and not any(map(_LIVE_FLIP.is_relative_to, files))
    files += (added := [_LIVE_FLIP] if lacks_flip else [])
    # The user's own pytest settings could deselect or rerun cases without report.json showing it.
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "ALLURE_TESTPLAN_PATH"):
        os.environ.pop(variable, None)
    isolation = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "--disable-plugin-autoload"]
    isolation += ["-pno:cacheprovider", "--import-mode=importlib", "--color=no"]
    plugins = [f"-pno:{PYTEST_KIND}", _PLUGIN, "-pxdist.plugin", "-pallure_pytest.plugin"]
    # Nothing is written beside the user's files, or into an installed package.
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    output, errors = io.StringIO(), io.StringIO()
    with Scratch() as scratch, redirect_stdout(output), redirect_stderr(errors), refusing_exit():
        # Left alone, pytest keeps the temporary folders of its last three runs.
        isolation.append(f"--basetemp={scratch.path / 'pytest'}")
        try:
            status = pytest.main([*map(str, files), *isolation, *plugins, *arguments], [probe])
        except _ENDINGS as ending:
            raise UsageError(_ending(ending)) from None
        except OSError as error:
            # pytest does not catch what Allure raises while the session ends.
            if error.errno != errno.ENOSPC:
                raise
            raise SetupError(_DISK_FULL) from None
    if status == pytest.ExitCode.USAGE_ERROR and not probe.broken:
        raise UsageError(printable(errors.getvalue().strip().removeprefix("ERROR: ")))
    return added


def _existing(path: str) -> Path:
    file = Path(path).absolute()
    if not os.path.exists(file):  # noqa: PTH110 - unlike Path.exists, it never raises
        hint = did_you_mean(path, [str(Path(path).parent / each.name) for each in file.parent.glob("*")])
        if "." in path and "/" not in path and not path.endswith(".py"):
            hint = f" To choose a scenario by id, write --only {path}."
        raise UsageError(f"There is no file or folder {path}.{hint}")
    if file.is_file() and file.suffix != ".py":
        raise UsageError(f"{path} is not a Python file. Name a scenario file that ends in .py, or a folder.")
    return file.resolve()
