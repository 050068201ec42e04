"""Selects the cases that run, and refuses a selection that has a misspelt name or a doubled id in it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches

import pytest

from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.ids import GATE_COST, split_point
from conformance.base.text import count_of
from conformance.plugin.case import Case
from conformance.plugin.config import PROFILES, RunConfig, Shard
from conformance.plugin.plugin_names import check_plugins
from conformance.providers.provider import Provider

Cases = Mapping[pytest.Item, Case]

# This scenario takes minutes and the whole machine, so --flip-gate does not select it.


def select(found: Cases, run_config: RunConfig) -> Cases:
    """Return the cases that --profile, --only, --plugin and --flip-gate select."""
    if run_config.round:
        return {item: case for item, case in found.items() if case.id in run_config.round.ids}
    cases, plugins = found.values(), run_config.plugins
    check_plugins(plugins, (name for case in cases for name in case.scenario.plugins))
    # Under --disturb a case first runs undisturbed. The part after @ later selects among its faults.
    patterns = [split_point(each)[0] if run_config.disturbs else each for each in run_config.only]
    for pattern in patterns:
        matching = [case for case in cases if case.matches(pattern)]
        if not matching:
            hint = suggestion(split_point(pattern)[0], [each for each in cases if not each.point])
            raise UsageError(f"--only {pattern} matches no scenario.{hint} `conformance list` shows all.")
        if not any(case.scenario.profile in run_config.profiles for case in matching):
            profile = matching[0].scenario.profile
            raise UsageError(f"--only {pattern} matches only in profile {profile}. Leave out --profile.")
    present = {case.scenario.profile for case in cases}
    if (empty := run_config.profiles - present) and run_config.profiles != set(PROFILES):
        raise UsageError(
            f"Profile {min(empty)} has no scenarios here. Choose from: {', '.join(sorted(present))}."
        )
    for_points = [each for each in patterns if split_point(each)[1]]

    def is_selected(case: Case) -> bool:
        if plugins and not any(map(case.exercises, plugins)):
            return False
        wanted = for_points if case.point else patterns or ["*"]
        return case.scenario.profile in run_config.profiles and any(map(case.matches, wanted))

    def is_live_flip(case: Case) -> bool:
        return bool(run_config.cluster.flip_gate and case.scenario.flips and case.scenario.id != GATE_COST)

    if plugins and not any(map(is_selected, cases)):
        fix = "Widen --only or --profile, or in your own scenario declare plugins=[...]."
        raise UsageError(f"No selected case exercises {' or '.join(plugins)}, so --plugin leaves none. {fix}")
    return {item: case for item, case in found.items() if is_selected(case) or is_live_flip(case)}


def in_shard(selected: Cases, shard: Shard) -> Cases:
    """Assign the cases to the shards round-robin, slow ones first, and return the cases of `shard`.

    The split depends only on the selection, so it is the same on every machine and with any -n.
    """
    keys = {
        item: (not case.scenario.runs_alone, not case.scenario.slow, case.id, str(case.wanted))
        for item, case in selected.items()
    }
    ordered = sorted(set(keys.values()))
    if len(ordered) < shard.count:
        raise UsageError(
            f"--shard {shard} would leave a shard empty: the selection has only "
            f"{count_of(len(ordered))}. Use fewer shards."
        )
    own = set(ordered[shard.index - 1 :: shard.count])
    return {item: case for item, case in selected.items() if keys[item] in own}


def suggestion(pattern: str, cases: Collection[Case]) -> str:
    """Return a hint, such as "Did you mean ...?", for a pattern that matches no case."""
    ids = {case.id if "[" in pattern else case.scenario.id for case in cases}
    areas = {f"{id.partition('.')[0]}.*" for id in ids}
    if "." not in pattern and any(case.matches(f"*{pattern}*") for case in cases):
        return did_you_mean("", [f"{pattern}.*" if f"{pattern}.*" in areas else f"*{pattern.strip('*')}*"])
    if "." in pattern and not get_close_matches(f"{pattern.partition('.')[0]}.*", areas, cutoff=0.75):
        return " If it is your own scenario, name its file too."
    return did_you_mean(pattern, ids | areas)


def check_gates_exist(cases: Iterable[Case], providers: Sequence[Provider]) -> None:
    """Refuse a misspelt feature gate. Otherwise its case would be skipped as if the release lacked it."""
    known = set(cluster_data("gates")["names"])
    for scenario in (case.scenario for case in cases):
        # A scenario about other releases may name a gate that only those have.
        if not all(scenario.why_not_on(provider.version) for provider in providers):
            for gate in scenario.gate_names:
                if gate not in known and not any(provider.has_gate(gate) for provider in providers):
                    raise UsageError(
                        f"{scenario.call.place}: {scenario.id} names the feature gate {gate}, which neither "
                        f"a known release nor the programs under test have.{did_you_mean(gate, known)} "
                        "If a later release adds the gate, name that release in since=."
                    )


def refuse_duplicates(cases: Iterable[Case]) -> None:
    seen: dict[tuple[object, ...], Case] = {}
    for case in cases:
        if (first := seen.setdefault((case.id, case.wanted, case.run), case)) is not case:
            places = " and ".join(dict.fromkeys((str(first.file), str(case.file))))
            raise UsageError(f"Scenario id {case.id} is used twice, in {places}. Rename one.")
