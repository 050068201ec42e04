"""Runs `conformance explore`: a search, or the replay of one finding."""

import math
import os
import secrets
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import Any

import psutil

from conformance.base.errors import SetupError, UsageError
from conformance.base.options import from_values
from conformance.binaries.cache import Say
from conformance.explore import generator
from conformance.explore.folder import story
from conformance.explore.options import DIFFERS, ORACLES, STALE, STRANDED, UNSETTLED
from conformance.explore.pairs import DecidingPairs
from conformance.explore.question_cases import question_cases
from conformance.explore.replay_file import read_replay
from conformance.explore.search import Search, SearchStats
from conformance.explore.setting import Setting
from conformance.explore.symptoms import Symptom
from conformance.explore.triage import Finding, explanation
from conformance.explore.trial import SearchCase
from conformance.history.invariants.own import read_invariants
from conformance.output.folder import REPLAY
from conformance.plugin.config import RunConfig
from conformance.results.model import ExitCode

_WORLDS_PER_CORE = 9
# A case that compares two schedulers keeps the cores busy, whereas other cases mostly wait.
_COMPARISONS_PER_CORE = 1.5
_MOST_WORLDS = 24
_BYTES_PER_WORLD = 2**30
_PROGRESS_S = 30.0
# A case that looks for stranded pods is cheap. At this ratio, each kind of check gets about the same CPU.
_STRANDING_PER_OTHER = 12
_MOST_CHANGES = {DIFFERS: 3, STALE: 24}


def search(
    values: Mapping[str, Any], seconds: float, seed: int | None, width: int | None, say: Say
) -> ExitCode:
    if not 0 < seconds < math.inf:
        raise UsageError(f"--seconds {seconds:g} is not a time above 0. Write one like 600.")
    seed = secrets.randbelow(10**6) if seed is None else seed
    setting = Setting(values, seed, say)
    width = width or _default_width(len(setting.sides))
    say(f"Exploring {setting} for {seconds:g} s with seed {seed}, {width} cases at once.")
    stats, is_complete = SearchStats(), False
    reported, due_s = 0, _PROGRESS_S

    def tell_progress() -> None:
        nonlocal reported, due_s
        for finding in stats.findings[reported:]:
            setting.folder.write(stats, is_complete=False)
            mark = "NOT KNOWN"
            if entry := finding.known_as:
                mark = f"{'deliberate' if entry.is_deliberate else 'known'}, as {entry.scenario}"
            say(f"Found, in {len(finding.trial.case.steps)} steps ({mark}): {finding.symptom.summary}")
        reported = len(stats.findings)
        if stats.seconds >= due_s:
            due_s = stats.seconds + _PROGRESS_S
            say(_progress_line(stats))

    cases = _cases(setting, seed, stats)
    setting.folder.begin()
    try:
        with closing(setting.trials(width)) as trials:
            Search(trials, setting.listed, stats, tell_progress).run(cases, seconds)
            stats.new_fields = trials.new_fields()
        is_complete = True
    except (KeyboardInterrupt, SetupError) as error:
        if all(each.known_as for each in stats.findings):
            raise
        say(f"The search ended early. {str(error) or 'It was interrupted.'}")
    finally:
        setting.folder.write(stats, is_complete)
    if not stats.cases:
        raise SetupError(f"No case could be judged. {next(iter(stats.undecided))}")
    new = [each for each in stats.findings if not each.known_as]
    for finding in new:
        file = setting.folder.path / finding.id / REPLAY
        command = ["conformance", "explore", "--replay", str(file), *setting.replay_arguments]
        text, traits = story(finding), ", ".join(sorted(finding.symptom.traits))
        # A known-defects entry with this id explains the finding only if it lists traits or a gate.
        entries = setting.listed.with_id(finding.symptom.id)
        if bare := [each for each in entries if not (each.traits or each.gate)]:
            text += f"The known defect at {bare[0].place} has this id, but no `traits` to match by. "
            text += f"If this is that defect, add some of these: {traits}.\n"
        say(f"\n{text}Replay: {shlex.join(command)}")
    say(f"\n{_progress_line(stats)}; {len(new)} not known. Nodes and storage were fake.")
    if pairs := stats.pairs:
        share = f"{pairs.decided / max(len(pairs.possible), 1):.0%}"
        say(f"Of {len(pairs.possible)} pairs of a test pod's traits, {share} have decided an answer.")
    if stats.new_fields:
        say(f"Not checked: the search does not vary these new fields: {', '.join(stats.new_fields)}.")
    say(f"Findings: {setting.folder.path}")
    return ExitCode.FAILED if new else ExitCode.OK


