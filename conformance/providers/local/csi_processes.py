"""A real driver and its provisioner as plain processes: a pair for each node that a world uses them on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.base.children import RunningProgram, Scratch, describe_exit
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.base.polling import poll
from conformance.binaries.csi import CsiPrograms
from conformance.binaries.programs import clean_environment
from conformance.relay import sidecars

if TYPE_CHECKING:
    from conformance.relay.csi import Relay
    from conformance.relay.driver_file import CsiDriver

OnTrouble = Callable[[str], None]


class CsiProcesses:
    def __init__(
        self, driver: "CsiDriver", programs: CsiPrograms, kubeconfig: Path, timeout_s: float
    ) -> None:
        self.description = driver
        self._programs = programs
        self._kubeconfig = kubeconfig
        self._timeout_s = timeout_s
        self._running = ExitStack()
        self._relays: dict[tuple[str, str], Relay] = {}
        self._logs: list[Path] = []
        self.groups: dict[str, list[int]] = {}
        """The process groups of each program."""

    def relay(self, node: str, publishes: bool, on_trouble: OnTrouble) -> "Relay":
        from conformance.relay.csi import Relay

        name = self.description.name_for(publishes)
        if (name, node) not in self._relays:
            folder = self._running.enter_context(Scratch()).path
            relay = self._running.enter_context(closing(Relay(self.description, folder, self._timeout_s)))
            start = partial(self._start, name, node, folder, on_trouble)
            self._start_driver(name, node, folder, relay, start)
            arguments = sidecars.provisioner_arguments(relay.sockets, publishes, bool(self.description.pools))
            own = {
                "KUBECONFIG": str(self._kubeconfig),
                "NODE_NAME": node,
                "NAMESPACE": sidecars.CAPACITY_NAMESPACE,
            }
            start(sidecars.PROVISIONER, arguments, own)
            self._relays[name, node] = relay
        return self._relays[name, node]

    def logs(self) -> dict[str, str]:
        return {log.name: log.read_text(errors="replace") for log in self._logs}

    def stop(self) -> None:
        self._relays.clear()
        self._logs.clear()
        self.groups.clear()
        self._running.close()

    def _start_driver(
        self, name: str, node: str, folder: Path, relay: "Relay", start: Callable[..., RunningProgram]
    ) -> None:
        driver, state = self.description, folder / "state"
        state.mkdir()
        filled = partial(driver.filled, name=name, node=node, sockets=relay.sockets, state=str(state))
        # A driver that is a client of Kubernetes must find this cluster and no other.
        own = {"KUBECONFIG": str(self._kubeconfig), "TMPDIR": str(state)}
        own |= {key: filled(value) for key, value in driver.environment.items()}
        program = start(driver.command[0], list(map(filled, driver.command[1:])), own)
        socket = folder / sidecars.DRIVER_SOCKET
        poll(lambda: program.status is not None or socket.exists(), self._timeout_s)
        if not socket.exists():
            what = "did not listen at {socket}" if program.status is None else describe_exit(program.status)
            raise SetupError(f"The CSI driver on {node} {what}. Its log says:\n{error_lines(program.output)}")
        _check_identity(driver, name, node, relay)
        self._running.callback(_delete_volumes, relay, program)

    def _start(
        self,
        driver: str,
        node: str,
        folder: Path,
        on_trouble: OnTrouble,
        program: str,
        arguments: Sequence[str],
        environment: Mapping[str, str],
    ) -> RunningProgram:
        path = self._programs.paths[program]
        log = folder / f"{path.name}.{driver.partition('.')[0]}.{node}.log"

        def on_exit(status: int) -> None:
            quoted = error_lines(log.read_text(errors="replace"))
            on_trouble(f"{path.name} on {node} {describe_exit(status)}. Its log says:\n{quoted}")

        argv, variables = [str(path), *arguments], {**clean_environment(), **environment}
        running = RunningProgram(argv, log, variables, on_exit, folder / "state")
        self._running.callback(running.stop)
        self._logs.append(log)
        self.groups.setdefault(path.name, []).append(running.group)
        return running


def _check_identity(driver: "CsiDriver", name: str, node: str, relay: "Relay") -> None:
    """With another name or topology, no claim would ever be bound, and Kubernetes would get the blame."""
    if (reported := relay.plugin_info()[0]) != name:
        raise SetupError(
            f"The CSI driver calls itself {reported}, not {name}. Mend the name in {driver.file}."
        )
    wanted = {driver.topology_key: node} if driver.topology_key else {}
    if (topology := relay.topology()) != wanted:
        raise SetupError(
            f"The CSI driver on {node} reports the topology {topology}, not {wanted}. In {driver.file}, name "
            "its one key in topology_key, and tell the driver its {node}."
        )


def _delete_volumes(relay: "Relay", driver: RunningProgram) -> None:
    """They may lie elsewhere than in its folder."""
    if driver.status is None:
        with suppress(SetupError):
            relay.delete_volumes()
