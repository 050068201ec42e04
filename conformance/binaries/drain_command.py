"""Checking --drain-command."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from conformance.base.errors import UsageError

NODE = "{node}"

_OF_A_SHELL = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>&1"}
_IN_A_SHELL = f"It runs with no shell. For one, write \"sh -c 'COMMANDS' sh {NODE}\", where $1 is the node."


def parse_drain_command(text: str) -> tuple[str, ...]:
    """Its words. A program that is on the PATH keeps its name, since a worker's machine has its own."""
    try:
        program, *arguments = shlex.split(text.replace("\\\n", " "))
    except ValueError as error:
        raise UsageError(f"--drain-command cannot be read: {error}. Quote it as for a shell.") from None
    if not any(NODE in word for word in arguments):
        raise UsageError(
            f"--drain-command has no {NODE} for the node's name. Write it like 'my-drainer {NODE}'."
        )
    if operators := _OF_A_SHELL.intersection(arguments):
        raise UsageError(f"--drain-command has {min(operators)} in it. {_IN_A_SHELL}")
    found = _path_of(os.path.expanduser(program))  # noqa: PTH111 - never raises
    return (found if os.sep in program else program, *arguments)


def located(command: Sequence[str]) -> Sequence[str]:
    return command and (_path_of(command[0]), *command[1:])


def as_written(command: Sequence[str]) -> str:
    """The placeholder alone is no reason for quotes."""
    return " ".join(word if word == NODE else shlex.quote(word) for word in command)


def _path_of(program: str) -> str:
    # `make` runs the suite from an environment that is not on the user's PATH.
    if found := shutil.which(program) or shutil.which(program, path=Path(sys.executable).parent):
        return str(Path(found).absolute())
    if "=" in program:
        hint = "To set a variable, begin the command with `env`."
    elif not os.path.isfile(program):  # noqa: PTH113 - never raises
        hint = "Give its path, or put it on PATH."
    elif os.access(program, os.X_OK):
        hint = f"Write ./{program}."
    else:
        hint = f"Run: chmod +x {shlex.quote(program)}"
    raise UsageError(
        f"--drain-command names {program.partition('=')[0]}, which is not a program here. {hint}"
    )
