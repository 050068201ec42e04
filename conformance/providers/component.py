"""Starts one control-plane program, waits until it serves, and notices when it dies."""

import threading
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Protocol

from conformance.api.client import ApiError, Client, Unreachable
from conformance.base.children import describe_exit
from conformance.base.components import API_SERVER, ETCD, SCHEDULER, program_of
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.base.polling import INTERVAL_S, poll
from conformance.base.timeouts import GRACE_S

_HEALTH_PATHS = {ETCD: "/health", API_SERVER: "/readyz", SCHEDULER: "/readyz"}


class Process(Protocol):
    @property
    def descriptors(self) -> list[int]:
        """The file descriptors that keep the process alive. It is killed when their last copy is closed."""

    def wait(self) -> int: ...

    def terminate(self) -> None:
        """Send SIGTERM."""

    def close(self) -> None:
        """Kill the process."""


class Log:
    """A log file that programs append to for the whole life of a cluster."""

    def __init__(self, path: Path) -> None:
        self.path, self.lease_offset, self.start_offset = path, 0, 0
        path.touch()

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def clear(self) -> None:
        self.path.write_bytes(b"")
        self.start_offset = 0

    def since(self, offset: int) -> str:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read().decode(errors="replace")

    def since_lease(self) -> str:
        return self.since(self.lease_offset)


class ComponentProcess:
    def __init__(self, name: str, client: Client, log: Log, on_crash: Callable[[str, str], None]) -> None:
        self.name, self.client, self.log = name, client, log
        self.process: Process | None = None
        self._on_crash = on_crash
        self._status: int | None = None
        self._serving = False
        self._health_path = _HEALTH_PATHS.get(program_of(name), "/healthz")
        self._why_not_ready = ""

    @property
    def is_running(self) -> bool:
        return self.process is not None and self._status is None

    @property
    def is_serving(self) -> bool:
        return self._serving and self.is_running

    def read(self, path: str) -> str:
        return self.client.read("GET", path).decode()

    def log_since_start(self) -> str:
        return self.log.since(self.log.start_offset)

    def launch(self, spawn: Callable[[], Process]) -> None:
        """Replace the running process with the one that `spawn` starts, which must append to the log."""
        self.stop()
        self._status, self.log.start_offset = None, self.log.size
        self.process = spawn()
        self._monitor = threading.Thread(target=self._watch_exit, args=[self.process], daemon=True)
        self._monitor.start()

    def wait_started(self, timeout_s: float, logged: str | None = None) -> None:
        """Wait until the health check passes or, if `logged` is given, until the log has that text."""
        self._why_not_ready = f"it has not logged {logged}"
        is_ready = self._is_healthy if logged is None else lambda: logged in self.log_since_start()
        if not self.poll(is_ready, timeout_s):
            raise self.error(f"was not ready in {timeout_s:g} s ({self._why_not_ready})")
        self._serving = True
        if self._status is not None:
            raise self.error(f"{describe_exit(self._status)} at start")

    def poll(self, condition: Callable[[], object], timeout_s: float, interval_s: float = INTERVAL_S) -> bool:
        """Wait until the condition holds or the process has ended. Return False on a timeout."""
        return poll(lambda: not self.is_running or bool(condition()), timeout_s, interval_s)

    def wait_healthy_again(self, timeout_s: float) -> None:
        if not poll(self._is_healthy, timeout_s):
            raise self.error(f"was not ready again in {timeout_s:g} s ({self._why_not_ready})")

    def stop(self, gracefully: bool = False) -> None:
        """Kill the process. With `gracefully`, first send SIGTERM and let it end, as a kubelet does."""
        self._serving = False
        if self.process and gracefully:
            self.process.terminate()
            self._monitor.join(GRACE_S)
        if self.process:
            self.process.close()
            self._monitor.join()
            self.process = None

    def error(self, what: str) -> SetupError:
        return SetupError(f"{self.name} {what}. Its log says:\n{error_lines(self.log_since_start())}")

    def _is_healthy(self) -> bool:
        try:
            self.read(self._health_path)
            return True
        except Unreachable:
            self._why_not_ready = "it does not answer on its port"
        except ApiError as error:
            failing = [line for line in error.message.splitlines() if line.startswith("[-]")]
            self._why_not_ready = "; ".join(failing) or str(error)
            if error.status == HTTPStatus.NOT_FOUND:
                # The scheduler has /readyz only from 1.31.
                self._health_path = "/healthz"
        return False

    def _watch_exit(self, process: Process) -> None:
        self._status = process.wait()
        if self._serving:
            quoted = error_lines(self.log_since_start())
            self._on_crash(self.name, f"{describe_exit(self._status)}.\nIts log says:\n{quoted}")
