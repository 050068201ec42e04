"""Runs a real CSI driver and its sidecars as processes, for each node that needs them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from conformance.base.children import RunningProgram, Scratch, describe_exit
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.base.polling import poll
from conformance.binaries.folder import CsiPrograms
from conformance.binaries.programs import clean_environment
from conformance.relay import sidecars
from conformance.relay.csi import Proxy, Relay
from conformance.relay.disks import DiskRelay
from conformance.relay.driver_file import CsiDriver

_STATE = "state"


class CsiProcesses:
    def __init__(self, driver: CsiDriver, programs: CsiPrograms, kubeconfig: Path, timeout_s: float) -> None:
        self.description, self._programs = driver, programs
        self._kubeconfig, self._timeout_s = kubeconfig, timeout_s
        self._running = ExitStack()
        self._relays: dict[tuple[str, str], Relay] = {}
        self._logs: list[Path] = []
        self.groups: dict[str, list[int]] = {}
        """The process groups of each program."""

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> Relay:
        """Return the proxy between a node's provisioner and CSI driver, and start them on first use."""
        driver, name = self.description, self.description.name_for(publishes)
        if (name, node) in self._relays:
            return self._relays[name, node]
        folder = self._running.enter_context(Scratch()).path
        relay = self._running.enter_context(closing(Relay(driver, folder, self._timeout_s)))
        state = folder / _STATE
        start = partial(self._start, relay, f"{name.partition('.')[0]}.{node}", on_trouble)
        filled = partial(driver.filled, name=name, node=node, sockets=relay.sockets, state=str(state))
        own = {"TMPDIR": str(state)} | {key: filled(value) for key, value in driver.environment.items()}
        plugin = start(driver.command[0], list(map(filled, driver.command[1:])), own)
        self._wait_listening(plugin, relay, node)
        _check_identity(driver, name, node, relay)
        self._running.callback(_delete_volumes, relay, plugin)
        arguments = sidecars.provisioner_arguments(relay.sockets, publishes, bool(driver.pools))
        start(sidecars.PROVISIONER, arguments, {"NODE_NAME": node, "NAMESPACE": sidecars.CAPACITY_NAMESPACE})
        self._relays[name, node] = relay
        return relay

    def disks(self, name: str, node: str, limit: int | None, on_trouble: Callable[[str], None]) -> DiskRelay:
        folder = self._running.enter_context(Scratch()).path
        relay = self._running.enter_context(closing(DiskRelay(node, folder, self._timeout_s)))
        arguments = sidecars.attaching_plugin_arguments(
            name, node, limit, relay.sockets, str(folder / _STATE)
        )
        plugin = self._start(relay, f"{name}.{node}", on_trouble, sidecars.HOSTPATH_PLUGIN, arguments, {})
        self._wait_listening(plugin, relay, node)
        return relay

    def start_attacher(self, relay: DiskRelay, on_trouble: Callable[[str], None]) -> None:
        arguments = [*sidecars.attacher_arguments(relay.sockets), f"--kubeconfig={self._kubeconfig}"]
        self._start(relay, relay.plugin_info()[0], on_trouble, sidecars.ATTACHER, arguments, {})

    def _start(
        self,
        relay: Proxy,
        instance: str,
        on_trouble: Callable[[str], None],
        program: str,
        arguments: Sequence[str],
        variables: Mapping[str, str],
    ) -> RunningProgram:
        path, state = self._programs.paths[program], relay.folder / _STATE
        log = relay.folder / f"{path.name}.{instance}.log"

        def on_exit(status: int) -> None:
            quoted = error_lines(log.read_text(errors="replace"))
            on_trouble(f"{path.name} for {instance} {describe_exit(status)}. Its log says:\n{quoted}")

        state.mkdir(exist_ok=True)
        # A driver that is a client of Kubernetes must find this cluster and no other.
        environment = {**clean_environment(), "KUBECONFIG": str(self._kubeconfig), **variables}
        running = RunningProgram([str(path), *arguments], log, environment, on_exit, state)
        self._running.callback(running.stop)
        self._logs.append(log)
        self.groups.setdefault(path.name, []).append(running.group)
        return running

    def _wait_listening(self, plugin: RunningProgram, relay: Proxy, node: str) -> None:
        socket = relay.folder / sidecars.DRIVER_SOCKET
        poll(lambda: plugin.status is not None or socket.exists(), self._timeout_s)
        if not socket.exists():
            what = "did not listen at {socket}" if plugin.status is None else describe_exit(plugin.status)
            raise SetupError(f"The CSI driver on {node} {what}. Its log says:\n{error_lines(plugin.output)}")

    def logs(self) -> dict[str, str]:
        return {log.name: log.read_text(errors="replace") for log in self._logs}

    def stop(self) -> None:
        self._relays.clear()
        self._logs.clear()
        self.groups.clear()
        self._running.close()


def _check_identity(driver: CsiDriver, name: str, node: str, relay: Relay) -> None:
    """Check the driver's name and topology. If either is wrong no PVC binds, as if Kubernetes had a bug."""
    if (reported := relay.plugin_info()[0]) != name:
        raise SetupError(
            f"The CSI driver calls itself {reported}, not {name}. Correct the name in {driver.file}."
        )
    wanted = {driver.topology_key: node} if driver.topology_key else {}
    if (topology := relay.topology()) != wanted:
        raise SetupError(
            f"The CSI driver on {node} reports the topology {topology}, not {wanted}. In {driver.file}, name "
            "the driver's one key in topology_key, and pass {node} in its command or environment."
        )


def _delete_volumes(relay: Relay, driver: RunningProgram) -> None:
    """Have the driver delete its volumes, since it may keep them outside its temporary folder."""
    if driver.status is None:
        with suppress(SetupError):
            relay.delete_volumes()
