"""The one stream through which everything is printed."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from conformance.base.text import inert, without_job_commands

# A pipe's reader has left, a terminal has hung up, or the descriptor is closed. A full disk stays an error.
_NOBODY_READS = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)


def guarded(stream: TextIO, *, is_styled: bool = False) -> TextIO:
    """What is written to this stays text, and is dropped once nobody reads it.

    A styled stream lets control characters through, for a writer that adds colours to printable text.
    """
    return cast(TextIO, _Guarded(stream.unguarded if isinstance(stream, _Guarded) else stream, is_styled))


@contextmanager
def guarded_standard_streams() -> Iterator[None]:
    stdout, stderr = sys.stdout or _reopened(1), sys.stderr or _reopened(2)
    with redirect_stdout(guarded(stdout)), redirect_stderr(guarded(stderr)):
        yield


def warn(message: str) -> None:
    """For the plugin, since under plain pytest and in a worker no command has guarded the streams."""
    print(message, file=guarded(sys.stderr))


class _Guarded:
    def __init__(self, stream: TextIO, is_styled: bool) -> None:
        self.unguarded = stream
        self._escaped = without_job_commands if is_styled else inert
        self._line = ""
        """What the last line has so far, since a job command may come in pieces."""
        self._encoding = stream.encoding or "utf-8"
        # click would write past a stream that says it is ASCII.
        self.encoding = self._encoding if is_styled else "utf-8"

    def write(self, text: str) -> int:
        whole = self._escaped(self._line + text)
        new, self._line = whole[len(self._line) :], whole.rpartition("\n")[2]
        try:
            self.unguarded.write(new.encode(self._encoding, "backslashreplace").decode(self._encoding))
            self.unguarded.flush()
        except OSError as error:
            if error.errno not in _NOBODY_READS:
                raise
            # What is left in the buffer would fail again as Python exits, and change the exit code.
            _point_nowhere(self.unguarded.fileno())
            self.unguarded.flush()
        return len(text)

    def flush(self) -> None:
        self.write("")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


def _reopened(descriptor: int) -> TextIO:
    """After `>&-`, the next file to be opened would get that number."""
    _point_nowhere(descriptor)
    return open(descriptor, "w", closefd=False)


def _point_nowhere(descriptor: int) -> None:
    if (nowhere := os.open(os.devnull, os.O_WRONLY)) != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)
    os.set_inheritable(descriptor, descriptor <= 2)
