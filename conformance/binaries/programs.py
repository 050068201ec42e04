"""Asks control-plane programs about their versions, flags and gates, without starting a cluster."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from conformance.base import children, timeouts
from conformance.base.components import KUBE_COMPONENTS, KUBELET, SCHEDULER
from conformance.base.errors import SetupError, UsageError, did_you_mean
from conformance.base.gates import Gates, format_gates, gates_of
from conformance.base.logs import error_lines
from conformance.base.versions import Version

_VERSION = re.compile(r"^(?:Kubernetes v|etcd Version: )(\S+)", re.MULTILINE)
# This takes a gate's first default in --help. A second one is for a later --min-compatibility-version.
_GATE = re.compile(r"^\s+(?:kube:)?(\w+)=true\|false \((\w+).*?default=(true|false)", re.MULTILINE)
_DISABLED_CONTROLLERS = re.compile(r"Disabled-by-default controllers: ([\w, -]+)")
_DEPENDENCY = re.compile(r"\w+ is enabled, but depends on features that are disabled: \[[\w ]+\]")
_UNKNOWN_FLAG = re.compile(r"unknown flag|flag provided but not defined")
_FAILURE = re.compile(r'"command failed" err="\[?(.*?)\]?"$', re.MULTILINE)
# No program accepts this port, so it ends after validating its flags, before it contacts anything.
_ONLY_VALIDATE = ("--secure-port=70000", "--bind-address=127.0.0.1", f"--tls-cert-file={os.devnull}")
# These variables would point a component at another cluster, or change its settings without a flag.
_FOREIGN_SETTINGS = re.compile(r"KUBECONFIG$|KUBERNETES_(SERVICE_|MASTER$)|ETCD_|(?i:(https?|all)_proxy)$")


def clean_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not _FOREIGN_SETTINGS.match(key)}


@dataclass(frozen=True)
class Program:
    name: str
    path: Path
    version: Version
    gate_defaults: Gates
    """The default of each feature gate that `--help` lists. `--help` leaves out locked gates."""
    gate_stages: Mapping[str, str] = field(default_factory=dict)
    """The stage of each gate that `--help` lists: alpha or beta."""
    help_text: str = field(default="", repr=False)
    source: str = ""
    """The --source that supplied it. It is empty for a program from a folder."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @classmethod
    def probe(cls, path: Path, name: str = "") -> "Program":
        """Ask a program for its version and gates. `name` is its component, by default the file's name."""
        name = name or path.name
        printed = ask(path, "--version")
        match = _VERSION.search(printed)
        if match and match[1].startswith("0.0.0") and name in KUBE_COMPONENTS:
            raise UsageError(
                f"{path} was built without a version: it reports v{match[1]}. Cases and known defects are "
                f"chosen by the version. Build it with `make WHAT=cmd/{name}`, and if the checkout has no "
                "tags, name its release, as in KUBE_GIT_VERSION=v1.34.3."
            )
        try:
            version = Version.parse(match[1] if match else "")
        except UsageError:
            raise SetupError(
                f"{path} --version does not name a release of {name}. It wrote:\n" + error_lines(printed)
            ) from None
        help_text = ask(path, "--help") if name in (*KUBE_COMPONENTS, KUBELET) else ""
        offered = _GATE.findall(help_text)
        defaults = {gate: default == "true" for gate, _, default in offered}
        stages = {gate: stage.lower() for gate, stage, _ in offered}
        return cls(name, path, version, defaults, stages, help_text)

    @property
    def listed_flags(self) -> list[str]:
        """The names of the flags in `--help`, which leaves out hidden and deprecated ones."""
        return re.findall(r"^ +(?:-\w, )?--([\w-]+)", self.help_text, re.MULTILINE)

    def has_flag(self, name: str) -> bool:
        if name in self.listed_flags:
            return True
        return not _UNKNOWN_FLAG.search(self.objection_to([f"--{name}="]) or "")

    @property
    def disabled_controllers(self) -> list[str]:
        """The controllers that `--controllers=*` leaves out."""
        return " ".join(_DISABLED_CONTROLLERS.findall(self.help_text)).replace(",", " ").split()

    def gates_with(self, given: Gates) -> dict[str, bool]:
        """Return the value that each feature gate has when `given` is passed in `--feature-gates`."""
        by_stage = {"alpha": given.get("AllAlpha"), "beta": given.get("AllBeta")}
        together = {
            gate: on for gate, stage in self.gate_stages.items() if (on := by_stage.get(stage)) is not None
        }
        return {**self.gate_defaults, **together, **given}

    def is_stable_and_on(self, gate: str) -> bool:
        """Return whether the gate is locked on or is GA. A program says so when asked to turn it off."""
        if gate in self.gate_defaults:
            return False
        _, printed = _run_once(self.path, f"--feature-gates={gate}=false", "--version")
        return "locked to true" in printed or "Setting GA feature gate" in printed

    def refusal(self, gate: str, on: bool, emulating: Version | None = None) -> str | None:
        """Return why this program cannot run with the gate at this value, or None if it can."""
        if not emulating and (gate in self.gate_defaults or (on and self.is_stable_and_on(gate))):
            return None
        emulation = [f"--emulated-version={emulating}"] if emulating else []
        printed = self.objection_to([f"--feature-gates={format_gates({gate: on})}", *emulation])
        # A missing dependency is no reason to refuse: the run may turn on the gate that this one needs.
        if printed is None or _DEPENDENCY.search(printed):
            return None
        if emulating and gate in self.gate_defaults:
            return f"{self} cannot set feature gate {gate} while it emulates {emulating}."
        if "locked" in printed:
            return f"{self} has feature gate {gate} locked to {str(not on).lower()}."
        return f"{self} has no feature gate {gate}.{did_you_mean(gate, self.gate_defaults)}"

    def objection_to(self, flags: Sequence[str]) -> str | None:
        """Return the program's error if it cannot parse these flags. It parses them before `--version`."""
        status, printed = _run_once(self.path, *flags, "--version")
        return printed if status else None

    def validation_errors(self, flags: Sequence[str]) -> list[str]:
        """Return the program's validation errors for these flags, except those that it has without them."""

        def errors(*given: str) -> list[str]:
            failure = _FAILURE.search(_run_once(self.path, *given, *_ONLY_VALIDATE)[1])
            return failure[1].replace('\\"', '"').split(", ") if failure else []

        return [each for each in errors(*flags) if each not in errors()]


