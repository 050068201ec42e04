"""Checks the commands that users give in --drain-command and --scheduler-command."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.base.errors import UsageError

NODE, KUBECONFIG, CONFIG = "{node}", "{kubeconfig}", "{config}"

_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>&1"}


@dataclass(frozen=True)
class CommandOption:
    flag: str
    placeholders: Sequence[str]
    """A command must contain at least one of these placeholders."""
    meaning: str
    """What the first placeholder stands for."""
    example: str

    def parse(self, text: str) -> tuple[str, ...]:
        """Split a command into words. A program on the PATH keeps its name, for each worker to look up."""
        try:
            program, *arguments = shlex.split(text.replace("\\\n", " "))
        except ValueError as error:
            raise UsageError(f"{self.flag} cannot be read: {error}. Quote it as for a shell.") from None
        first = self.placeholders[0]
        if not any(each in word for word in arguments for each in self.placeholders):
            raise UsageError(
                f"{self.flag} has no {first} for {self.meaning}. Write it like '{self.example}'."
            )
        if operators := _SHELL_OPERATORS.intersection(arguments):
            raise UsageError(
                f"{self.flag} has {min(operators)} in it. It runs with no shell. To use a shell, write "
                f"\"sh -c 'COMMANDS' sh {first}\", where $1 is {self.meaning}."
            )
        found = self._path_of(os.path.expanduser(program))  # noqa: PTH111 - never raises
        return (found if os.sep in program else program, *arguments)

    def located(self, command: Sequence[str]) -> Sequence[str]:
        return command and (self._path_of(command[0]), *command[1:])

    def as_written(self, command: Sequence[str]) -> str:
        """Join a command as a user would write it, with no quotes around a bare placeholder."""
        return " ".join(word if word in self.placeholders else shlex.quote(word) for word in command)

    def _path_of(self, program: str) -> str:
        # `make` runs the suite from a virtual environment that is not on the PATH, so look there too.
        if found := shutil.which(program) or shutil.which(program, path=Path(sys.executable).parent):
            return str(Path(found).absolute())
        if "=" in program:
            hint = "To set a variable, begin the command with `env`."
        elif os.path.isfile(program) and not os.access(program, os.X_OK):  # noqa: PTH113 - never raises
            hint = f"Run: chmod +x {shlex.quote(program)}"
        else:
            hint = "Give its path, as in ./NAME, or put it on PATH."
        raise UsageError(
            f"{self.flag} names {program.partition('=')[0]}, which is not a program here. {hint}"
        )


DRAIN_COMMAND = CommandOption("--drain-command", [NODE], "the node's name", f"my-drainer {NODE}")
SCHEDULER_COMMAND = CommandOption(
    "--scheduler-command",
    [KUBECONFIG, CONFIG],
    "the cluster's kubeconfig",
    f"my-scheduler --kubeconfig={KUBECONFIG}",
)
