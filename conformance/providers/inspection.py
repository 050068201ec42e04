"""Reads the logs and metrics of a control plane that the suite runs itself."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from textwrap import indent

import orjson

from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.api.metrics import Samples
from conformance.api.profiles import Profile, ProfileKind
from conformance.base.components import SCHEDULER, program_of
from conformance.base.errors import CannotRun, SetupError
from conformance.base.usage import Usage
from conformance.history.invariants import Violation
from conformance.providers.abilities import Ability, require
from conformance.providers.component import ComponentProcess, Log
from conformance.providers.spec import ClusterSpec
from conformance.relay.api import ApiRelay

NO_PANIC = "no-panic-observed"
"""No component logs "Observed a panic"."""
NO_RACE = "no-data-race"
"""No component that was built with Go's race detector reports a race. The failure has both stacks.

Go reports each race once in a process. A controller manager serves many cases, so only the first fails.
"""

_POD = r'.*? pod="[^/"]*/([^"]+)"'
_SCORE = re.compile(rf'final score for pod"{_POD} node="([^"]+)" score=(-?\d+)')
_BACKOFF = re.compile(r'"podMaxBackoffSeconds":\s*(\d+)', re.IGNORECASE)
_PANIC = re.compile(r"^.*Observed a panic.*(\n(?![IWEF]\d{4} ).*){0,30}", re.MULTILINE)
_RACE = re.compile(r"^WARNING: DATA RACE\n(.*?)^(?:Goroutine \d+ |=+$)", re.MULTILINE | re.DOTALL)
_FRAME = re.compile(r"^ +(k8s\.io/\S+)\(\)$", re.MULTILINE)


@dataclass(frozen=True)
class AuditedRequest:
    """One request in the API server's audit log, whether or not it changed anything."""

    user: str
    verb: str
    resource: str
    """For example `pods/status`, `pods/binding` or `persistentvolumeclaims`."""
    name: str
    body: Object


