"""Runs a control plane as child processes on loopback, and deletes each case's objects before the next.

The programs use TLS and client certificates that are made for this cluster, and the scheduler and the
controllers have only the release's own RBAC roles. The user's default kubeconfig is never read or written.
clusters/control-plane.yaml and clusters/local.yaml list every departure from Kubernetes' defaults.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Kind
from conformance.base.children import Child, Scratch
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, second
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.gates import gates_of
from conformance.base.usage import Usage, of_groups
from conformance.base.versions import Version
from conformance.binaries.programs import Program, clean_environment
from conformance.history.invariants import Violation
from conformance.providers.cluster import ClusterFacts, ComponentFacts, Infrastructure, Launch
from conformance.providers.component import ComponentProcess, Process
from conformance.providers.launching import environment
from conformance.providers.local.debugger import Debugger
from conformance.providers.local.wiping import Wiper
from conformance.providers.local.wiring import Wiring, controllers
from conformance.providers.plane import BETWEEN_WORLDS, ControlPlane
from conformance.providers.spec import ClusterSpec
from conformance.relay.api import ApiRelay

# A group's members start in parallel. The last group would back off for 1 s if the API server were not ready.
_START_ORDER = ((ETCD, API_SERVER), (second(API_SERVER),), (CONTROLLER_MANAGER, SCHEDULER))
_SAVED = "etcd-saved"


class LocalCluster(ControlPlane):
    def __init__(self, spec: ClusterSpec, wiring: Wiring | None = None) -> None:
        self._scratch = Scratch()
        wiring = self._wiring = wiring or Wiring(
            self._scratch.path, spec.replicated, self._serving_api_servers
        )
        super().__init__(spec, wiring.folder, wiring.client)
        self.client = wiring.client(wiring.front)
        self._csi = None
        if spec.driver and spec.csi:
            # gRPC takes a time to load that only runs with a real driver should pay.
            from conformance.providers.local.csi_processes import CsiProcesses

            kubeconfig = wiring.kubeconfig(wiring.credentials.admin)
            self._csi = CsiProcesses(spec.driver, spec.csi, kubeconfig, self._start_timeout_s)
        self.infrastructure = Infrastructure(driver=self._csi)
        self._groups: dict[str, int] = {}
        self._manager_set_up: tuple[object, ...] = ()
        self._is_wiped = False
        self._schedulers: dict[str, ComponentFacts] = {}
        """The version and gates that the scheduler has reported, by its settings."""

    def begin_lease(self, spec: ClusterSpec, identifier: str, known: ClusterFacts | None) -> None:
        self._start_for(spec)
        self.facts = known or self._facts(identifier, self._other_versions())

    def _other_versions(self) -> dict[str, str]:
        return dict(self.spec.csi.versions) if self.spec.csi else {}

    def _start_for(self, spec: ClusterSpec) -> None:
        if self._manager_set_up != _manager_set_up(spec, Launch()):
            self.stop(CONTROLLER_MANAGER)
        self._is_wiped = False
        set_up = _scheduler_set_up(spec)
        keeps_scheduler = spec.relays_questions and set_up == _scheduler_set_up(self.spec)
        if not keeps_scheduler:
            self.stop(SCHEDULER)
        # For a configuration not seen before, start a scheduler only to read its version and gates.
        missing = self._begin(spec) | ({} if set_up in self._schedulers else {SCHEDULER: BETWEEN_WORLDS})
        for step in _START_ORDER:
            self._start_together({name: missing[name] for name in step if name in missing})
        if SCHEDULER in missing:
            self.stop(SCHEDULER)
        self._reported[SCHEDULER] = self._schedulers.setdefault(set_up, self._reported[SCHEDULER])

    def end_lease(self, created: Sequence[str]) -> bool:
        self._on_crash = None
        if not self.spec.relays_questions:
            self.stop(SCHEDULER)
        return self.is_reusable and (self._is_wiped or self._empty(created))

    def check_scheduler(self, created: Sequence[str], timeout_s: float) -> list[Violation]:
        is_readable = self.is_running(SCHEDULER) and self._serves and not self.spec.options.scheduler_command
        if not is_readable or self.spec.is_under_load:
            return []
        debugger = Debugger(self._components[SCHEDULER], self._groups[SCHEDULER])
        if not debugger.pid:
            return []
        name = self.spec.options.configuration.scheduler_name
        if found := debugger.mismatches(self.client, name, timeout_s):
            return found
        # Pending pods are deleted first, or the scheduler would bind them as the other pods go.
        waiting = [each for each in self.client.items(kinds.POD) if not objects.bound_node(each)]
        self._is_wiped = self._empty([*created, *map(kinds.POD.path_of, waiting)])
        if not self._is_wiped:
            return []
        release = Version.parse(self._reported[SCHEDULER].version)
        return debugger.pods_left(timeout_s) or debugger.gauges_left(release, timeout_s)

    def save(self) -> None:
        """Stop every component, and keep a copy of etcd's data for `restore`."""
        self._copy_data(self._wiring.etcd_data, self._scratch.path / _SAVED)

    def restore(self, api_server: Launch) -> None:
        """Stop every component, and start etcd and the API server on the data that `save` kept."""
        self._copy_data(self._scratch.path / _SAVED, self._wiring.etcd_data)
        self._start_together({ETCD: Launch(), API_SERVER: api_server})

    def _copy_data(self, source: Path, target: Path) -> None:
        for name in reversed(self._components):
            self.stop(name)
        shutil.rmtree(target, ignore_errors=True)
        try:
            shutil.copytree(source, target)
        except OSError:
            raise SetupError(f"etcd's data cannot be copied to {target}. Free some disk space.") from None

    def relay(self, component: str) -> ApiRelay:
        return self._wiring.relay(component)

    def _empty(self, created: Sequence[str]) -> bool:
        """Delete the objects at these API paths and their dependents. Return whether all are gone."""
        self._stop_storage()
        passing = [path for path in created if path.rpartition("/")[2] not in self.lasting.values()]
        return Wiper(self.client, self.spec).wipe(passing)

    def _stop_storage(self) -> None:
        """Before a cleanup, stop the CSI driver. If volumes were attached, stop the controller manager."""
        if self._csi:
            self._csi.stop()
        # The attach/detach controller would list this case's volumes on the next case's nodes.
        is_stock = self.spec.has_stock_controllers
        if self.spec.attaches or (is_stock and self.is_reusable and self.client.items(kinds.ATTACHMENT)):
            self.stop(CONTROLLER_MANAGER)

    def close(self) -> None:
        if self._csi:
            self._csi.stop()
        super().close()
        self._wiring.close()
        self._scratch.close()

    def stop(self, component: str, gracefully: bool = False) -> None:
        super().stop(component, gracefully)
        self._wiring.drop(component)

    def idle_controllers(self, kind: Kind) -> Sequence[str]:
        needed = cluster_data("local")["controllers"]["by_kind"].get(kind.name, ())
        is_stock = self.spec.has_stock_controllers
        return [each for each in needed if not (is_stock or each in controllers(self.spec))]

    def admin_kubeconfig(self) -> Path:
        wiring = self._wiring
        return wiring.kubeconfig(wiring.credentials.admin, wiring.url(self._serving_api_servers()[0]))

    def logs(self) -> dict[str, str]:
        return super().logs() | (self._csi.logs() if self._csi else {})

    def usage(self) -> dict[str, Usage]:
        groups = {name: [group] for name, group in self._groups.items() if self.is_running(name)}
        groups |= self._csi.groups if self._csi else {}
        return {name: of_groups(own) for name, own in groups.items()}

    def _wait_started(self, instance: ComponentProcess, program: Program, launch: Launch) -> ComponentFacts:
        facts = super()._wait_started(instance, program, launch)
        settings = self.spec.options.configuration
        runs_all = self.spec.has_stock_controllers and not self.spec.overruled_by
        if instance.name == CONTROLLER_MANAGER and runs_all and settings.runs("serviceaccount"):
            # The manager is healthy before its controllers run. Once they do, a deleted account comes back.
            account = kinds.SERVICE_ACCOUNT.path("kube-public", "default")
            self.client.delete(account)
            instance.poll(lambda: self.client.get(account), self._start_timeout_s, interval_s=0.1)
            if not self.client.get(account):
                raise instance.error("did not start its controllers")
        return facts

    def _spawn(self, instance: str, program: Program, launch: Launch) -> Process:
        arguments = self._wiring.arguments(instance, self.spec, launch)
        if instance == CONTROLLER_MANAGER:
            self._manager_set_up = _manager_set_up(self.spec, launch)
        variables = self._variables(instance, program) | clean_environment()
        with self._components[instance].log.path.open("ab") as log:
            child = Child([str(program.path), *arguments], log, variables, self._scratch.path)
        self._groups[instance] = child.group
        return child

    def _variables(self, instance: str, program: Program) -> dict[str, str]:
        return _tuning(program.name, self.spec) | environment(instance, self.spec)


def _manager_set_up(spec: ClusterSpec, launch: Launch) -> tuple[object, ...]:
    """Return the controller manager's settings. If they differ from its last start, it must restart."""
    return (*controllers(spec), *launch.controllers, *spec.controller_manager, spec.is_relayed)


def _scheduler_set_up(spec: ClusterSpec) -> str:
    return repr([spec.programs[SCHEDULER].path, gates_of(SCHEDULER, spec.gates), spec.scheduler])


def _tuning(program: str, spec: ClusterSpec) -> dict[str, str]:
    data = cluster_data("load" if spec.is_under_load else "local")
    variables = cluster_data("load")["environment"] if spec.takes_questions else data["environment"]
    half = {"GOMAXPROCS": str(max((os.cpu_count() or 1) // 2, 1))}
    overruling = spec.overruling.get("environment", {}).get(program, {})
    return {**variables, **(half if program in data["sharing_cores"] else {}), **overruling}
