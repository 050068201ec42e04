"""Describes a run. The options become one frozen RunConfig, which everything else reads."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from conformance.base.errors import UsageError
from conformance.base.gates import format_gates
from conformance.base.ids import split_point
from conformance.base.options import (
    Option,
    Values,
    count_up_to,
    from_values,
    number_between,
    options_of,
    path_of,
)
from conformance.base.timeouts import KEPT_HOURS, Timeouts
from conformance.history.invariants.own import read_invariants
from conformance.output.folder import OUT, default_folder
from conformance.plugin.plugin_names import plugin_names
from conformance.profiles.scale.rows import RowOptions
from conformance.providers.options import EXISTING, LOCAL, OWN, ClusterOptions
from conformance.relay.points import Point
from conformance.results.model import Outcome

PROFILES = ("core", "lifecycle", "rollout", "autoscaling", "scale")


@dataclass(frozen=True)
class Shard:
    """The value of --shard. The first shard has the index 1."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
        if not match:
            raise ValueError("is not a shard. Write one like 2/4, for the second of four.")
        index, count = map(int, match.groups())
        if not 1 <= index <= count:
            raise ValueError(f"does not exist. Shards count from 1, as in 1/{count or 1}.")
        return cls(index, count)

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


@dataclass(frozen=True)
class Round:
    """One pytest session of --disturb. It runs only the cases in `ids`, and each id names a fault."""

    number: int
    ids: frozenset[str]
    deadline: float
    """When to stop starting cases, as a value of `time.time`."""


