"""A control plane on loopback that serves one world after another."""

import re
import time
from collections.abc import Callable

import orjson

from conformance.api.client import Client
from conformance.base.children import Scratch
from conformance.base.gates import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, gates_of
from conformance.binaries.programs import Programs
from conformance.providers.cluster import ClusterFacts, ClusterSpec, ComponentFacts, SchedulerWrite
from conformance.providers.local.component import Component, read_from
from conformance.providers.local.wiring import Wiring
from conformance.providers.readback import longest_backoff_s, queued_pods, verify

# The scheduler is not among these: each world gets a new one, so that nothing it remembers can leak.
_LASTING = (ETCD, API_SERVER, CONTROLLER_MANAGER)
_ATTEMPT = re.compile(r'"Attempting to schedule pod".*? pod="[^/"]*/([^"]+)"')


class LocalCluster:
    def __init__(self, programs: Programs, start_timeout_s: float) -> None:
        self._start_timeout_s = start_timeout_s
        self._scratch = Scratch()
        self._wiring = Wiring(self._scratch.path)
        self._components = {name: self._component(programs, name) for name in (*_LASTING, SCHEDULER)}
        self._log_paths = [self._wiring.audit_log, *(each.log for each in self._components.values())]
        self._wiring.audit_log.touch()
        self._log_offsets = dict.fromkeys(self._log_paths, 0)
        self._on_crash: Callable[[str, str], None] | None = None
        self._spec = ClusterSpec()
        self._reported: dict[str, ComponentFacts] = {}
        self._startup_s: float | None = None
        self._disturbed = False
        self.client = self._components[API_SERVER].client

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
        for name in _LASTING:
            if self.is_running(name):
                self._verify(name)
            else:
                self.start(name)
        if not known:
            self.start(SCHEDULER)
            self.stop(SCHEDULER)
        self._startup_s = self._startup_s or round(time.monotonic() - began, 2)
        played = ["nodes", "provisioner", *(["attacher"] if spec.attaches else [])]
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
        self._wiring.close()
        self._scratch.close()

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        self._on_crash = callback

    def start(self, component: str) -> ComponentFacts:
        arguments = self._wiring.arguments(component, self._spec)
        self._reported[component] = self._components[component].start(arguments, self._start_timeout_s)
        self._verify(component)
        return self._reported[component]

    def stop(self, component: str) -> None:
        # Clients of these two back off for many seconds, which the next scenario would pay for.
        self._disturbed |= component in (ETCD, API_SERVER)
        self._components[component].stop()

    def is_running(self, component: str) -> bool:
        return self._components[component].is_running

    def logs(self) -> dict[str, str]:
        return {path.name: read_from(path, offset) for path, offset in self._log_offsets.items()}

    def scheduler_attempts(self) -> list[str]:
        return _ATTEMPT.findall(self._components[SCHEDULER].log_since_start())

    def scheduler_has_work(self) -> bool:
        return queued_pods(self._components[SCHEDULER].client.read("GET", "/metrics").decode()) > 0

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

    def _component(self, programs: Programs, name: str) -> Component:
        keys = self._wiring.credentials
        trust = (keys.etcd_authority, keys.etcd) if name == ETCD else (keys.authority, keys.admin)
        client = Client.with_certificate(self._wiring.url(name), *trust)
        return Component(programs[name], client, self._scratch.path / f"{name}.log", self._crashed)

    def _verify(self, name: str) -> None:
        verify(
            name,
            self._reported[name],
            self._components[name].program.version,
            gates_of(name, self._spec.gates),
        )

    def _crashed(self, component: str, detail: str) -> None:
        self._disturbed = True
        if callback := self._on_crash:
            callback(component, detail)
