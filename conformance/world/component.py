"""The control plane's programs, as a scenario sees them."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base import timeouts
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of
from conformance.base.errors import CannotRun, SetupError
from conformance.base.gates import Gates, format_gates, gate_components, gates_of
from conformance.base.versions import Version
from conformance.history import format as entries
from conformance.providers.cluster import UNKNOWN, ComponentFacts
from conformance.providers.spec import Release
from conformance.results.model import Restart
from conformance.world.context import Context
from conformance.world.faults import Faults


class Component(Faults):
    def __init__(self, context: Context, name: str) -> None:
        self._context, self._cluster = context, context.scope.cluster
        self.name = name

    def __str__(self) -> str:
        return self.name

    @property
    def version(self) -> Version:
        """The version that the component reported when it last started."""
        facts = (
            dict(self._context.starts).get(self.name) or self._cluster.facts.components[program_of(self.name)]
        )
        if facts.version == UNKNOWN:
            raise CannotRun(f"Needs the version of {self}, which is unknown here.")
        return Version.parse(facts.version)

    @property
    def is_running(self) -> bool:
        return self._cluster.is_running(self.name)

    def metrics(self) -> str:
        """Return the component's /metrics page."""
        self._context.wait_undisturbed()
        return self._cluster.inspect().metrics(self.name)

    def takes(self, gate: str) -> bool:
        """Return whether the feature gate applies to this component."""
        return program_of(self.name) in gate_components(gate)

    def stop(self) -> None:
        """Kill the component without warning. This does not count as a crash."""
        with self._context.action(f"stop {self}"):
            self._context.wait_undisturbed()
            self._kill()
        if program_of(self.name) in (API_SERVER, ETCD):
            self._context.scope.reconnect_s = timeouts.RECONNECT_S

    def start(
        self,
        *,
        gates: Gates | None = None,
        release: Release | Path | None = None,
        emulated_version: Version | str | None = None,
    ) -> None:
        """Start the component on the same address and data. A change also holds for its later starts.

        `release` may be the path of a program. To end an emulation, emulate the program's own minor version.
        """
        launch, how = self._context.launches[self.name], []
        if release:
            is_named = release in tuple(Release)
            launch = dataclasses.replace(launch, release=Release(str(release)) if is_named else Path(release))
            how.append(f"from the {release} release" if is_named else f"from {release}")
        if emulated_version:
            minor = Version.parse(str(emulated_version)).whole_minor()
            launch = dataclasses.replace(launch, emulated_version=minor)
            how.append(f"emulating {minor}")
        if gates:
            own = self._own(gates)
            launch = dataclasses.replace(launch, gates={**launch.gates, **own})
            how.append(f"with {format_gates(own)}")
        self._context.launches[self.name] = launch
        self._start(", ".join(how))

    def restart(
        self,
        *,
        gates: Gates | None = None,
        release: Release | Path | None = None,
        emulated_version: Version | str | None = None,
    ) -> None:
        self.stop()
        self.start(gates=gates, release=release, emulated_version=emulated_version)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        yield
        self.start()

    def _start(self, how: str) -> None:
        """`how` describes what has changed in the launch. A start with a change is listed in the report."""
        self._context.wait_undisturbed()
        if self.is_running:
            self.stop()
        context, launch = self._context, self._context.launches[self.name]
        with context.action(f"start {self} {how}".strip()):
            facts = self._cluster.start(self.name, launch)
            # Changes from before the restart must not be judged by the new gates.
            for kind in context.recorder.recorded_kinds if program_of(self.name) == API_SERVER else ():
                context.catch_up(kind)
            self._record_running(facts)
        if how:
            gates = {gate: facts.gates[gate] is True for gate in launch.gates}
            emulated = facts.emulated_version
            restart = Restart(
                component=self.name, version=facts.version, emulated_version=emulated, gates=gates
            )
            context.report.restarts.append(restart)

    def _kill(self) -> None:
        self._cluster.stop(self.name)
        self._context.recorder.record(entries.COMPONENT, name=self.name, state=entries.STOPPED)

    def _restart_unasked(self, meanwhile: Callable[[], None]) -> None:
        """Restart the component for a fault, from the relay's thread. The report shows no step."""
        self._kill()
        meanwhile()
        self._record_running(self._cluster.start(self.name, self._context.launches[self.name]))

    def _record_running(self, facts: ComponentFacts) -> None:
        self._context.starts.append((self.name, facts))
        self._context.recorder.record(
            entries.COMPONENT,
            name=self.name,
            state=entries.RUNNING,
            settings=self._settings(),
            **dataclasses.asdict(facts),
        )

    def _settings(self) -> Object:
        """Return the gates that were set, and whatever else the scenario has asked for."""
        spec, program = self._cluster.spec, program_of(self.name)
        launch = self._context.launches[self.name]
        configuration = merged(spec.scheduler, launch.scheduler) if program == SCHEDULER else {}
        settings = {
            "gates": {**gates_of(program, spec.gates), **launch.gates},
            "flags": list(spec.controller_manager) if program == CONTROLLER_MANAGER else launch.flags,
            "extenders": len(configuration.pop("extenders", ())),
            "configuration": configuration,
        }
        return {key: value for key, value in settings.items() if value}

    def _own(self, gates: Gates) -> dict[str, bool]:
        for gate, on in gates.items():
            if not self.takes(gate):
                raise SetupError(f"{gate} does not apply to {self}. Restart the component that it names.")
            if not isinstance(on, bool):
                raise SetupError(f"{gate} is set to {on!r}. Write True or False, without quotes.")
        return gates_of(program_of(self.name), gates)