class Inspection(ABC):
    """Reads the components' logs and metrics. It is not available on an existing cluster."""

    spec: ClusterSpec
    _components: dict[str, ComponentProcess]
    _audit_log: Log

    @abstractmethod
    def admin_kubeconfig(self) -> Path:
        """Return an administrator's kubeconfig that still works after this process has ended."""

    def relay(self, component: str) -> ApiRelay:
        """Return the proxy between a component and the API server. Needs `Ability.INJECT_FAULT`."""
        raise CannotRun("Needs --provider local, because it injects a fault through a relay.")

    def usage(self) -> dict[str, Usage]:
        """Return the CPU and memory that each running program has used since it started."""
        raise CannotRun("Needs --provider local, because it measures the components' CPU and memory.")

    def metrics(self, component: str) -> str:
        if program_of(component) == SCHEDULER:
            require([Ability.TRACE_SCHEDULER], self.spec.lacks)
        return self._instance(component).read("/metrics")

    def profile(self, component: str, kind: ProfileKind, seconds: int = 0) -> Profile:
        """Return one of the program's own profiles. That of its CPU covers the next `seconds`."""
        path = f"{kind.path}?seconds={seconds}" if kind == ProfileKind.CPU else kind.path
        return Profile.read(kind, self._debug(component, path))

    def collect_garbage(self, component: str) -> None:
        """Make the program collect twice, since what a sync.Pool holds survives the first collection."""
        for _ in range(2):
            self._debug(component, ProfileKind.HEAP.path)

    def _debug(self, component: str, path: str) -> bytes:
        try:
            return self._instance(component).client.read("GET", path)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        raise CannotRun(f"Needs a profile of {component}, but its settings turn profiling off.")

    def scheduler_attempts(self, instance: str) -> list[str]:
        """Return the pods that the scheduler has taken from its queue since it last started, in order."""
        return re.findall(f'"Attempting to schedule pod"{_POD}', self._scheduler_log(instance))

    def scheduler_bound_pods(self, instance: str) -> list[str]:
        """Return the bound pods for which the scheduler has logged an Add event since it last started."""
        return re.findall(f'"Add event for scheduled pod"{_POD}', self._scheduler_log(instance))

    def scheduler_pending_pods(self, instance: str) -> list[str]:
        """Return the unbound pods for which the scheduler has logged an Add event since it last started."""
        return re.findall(f'"Add event for unscheduled pod"{_POD}', self._scheduler_log(instance))

    def scheduler_scores(self, instance: str) -> dict[str, dict[str, int]]:
        """Return each node's total score, by pod. Scores are logged only with `Ability.ASK_SCHEDULER`."""
        scores: dict[str, dict[str, int]] = {}
        for pod, node, score in _SCORE.findall(self._scheduler_log(instance)):
            scores.setdefault(pod, {})[node] = int(score)
        return scores

    def scheduler_queue_length(self) -> int:
        """Return the number of pods in kube-scheduler's active and backoff queues."""
        pending = Samples.read(self.metrics(SCHEDULER), "scheduler_pending_pods")
        return int(pending.total(queue="active") + pending.total(queue="backoff"))

    def longest_backoff_s(self) -> float:
        if self.spec.options.scheduler_command:
            return self.spec.options.configuration.longest_backoff_s
        if backoff := _BACKOFF.search(self._components[SCHEDULER].read("/configz")):
            return float(backoff[1])
        raise SetupError(
            "The scheduler shows no backoff at /configz, so the suite cannot tell if a pod is stuck."
        )

    def scheduler_writes(self) -> list[AuditedRequest]:
        require([Ability.TRACE_SCHEDULER], self.spec.lacks)
        return self.audited(self._audit_log.lease_offset)[0]

    def audited(self, offset: int) -> tuple[list[AuditedRequest], int]:
        """Return the requests in the audit log from this offset on, and the offset after the last of them."""
        *whole_lines, _ = self._audit_log.since(offset).split("\n")
        requests = []
        for entry in map(orjson.loads, whole_lines):
            # A watch is logged when it begins, and again when it ends.
            is_end_of_watch = (entry["verb"], entry["stage"]) == ("watch", "ResponseComplete")
            if (target := entry.get("objectRef")) and not is_end_of_watch:
                resource = "/".join(target[part] for part in ("resource", "subresource") if target.get(part))
                name, body = target.get("name", ""), entry.get("requestObject", {})
                requests.append(
                    AuditedRequest(entry["user"]["username"], entry["verb"], resource, name, body)
                )
        return requests, offset + sum(len(line.encode()) + 1 for line in whole_lines)

    def _scheduler_log(self, instance: str) -> str:
        require([Ability.TRACE_SCHEDULER], self.spec.lacks)
        return self._instance(instance).log_since_start()

    def _instance(self, name: str) -> ComponentProcess:
        if name not in self._components:
            ability = "SECOND_SCHEDULER" if program_of(name) == SCHEDULER else "SECOND_API_SERVER"
            raise SetupError(f"A second {program_of(name)} has to be declared: needs=[Ability.{ability}].")
        return self._components[name]


def panics_and_races(name: str, log: str) -> Iterator[Violation]:
    """Yield the recovered panics and the data races in one program's log. Neither crashes the program."""
    # A panic that ends the program is already reported as a crash.
    if "Observed a panic" in log and "\npanic: " not in log and (panic := _PANIC.search(log)):
        text = f"Expected {name} not to panic, but it recovered from a panic.\n{_quoted(panic[0])}"
        yield Violation(NO_PANIC, text, is_failure=True)
    for race in _RACE.finditer(log):
        stacks = race[1].strip().split("\n\n")
        places = {frame[1].rpartition("/")[2] for each in stacks if (frame := _FRAME.search(each))}
        where = " and ".join(sorted(places)) or "its libraries"
        text = f"Expected {name} to have no data race, but it had one in {where}.\n{_quoted(race[1])}"
        yield Violation(NO_RACE, text, is_failure=True)


def _quoted(lines: str) -> str:
    return indent("\n".join(line[:300] for line in lines.strip().splitlines()), "    ")
