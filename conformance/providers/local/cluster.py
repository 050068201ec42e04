"""A control plane on loopback that serves one world after another."""

import re
import time
from collections.abc import Callable

import orjson

from conformance.api.client import Client
from conformance.base.children import Scratch
from conformance.base.errors import SetupError
from conformance.base.gates import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of, second
from conformance.binaries.programs import Programs
from conformance.providers.cluster import ClusterFacts, ClusterSpec, ComponentFacts, Launch, SchedulerWrite
from conformance.providers.local.balancer import Balancer
from conformance.providers.local.component import Component, read_from
from conformance.providers.local.launching import completed
from conformance.providers.local.wiring import BALANCER, Wiring
from conformance.providers.readback import longest_backoff_s, queued_pods, verify

_ATTEMPT = re.compile(r'"Attempting to schedule pod".*? pod="[^/"]*/([^"]+)"')


class LocalCluster:
    def __init__(self, programs: Programs, spec: ClusterSpec, start_timeout_s: float) -> None:
        self._programs = programs
        self._start_timeout_s = start_timeout_s
        self._scratch = Scratch()
        self._wiring = Wiring(self._scratch.path, spec.doubled)
        names = (ETCD, API_SERVER, *map(second, spec.doubled), CONTROLLER_MANAGER, SCHEDULER)
        self._components = {name: self._component(name) for name in names}
        self._log_paths = [self._wiring.audit_log, *(each.log for each in self._components.values())]
        self._wiring.audit_log.touch()
        self._log_offsets = dict.fromkeys(self._log_paths, 0)
        self._on_crash: Callable[[str, str], None] | None = None
        self._spec = spec
        self._reported: dict[str, ComponentFacts] = {}
        self._startup_s: float | None = None
        self._disturbed = False
        self.client = self._client(self._wiring.front)
        self._balancer = None
        if self._wiring.front == BALANCER:
            self._balancer = Balancer(self._wiring.port(BALANCER), self._serving_api_ports)

    @property
    def is_reusable(self) -> bool:
        return (
            not (self._disturbed or self._spec.exclusive)
            and self.is_running(ETCD)
            and self.is_running(API_SERVER)
        )

    def begin_lease(self, spec: ClusterSpec, identifier: str, known: ClusterFacts | None) -> None:
        """Get ready for a world. `known` is what an earlier lease with the same spec found."""
        if spec.attaches or spec.controller_manager:
            self.stop(CONTROLLER_MANAGER)
        self._spec = spec
        self._log_offsets = {path: path.stat().st_size for path in self._log_paths}
        began = time.monotonic()
        # Each world starts a scheduler of its own, so that nothing it remembers can leak.
        for name in (each for each in self._components if program_of(each) != SCHEDULER):
            if self.is_running(name):
                program, launch = completed(name, self._programs, spec, Launch())
                verify(name, self._reported[name], program, launch)
            else:
                self.start(name, Launch())
        if not known:
            # It is only to report itself. As a leader it would leave a lease for the next one to wait out.
            self.start(SCHEDULER, Launch(scheduler={"leaderElection": {"leaderElect": False}}))
            self.stop(SCHEDULER)
        self._startup_s = self._startup_s or round(time.monotonic() - began, 2)
        optional = {"attacher": spec.attaches, "extender": spec.extender, "load balancer": self._balancer}
        played = ["nodes", "provisioner", *(part for part, is_there in optional.items() if is_there)]
        self.facts = known or ClusterFacts(
            identifier, "local", "scripted", dict(self._reported), played, self._startup_s
        )

    def end_lease(self) -> None:
        self._on_crash = None
        self.stop(SCHEDULER)
        # The attach/detach controller would list this world's volumes on the next one's nodes.
        if self._spec.attaches or self._spec.controller_manager:
            self.stop(CONTROLLER_MANAGER)

    def close(self) -> None:
        for component in reversed(self._components.values()):
            component.stop()
            component.client.close()
        self.client.close()
        if self._balancer:
            self._balancer.close()
        self._wiring.close()
        self._scratch.close()

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        self._on_crash = callback

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        self._disturbed |= component != SCHEDULER and launch != Launch()
        program, launch = completed(component, self._programs, self._spec, launch)
        arguments = self._wiring.arguments(component, self._spec, launch)
        facts = self._components[component].start(program, arguments, self._start_timeout_s)
        verify(component, facts, program, launch)
        if component == ETCD:
            for api_server in self._serving_api_servers():
                api_server.wait_ready(self._start_timeout_s)
        self._reported[component] = facts
        return facts

    def stop(self, component: str) -> None:
        # Clients of these two back off for many seconds, which the next scenario would pay for.
        self._disturbed |= component in (ETCD, API_SERVER)
        self._instance(component).stop()
        if self._balancer:
            self._balancer.drop(self._wiring.port(component))

    def is_running(self, component: str) -> bool:
        return self._instance(component).is_running

    def logs(self) -> dict[str, str]:
        return {path.name: read_from(path, offset) for path, offset in self._log_offsets.items()}

    def scheduler_attempts(self, instance: str) -> list[str]:
        return _ATTEMPT.findall(self._instance(instance).log_since_start())

    def scheduler_queue_length(self) -> int:
        return queued_pods(self._components[SCHEDULER].client.read("GET", "/metrics").decode())

    def longest_backoff_s(self) -> float:
        return longest_backoff_s(self._components[SCHEDULER].client.read("GET", "/configz").decode())

    def scheduler_writes(self) -> list[SchedulerWrite]:
        audit_log = self._wiring.audit_log
        *whole_lines, _ = read_from(audit_log, self._log_offsets[audit_log]).split("\n")
        return [
            SchedulerWrite(
                "/".join(filter(None, map(entry["objectRef"].get, ("resource", "subresource")))),
                entry["objectRef"].get("name", ""),
                entry.get("requestObject", {}),
            )
            for entry in map(orjson.loads, whole_lines)
        ]

    def _instance(self, name: str) -> Component:
        if name not in self._components:
            ability = "SECOND_SCHEDULER" if program_of(name) == SCHEDULER else "SECOND_API_SERVER"
            raise SetupError(f"A second {program_of(name)} has to be declared: needs=[Ability.{ability}].")
        return self._components[name]

    def _component(self, name: str) -> Component:
        return Component(name, self._client(name), self._scratch.path / f"{name}.log", self._crashed)

    def _client(self, name: str) -> Client:
        keys = self._wiring.credentials
        trust = (keys.etcd_authority, keys.etcd) if name == ETCD else (keys.authority, keys.admin)
        return Client.with_certificate(self._wiring.url(name), *trust)

    def _serving_api_servers(self) -> list[Component]:
        return [
            each
            for name, each in self._components.items()
            if program_of(name) == API_SERVER and each.is_serving
        ]

    def _serving_api_ports(self) -> list[int]:
        return [self._wiring.port(each.name) for each in self._serving_api_servers()]

    def _crashed(self, component: str, detail: str) -> None:
        self._disturbed = True
        if callback := self._on_crash:
            callback(component, detail)
