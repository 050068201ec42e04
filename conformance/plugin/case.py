"""A case: one scenario with one set of parameters, on one version."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from conformance.base.data import SCENARIOS
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import Gates, format_gates, gate_name
from conformance.base.versions import Version
from conformance.plugin.drain_command import as_written
from conformance.plugin.settings import Settings
from conformance.providers.abilities import Ability
from conformance.report.model import CaseResult, Flip
from conformance.report.text import printable
from conformance.world.scenario import Scenario

UNKNOWN_VERSION = "unknown"
"""What to call a Kubernetes whose programs could not be had, if the user named none."""
FLIPPED = "flipped"
"""The parameter of a scenario that flips a gate itself."""


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    parameters: Mapping[str, object]
    wanted: Version | None
    file: Path
    side: Gates = field(default_factory=dict)
    """What --flip-gate sets for this run of the case."""
    run: int = 1
    """Which one, under --repeat."""

    @property
    def id(self) -> str:
        return self._id_with({**self.parameters, **{gate_name(gate): on for gate, on in self.side.items()}})

    @property
    def gates(self) -> Gates:
        varied = {gate: bool(self.parameters[name]) for name, gate in self.scenario.vary.items()}
        flipped = {str(self.parameters[FLIPPED]): True} if self.scenario.flips else {}
        return {**self.scenario.gates, **varied, **flipped}

    @property
    def changes_release(self) -> bool:
        return Ability.CHANGE_RELEASE in self.scenario.needs

    def matches(self, pattern: str) -> bool:
        expression = "".join({"*": ".*", "?": "."}.get(each) or re.escape(each) for each in pattern)
        return any(
            re.fullmatch(expression, id) for id in (self.id, self._id_with(self.parameters), self.scenario.id)
        )

    def unfinished(self, settings: Settings, version: str, reason: str, previous: str = "") -> CaseResult:
        """The result that stands until the case has a better one. `previous` pins --upgrade-from."""
        return CaseResult(
            id=self.id,
            reason=printable(reason),
            upstream=list(self.scenario.upstream),
            version=version,
            meaning=printable(self.scenario.meaning),
            rerun=printable(self._rerun_command(settings, version, previous)),
            flip=self._flip(settings.flip_gate) if settings.flip_gate else None,
            gates={gate_name(gate): on for gate, on in {**self.side, **self.gates}.items()},
        )

    def _id_with(self, parameters: Mapping[str, object]) -> str:
        written = ",".join(f"{name}={spelled(value)}" for name, value in sorted(parameters.items()))
        return f"{self.scenario.id}[{printable(written)}]" if written else self.scenario.id

    def _flip(self, gate: str) -> Flip | None:
        """A scenario that varies the gate by itself has two sides too."""
        if self.side:
            return Flip(gate=gate, on=self.side[gate], case=self._id_with(self.parameters))
        for name, varied in self.scenario.vary.items():
            if gate_name(varied) == gate_name(gate):
                others = {key: value for key, value in self.parameters.items() if key != name}
                return Flip(gate=gate, on=bool(self.parameters[name]), case=self._id_with(others))
        return None

    def _rerun_command(self, settings: Settings, version: str, previous: str) -> str:
        words = [_own_command(), "run", *([] if self.file.is_relative_to(SCENARIOS) else [str(self.file)])]
        words += ["--only", self.id]
        if settings.bin_dir:
            words += ["--bin-dir", str(settings.bin_dir)]
        elif version != UNKNOWN_VERSION:
            words += ["--kube-version", version]
        words += settings.cluster_arguments
        if self.scenario.rows:
            words += settings.row_arguments
        if settings.drain_command and Ability.DRAIN in self.scenario.needs:
            words += ["--drain-command", as_written(settings.drain_command)]
        if settings.autoscaler and Ability.AUTOSCALE in self.scenario.needs:
            words += ["--autoscaler", str(settings.autoscaler)]
        if self.changes_release and (previous or settings.upgrade_from):
            words += ["--upgrade-from", previous or str(settings.upgrade_from)]
        if settings.flip_gate:
            words += ["--flip-gate", settings.flip_gate]
        if settings.gates:
            words += ["--feature-gates", format_gates(settings.gates)]
        for file in settings.defects_files:
            words += ["--known-defects", str(file)]
        if settings.repeat > 1:
            words += ["--repeat", str(settings.repeat)]
        if settings.timeout_scale != 1:
            words += ["--timeout-scale", f"{settings.timeout_scale:g}"]
        return shlex.join(words)


def spelled(value: object) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def select(cases: Sequence[Case], settings: Settings) -> list[bool]:
    """Which cases run. A pattern or profile that finds nothing is an error, lest a typo shrink a run."""
    for pattern in settings.only:
        matching = [case for case in cases if case.matches(pattern)]
        if not matching:
            hint = suggestion(pattern, cases)
            raise UsageError(f"--only {pattern} matches no scenario.{hint} `conformance list` shows all.")
        if not any(case.scenario.profile in settings.profiles for case in matching):
            profile = matching[0].scenario.profile
            raise UsageError(f"--only {pattern} matches only in profile {profile}. Leave out --profile.")
    present = {case.scenario.profile for case in cases}
    if (empty := settings.profiles - present) and not settings.all_profiles:
        raise UsageError(
            f"Profile {min(empty)} has no scenarios here. These have: {', '.join(sorted(present))}."
        )
    return [
        (case.scenario.profile in settings.profiles and any(map(case.matches, settings.only or ["*"])))
        or bool(settings.flip_gate and case.scenario.flips)
        for case in cases
    ]


def suggestion(pattern: str, cases: Sequence[Case]) -> str:
    if "," in pattern and "[" not in pattern:
        return " Give one pattern at a time."
    ids = {case.id if "[" in pattern else case.scenario.id for case in cases}
    areas = {f"{id.partition('.')[0]}.*" for id in ids}
    if "." not in pattern and any(case.matches(f"*{pattern}*") for case in cases):
        return did_you_mean("", [f"{pattern}.*" if f"{pattern}.*" in areas else f"*{pattern.strip('*')}*"])
    if "." in pattern and not get_close_matches(f"{pattern.partition('.')[0]}.*", areas, cutoff=0.75):
        return " If it is your own, name its file too."
    return did_you_mean(pattern, ids | areas)


def _own_command() -> str:
    """`make conformance` runs from an environment that is not on the user's PATH."""
    installed = Path(sys.executable).with_name("conformance")
    return "conformance" if shutil.which("conformance") or not installed.exists() else str(installed)