Programs = Mapping[str, Program]


def release_name(programs: Programs) -> str:
    """Return the version of the three kube-* programs, or a list of their versions if they differ."""
    versions = {name: programs[name].version for name in KUBE_COMPONENTS}
    if len(set(versions.values())) == 1:
        return str(versions[SCHEDULER])
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def from_folder(programs: Programs) -> list[Program]:
    """Return the kube-* programs that no source has supplied."""
    return [programs[name] for name in KUBE_COMPONENTS if name in programs and not programs[name].source]


def from_source(programs: Programs) -> Program | None:
    """Return one of the programs that a source has supplied, if any. They are all of one release."""
    return next((each for each in programs.values() if each.source), None)


def is_one_release(programs: Programs) -> bool:
    """Return whether the kube-* programs have the same version, ignoring a custom build's suffix.

    Those that complete a folder may be of another patch, since a source may lack the folder's.
    """
    minors = {programs[name].version.whole_minor() for name in KUBE_COMPONENTS}
    return len(minors) == 1 and len({each.version.numbers for each in from_folder(programs)}) <= 1


def gate_refusal(programs: Programs, gates: Gates, emulating: Version | None = None) -> str | None:
    for component in KUBE_COMPONENTS:
        for gate, on in gates_of(component, gates).items():
            if refusal := programs[component].refusal(gate, on, emulating):
                return refusal
    return None


def broken_dependency(programs: Programs, gates: Gates) -> str | None:
    """Return the error if one of these gates needs another that is off. Programs check this from 1.35."""
    for component in KUBE_COMPONENTS:
        if own := gates_of(component, gates):
            printed = programs[component].objection_to([f"--feature-gates={format_gates(own)}"])
            if broken := _DEPENDENCY.search(printed or ""):
                return f"{programs[component]} says that {broken[0]}. Set those in --feature-gates."
    return None


def run_briefly(path: Path, *flags: str) -> tuple[int, str]:
    """Run a program with flags that make it end at once, and return its exit status and output."""
    return children.run([str(path), *flags], timeouts.PROGRAM_PROBE_S, clean_environment())


# Many cases run a program with the same flags, so the result is cached.
_run_once = cache(run_briefly)


def ask(path: Path, flag: str) -> str:
    status, printed = run_briefly(path, flag)
    if status != 0:
        raise SetupError(
            f"{path.name} {children.describe_exit(status)} at start ({path} {flag}). Its log says:\n"
            + error_lines(printed)
        )
    return printed
