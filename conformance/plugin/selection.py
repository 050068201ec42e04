"""Selects the cases that run, by --profile and --only."""

from collections.abc import Sequence
from difflib import get_close_matches

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.ids import split_point
from conformance.plugin import gate_flip
from conformance.plugin.case import Case
from conformance.plugin.config import PROFILES, RunConfig


def select(cases: Sequence[Case], run_config: RunConfig) -> list[bool]:
    """Return whether each case runs. A pattern or profile that matches nothing is refused as a typo."""
    if run_config.round:
        return [case.id in run_config.round.ids for case in cases]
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
            f"Profile {min(empty)} has no scenarios here. These have: {', '.join(sorted(present))}."
        )
    for_points = [each for each in patterns if split_point(each)[1]]
    return [
        (
            case.scenario.profile in run_config.profiles
            and any(map(case.matches, for_points if case.point else patterns or ["*"]))
        )
        or gate_flip.selects(run_config.cluster.flip_gate, case.scenario)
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
