"""Runs a program in a node's container, for as long as this process wants it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from conformance.base.children import Watched

# Killing `docker exec` would not end the program. So each line of the input names a signal for the program,
# and the end of the input kills it.
_SIGNALLED_BY_INPUT = """
exec 3<&0
"$@" </dev/null &
program=$!
{ while read -r signal; do kill -s "$signal" $program; done; kill -s KILL $program; } <&3 >/dev/null 2>&1 &
wait $program 2>/dev/null
"""
_SIGNALLED = 128


class NodeProcess(Watched):
    def __init__(self, node: str, argv: Sequence[str], log: IO[bytes], env: Mapping[str, str]) -> None:
        variables = (f"--env={key}={value}" for key, value in env.items())
        command = ["docker", "exec", "--interactive", *variables, node, "sh", "-c", _SIGNALLED_BY_INPUT, "sh"]
        super().__init__('exec "$@"', "conformance", [*command, *argv], stdout=log, stderr=log, bufsize=0)

    def wait(self) -> int:
        status = self._process.wait()
        return _SIGNALLED - status if status > _SIGNALLED else status

    def terminate(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.write(b"TERM\n")
