"""A target whose control plane the suite runs from programs, so that gates and releases are its to choose."""

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from conformance.base.errors import CannotRun, SetupError, UsageError
from conformance.base.gates import API_SERVER, KUBE_COMPONENTS, SCHEDULER, Gates
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.programs import Programs, broken_dependency, gate_refusal
from conformance.binaries.resolve import kubectl
from conformance.binaries.source import OLDEST, NotOffered
from conformance.plugin.case import Case
from conformance.plugin.settings import Settings
from conformance.plugin.targets.base import Target
from conformance.providers.abilities import Ability
from conformance.providers.cluster import ClusterSpec
from conformance.providers.provider import keys
from conformance.world.guests import Guests

_DOUBLED = {Ability.SECOND_API_SERVER: API_SERVER, Ability.SECOND_SCHEDULER: SCHEDULER}
_EXCLUSIVE = {Ability.OWN_CLUSTER, Ability.BEAR_LOAD, Ability.DRAIN, Ability.AUTOSCALE}


class ProgramsTarget(Target):
    def __init__(self, settings: Settings, wanted: Version | None, say: Say) -> None:
        self._settings = settings
        self._say = say
        self._previous: Programs | SetupError | None = None
        self.programs = self._resolve(wanted, settings.bin_dir, is_previous=False)
        self.version = self._version_of(SCHEDULER)
        self.guests = Guests(kubectl=partial(kubectl, self.version, settings.bin_dir, say, settings.source))
        self._check_gates()

    @abstractmethod
    def _resolve(self, wanted: Version | None, folder: Path | None, is_previous: bool) -> Programs: ...

    def order(self, spec: ClusterSpec) -> tuple[str, ...]:
        return tuple(part for key in keys(self.programs, spec) for part in key)

    def prepare_upgrades(self, cases: Iterable[Case]) -> Version | None:
        for case in (case for case in cases if case.changes_release):
            with suppress(CannotRun):
                if previous := self.spec_for(case).previous:
                    return previous[SCHEDULER].version
        return None

    def _version_of(self, component: str) -> Version:
        return self.programs[component].version

    def _spec(self, case: Case, own: Gates) -> ClusterSpec:
        scenario, needs = case.scenario, case.scenario.needs
        if refusal := gate_refusal(self.programs, own):
            raise CannotRun(refusal)
        users = {gate: on for gate, on in self._settings.gates.items() if not scenario.sets(gate)}
        gates = {**users, **case.side, **own}
        if own and gates != own and (conflict := broken_dependency(self.programs, gates)):
            raise CannotRun(f"The scenario's own gates do not go with those of the run: {conflict}")
        previous = self._previous_programs() if case.changes_release else None
        if (
            previous
            and Ability.CHANGE_MINOR in needs
            and self.version.whole_minor().covers(previous[SCHEDULER].version)
        ):
            raise CannotRun(f"Needs an earlier minor; --upgrade-from is {previous[SCHEDULER].version}.")
        doubled = [component for ability, component in _DOUBLED.items() if ability in needs]
        return ClusterSpec(
            gates=gates,
            scheduler=scenario.scheduler,
            controller_manager=scenario.controller_manager,
            attaches=bool(needs & {Ability.SCRIPT_ATTACHER, Ability.HOLD_DETACH}),
            exclusive=bool(needs & _EXCLUSIVE) or case.changes_release or bool(doubled),
            previous=previous,
            starts_on=scenario.starts_on,
            doubled=doubled,
            # A flipped gate may bring an API of its own, without which the scheduler never gets ready.
            all_apis=Ability.SERVE_ALL_APIS in needs or bool(self._settings.flip_gate),
            extender=Ability.HOLD_FILTER in needs,
            bears_load=Ability.BEAR_LOAD in needs,
            keeps_budgets=Ability.DRAIN in needs,
        )

    def _check_gates(self) -> None:
        gates, flipped = self._settings.gates, self._settings.flip_gate
        if refusal := gate_refusal(self.programs, gates):
            raise UsageError(f"--feature-gates: {refusal}")
        for side in ({flipped: False}, {flipped: True}) if flipped else ({},):
            refusal = gate_refusal(self.programs, side) or broken_dependency(self.programs, {**gates, **side})
            if refusal:
                raise UsageError(f"{'--flip-gate' if flipped else '--feature-gates'}: {refusal}")

    def _previous_programs(self) -> Programs:
        if self._previous is None:
            try:
                self._previous = self._resolve_previous()
            except SetupError as error:
                self._previous = SetupError(f"The release to upgrade from cannot be had. {error}")
        if isinstance(self._previous, SetupError):
            raise self._previous
        return self._previous

    def _resolve_previous(self) -> Programs:
        given = self._settings.upgrade_from
        folder, wanted = (given, None) if isinstance(given, Path) else (None, given)
        if wanted:
            self._check_neighbour(wanted)
        elif not folder:
            wanted = self.version.whole_minor(-1)
            if not wanted.at_least(OLDEST):
                raise CannotRun(f"Upgrades from {wanted}, and the suite runs on {OLDEST} and later.")
        try:
            programs = self._resolve(wanted, folder, is_previous=True)
        except NotOffered as error:
            raise UsageError(f"The release to upgrade from cannot be had. {error}") from None
        for name in KUBE_COMPONENTS:
            self._check_neighbour(programs[name].version)
        if all(programs[name].path.samefile(self.programs[name].path) for name in KUBE_COMPONENTS):
            raise UsageError(
                f"--upgrade-from names the very programs under test, so nothing would be upgraded. "
                f"Name {self.version.whole_minor(-1)}, or leave it out."
            )
        self.upgrade_from = str(folder or programs[SCHEDULER].version)
        return programs

    def _check_neighbour(self, previous: Version) -> None:
        before = self.version.whole_minor(-1)
        if previous.whole_minor() not in (before, self.version.whole_minor()):
            raise UsageError(
                f"--upgrade-from is {previous}, but Kubernetes supports an upgrade to {self.version} only "
                f"from {before} or from its own minor. Downgrades are part of every such run."
            )
