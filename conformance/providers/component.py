"""One control-plane program: starting it, knowing that it serves, and noticing that it died."""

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
from conformance.base.polling import poll
from conformance.providers.cluster import ComponentFacts
from conformance.providers.readback import facts_from_metrics

_HEALTH_PATHS = {ETCD: "/health", API_SERVER: "/readyz", SCHEDULER: "/readyz"}


class Process(Protocol):
    @property
    def descriptors(self) -> list[int]:
        """It is killed once nobody holds these descriptors."""

    def wait(self) -> int: ...

    def close(self) -> None:
        """Kill it."""


def read_from(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read().decode(errors="replace")


class ComponentProcess:
    def __init__(self, name: str, client: Client, log: Path, on_crash: Callable[[str, str], None]) -> None:
        self.name = name
        self.client = client
        self.log = log
        self._on_crash = on_crash
        self._child: Process | None = None
        self._status: int | None = None
        self._serving = False
        self._log_start = 0
        self._health_path = _HEALTH_PATHS.get(program_of(name), "/healthz")
        self._why_not_ready = ""
        log.touch()

    @property
    def is_running(self) -> bool:
        return self._child is not None and self._status is None

    @property
    def is_serving(self) -> bool:
        return self._serving and self.is_running

    @property
    def descriptors(self) -> list[int]:
        return self._child.descriptors if self._child else []

    def log_since_start(self) -> str:
        return read_from(self.log, self._log_start)

    def launch(self, spawn: Callable[[], Process]) -> None:
        """`spawn` has the program append to the log."""
        self.stop()
        self._status = None
        self._log_start = self.log.stat().st_size
        self._child = spawn()
        self._monitor = threading.Thread(target=self._watch_exit, args=[self._child], daemon=True)
        self._monitor.start()

    def wait_started(self, timeout_s: float) -> ComponentFacts:
        self._wait(self._is_ready, timeout_s)
        try:
            return facts_from_metrics(self.name, self.client.read("GET", "/metrics").decode())
        except BaseException:
            self.stop()
            raise

    def wait_logged(self, line: str, timeout_s: float) -> None:
        """For a program that opens no port."""
        self._why_not_ready = f"it has not logged {line}"
        self._wait(lambda: line in self.log_since_start(), timeout_s)

    def _wait(self, is_ready: Callable[[], bool], timeout_s: float) -> None:
        try:
            ready = poll(lambda: self._status is not None or is_ready(), timeout_s)
            if not ready:
                raise self._start_error(f"was not ready in {timeout_s:g} s ({self._why_not_ready})")
            self._serving = True
            if self._status is not None:
                raise self._start_error(f"{describe_exit(self._status)} at start")
        except BaseException:
            self.stop()
            raise

    def wait_ready(self, timeout_s: float) -> None:
        if not poll(self._is_ready, timeout_s):
            raise self._start_error(f"was not ready again in {timeout_s:g} s ({self._why_not_ready})")

    def stop(self) -> None:
        """Kill it. Nothing here is worth a graceful shutdown, and a crash is the harder case."""
        self._serving = False
        if self._child:
            self._child.close()
            self._monitor.join()
            self._child = None

    def _start_error(self, what: str) -> SetupError:
        return SetupError(f"{self.name} {what}. Its log says:\n{error_lines(self.log_since_start())}")

    def _is_ready(self) -> bool:
        try:
            self.client.read("GET", self._health_path)
        except Unreachable:
            self._why_not_ready = "it does not answer on its port"
        except ApiError as error:
            failing = [line for line in error.message.splitlines() if line.startswith("[-]")]
            self._why_not_ready = "; ".join(failing) or str(error)
            if error.status == HTTPStatus.NOT_FOUND:
                # The scheduler has /readyz only from 1.31.
                self._health_path = "/healthz"
        else:
            return True
        return False

    def _watch_exit(self, child: Process) -> None:
        self._status = child.wait()
        if self._serving:
            quoted = error_lines(self.log_since_start())
            self._on_crash(self.name, f"{describe_exit(self._status)}.\nIts log says:\n{quoted}")
