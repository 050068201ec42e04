"""Makes sure that every declared scenario becomes a case, a skip with a reason, or a usage error.

pytest itself silently ignores whatever it does not recognise as a test.
"""

import ast
import os
import sys
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TypeGuard

import pytest

from conformance.base.errors import UsageError
from conformance.plugin.declaration import Call, Scenario, declaration_of, scenario, take_calls
from conformance.plugin.judging import usage_errors_for_pytest

_DROPPED = "A conftest.py or a pytest plugin has dropped this scenario from the run."
_NOT_FOUND = (
    "pytest does not find it. Declare it with @scenario on a function with a name of its own, at the top "
    "level of a file named test_*.py or in a class named Test* that has no __init__."
)
_DECLARE_ONE = (
    'Declare one with @scenario("area.name"), or leave it out. '
    "In a folder, only files named test_*.py are read."
)
_FILES_WITHOUT_SCENARIOS = ("conftest.py", "__init__.py")
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Written:
    """A scenario that was found by parsing a file's source, without importing the file."""

    line: int
    id: str | None
    profile: str | None
    """The id and the profile are None unless they are written as plain strings."""


class Completeness:
    def __init__(self, is_command: bool) -> None:
        # Plain pytest has its own ways to leave out files and tests, which its user may use on purpose.
        self._is_command = is_command
        self._calls: list[Call] = []
        self._modules: set[Path] = set()
        self._items: dict[pytest.Item, Scenario] = {}
        self._files_with_tests: set[Path] = set()
        self._deselected: set[pytest.Item] = set()
        self._has_failed = False

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        self._calls += take_calls()
        report = yield
        self._has_failed |= report.failed
        if isinstance(collector, pytest.Module):
            self._modules.add(collector.path.resolve())
        if report.skipped and isinstance(report.longrepr, tuple):
            with usage_errors_for_pytest():
                skips = list(self._skips_for(collector, report.longrepr[2].removeprefix("Skipped: ")))
            take_calls()
            if skips:
                report.outcome, report.longrepr, report.result = "passed", None, skips
        return report

    def _skips_for(self, skipped: pytest.Collector, reason: str) -> Iterator[pytest.Item | pytest.Collector]:
        if isinstance(skipped, pytest.Module) and (written := self._written_in(skipped.path)):
            skipped.obj = _skipping(skipped.path, written, reason)
            yield from skipped.collect()
        for file in _python_files(skipped.path) if isinstance(skipped, pytest.Directory) else ():
            if file.name.startswith("test_") and (written := self._written_in(file)):
                module = pytest.Module.from_parent(skipped, path=file)
                module.obj = _skipping(file, written, reason)
                yield module

    def _written_in(self, file: Path) -> list[Written]:
        # Under plain pytest, a test that takes a `world` may belong to another plugin.
        written = written_in(file)
        return written if self._is_command or any(each.id for each in written) else []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._files_with_tests.add(item.path)
        if declared := declaration_of(item):
            self._items[item] = declared
            self._files_with_tests.add(declared.call.module)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if not self._is_command:
            self._deselected.update(items)

    def restore(self, items: list[pytest.Item]) -> None:
        """Add the scenarios that another pytest hook has removed back to `items`, marked as skipped."""
        accounted = {*items, *self._deselected}
        for item in (item for item in self._items if item not in accounted and not self._has_failed):
            item.add_marker(pytest.mark.skip(reason=_DROPPED))
            items.append(item)

    def check(self, config: pytest.Config) -> None:
        """Raise UsageError if pytest did not collect a declared scenario, or a named path has none."""
        calls, self._calls = self._calls + take_calls(), []
        picks_tests = config.getoption("lf", False) or any("::" in each for each in config.args)
        if self._has_failed or (picks_tests and not self._is_command):
            return
        named = [Path(each).resolve() for each in config.args] if self._is_command else []
        # A scenario in a library outside the named paths is optional: it runs only if a file imports it.
        own = (
            call
            for call in calls
            if call.module in self._modules
            or call.module.name == "conftest.py"
            or any(map(call.module.is_relative_to, named))
        )
        collected = Counter(
            (each.id, each.call.place) for each in {id(each): each for each in self._items.values()}.values()
        )
        lost = [call for call, count in Counter(own).items() if collected[call.id, call.place] < count]
        refusals = [f"{call.place}: {call.id} would never run, since {_NOT_FOUND}" for call in lost]
        refusals += [each for path in named for each in self._unread_files(path)]
        holding = {place for file in self._files_with_tests for place in (file, *file.parents)}
        empty = [path for path in named if path not in holding and path.name not in _FILES_WITHOUT_SCENARIOS]
        if refusals := refusals or [f"There is no scenario in {path}. {_DECLARE_ONE}" for path in empty]:
            raise UsageError("\n".join(refusals))

    def _unread_files(self, folder: Path) -> Iterator[str]:
        ids = {declared.id for declared in self._items.values()}
        names = {module.name for module in self._modules}
        for file in _python_files(folder):
            written = written_in(file) if file.resolve() not in self._modules else []
            # Editors and builds leave copies of files. The scenarios in the originals do run.
            is_copy = file.name.replace("-checkpoint.", ".") in names
            lost = [each for each in written if each.id not in ids and (each.id or not is_copy)]
            if lost and not _is_imported(file):
                yield (
                    f"{file}:{lost[0].line}: {lost[0].id or 'a scenario'} would never run, since this file "
                    "is not read. In a folder, pytest reads only files named test_*.py. It skips those that "
                    "are hidden, under build/ or dist/, or ignored by a conftest.py. "
                    "Rename the file or its folder, or move it away."
                )


