"""A control plane whose programs the suite starts and stops, and that serves one world after another."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import orjson

from conformance.api.client import Client
from conformance.api.kinds import Kind
from conformance.base.children import Scratch
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of, second
from conformance.base.errors import CannotRun, SetupError
from conformance.base.usage import Usage
from conformance.binaries.programs import Program
from conformance.configuration.description import described
from conformance.history.invariants import Violation
from conformance.providers import detectors, other_scheduler
from conformance.providers.abilities import Ability, require
from conformance.providers.cluster import (
    UNKNOWN,
    ClusterFacts,
    ComponentFacts,
    Infrastructure,
    Inspection,
    Launch,
    SchedulerWrite,
)
from conformance.providers.component import ComponentProcess, Process, read_from
from conformance.providers.launching import completed
from conformance.providers.readback import longest_backoff_s, queued_pods, verify
from conformance.providers.spec import ClusterSpec
from conformance.relay.api import ApiRelay

AUDIT_LOG = "audit.log"
# As a leader it would leave a lease for the next one to wait out.
BETWEEN_WORLDS = Launch(scheduler={"leaderElection": {"leaderElect": False}})

_BOUND_POD = re.compile(r'"Add event for scheduled pod".*? pod="[^/"]*/([^"]+)"')
_PENDING_POD = re.compile(r'"Add event for unscheduled pod".*? pod="[^/"]*/([^"]+)"')
_ATTEMPT = re.compile(r'"Attempting to schedule pod".*? pod="[^/"]*/([^"]+)"')
_SCORE = re.compile(r'final score for pod".*? pod="[^/"]*/([^"]+)" node="([^"]+)" score=(-?\d+)')


class StartFailed(SetupError):
    def __init__(self, message: str, logs: dict[str, str]) -> None:
        super().__init__(message)
        self.logs = logs


class ControlPlane(ABC):
    client: Client
    infrastructure: Infrastructure
    facts: ClusterFacts

    def __init__(self, spec: ClusterSpec, folder: Path) -> None:
        self._start_timeout_s = spec.options.timeouts.start_s
        names = (ETCD, API_SERVER, *map(second, spec.replicated), CONTROLLER_MANAGER, SCHEDULER)
        self._components = {
            name: ComponentProcess(name, self._client(name), folder / f"{name}.log", self._crashed)
            for name in names
        }
        self._audit_log = folder / AUDIT_LOG
        self._audit_log.touch()
        self._log_offsets = dict.fromkeys(
            [self._audit_log, *(each.log for each in self._components.values())], 0
        )
        self._on_crash: Callable[[str, str], None] | None = None
        self.spec = spec
        self._reported: dict[str, ComponentFacts] = {}
        self._born_at = time.monotonic()
        self._startup_s: float | None = None
        self._disturbed = False
        self._other_schedulers_files = Scratch() if spec.options.scheduler_command else None

    @abstractmethod
    def begin_lease(self, spec: ClusterSpec, identifier: str, known: ClusterFacts | None) -> None:
        """Get ready for a world. `known` is what an earlier lease with the same spec found."""

    @abstractmethod
    def end_lease(self, created: Sequence[str]) -> bool:
        """Remove what the world has made, and return whether the cluster can serve another."""

    @abstractmethod
    def admin_kubeconfig(self) -> Path: ...

    @abstractmethod
    def _client(self, instance: str) -> Client: ...

    @abstractmethod
    def _spawn(self, instance: str, program: Program, launch: Launch) -> Process: ...

    @property
    def is_reusable(self) -> bool:
        return not (self._disturbed or self.spec.is_exclusive) and self._serves

    @property
    def _serves(self) -> bool:
        return self.is_running(ETCD) and self.is_running(API_SERVER)

    @property
    def descriptors(self) -> list[int]:
        return [each for component in self._components.values() for each in component.descriptors]

    def close(self) -> None:
        for component in reversed(self._components.values()):
            component.stop()
            component.client.close()
        if self._other_schedulers_files:
            self._other_schedulers_files.close()

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        self._on_crash = callback

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        return self._await(component, *self._launch(component, launch))

    def _start_together(self, launches: Mapping[str, Launch]) -> None:
        """If several fail, the error is that of the first."""
        for name, launched in {name: self._launch(name, each) for name, each in launches.items()}.items():
            self._await(name, *launched)

    def _launch(self, component: str, launch: Launch) -> tuple[Program, Launch]:
        self._disturbed |= component != SCHEDULER and replace(launch, controllers=()) != Launch()
        if (
            component == SCHEDULER
            and self._other_schedulers_files
            and replace(launch, scheduler={}) != Launch()
        ):
            raise CannotRun("Changes how the scheduler runs, but --scheduler-command says how that is.")
        program, launch = completed(component, self.spec, launch)
        instance, files = self._instance(component), self._other_schedulers_files
        if component == SCHEDULER and files:
            instance.launch(
                lambda: other_scheduler.spawn(self.spec, launch, self.admin_kubeconfig(), instance.log, files)
            )
        else:
            instance.launch(lambda: self._spawn(component, program, launch))
        return program, launch

    def _await(self, component: str, program: Program, launch: Launch) -> ComponentFacts:
        if component == SCHEDULER and self._other_schedulers_files:
            return self._await_other_scheduler(launch)
        facts = self._instance(component).wait_started(self._start_timeout_s)
        verify(component, facts, program, launch)
        if component == ETCD:
            for api_server in self._serving_api_servers():
                api_server.wait_ready(self._start_timeout_s)
        self._reported[component] = facts
        return facts

    def _await_other_scheduler(self, launch: Launch) -> ComponentFacts:
        """Nothing says when it is ready. It lists the cluster whenever that is, and so misses nothing."""
        scheduler = self._components[SCHEDULER]
        scheduler.wait_logged("", self._start_timeout_s)
        if launch.scheduler == BETWEEN_WORLDS.scheduler:
            other_scheduler.check_binds(self.client, scheduler, self.spec, bool(self.infrastructure.workers))
        self._reported[SCHEDULER] = other_scheduler.FACTS
        return other_scheduler.FACTS

    def stop(self, component: str) -> None:
        # Clients of these two back off for many seconds, which the next scenario would pay for.
        self._disturbed |= component in (ETCD, API_SERVER)
        self._instance(component).stop()

    def is_running(self, component: str) -> bool:
        return self._instance(component).is_running

    def idle_controllers(self, kind: Kind) -> Sequence[str]:
        return ()

    def logs(self) -> dict[str, str]:
        return {path.name: read_from(path, offset) for path, offset in self._log_offsets.items()}

    def detected(self) -> list[Violation]:
        logs = {
            name: read_from(each.log, self._log_offsets[each.log]) for name, each in self._components.items()
        }
        return list(detectors.in_logs(logs))

    def check_scheduler(self, created: Sequence[str], timeout_s: float) -> list[Violation]:
        return []

    def relay(self, component: str) -> ApiRelay:
        raise CannotRun("Injects a fault through a relay, which needs --provider local.")

    def export_logs(self) -> dict[str, str]:
        return {}

    def inspect(self) -> Inspection:
        return self

    def metrics(self, component: str) -> str:
        require([Ability.TRACE_SCHEDULER] * (program_of(component) == SCHEDULER), self.spec.lacks)
        return self._instance(component).client.read("GET", "/metrics").decode()

    def usage(self) -> dict[str, Usage]:
        raise CannotRun("Measures the components' CPU and memory, which needs --provider local.")

    def scheduler_attempts(self, instance: str) -> list[str]:
        return _ATTEMPT.findall(self._scheduler_log(instance))

    def scheduler_bound_pods(self, instance: str) -> list[str]:
        return _BOUND_POD.findall(self._scheduler_log(instance))

    def scheduler_pending_pods(self, instance: str) -> list[str]:
        return _PENDING_POD.findall(self._scheduler_log(instance))

    def scheduler_scores(self, instance: str) -> dict[str, dict[str, int]]:
        scores: dict[str, dict[str, int]] = {}
        for pod, node, score in _SCORE.findall(self._scheduler_log(instance)):
            scores.setdefault(pod, {})[node] = int(score)
        return scores

    def scheduler_queue_length(self) -> int:
        return queued_pods(self.metrics(SCHEDULER))

    def longest_backoff_s(self) -> float:
        if self._other_schedulers_files:
            return self.spec.options.configuration.longest_backoff_s
        return longest_backoff_s(self._components[SCHEDULER].client.read("GET", "/configz").decode())

    def scheduler_writes(self) -> list[SchedulerWrite]:
        require([Ability.TRACE_SCHEDULER], self.spec.lacks)
        *whole_lines, _ = read_from(self._audit_log, self._log_offsets[self._audit_log]).split("\n")
        return [
            SchedulerWrite(
                "/".join(filter(None, map(entry["objectRef"].get, ("resource", "subresource")))),
                entry["objectRef"].get("name", ""),
                entry.get("requestObject", {}),
            )
            for entry in map(orjson.loads, whole_lines)
        ]

    def _scheduler_log(self, instance: str) -> str:
        require([Ability.TRACE_SCHEDULER], self.spec.lacks)
        return self._instance(instance).log_since_start()

    def _begin(self, spec: ClusterSpec) -> dict[str, Launch]:
        """Check what is running against the spec. Return what is missing, in order, the scheduler aside."""
        self.spec = spec
        self._log_offsets = {path: path.stat().st_size for path in self._log_offsets}
        # Each world starts a scheduler of its own, so that nothing it remembers can leak.
        needed = [name for name in self._components if program_of(name) != SCHEDULER]
        for name in filter(self.is_running, needed):
            verify(name, self._reported[name], *completed(name, spec, Launch()))
        return {name: Launch() for name in needed if not self.is_running(name)}

    def _facts(self, identifier: str, faked: Mapping[str, object], others: Mapping[str, str]) -> ClusterFacts:
        """`faked` says of each part whether it is."""
        self._startup_s = self._startup_s or round(time.monotonic() - self._born_at, 2)
        provider, is_real = self.spec.options.provider, self.infrastructure.driver is not None
        parts = {**faked, "provisioner": not is_real, "relay on the driver's socket": is_real}
        parts |= {"attacher": self.spec.attaches, "extender": self.spec.has_extender}
        parts |= {"relay to the API server": self.spec.is_relayed}
        simulated = [part for part, is_faked in parts.items() if is_faked]
        driver = self.spec.driver
        storage = "scripted" if not driver else "hostpath" if driver.is_hostpath else f"driver {driver.name}"
        if command := self.spec.options.scheduler_command:
            others = {**others, f"{Path(command[0]).name}, in place of {SCHEDULER}": UNKNOWN}
        return ClusterFacts(
            identifier,
            provider,
            storage,
            dict(self._reported),
            simulated,
            self._startup_s,
            others,
            described(self.spec.options.configuration, self.spec.restrictions),
        )

    def _instance(self, name: str) -> ComponentProcess:
        if name not in self._components:
            ability = "SECOND_SCHEDULER" if program_of(name) == SCHEDULER else "SECOND_API_SERVER"
            raise SetupError(f"A second {program_of(name)} has to be declared: needs=[Ability.{ability}].")
        return self._components[name]

    def _serving_api_servers(self) -> list[ComponentProcess]:
        return [
            each
            for name, each in self._components.items()
            if program_of(name) == API_SERVER and each.is_serving
        ]

    def _crashed(self, component: str, detail: str) -> None:
        self._disturbed = True
        if callback := self._on_crash:
            callback(component, detail)
