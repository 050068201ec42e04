"""The control plane's programs, as a scenario sees them."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.base.errors import SetupError
from conformance.base.gates import Gates, format_gates, gate_components, gates_of, program_of
from conformance.base.versions import Version
from conformance.providers.spec import Release
from conformance.world.stage import Stage


class Component:
    def __init__(self, stage: Stage, name: str) -> None:
        self._stage = stage
        self.name = name

    def __str__(self) -> str:
        return self.name

    @property
    def version(self) -> Version:
        """As it reported when it last started."""
        facts = (
            self._stage.running.get(self.name) or self._stage.cluster.facts.components[program_of(self.name)]
        )
        return Version.parse(facts.version)

    def takes(self, gate: str) -> bool:
        """Whether the gate is addressed to it."""
        return program_of(self.name) in gate_components(gate)

    def stop(self) -> None:
        """Kill it without warning. This does not count as a crash."""
        self._stage.stop(self.name)

    def start(
        self,
        *,
        gates: Gates | None = None,
        release: Release | Path | None = None,
        emulated_version: Version | str | None = None,
    ) -> None:
        """Start it on the same address and data. A change holds for its later starts too.

        `release` may be the path of a program. Emulating its own minor ends an emulation.
        """
        launch, how = self._stage.launches[self.name], []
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
        self._stage.launches[self.name] = launch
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
        if self._stage.cluster.is_running(self.name):
            self.stop()
        self._stage.start(self.name, how)

    def _own(self, gates: Gates) -> dict[str, bool]:
        for gate, on in gates.items():
            if not self.takes(gate):
                raise SetupError(f"{gate} is not addressed to {self}. Restart the component that it names.")
            if not isinstance(on, bool):
                raise SetupError(f"{gate} is set to {on!r}. Write True or False, without quotes.")
        return gates_of(program_of(self.name), gates)