@dataclass(frozen=True)
class RunConfig:
    # fmt: off
    named_profiles: Annotated[tuple[str, ...], Option(
        "--profile",
        "The group of scenarios to run. The default is `core`, or `all` with --only. `lifecycle` has "
        "upgrades and gate flips, `rollout` tests a drainer, `autoscaling` tests an autoscaler, and "
        "`scale` fills a large cluster.",
        parse=tuple, choices=(*PROFILES, "all"), repeatable=True)] = ()
    only: Annotated[tuple[str, ...], Option(
        "--only",
        "Select cases by id, from any profile. Only `*` and `?` are wildcards, and ID@POINT runs a case "
        "with one fault of --disturb. A pattern that matches nothing is refused.",
        "GLOB", lambda texts: tuple(map(str.strip, texts)), repeatable=True)] = ()
    plugins: Annotated[tuple[str, ...], Option(
        "--plugin",
        "Select the cases that are about this scheduler plugin or controller, such as VolumeBinding, "
        "attachdetach or SchedulingQueue. Other cases may use it too, so run the whole profile before you "
        "merge a change. --only and --profile narrow the selection further.",
        "NAME", plugin_names, repeatable=True)] = ()
    """Kubernetes' names, with each controller's in full. `check_plugins` refuses those that are unknown."""
    shard: Annotated[Shard | None, Option(
        "--shard",
        "Run only part I of N of the selection, which is split alike on every machine. Give each shard the "
        "same options and an exact --kube-version, since the newest patch can change between jobs. "
        "`conformance merge` joins the parts.",
        "I/N", Shard.parse)] = None
    cluster: ClusterOptions = field(default_factory=ClusterOptions)
    rows: RowOptions = field(default_factory=RowOptions)
    repeat: Annotated[int, Option(
        "--repeat",
        "Run each case N times, at most 1000, and report it once. A case with mixed outcomes is flaky, "
        "which fails the run, unless a known defect lists that race.",
        "N", count_up_to(1000))] = 1
    disturbs: Annotated[bool, Option(
        "--disturb",
        "Repeat each passing case with a fault injected at each API write in turn. It does not go with "
        "--repeat, --flip-gate, --scheduler-command or a second --kube-version.",
        providers=[LOCAL])] = False
    disturb_s: Annotated[float | None, Option(
        "--disturb-seconds",
        "Run --disturb for N seconds, counted from the end of the undisturbed run. The faults that were "
        "tried least go first. Keep points.json in --out, and the next run goes on where this one stopped.",
        "N", number_between(1, 10**7, "s"), "{:.10g}".format, providers=[LOCAL])] = None
    case_timeout_s: Annotated[float | None, Option(
        "--case-timeout",
        "A case that runs longer is an error, and the run goes on; starting and emptying its cluster do not "
        f"count. The default is {Timeouts.case_s:g} s, or {Timeouts.long_case_s / 3600:g} hours for slow "
        "cases and for profiles other than core. --timeout-scale multiplies only the default.",
        "SECONDS", number_between(1, 10**7, "s"), "{:.10g}".format)] = None
    keeps_on_failure: Annotated[bool, Option(
        "--keep-on-failure",
        "Leave the cluster of each worker's first failure or error running, and print a kubectl command. A "
        "known defect counts only with `--fail-on known-defect`. The fake nodes and storage stop "
        f"answering, and the cluster ends after {KEPT_HOURS} hours or with `conformance clean --kept`.",
        providers=OWN)] = False
    defects_files: Annotated[tuple[Path, ...], Option(
        "--known-defects", "A file of your own known defects, which are added to the built-in list.",
        "FILE", lambda texts: tuple(map(path_of, texts)), repeatable=True)] = ()
    invariant_files: Annotated[tuple[Path, ...], Option(
        "--invariants", "A Python file with invariants of your own, checked after every case.",
        "FILE", lambda texts: tuple(dict.fromkeys(map(path_of, texts))), repeatable=True)] = ()
    settings_file: Annotated[Path | None, Option(
        "--settings",
        "A TOML file of defaults for the options, or /dev/null for none. The default is conformance.toml, "
        "or [tool.conformance] in pyproject.toml, in the current folder.",
        "FILE", path_of)] = None
    out: Annotated[Path, OUT] = Path()
    fail_on: Annotated[tuple[str, ...], Option(
        "--fail-on", "Also exit 1 on this outcome.", parse=lambda texts: tuple(sorted(set(texts))),
        choices=(Outcome.KNOWN_DEFECT.value, Outcome.SKIPPED.value), repeatable=True)] = ()
    # fmt: on
    out_is_default: bool = False
    is_command: bool = False
    """Whether the `conformance` command started the run, as opposed to plain pytest."""
    round: Round | None = None

    @classmethod
    def from_options(cls, values: Values) -> Self:
        config = from_values(cls, values)
        provider = config.cluster.provider
        for option in OPTIONS:
            if option.providers and provider not in option.providers and option.given(values):
                raise UsageError(
                    f"{option.flag} is for --provider {' or '.join(option.providers)}, not {provider}. "
                    "Name that provider, or leave the option out."
                )
        config = replace(config, disturbs=config.disturbs or bool(config.disturb_s))
        config.cluster.check()
        clashes = {
            "--repeat": config.repeat > 1,
            "--flip-gate": config.cluster.flip_gate,
            "--scheduler-command": config.cluster.scheduler_command,
            "a second --kube-version": len(config.cluster.versions) > 1,
        }
        if not config.points and config.disturbs and (given := [flag for flag, on in clashes.items() if on]):
            raise UsageError(f"--disturb does not go with {given[0]}. Leave out one of them.")
        config.rows.check(is_driver_real=bool(config.cluster.csi_bin_dir or config.cluster.csi_driver))
        read_invariants(config.invariant_files)
        return config if values.get("out") else replace(config, out=default_folder(), out_is_default=True)

    @property
    def profiles(self) -> set[str]:
        named = self.named_profiles or (["all"] if self.only else ["core"])
        return set(PROFILES if "all" in named else named)

    @cached_property
    def points(self) -> Mapping[str, Sequence[Point]]:
        """Return the faults to inject in this session, by scenario id. The key "" stands for any scenario."""
        points: dict[str, dict[Point, None]] = defaultdict(dict)
        selected = () if self.disturbs else self.only
        for case, point in sorted(map(split_point, self.round.ids if self.round else selected)):
            if point:
                points[case.partition("[")[0] if self.round else ""][Point.parse(point)] = None
        return {scenario: list(each) for scenario, each in points.items()}

    def check_workers(self, are_several: bool) -> None:
        if are_several and self.cluster.provider == EXISTING:
            raise UsageError(
                "--provider existing has only one cluster, which runs one scenario at a time. Leave out -n."
            )

    def fingerprint(self, case_ids: set[str]) -> str:
        """Return a hash of the case ids and options, equal for all shards of a run on any machine."""
        cluster = self.cluster
        options = [cluster.provider, cluster.storage, cluster.source, self.repeat, self.rows]
        options += [format_gates(cluster.gates), [file.read_bytes() for file in self.defects_files]]
        return hashlib.sha256(repr([sorted(case_ids), options]).encode()).hexdigest()[:16]


OPTIONS = tuple(options_of(RunConfig))
