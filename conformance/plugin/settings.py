"""The options of a run, which the command line and plain pytest share."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import Gates, gate_components, gate_name, parse_gates
from conformance.base.versions import Version
from conformance.binaries.resolve import DEFAULT_SOURCE, SOURCES
from conformance.binaries.source import NEWEST
from conformance.report.folder import default_folder
from conformance.report.model import Outcome
from conformance.world.scenario import PROFILES

_WAIT_S = 20
_START_S = 90


@dataclass(frozen=True)
class Option:
    flag: str
    help: str
    metavar: str = ""
    choices: Sequence[str] = ()
    repeatable: bool = False

    @property
    def key(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")


SELECTION = (
    Option("--profile", "Which scenarios; default core.", choices=(*PROFILES, "all"), repeatable=True),
    Option("--only", "By scenario id, across profiles; only * and ? are special.", "GLOB", repeatable=True),
)
OPTIONS = (
    Option("--provider", "What makes the cluster.", choices=("local",)),
    Option(
        "--kube-version",
        f"Such as 1.34 or 1.34.3; several make a matrix. Default the source's newest up to {NEWEST}.",
        "VERSION",
        repeatable=True,
    ),
    Option("--source", f"Where programs come from; default {DEFAULT_SOURCE}.", choices=tuple(SOURCES)),
    Option(
        "--bin-dir", "Your own kube-apiserver, kube-scheduler, kube-controller-manager and maybe etcd.", "DIR"
    ),
    Option("--upgrade-from", "Where upgrades start; default the minor before.", "VERSION|DIR"),
    Option("--storage", "The storage back end.", choices=("scripted",)),
    Option("--feature-gates", "For scenarios that do not set that gate.", "A=true,B=false", repeatable=True),
    Option("--flip-gate", "Run each case with this gate off and on, and flip it on a live cluster.", "NAME"),
    *SELECTION,
    Option("--timeout-scale", f"Multiply every time limit, such as the {_WAIT_S} s of a wait.", "X"),
    Option("--known-defects", "A file of your own, added to the suite's.", "FILE", repeatable=True),
    Option("--out", "Where results go; default results/<timestamp>.", "DIR"),
    Option(
        "--fail-on",
        "Exit 1 on this outcome too.",
        choices=(Outcome.KNOWN_DEFECT.value, Outcome.SKIPPED.value),
        repeatable=True,
    ),
)

# Prefixed, so that another plugin's option of a like name cannot be mistaken for ours.
_DEST = "conformance_{}"


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance")
    for option in OPTIONS:
        group.addoption(
            option.flag,
            dest=_DEST.format(option.key),
            action="append" if option.repeatable else "store",
            metavar=option.metavar or "|".join(option.choices),
            help=option.help,
        )


@contextmanager
def usage_errors_for_pytest() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


@dataclass(frozen=True)
class Settings:
    versions: tuple[Version | None, ...]
    """None stands for the default, or for whatever `bin_dir` holds."""
    bin_dir: Path | None
    source: str
    upgrade_from: Version | Path | None
    gates: Gates
    flip_gate: str | None
    profiles: frozenset[str]
    only: tuple[str, ...]
    timeout_scale: float
    defects_files: tuple[Path, ...]
    """The user's own."""
    out: Path
    out_is_default: bool
    fail_on: frozenset[str]

    @property
    def all_profiles(self) -> bool:
        return self.profiles == set(PROFILES)

    @property
    def wait_timeout_s(self) -> float:
        return _WAIT_S * self.timeout_scale

    @property
    def start_timeout_s(self) -> float:
        return _START_S * self.timeout_scale

    @classmethod
    def from_pytest(cls, config: pytest.Config) -> "Settings":
        values = {option.key: config.getoption(_DEST.format(option.key)) for option in OPTIONS}
        # Workers must not each invent a folder of their own.
        values["out"] = getattr(config, "workerinput", {}).get("conformance_out", values["out"])
        return cls.from_values(values)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> "Settings":
        given = {option.key: _checked(option, values.get(option.key)) for option in OPTIONS}
        versions = tuple(dict.fromkeys(map(Version.parse, given["kube_version"])))
        if given["bin_dir"] and len(versions) > 1:
            raise UsageError("--bin-dir holds one release. Give at most one --kube-version with it.")
        profiles = given["profile"] or (["all"] if given["only"] else ["core"])
        gates = parse_gates(given["feature_gates"])
        return cls(
            versions=versions or (None,),
            bin_dir=_path(given["bin_dir"]),
            source=next(iter(given["source"]), DEFAULT_SOURCE),
            upgrade_from=_version_or_folder(*given["upgrade_from"]),
            gates=gates,
            flip_gate=_flipped(gates, *given["flip_gate"]),
            profiles=frozenset(PROFILES if "all" in profiles else profiles),
            only=tuple(pattern.strip() for pattern in given["only"]),
            timeout_scale=_scale(*given["timeout_scale"]),
            defects_files=tuple(filter(None, (_path([each]) for each in given["known_defects"]))),
            out=_path(given["out"]) or default_folder(),
            out_is_default=not given["out"],
            fail_on=frozenset(given["fail_on"]),
        )


def _checked(option: Option, value: str | Sequence[str] | None) -> list[str]:
    values = [value] if isinstance(value, str) else list(value or ())
    for each in values:
        if option.choices and each not in option.choices:
            raise UsageError(
                f"{option.flag} {each} is not known.{did_you_mean(each, option.choices)} "
                f"The choices are: {', '.join(option.choices)}."
            )
        # An unset shell variable must not quietly mean the default or the current folder.
        if not each.strip() and option.key != "feature_gates":
            raise UsageError(
                f"{option.flag} was given an empty value. Give a {option.metavar}, or leave it out."
            )
    return values


def _path(values: list[str]) -> Path | None:
    return Path(os.path.expanduser(values[0])).absolute() if values else None  # noqa: PTH111 - never raises


def _version_or_folder(text: str | None = None) -> Version | Path | None:
    if text is None:
        return None
    with suppress(UsageError):
        return Version.parse(text)
    if os.sep not in text and not os.path.lexists(text):
        raise UsageError(
            f"--upgrade-from {text} is neither a version nor a folder. Write one like 1.33 or ./old/bin."
        )
    return _path([text])


def _flipped(gates: Gates, text: str | None = None) -> str | None:
    if text is None:
        return None
    gate = text.strip()
    if "=" in gate or "," in gate:
        first = gate.partition(",")[0].partition("=")[0].strip()
        raise UsageError(
            f"--flip-gate takes one gate's name and sets it both ways. Write --flip-gate {first}."
        )
    gate_components(gate)
    if gate_name(gate) in map(gate_name, gates):
        raise UsageError(f"{gate} is in both --flip-gate and --feature-gates. Take it out of one.")
    return gate


def _scale(text: str = "1") -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 0 < scale <= 1000:
        raise UsageError(
            f"--timeout-scale {text} is not a number above 0 and up to 1000. Write one like 2.5."
        )
    return scale
