"""Runs a control plane whose programs the suite starts and stops. It is leased to one case at a time."""

import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from conformance.api.client import Client
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of, second
from conformance.base.errors import CannotRun, SetupError
from conformance.binaries.programs import Program
from conformance.configuration.restrictions import described
from conformance.history.invariants import Violation
from conformance.providers import other_scheduler
from conformance.providers.cluster import UNKNOWN, Cluster, ClusterFacts, ComponentFacts, Launch
from conformance.providers.component import ComponentProcess, Log, Process
from conformance.providers.inspection import Inspection, panics_and_races
from conformance.providers.launching import completed, verify
from conformance.providers.options import HOSTPATH, SCRIPTED
from conformance.providers.spec import ClusterSpec

AUDIT_LOG = "audit.log"
# The scheduler that runs between cases elects no leader, or the next would wait for its Lease to expire.
BETWEEN_WORLDS = Launch(scheduler={"leaderElection": {"leaderElect": False}})


class StartFailed(SetupError):
    def __init__(self, message: str, logs: dict[str, str]) -> None:
        super().__init__(message)
        self.logs = logs


class ControlPlane(Cluster, Inspection):
    def __init__(self, spec: ClusterSpec, folder: Path, connect: Callable[[str], Client]) -> None:
        self.spec = spec
        self._start_timeout_s = spec.options.timeouts.start_s
        names = (ETCD, API_SERVER, *map(second, spec.replicated), CONTROLLER_MANAGER, SCHEDULER)
        self._components = {
            name: ComponentProcess(name, connect(name), Log(folder / f"{name}.log"), self._crashed)
            for name in names
        }
        self._audit_log = Log(folder / AUDIT_LOG)
        self._logs = [self._audit_log, *(each.log for each in self._components.values())]
        self._on_crash: Callable[[str, str], None] | None = None
        self._reported: dict[str, ComponentFacts] = {}
        self.known: dict[tuple[str, ...], ClusterFacts] = {}
        """The versions and gates that were read for earlier cases, by the `ClusterKeys` of their specs."""
        self._created_at = time.monotonic()
        self._startup_s: float | None = None
        self._disturbed = False
        self.lasting = {}

    @abstractmethod
    def begin_lease(self, spec: ClusterSpec, identifier: str, known: ClusterFacts | None) -> None:
        """Prepare the cluster for a case. `known` has the facts from an earlier case with equal settings."""

    @abstractmethod
    def end_lease(self, created: Sequence[str]) -> bool:
        """Delete the case's objects, and return whether the cluster can serve another case."""

    @abstractmethod
    def _spawn(self, instance: str, program: Program, launch: Launch) -> Process: ...

    def can_serve(self, spec: ClusterSpec) -> bool:
        return self.is_reusable

    @property
    def is_reusable(self) -> bool:
        return not (self._disturbed or self.spec.is_exclusive) and self._serves

    @property
    def _serves(self) -> bool:
        return self.is_running(ETCD) and self.is_running(API_SERVER)

    @property
    def descriptors(self) -> list[int]:
        processes = (component.process for component in self._components.values())
        return [each for process in processes if process for each in process.descriptors]

    def close(self) -> None:
        for component in reversed(self._components.values()):
            component.stop()
            component.client.close()
        self.client.close()

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        self._on_crash = callback

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        self._start_together({component: launch})
        return self._reported[component]

    def _start_together(self, launches: Mapping[str, Launch]) -> None:
        """Start components in parallel. If several fail, raise the error of the first."""
        launched = {self._instance(name): self._launch(name, launch) for name, launch in launches.items()}
        for instance, (program, launch) in launched.items():
            try:
                self._reported[instance.name] = self._wait_started(instance, program, launch)
            except BaseException:
                instance.stop()
                raise
            if instance.name == ETCD:
                for api_server in self._serving_api_servers():
                    self._components[api_server].wait_healthy_again(self._start_timeout_s)

    def _launch(self, component: str, launch: Launch) -> tuple[Program, Launch]:
        self._disturbed |= component != SCHEDULER and replace(launch, controllers=()) != Launch()
        is_other = self._is_other_scheduler(component)
        if is_other and replace(launch, scheduler={}) != Launch():
            raise CannotRun("Restarts the scheduler differently, which --scheduler-command does not allow.")
        program, launch = completed(component, self.spec, launch)
        instance = self._instance(component)
        if is_other:
            kubeconfig, log = self.admin_kubeconfig(), instance.log.path
            instance.launch(lambda: other_scheduler.spawn(self.spec, launch, kubeconfig, log))
        else:
            instance.launch(lambda: self._spawn(component, program, launch))
        return program, launch

    def _wait_started(self, instance: ComponentProcess, program: Program, launch: Launch) -> ComponentFacts:
        if self._is_other_scheduler(instance.name):
            # --scheduler-command has no health check. It lists pods when it is ready, so it misses none.
            instance.wait_started(self._start_timeout_s, logged="")
            if launch.scheduler == BETWEEN_WORLDS.scheduler:
                has_nodes = self.infrastructure.workers is not None
                other_scheduler.check_binds(self.client, instance, self.spec, has_nodes)
            return ComponentFacts(UNKNOWN, {})
        instance.wait_started(self._start_timeout_s)
        facts = ComponentFacts.from_metrics(instance.name, instance.read("/metrics"))
        verify(instance.name, facts, program, launch)
        return facts

    def _is_other_scheduler(self, component: str) -> bool:
        return component == SCHEDULER and bool(self.spec.options.scheduler_command)

    def stop(self, component: str, gracefully: bool = False) -> None:
        # Their clients then back off for many seconds, so the next case must not reuse them as they are.
        self._disturbed |= component in (ETCD, API_SERVER)
        self._instance(component).stop(gracefully)

    def is_running(self, component: str) -> bool:
        return self._instance(component).is_running

    def logs(self) -> dict[str, str]:
        return {log.path.name: log.since_lease() for log in self._logs}

    def detected(self) -> list[Violation]:
        components = self._components.values()
        return [found for each in components for found in panics_and_races(each.name, each.log.since_lease())]

    def inspect(self) -> Inspection:
        return self

    def _begin(self, spec: ClusterSpec) -> dict[str, Launch]:
        """Check the running components against the spec, and return those to start, except schedulers."""
        self.spec = spec
        for log in self._logs:
            if spec.relays_questions:
                # A search would otherwise write a gigabyte in ten minutes.
                log.clear()
            log.lease_offset = log.size
        # Each case starts its own scheduler, since nothing could show that an old one has forgotten the
        # cached and queued pods of the last case.
        needed = [name for name in self._components if program_of(name) != SCHEDULER]
        for name in filter(self.is_running, needed):
            verify(name, self._reported[name], *completed(name, spec, Launch()))
        return {name: Launch() for name in needed if not self.is_running(name)}

    def _facts(self, identifier: str, others: Mapping[str, str]) -> ClusterFacts:
        """Describe the cluster for report.json."""
        self._startup_s = self._startup_s or round(time.monotonic() - self._created_at, 2)
        options, is_real = self.spec.options, self.infrastructure.driver is not None
        parts = {
            "nodes": not self.spec.has_real_nodes,
            "size of the nodes' machine": self.spec.has_real_nodes,
            "load balancer": API_SERVER in self.spec.replicated,
            "provisioner": not is_real,
            "relay on the driver's socket": is_real,
            "attacher": self.spec.attaches and not self.spec.has_real_attacher,
            "extender": self.spec.has_extender,
            "relay to the API server": self.spec.has_relay(SCHEDULER),
        }
        simulated = [part for part, is_faked in parts.items() if is_faked]
        storage = SCRIPTED
        if driver := self.spec.driver:
            storage = HOSTPATH if driver.is_hostpath else f"driver {driver.name}"
        if command := options.scheduler_command:
            others = {**others, f"{Path(command[0]).name}, in place of {SCHEDULER}": UNKNOWN}
        reported, settings = dict(self._reported), described(options.configuration, self.spec.restrictions)
        return ClusterFacts(
            identifier, options.provider, storage, reported, simulated, self._startup_s, others, settings
        )

    def _serving_api_servers(self) -> list[str]:
        serving = (name for name, each in self._components.items() if each.is_serving)
        return [name for name in serving if program_of(name) == API_SERVER]

    def _crashed(self, component: str, detail: str) -> None:
        self._disturbed = True
        if callback := self._on_crash:
            callback(component, detail)