def _is_imported(file: Path) -> bool:
    imported = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return file.resolve() in (Path(each).resolve() for each in imported if isinstance(each, str))


def _python_files(folder: Path) -> Iterator[Path]:
    seen: set[Path] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        is_environment = any(sign in (*folders, *files) for sign in _SIGNS_OF_AN_ENVIRONMENT)
        folders[:] = [] if is_environment or Path(parent).resolve() in seen else sorted(folders)
        seen.add(Path(parent).resolve())
        yield from (Path(parent, name) for name in sorted(files) if name.endswith(".py"))


def _skipping(file: Path, scenarios: Sequence[Written], reason: str) -> ModuleType:
    """Replace a module that skipped itself on import with one that has a skipped test for each scenario."""
    module = ModuleType(file.stem)
    for number, written in enumerate(scenarios):
        if not (written.id and written.profile):
            raise UsageError(
                f"{file}:{written.line}: this scenario cannot be named, since its whole file is skipped: "
                f"{reason}. Move the skip into the scenario, or use pytest.mark.skipif."
            )

        def skipped(world: object) -> None: ...

        marked = pytest.mark.skip(reason=f"Its whole file is skipped: {reason}")(skipped)
        setattr(module, f"test_{number}", scenario(written.id, profile=written.profile)(marked))
    return module


def written_in(file: Path) -> list[Written]:
    """Find the scenarios that a file declares, as far as that is possible without importing it."""
    try:
        source = file.read_bytes()
        nodes = list(ast.walk(ast.parse(source))) if b"scenario" in source or b"world" in source else []
    except (OSError, SyntaxError, ValueError):
        return []
    # Other plugins, such as pytest-bdd, have a `scenario` too.
    spellings = {spelling for node in nodes for spelling in _spellings(node)}
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) in spellings]
    # A user's own decorator may call `scenario` indirectly.
    others = (
        node for node in nodes if _looks_like_a_scenario(node) and not set(node.decorator_list) & set(calls)
    )
    indirect = [Written(node.lineno, None, None) for node in others]
    return sorted([*map(_written, calls), *indirect], key=lambda each: each.line)


def _looks_like_a_scenario(node: ast.AST) -> TypeGuard[ast.FunctionDef]:
    if not (isinstance(node, ast.FunctionDef) and any(each.arg == "world" for each in node.args.args)):
        return False
    called = (ast.unparse(each.func) for each in node.decorator_list if isinstance(each, ast.Call))
    return any(not name.endswith(("fixture", "wraps")) and ".mark." not in name for name in called)


def _spellings(node: ast.AST) -> list[str]:
    """Return the names under which this import statement makes our `scenario` available."""
    if isinstance(node, ast.ImportFrom) and node.module == "conformance":
        return [each.asname or "scenario" for each in node.names if each.name in ("scenario", "*")]
    if isinstance(node, ast.Import):
        return [f"{each.asname or each.name}.scenario" for each in node.names if each.name == "conformance"]
    return []


def _written(call: ast.Call) -> Written:
    arguments = {each.arg: each.value for each in call.keywords} | dict(zip(["id"], call.args, strict=False))
    id, profile = arguments.get("id"), arguments.get("profile", ast.Constant("core"))
    return Written(call.lineno, _text(id), _text(profile))


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
