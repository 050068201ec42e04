"""Defines the base of the providers that start the control plane, and so choose its gates and releases."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from conformance.base.components import CONTROLLER_MANAGER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.errors import CannotRun, SetupError, SkipKind, UsageError
from conformance.base.gates import Gates, gate_components, gate_name, gates_of
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.commands import SCHEDULER_COMMAND
from conformance.binaries.programs import (
    Program,
    Programs,
    broken_dependency,
    from_folder,
    from_source,
    gate_refusal,
    is_one_release,
    release_name,
)
from conformance.binaries.resolve import kubectl, source_of
from conformance.binaries.source import OLDEST, NotOffered
from conformance.configuration.restrictions import restrictions_of_gates
from conformance.providers import other_scheduler
from conformance.providers.abilities import OF_CENTRAL_PROVISIONER, Ability, because
from conformance.providers.cluster import Cluster, Launch
from conformance.providers.launching import scheduler_configuration
from conformance.providers.options import HOSTPATH, ClusterOptions
from conformance.providers.pool import keys
from conformance.providers.provider import Provider
from conformance.providers.settings_check import check_flags, restrictions_of
from conformance.providers.spec import ClusterSpec, Tools

_NO_PREVIOUS = "The release to upgrade from is not available."


class OwnClusterProvider(Provider):
    def __init__(self, options: ClusterOptions, wanted: Version | None, say: Say) -> None:
        self._options, self._say = options, say
        self._previous: Programs | SetupError | None = None
        self.programs = self._resolve(wanted, options.bin_dir, is_previous=False)
        self.version = self._version_of(SCHEDULER)
        self._options = options = options.for_release(self.version)
        self._gates = self._gates_with(options.all_gates)
        """The feature gates of each component. A scenario may override them."""
        self._has_read_gates = False
        release = self.pinned_version or self.version
        self.tools = Tools(
            scheduler_command=SCHEDULER_COMMAND.located(options.scheduler_command),
            kubectl=partial(kubectl, release, options.bin_dir, say, source_of(self.programs, options.source)),
        )
        self._check_gates()
        check_flags(options, self.programs)
        self.restrictions = restrictions_of(options, self.programs[SCHEDULER])
        taken_away = {Ability(ability): each.why for each in self.restrictions for ability in each.abilities}
        self.lacks = {**self.lacks, **other_scheduler.lacks_of(options), **taken_away}

    @abstractmethod
    def _resolve(self, wanted: Version | None, folder: Path | None, is_previous: bool) -> Programs: ...

    @property
    def release_name(self) -> str:
        return release_name(self.programs)

    @property
    def pinned_version(self) -> Version | None:
        if not self._options.bin_dir:
            return self.version
        fetched = from_source(self.programs)
        return fetched.version if fetched else None

    @property
    def partly_own(self) -> list[Program]:
        sides = [each for each in self._sides if from_folder(each) and from_source(each)]
        return [each[name] for each in sides for name in KUBE_COMPONENTS]

    @property
    def sources(self) -> dict[str, str]:
        return {str(each.version): each.source for each in map(from_source, self._sides) if each}

    @property
    def _sides(self) -> list[Programs]:
        return [each for each in (self._previous, self.programs) if isinstance(each, Mapping)]

    def order(self, spec: ClusterSpec) -> tuple[str, ...]:
        return tuple(part for key in keys(spec) for part in key)

    def has_gate(self, name: str) -> bool:
        # A locked gate accepts only one of the two values.
        return any(
            not self.programs[each].refusal(name, on) for each in KUBE_COMPONENTS for on in (True, False)
        )

    def is_off(self, gate: str) -> bool:
        return not any(self._gates[each].get(gate_name(gate), True) for each in gate_components(gate))

    def is_disabled(self, controller: str) -> bool:
        disabled_by_default = self.programs[CONTROLLER_MANAGER].disabled_controllers
        return not self._options.configuration.runs(controller, disabled_by_default)

    def read_gates_back(self) -> None:
        """Start a cluster with the user's settings, so that `is_off` uses the gates that it reports.

        `--help` is not enough: it ignores --emulated-version, and any flags that a start script adds.
        """
        if not self._has_read_gates:
            with self.started(ClusterSpec(self._options, run_gates=self._options.all_gates)) as cluster:
                self.take_gates_from(cluster)

    @contextmanager
    def started(self, spec: ClusterSpec) -> Iterator[Cluster]:
        """Start a cluster for no case, and delete it afterwards."""
        pool = self.pool("own")
        try:
            yield pool.lease(self.admit(spec))
        finally:
            pool.discard()

    def take_gates_from(self, cluster: Cluster) -> None:
        """Do what `read_gates_back` does, with a cluster that runs with the user's settings already."""
        components, self._has_read_gates = cluster.facts.components, True
        for name in KUBE_COMPONENTS:
            # The gates of a --scheduler-command cannot be read, so it is skipped.
            if name in components and (reported := components[name].gates):
                # A program does not report the gates that came after the release that it emulates.
                later = dict.fromkeys(self._gates[name], False)
                self._gates[name] = later | {gate: on is not False for gate, on in reported.items()}

    def takes(self, gates: Gates) -> bool:
        return not gate_refusal(self.programs, gates)

    def changed_gates(self, spec: ClusterSpec) -> list[str]:
        changed: set[str] = set()
        for component in KUBE_COMPONENTS:
            defaults, given = self.programs[component].gate_defaults, gates_of(component, spec.run_gates)
            changed |= {gate for gate, on in given.items() if defaults.get(gate, on) != on}
        return sorted(changed)

    def _gates_with(self, given: Gates) -> dict[str, dict[str, bool]]:
        return {each: self.programs[each].gates_with(gates_of(each, given)) for each in KUBE_COMPONENTS}

    def _version_of(self, component: str) -> Version:
        return self.programs[component].version

    def _complete(self, spec: ClusterSpec) -> ClusterSpec:
        own = spec.case_gates
        if refusal := gate_refusal(self.programs, own):
            raise CannotRun(refusal, SkipKind.GATE)
        if own and spec.gates != own and (conflict := broken_dependency(self.programs, spec.gates)):
            raise CannotRun(f"The scenario's gates conflict with the gates of the run: {conflict}")
        self._check_settings_allow(spec)
        previous = self._previous_for(spec) if Ability.CHANGE_RELEASE in spec.needs else None
        restrictions = list(self.restrictions)
        if spec.is_for_scenario:
            # These gates are off for this case only because of the user's settings.
            usual = self._gates_with(spec.case_gates)
            turned_off = {
                component: [gate for gate, on in gates.items() if not on and usual[component].get(gate, True)]
                for component, gates in self._gates_with(spec.gates).items()
            }
            restrictions += restrictions_of_gates(turned_off)
        lacks = spec.lacks
        if self._options.storage == HOSTPATH and not spec.needs & OF_CENTRAL_PROVISIONER:
            why = "a scenario gets a provisioner that allows it only if it declares that in `needs`"
            lacks = {**because(why, *OF_CENTRAL_PROVISIONER), **lacks}
        return replace(
            spec, programs=self.programs, previous=previous, restrictions=restrictions, lacks=lacks
        )

    def _check_settings_allow(self, spec: ClusterSpec) -> None:
        configuration = self._options.configuration
        for controller in spec.controllers:
            if not configuration.runs(controller):
                raise CannotRun(f"Needs {controller}, but your {CONTROLLER_MANAGER} has it turned off.")
        emulated = configuration.emulated_version
        if emulated and (refusal := gate_refusal(self.programs, spec.case_gates, emulated)):
            raise CannotRun(f"With your --emulated-version, {refusal}", SkipKind.GATE)
        if self._options.scheduler_command:
            other_scheduler.check_gates(spec, self.programs[SCHEDULER])
        # This raises CannotRun if the scenario's scheduler profile clashes with the user's.
        scheduler_configuration(spec, Launch(), "")

    def _check_gates(self) -> None:
        gates, flipped = self._options.all_gates, self._options.flip_gate
        if refusal := gate_refusal(self.programs, self._options.gates):
            raise UsageError(f"--feature-gates: {refusal}")
        if refusal := gate_refusal(self.programs, gates):
            raise UsageError(f"{refusal} It would not start with your settings. Remove that gate from them.")
        for side in ({flipped: False}, {flipped: True}) if flipped else ({},):
            refusal = gate_refusal(self.programs, side) or broken_dependency(self.programs, {**gates, **side})
            if refusal:
                what = "The gate cannot be flipped" if flipped else "--feature-gates"
                raise UsageError(f"{what}: {refusal}")

    def _previous_for(self, spec: ClusterSpec) -> Programs:
        """Return the release that a case upgrades from. It is fetched once, whether or not that succeeds."""
        try:
            previous = self._previous = self._previous or self._resolve_previous()
        except SetupError as error:
            previous = self._previous = SetupError(f"{_NO_PREVIOUS} {error}")
        if isinstance(previous, SetupError):
            raise previous
        for side in (previous, self.programs):
            if not is_one_release(side):
                raise CannotRun(f"Needs one release on each side of the upgrade, not {release_name(side)}.")
        try:
            check_flags(self._options, previous)
        except UsageError as refusal:
            raise CannotRun(f"Needs the previous release to accept your flags. {refusal}") from None
        version = previous[SCHEDULER].version
        if Ability.CHANGE_MINOR in spec.needs and self.version.whole_minor().covers(version):
            raise CannotRun(f"Needs an earlier minor; --upgrade-from is {version}.")
        return previous

    def _resolve_previous(self) -> Programs:
        given = self._options.upgrade_from
        folder, wanted = (given, None) if isinstance(given, Path) else (None, given)
        if wanted:
            self._check_upgradable_from(wanted)
        elif not folder:
            wanted = self.version.whole_minor(-1)
            if not wanted.at_least(OLDEST):
                raise CannotRun(f"Upgrades from {wanted}, and the suite runs on {OLDEST} and later.")
        try:
            programs = self._resolve(wanted, folder, is_previous=True)
        except NotOffered as error:
            raise UsageError(f"{_NO_PREVIOUS} {error}") from None
        for name in KUBE_COMPONENTS:
            self._check_upgradable_from(programs[name].version)
        if all(programs[name].path.samefile(self.programs[name].path) for name in KUBE_COMPONENTS):
            raise UsageError(
                f"--upgrade-from names the same programs as those under test, so nothing would be upgraded. "
                f"Name {self.version.whole_minor(-1)}, or leave it out."
            )
        self.upgrade_from = folder or programs[SCHEDULER].version
        return programs

    def _check_upgradable_from(self, previous: Version) -> None:
        before = self.version.whole_minor(-1)
        if previous.whole_minor() not in (before, self.version.whole_minor()):
            raise UsageError(
                f"--upgrade-from is {previous}, but Kubernetes supports an upgrade to {self.version} only "
                f"from {before} or from its own minor. Name one of those: the run also tests the downgrade."
            )
