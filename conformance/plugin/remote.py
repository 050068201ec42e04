"""Supports workers on other machines, which xdist's --tx starts.

Each has the suite and the input files at the same paths as the controller, and sends back what it writes.
"""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import pytest

from conformance.base.children import Scratch

IS_REMOTE = "conformance_is_remote"

_MOST_RESTARTS = "8"
_BUNDLES, _ALLURE = "bundles", "allure"
# xdist refuses an argument that names a file which it has not copied. This prefix gets past that check.
_DETOUR = "/not-copied-by-xdist/.."


def limit_restarts(config: pytest.Config) -> None:
    """Limit restarts, since xdist would otherwise try for ever to replace a remote worker that has died."""
    specs = config.getoption("tx", None) or ()
    if specs and not config.option.numprocesses and config.option.maxworkerrestart is None:
        config.option.maxworkerrestart = "0" if any("socket=" in spec for spec in specs) else _MOST_RESTARTS


def keep_paths(config: pytest.Config) -> None:
    """Have remote workers use the paths of the command line as they are."""
    arguments: list[str] = []
    for argument in map(str, config.invocation_params.args):
        file, separator, test = argument.partition("::")
        path = config.invocation_params.dir / file
        if argument.startswith("-") or not os.path.exists(path):  # noqa: PTH110 - it never raises
            arguments.append(argument)
        elif argument in config.args:
            arguments.append(f"{_DETOUR}{path}{separator}{test}")
        else:
            # It is an option's value. Joined to its flag, xdist no longer takes it for a file.
            arguments[-1] += f"={path}" if arguments[-1].startswith("--") else str(path)
    config.invocation_params = dataclasses.replace(config.invocation_params, args=tuple(arguments))


class Outbox:
    """Holds a remote worker's bundles and Allure results until they are sent to the controller."""

    def __init__(self, config: pytest.Config) -> None:
        self._scratch = Scratch()
        config.add_cleanup(self._scratch.close)
        self.bundles = self._scratch.path / _BUNDLES
        if getattr(config.option, "allure_report_dir", None):
            config.option.allure_report_dir = str(self._scratch.path / _ALLURE)

    def take(self) -> Iterator[tuple[str, bytes]]:
        for file in sorted(self._scratch.path.glob("*/**/*")):
            if file.is_file():
                yield str(file.relative_to(self._scratch.path)), file.read_bytes()
                file.unlink()


def deliver(name: str, content: bytes, config: pytest.Config, out: Path) -> None:
    """Put a file from an outbox where a worker on this machine would have."""
    parts: Sequence[str] = PurePosixPath(name).parts
    folder = {_BUNDLES: out, _ALLURE: getattr(config.option, "allure_report_dir", None)}.get(parts[0])
    if folder and ".." not in parts:
        file = Path(folder, *parts[1:])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
