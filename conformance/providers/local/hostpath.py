"""The real driver and provisioner as plain processes: a pair for each node that a world uses them on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.base.children import RunningProgram, Scratch, describe_exit
from conformance.base.logs import error_lines
from conformance.binaries.csi import CsiPrograms
from conformance.binaries.programs import clean_environment
from conformance.relay import hostpath as csi

if TYPE_CHECKING:
    from conformance.relay.csi import Relay


class HostPathProcesses:
    def __init__(self, programs: CsiPrograms, kubeconfig: Path, timeout_s: float) -> None:
        self._programs = programs
        self._kubeconfig = kubeconfig
        self._timeout_s = timeout_s
        self._running = ExitStack()
        self._relays: dict[tuple[str, str], Relay] = {}
        self._logs: list[Path] = []
        self.groups: dict[str, list[int]] = {}
        """The process groups of each program."""

    def relay(self, driver: str, node: str, on_trouble: Callable[[str], None]) -> "Relay":
        from conformance.relay.csi import Relay

        if (driver, node) not in self._relays:
            folder = self._running.enter_context(Scratch()).path
            relay = self._running.enter_context(closing(Relay(folder, self._timeout_s)))
            self._relays[driver, node] = relay
            commands = {
                csi.DRIVER: csi.driver_arguments(driver, node, relay.sockets, str(folder / "state")),
                csi.PROVISIONER: csi.provisioner_arguments(driver, relay.sockets),
            }
            settings = {
                "KUBECONFIG": str(self._kubeconfig),
                "NODE_NAME": node,
                "NAMESPACE": csi.CAPACITY_NAMESPACE,
            }
            for name, arguments in commands.items():
                log = folder / f"{name}.{driver.partition('.')[0]}.{node}.log"
                self._start(name, arguments, settings, log, on_trouble)
        return self._relays[driver, node]

    def logs(self) -> dict[str, str]:
        return {log.name: log.read_text(errors="replace") for log in self._logs}

    def stop(self) -> None:
        self._relays.clear()
        self._logs.clear()
        self.groups.clear()
        self._running.close()

    def _start(
        self,
        name: str,
        arguments: Sequence[str],
        settings: Mapping[str, str],
        log: Path,
        on_trouble: Callable[[str], None],
    ) -> None:
        def on_exit(status: int) -> None:
            quoted = error_lines(log.read_text(errors="replace"))
            on_trouble(f"{name} on {settings['NODE_NAME']} {describe_exit(status)}. Its log says:\n{quoted}")

        argv = [str(self._programs.paths[name]), *arguments]
        program = RunningProgram(argv, log, {**clean_environment(), **settings}, on_exit)
        self._running.callback(program.stop)
        self._logs.append(log)
        self.groups.setdefault(name, []).append(program.group)
