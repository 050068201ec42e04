"""Wraps stdout and stderr, so that everything the suite prints is safe for a terminal and a CI log."""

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
    """Return a stream that escapes control characters and CI commands, and ignores a closed pipe.

    A styled stream lets control characters through, for a writer that adds colours to printable text.
    """
    return cast(TextIO, _Guarded(stream.unguarded if isinstance(stream, _Guarded) else stream, is_styled))


@contextmanager
def guarded_standard_streams() -> Iterator[None]:
    stdout, stderr = sys.stdout or _reopened(1), sys.stderr or _reopened(2)
    with redirect_stdout(guarded(stdout)), redirect_stderr(guarded(stderr)):
        yield


def warn(message: str) -> None:
    """Print to stderr with control characters escaped, even under plain pytest or in an xdist worker."""
    print(message, file=guarded(sys.stderr))


class _Guarded:
    def __init__(self, stream: TextIO, is_styled: bool) -> None:
        self.unguarded = stream
        self._escaped = without_job_commands if is_styled else inert
        self._line = ""
        """The unfinished last line. It is kept because a CI command may be written in pieces."""
        self._encoding = stream.encoding or "utf-8"
        # click would bypass this wrapper if its encoding were ASCII.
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
            _redirect_to_devnull(self.unguarded.fileno())
            self.unguarded.flush()
        return len(text)

    def flush(self) -> None:
        self.write("")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


def _reopened(descriptor: int) -> TextIO:
    """Open a closed standard stream on /dev/null, or the next file to be opened would get its descriptor."""
    _redirect_to_devnull(descriptor)
    return open(descriptor, "w", closefd=False)


def _redirect_to_devnull(descriptor: int) -> None:
    if (nowhere := os.open(os.devnull, os.O_WRONLY)) != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)
    os.set_inheritable(descriptor, descriptor <= 2)
