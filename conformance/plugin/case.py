"""A case: one scenario with one set of parameters, on one version."""

import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from conformance.base.data import SCENARIOS
from conformance.base.errors import CannotRun, SkipKind
from conformance.base.gates import Gates, gate_name
from conformance.base.ids import is_match, split_point
from conformance.base.options import to_arguments
from conformance.base.text import printable
from conformance.base.versions import Version
from conformance.plugin.config import RunConfig
from conformance.plugin.declaration import Scenario
from conformance.plugin.plugin_names import patterns_by_plugin
from conformance.profiles.scale.rows import RowOptions
from conformance.providers.abilities import Ability
from conformance.providers.options import ClusterOptions
from conformance.providers.spec import ClusterSpec
from conformance.relay.points import Point
from conformance.render.reasons import UNFINISHED
from conformance.results.model import CaseResult, Flip

UNKNOWN_VERSION = "unknown"
"""The version that report.json shows if the user named none and Kubernetes could not be fetched."""
FLIPPED = "flipped"
"""The name of the argument that tells a scenario with `flips` which feature gate to switch."""

_NOT_DISTURBED = {
    Ability.INJECT_FAULT,
    Ability.SECOND_SCHEDULER,
    Ability.SECOND_API_SERVER,
    Ability.BEAR_LOAD,
}


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    parameters: Mapping[str, object]
    wanted: Version | None
    file: Path
    side: Gates = field(default_factory=dict)
    """The gate that --flip-gate names, with its value (off or on) in this case."""
    run: int = 1
    """The number of this run under --repeat."""
    point: Point | None = None

    @cached_property
    def id(self) -> str:
        id = self._id_with({**self.parameters, **{gate_name(gate): on for gate, on in self.side.items()}})
        return f"{id}@{self.point}" if self.point else id

    @property
    def can_be_disturbed(self) -> bool:
        """Whether --disturb applies. It excludes cases with their own faults, second instances or load."""
        return not self.scenario.needs & _NOT_DISTURBED

    @property
    def gates(self) -> Gates:
        varied = {gate: bool(self.parameters[name]) for name, gate in self.scenario.vary.items()}
        flipped = {str(self.parameters[FLIPPED]): True} if self.scenario.flips else {}
        return {**self.scenario.gates, **varied, **flipped}

    def cluster_spec(self, options: ClusterOptions, version: Version) -> ClusterSpec:
        """Describe the cluster that the case needs. Raise CannotRun if the scenario excludes `version`."""
        scenario, options = self.scenario, options.for_release(version)
        if reason := scenario.why_not_on(version, options.configuration.emulated_version):
            raise CannotRun(reason, SkipKind.RELEASE)
        return ClusterSpec(
            options,
            needs=scenario.needs,
            case_gates=self.gates,
            run_gates={gate: on for gate, on in options.all_gates.items() if not scenario.sets(gate)}
            | dict(self.side),
            default_gates=scenario.default_gates,
            scheduler=scenario.scheduler,
            controller_manager=scenario.controller_manager,
            controllers=scenario.controllers,
            starts_on=scenario.starts_on,
            declares_all_needs=scenario.profile == "core" and self.file.is_relative_to(SCENARIOS),
            is_for_scenario=True,
        )

    def matches(self, pattern: str) -> bool:
        """Return whether an --only pattern selects the case. A pattern with no @FAULT matches any fault."""
        case, point = split_point(pattern)
        is_at_point = not point or bool(self.point and is_match(str(self.point), point))
        return is_at_point and any(is_match(each, case) for each in self._ids)

    def exercises(self, plugin: str) -> bool:
        return plugin in self.scenario.plugins or any(map(self.matches, patterns_by_plugin().get(plugin, ())))

    @cached_property
    def _ids(self) -> set[str]:
        return {self.id.removesuffix(f"@{self.point}"), self._id_with(self.parameters), self.scenario.id}

    def unfinished(self, run_config: RunConfig, version: Version | None, error: str = "") -> CaseResult:
        """Return a placeholder result for a case that has not run. If it never will, `error` says why."""
        return CaseResult(
            id=self.id,
            reason=printable(error) or UNFINISHED,
            is_unfinished=not error,
            upstream=list(self.scenario.upstream),
            version=str(version or UNKNOWN_VERSION),
            meaning=printable(self.scenario.meaning),
            rerun=printable(self._rerun_command(run_config, version)),
            flip=self._flip(run_config.cluster.flip_gate) if run_config.cluster.flip_gate else None,
            gates={gate_name(gate): on for gate, on in {**self.side, **self.gates}.items()},
        )

    def _id_with(self, parameters: Mapping[str, object]) -> str:
        written = ",".join(f"{name}={spelled(value)}" for name, value in sorted(parameters.items()))
        return f"{self.scenario.id}[{printable(written)}]" if written else self.scenario.id

    def _flip(self, gate: str) -> Flip | None:
        """Return the value of the --flip-gate gate in this case, whether that option or `vary` set it."""
        if self.side:
            return Flip(gate=gate, on=self.side[gate], case=self._id_with(self.parameters))
        for name, varied in self.scenario.vary.items():
            if gate_name(varied) == gate_name(gate):
                others = {key: value for key, value in self.parameters.items() if key != name}
                return Flip(gate=gate, on=bool(self.parameters[name]), case=self._id_with(others))
        return None

    def _rerun_command(self, run_config: RunConfig, version: Version | None) -> str:
        """Return the command that runs this case again, with only the options that affect it."""
        needs, options = self.scenario.needs, run_config.cluster
        cluster = replace(
            options,
            versions=options.versions if options.bin_dir else (version,),
            upgrade_from=options.upgrade_from if Ability.CHANGE_RELEASE in needs else None,
            drain_command=options.drain_command if Ability.DRAIN in needs else (),
            autoscaler=options.autoscaler if Ability.AUTOSCALE in needs else None,
        )
        rerun = RunConfig(
            only=(self.id,),
            cluster=cluster,
            rows=run_config.rows if self.scenario.rows else RowOptions(),
            repeat=run_config.repeat,
            case_timeout_s=run_config.case_timeout_s,
            defects_files=run_config.defects_files,
            invariant_files=run_config.invariant_files,
            settings_file=run_config.settings_file,
        )
        paths = [] if self.file.is_relative_to(SCENARIOS) else [str(self.file)]
        # The `conformance` command is not on PATH under `make conformance`.
        installed = Path(sys.executable).with_name("conformance")
        program = "conformance" if shutil.which("conformance") or not installed.exists() else str(installed)
        return shlex.join([program, "run", *paths, *to_arguments(rerun)])


def spelled(value: object) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)
