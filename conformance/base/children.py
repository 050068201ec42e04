"""Starts child processes and makes scratch folders that cannot outlive this process, even if it is killed.

Each has a watchdog, a shell that reads a pipe whose other end only this process holds. The kernel closes
that end however we die, and the watchdog then cleans up. A parent-death signal would not do: it misses
the processes that a child starts in turn.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

from conformance.base import owners, timeouts
from conformance.base.errors import SetupError, TempFolderError

# The watchdog shares the program's process group, so `kill 0` takes everything that the program started.
_RUN_WATCHED = """
exec 3<&0
( /bin/sh -c 'read _; kill -s KILL 0' conformance-watchdog <&3 >/dev/null 2>&1 & )
exec "$@" </dev/null 3<&-
"""
# A program that is dying at the same moment can still create a file under the first `rm`.
_REMOVE = 'rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }'
_RUN_WHEN_ORPHANED = 'read _; exec "$@"'


class Watched:
    """A shell in a process group of its own, which acts when its standard input is closed."""

    def __init__(self, script: str, title: str, argv: Sequence[str], **how: Any) -> None:
        command = ["/bin/sh", "-c", script, title, *argv]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **how)
        assert self._process.stdin
        self._pipe, self.group = self._process.stdin, self._process.pid
        _open[self] = None

    @property
    def descriptors(self) -> list[int]:
        """Return the file descriptors that delay the cleanup for as long as any process holds them."""
        return [self._pipe.fileno()]

    def close(self) -> None:
        self._pipe.close()
        self._process.wait()
        _open.pop(self, None)


class Child(Watched):
    """A child process. Its stdout goes to `log`, and its stderr to `errors` if given, or else to `log`."""

    def __init__(
        self,
        argv: Sequence[str],
        log: IO[bytes],
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        errors: IO[bytes] | None = None,
    ) -> None:
        self._closing = threading.Lock()
        env = {**(os.environ if env is None else env), owners.OWNER: owners.mark(os.getpid())}
        super().__init__(
            _RUN_WATCHED, "conformance", argv, stdout=log, stderr=errors or log, env=env, cwd=cwd
        )

    def wait(self, timeout_s: float | None = None) -> int:
        return self._process.wait(timeout_s)

    def interrupt(self) -> None:
        """Send SIGINT to the child, but not to its process group. The child must stop its own children."""
        self._process.send_signal(signal.SIGINT)

    def terminate(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        with self._closing:
            if self not in _open:
                return
            # The watchdog has kept the process group alive, so its id cannot have been reused.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            super().close()


class RunningProgram:
    """A child with a log file. If it exits before `stop`, another thread calls `on_exit` with its status."""

    def __init__(
        self,
        argv: Sequence[str],
        log: Path,
        env: Mapping[str, str],
        on_exit: Callable[[int], None],
        cwd: Path | None = None,
    ) -> None:
        self.status: int | None = None
        self._log, self._is_stopped = log, False
        with log.open("wb") as file:
            self._child = Child(argv, file, env, cwd)
        self.group = self._child.group
        self._monitor = threading.Thread(target=self._watch_exit, args=[on_exit], daemon=True)
        self._monitor.start()

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def stop(self) -> None:
        self._is_stopped = True
        self._child.close()
        self._monitor.join()

    def _watch_exit(self, on_exit: Callable[[int], None]) -> None:
        status = self._child.wait()
        if not self._is_stopped:
            self.status = status
            on_exit(status)


class Watchdog(Watched):
    """Runs a cleanup command once: when `close` is called, or when this process dies."""

    def __init__(self, argv: Sequence[str]) -> None:
        nowhere = subprocess.DEVNULL
        super().__init__(_RUN_WHEN_ORPHANED, "conformance-watchdog", argv, stdout=nowhere, stderr=nowhere)

    def dismiss(self) -> None:
        """End the watchdog without running its command."""
        self._process.kill()
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Scratch(Watchdog):
    """A private temporary folder that is removed however this process ends, even by SIGKILL."""

    def __init__(self, parent: Path | None = None) -> None:
        try:
            self.path = Path(tempfile.mkdtemp(prefix=owners.FOLDER_PREFIX, dir=parent))
        except OSError as error:
            if parent:
                raise
            raise TempFolderError(
                f"No temporary folder can be made: {error}. Name another place in TMPDIR."
            ) from None
        self._claims = [owners.claim(self.path)]
        super().__init__(["/bin/sh", "-c", _REMOVE, "conformance-watchdog", str(self.path)])

    @property
    def descriptors(self) -> list[int]:
        return [*super().descriptors, *self._claims]

    def note(self, **facts: str) -> None:
        """Tell `clean` what else to remove if it finds this folder abandoned."""
        owners.write_note(self.path, facts)

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        super().close()
        while self._claims:
            os.close(self._claims.pop())


# A dict keeps the order of creation.
_open: dict[Watched, None] = {}
# These references keep Python from collecting the processes and warning that they still run.
_handed_over: list[object] = []


def opened() -> set[Watched]:
    return set(_open)


def hand_over(resources: Collection[Watched], further_descriptors: Collection[int]) -> None:
    """Let the resources outlive this process: a `sleep` process, the keeper, holds their pipes open."""
    keeper = subprocess.Popen(
        ["/bin/sh", "-c", 'sleep "$1" &', "conformance-keeper", str(timeouts.KEPT_HOURS * 3600)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={
            **os.environ,
            owners.KEEPS: owners.mark(os.getpid()),
            owners.HOLDS: owners.mark(*(resource.group for resource in resources)),
        },
        pass_fds={*further_descriptors, *(each for resource in resources for each in resource.descriptors)},
        start_new_session=True,
    )
    keeper.wait()
    for resource in resources:
        _handed_over.append(resource)
        del _open[resource]
        # Release our pipes. File objects still own the descriptors, so point those at /dev/null.
        with Path(os.devnull).open("wb") as nothing:
            for descriptor in resource.descriptors:
                os.dup2(nothing.fileno(), descriptor, inheritable=False)


def close_all() -> None:
    """Stop all children and remove all scratch folders. Call this before an exit that skips `finally`."""
    for resource in reversed(list(_open)):
        resource.close()


def run(
    argv: Sequence[str], timeout_s: float, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> tuple[int, str]:
    """Run a program to its end, and return its exit status and output."""
    with tempfile.TemporaryFile() as output:
        return _finish(Child(argv, output, env, cwd), argv, timeout_s), _text(output)


def ask(argv: Sequence[str], timeout_s: float) -> tuple[int, str]:
    """Run a program, and return its exit status and stdout. If it fails, stderr is appended."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        status = _finish(Child(argv, output, errors=errors), argv, timeout_s)
        return status, _text(output) + (_text(errors) if status else "")


def _finish(child: Child, argv: Sequence[str], timeout_s: float) -> int:
    try:
        return child.wait(timeout_s)
    except subprocess.TimeoutExpired:
        raise SetupError(f"`{' '.join(argv)}` did not end within {timeout_s:g} s.") from None
    finally:
        child.close()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
