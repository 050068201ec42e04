"""Turns the options of `explore` into one or two control planes to test (sides) and an output folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.base.components import API_SERVER
from conformance.base.errors import UsageError
from conformance.base.gates import format_gates, gate_name, gates_of
from conformance.base.options import from_values, to_arguments
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.folder import programs_in
from conformance.configuration.restrictions import described
from conformance.explore.causes import Listed
from conformance.explore.folder import Folder
from conformance.explore.options import DIFFERS, STALE, STRANDED, UNSETTLED, ExploreOptions
from conformance.explore.reach import Reach, focus_of
from conformance.explore.trial import Trials
from conformance.history.invariants.own import read_invariants
from conformance.plugin.config import RunConfig
from conformance.providers.local.provider import LocalProvider
from conformance.providers.options import LOCAL, SCRIPTED, ClusterOptions
from conformance.render.advice import not_checked
from conformance.results.defects_file import read_with_the_suites
from conformance.runner.side import Side
from conformance.steps.traits import GANG, SINCE


class Setting:
    """The setup of one `explore` command. The constructor downloads the programs but starts no cluster."""

    def __init__(self, values: Mapping[str, Any], seed: int | None, say: Say) -> None:
        for option, only in (("provider", LOCAL), ("storage", SCRIPTED)):
            if values[option] not in (None, only):
                raise UsageError(
                    f"explore works only with --{option} {only}: each case needs its own control plane, "
                    "and creates and deletes nodes and drivers. Leave the option out."
                )
        self._config = config = RunConfig.from_options(values)
        self._own = own = from_values(ExploreOptions, values)
        if len(config.cluster.versions) > 1:
            raise UsageError("explore takes one --kube-version. Name the second release in --against.")
        self.oracles = _oracles(own, can_be_asked=not config.cluster.scheduler_command)
        entries = read_with_the_suites(config.defects_files)
        self.sides = _sides(config, own, say)
        here, there = self.sides[0].version, self.sides[-1].version
        ours, theirs = (
            {gate_name(gate): on for gate, on in each.spec.run_gates.items()}.items()
            for each in (self.sides[0], self.sides[-1])
        )
        self.listed = Listed(entries, here, there, {gate for gate, _ in ours ^ theirs})
        oldest = min(here, there, key=lambda each: each.rank)
        has_gangs = oldest.at_least(Version.parse(SINCE[GANG])) and all(_is_on("GenericWorkload", self.sides))
        # With the gate off, the API server drops pod-level requests. A pod with no others is then
        # best-effort although its traits say otherwise, so a known defect would be reported as new.
        dropped = frozenset(() if any(_is_on("PodLevelResources", self.sides)) else ["pod_cpu"])
        self.reach = Reach(oldest, has_gangs, focus_of(config.plugins), dropped)
        origin = {
            "version": str(here),
            "source": config.cluster.required_source or "",
            "feature_gates": format_gates(config.cluster.gates),
            "against": str(there) if own.against else "",
            "against_feature_gates": format_gates(own.against_gates),
        }
        self.folder = Folder(config.out, origin, config.cluster.gates, seed)
        side = self.sides[0]
        for line in not_checked(described(side.spec.options.configuration, side.provider.restrictions)):
            say(f"Not checked: {line}")

    def __str__(self) -> str:
        return " against ".join(each.name for each in self.sides)

    @property
    def replay_arguments(self) -> list[str]:
        """The options that a replay needs on its command line, because a replay file does not hold them."""
        config, own = self._config, self._own
        # With --bin-dir, a release may supply the programs that the folder lacks.
        versions = config.cluster.versions if config.cluster.bin_dir else (None,)
        cluster = replace(config.cluster, versions=versions, named_source=None, gates={})
        of_run = RunConfig(
            cluster=cluster, invariant_files=config.invariant_files, settings_file=config.settings_file
        )
        folder = own.against if isinstance(own.against, Path) else None
        return to_arguments(of_run) + to_arguments(replace(own, oracles=(), against=folder, against_gates={}))

    def trials(self, width: int) -> Trials:
        return Trials(self.sides, width, read_invariants(self._config.invariant_files))


def _oracles(own: ExploreOptions, can_be_asked: bool) -> set[str]:
    of_one_side = {STRANDED, UNSETTLED, STALE} if can_be_asked else {STRANDED, UNSETTLED}
    oracles = set(own.oracles) or ({DIFFERS} if own.compares else of_one_side)
    if DIFFERS in oracles and not own.compares:
        raise UsageError(f"--oracle {DIFFERS} needs a second release to compare with. Name it in --against.")
    if own.compares and DIFFERS not in oracles:
        raise UsageError(
            f"Only `{DIFFERS}` uses the --against options. Add --oracle {DIFFERS}, or leave them out."
        )
    if not can_be_asked and (oracles & {DIFFERS, STALE} or own.snapshot):
        raise UsageError(
            "--snapshot and the oracles `differs` and `stale` need an extender and the log of "
            "kube-scheduler, which --scheduler-command replaces. For your own kube-scheduler, use --bin-dir."
        )
    return oracles


def _is_on(gate: str, sides: Sequence[Side]) -> Iterator[bool]:
    """Yield for each side whether its API server has the gate on."""
    for side in sides:
        program = side.programs[API_SERVER]
        gates = program.gates_with(gates_of(API_SERVER, side.spec.run_gates))
        yield gates[gate] if gate in gates else program.is_stable_and_on(gate)


def _sides(config: RunConfig, own: ExploreOptions, say: Say) -> list[Side]:
    """Return the control plane under test, and the one to compare it with if any, with distinct names."""

    def side_of(options: ClusterOptions) -> Side:
        provider = LocalProvider(options, options.versions[0], say)
        return Side(provider.release_name, replace(config, cluster=options), provider)

    if not own.compares:
        return [side_of(config.cluster)]
    # A scheduler configuration replaces the suite's tuning, so neither side may have that tuning.
    ours = replace(config.cluster, is_stock=config.cluster.is_stock or bool(own.against_scheduler_config))
    scheduler_config = own.against_scheduler_config or ours.scheduler_config
    theirs = replace(ours, gates={**ours.gates, **own.against_gates}, scheduler_config=scheduler_config)
    if isinstance(own.against, Path):
        programs_in(own.against, "--against")
        theirs = replace(theirs, versions=(None,), bin_dir=own.against)
    elif own.against:
        theirs = replace(theirs, versions=(own.against,), bin_dir=None)
    theirs.check()
    sides = [side_of(ours), side_of(theirs)]
    if sides[0].name == sides[1].name:
        for index, (side, other) in enumerate((sides, sides[::-1])):
            if gates := dict(side.spec.options.gates.items() - other.spec.options.gates.items()):
                sides[index] = replace(side, name=f"{side.name} with {format_gates(gates)}")
    if sides[0].name == sides[1].name:
        sides[1] = replace(sides[1], name=f"the other {sides[1].name}")
    return sides