def replay(values: Mapping[str, Any], file: Path, say: Say) -> ExitCode:
    invariants = read_invariants(from_values(RunConfig, {"invariants": values["invariants"]}).invariant_files)
    stored = read_replay(file, [each.name for each in invariants])
    case = SearchCase(stored.steps, (stored.kind if stored.kind in ORACLES else stored.oracle or STRANDED,))
    fallbacks: dict[str, object] = {"feature_gates": [stored.feature_gates], "oracle": case.oracles}
    if not (values["kube_version"] or values["bin_dir"]):
        fallbacks |= {"kube_version": stored.version or None, "source": stored.source or None}
    if DIFFERS in case.oracles:
        fallbacks["against"] = stored.against or None
        fallbacks["against_feature_gates"] = stored.against_feature_gates or None
    setting = Setting({**values, **{key: values[key] or each for key, each in fallbacks.items()}}, None, say)

    def is_same(symptom: Symptom) -> bool:
        is_of_part = not stored.part or stored.part in symptom.causes
        return (symptom.kind, symptom.subject) == (stored.kind, stored.subject) and is_of_part

    began, stats = time.monotonic(), SearchStats()
    with closing(setting.trials(1)) as trials:
        while stats.cases < stored.replays:
            trial = trials.submit(case, fast=False).result()
            if trial.undecided is not None:
                raise SetupError(f"The replay could not be judged. {trial.undecided}")
            stats.cases += 1
            if any(map(is_same, trial.symptoms)):
                break
        stats.seconds, stats.questions = time.monotonic() - began, trial.questions * stats.cases
        stats.note_clusters(trial)
        for symptom in trial.symptoms:
            known_as = explanation(trials, setting.listed, symptom, trial)
            stats.add(Finding(symptom, trial, 1, stats.cases, known_as, after_s=stats.seconds))
    if values["out"]:
        setting.folder.begin()
        setting.folder.write(stats, is_complete=True)
    same = [each for each in stats.findings if is_same(each.symptom)]
    for finding in same or stats.findings:
        say(("" if same else "A different symptom showed: ") + story(finding))
    say(f"It {'reproduces' if same else 'does not reproduce'} on {setting}.")
    return ExitCode.FAILED if same else ExitCode.OK


def _cases(setting: Setting, seed: int, stats: SearchStats) -> Iterator[SearchCase]:
    wanted, reach, pairs = setting.oracles, setting.reach, DecidingPairs(setting.reach)
    if wanted & {DIFFERS, STALE}:
        stats.pairs = pairs
    sources: list[Iterator[SearchCase]] = []
    if STRANDED in wanted and generator.obstacles_in(reach):
        stranding = (SearchCase(steps, (STRANDED,)) for steps in generator.cases(seed, reach))
        sources += [stranding] * _STRANDING_PER_OTHER
    if DIFFERS in wanted:
        compared = question_cases(seed, reach, _MOST_CHANGES[DIFFERS], pairs, stats.unspent)
        sources.append(SearchCase(steps, (DIFFERS,)) for steps in compared)
    if own := tuple(each for each in (STALE, UNSETTLED) if each in wanted):
        changed = question_cases(seed, reach, _MOST_CHANGES[STALE], pairs, stats.unspent)
        if STALE not in own:
            changed = (tuple(each for each in steps if not each.is_question) for steps in changed)
        sources.append(SearchCase(steps, own) for steps in changed)
    if not sources:
        raise UsageError("No step blocks a pod by that --plugin here. Leave out --oracle or --plugin.")
    return map(next, cycle(sources))


def _progress_line(stats: SearchStats) -> str:
    def with_rate(count: int, what: str) -> str:
        return f"{count} {what} ({60 * count / max(stats.seconds, 1):.0f} a minute), "

    questions = with_rate(stats.questions, "questions") if stats.questions else ""
    return (
        f"{stats.seconds:.0f} s: {with_rate(stats.cases, 'cases')}{questions}"
        f"{stats.undecided.total()} more cases not judged, "
        f"{len(stats.unconfirmed)} symptoms not reproduced, {len(stats.findings)} findings"
    )


def _default_width(sides: int) -> int:
    for_cores = math.ceil((_WORLDS_PER_CORE if sides == 1 else _COMPARISONS_PER_CORE) * (os.cpu_count() or 1))
    return max(min(for_cores, psutil.virtual_memory().total // (sides * _BYTES_PER_WORLD), _MOST_WORLDS), 1)
