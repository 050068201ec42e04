"""`conformance explore`, from its options to its exit code."""

import math
import os
import secrets
import shlex
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from conformance.base.data import KNOWN_DEFECTS
from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import format_gates
from conformance.base.options import from_values, to_arguments
from conformance.binaries.cache import Say
from conformance.configuration.description import described
from conformance.explore import generator
from conformance.explore.folder import REPLAY, Folder, earlier_findings, story
from conformance.explore.replay_file import read_replay
from conformance.explore.search import Finding, Search, SearchStats
from conformance.explore.trial import Trials
from conformance.history.invariants.own import read_invariants
from conformance.plugin.config import RunConfig
from conformance.providers.options import LOCAL, SCRIPTED
from conformance.providers.provider import provider_for
from conformance.providers.spec import ClusterSpec
from conformance.report.advice import not_checked
from conformance.report.defects_file import read_defects
from conformance.report.model import ExitCode

_WORLDS_PER_CORE = 6
_MOST_WORLDS = 24
_BYTES_PER_WORLD = 2**30
_PROGRESS_S = 30


def search(
    values: Mapping[str, Any], seconds: float, seed: int | None, width: int | None, say: Say
) -> ExitCode:
    if not 0 < seconds < math.inf:
        raise UsageError(f"--seconds {seconds:g} is not a time above 0. Write one like 600.")
    seed = secrets.randbelow(10**6) if seed is None else seed
    width = width or _default_width()
    setting = _Setting(values, width, seed, say)
    say(f"Exploring {setting.version} for {seconds:g} s with seed {seed}, {width} worlds at once.")
    stats, progress = SearchStats(), _Progress(setting.folder, say)
    setting.folder.begin()
    is_complete = False
    try:
        with closing(setting.trials):
            Search(setting.trials, stats, lambda: progress.tell(stats)).run(generator.cases(seed), seconds)
        is_complete = True
    finally:
        setting.folder.write(stats, is_complete)
    if not stats.cases:
        raise SetupError(f"No case could be judged. {next(iter(stats.undecided))}")
    new = [each for each in stats.findings if not setting.folder.known(each)]
    for finding in new:
        file = setting.folder.path / finding.symptom.id / REPLAY
        command = ["conformance", "explore", "--replay", str(file), *setting.replay_arguments]
        say(f"\n{story(finding)}Replay: {shlex.join(command)}")
    say(f"\n{_state(stats)}; {len(new)} not known. Nodes and the provisioner were fake.")
    say(f"Findings: {setting.folder.path}")
    return ExitCode.FAILED if new else ExitCode.OK


def replay(values: Mapping[str, Any], file: Path, say: Say) -> ExitCode:
    stored = read_replay(
        file,
        [
            each.name
            for each in read_invariants(
                from_values(RunConfig, {"invariants": values["invariants"]}).invariant_files
            )
        ],
    )
    fallbacks: dict[str, object] = {"feature_gates": [stored.feature_gates]}
    if not (values["kube_version"] or values["bin_dir"]):
        fallbacks |= {"kube_version": stored.version or None, "source": stored.source or None}
    setting = _Setting(
        {**values, **{key: values[key] or each for key, each in fallbacks.items()}}, 1, None, say
    )
    began = time.monotonic()
    with closing(setting.trials):
        trial = setting.trials.submit(stored.steps, fast=False).result()
    if trial.undecided is not None:
        raise SetupError(f"The replay could not be judged. {trial.undecided}")
    spent_s = time.monotonic() - began
    findings = [Finding(symptom, trial, spent_s) for symptom in trial.symptoms]
    if values["out"]:
        setting.folder.begin()
        setting.folder.write(
            SearchStats(1, findings=findings, seconds=spent_s, cluster=trial.cluster), is_complete=True
        )
    wanted = stored.kind, stored.subject
    same = [each for each in findings if (each.symptom.kind, each.symptom.subject) == wanted]
    for finding in same or findings:
        say(("" if same else "Something else showed: ") + story(finding))
    say(f"It {'reproduces' if same else 'does not reproduce'} on {setting.version}.")
    return ExitCode.FAILED if same else ExitCode.OK


class _Setting:
    """Checks the options and gets the programs. It starts nothing."""

    def __init__(self, values: Mapping[str, Any], width: int, seed: int | None, say: Say) -> None:
        for option, only in (("provider", LOCAL), ("storage", SCRIPTED)):
            if values[option] not in (None, only):
                raise UsageError(
                    f"explore works only with --{option} {only}: each world needs its own control plane, "
                    "and makes and breaks nodes and drivers at will. Leave the option out."
                )
        run_config = RunConfig.from_options(values)
        if len(run_config.cluster.versions) > 1:
            raise UsageError("explore takes one --kube-version. Run it once for each.")
        earlier_findings(run_config.out)
        files = (*run_config.defects_files, KNOWN_DEFECTS)
        defects = [defect for file in files for defect in read_defects(file)]
        options = run_config.cluster
        provider = provider_for(options, options.versions[0], say)
        self.version = str(provider.version)
        self.replay_arguments = to_arguments(
            RunConfig(
                cluster=replace(options, versions=(None,), named_source=None, gates={}),
                invariant_files=run_config.invariant_files,
                settings_file=run_config.settings_file,
            )
        )
        """The options that a replay file does not hold."""
        gates = format_gates(options.gates)
        origin = {"version": self.version, "source": options.source, "feature_gates": gates}
        self.folder = Folder(run_config.out, origin, options.gates, defects, seed)
        self.trials = Trials(
            provider,
            ClusterSpec(options, run_gates=options.all_gates),
            width,
            read_invariants(run_config.invariant_files),
        )
        for line in not_checked(described(options.configuration, provider.restrictions)):
            say(line)


class _Progress:
    def __init__(self, folder: Folder, say: Say) -> None:
        self._folder, self._say = folder, say
        self._told = 0
        self._due_s: float = _PROGRESS_S

    def tell(self, stats: SearchStats) -> None:
        for finding in stats.findings[self._told :]:
            self._folder.write(stats, is_complete=False)
            defect = self._folder.known(finding)
            mark = f"known, as {defect.scenario}" if defect else "NOT KNOWN"
            self._say(f"Found, in {len(finding.trial.steps)} steps ({mark}): {finding.symptom.summary}")
        self._told = len(stats.findings)
        if stats.seconds >= self._due_s:
            self._due_s = stats.seconds + _PROGRESS_S
            self._say(_state(stats))


def _state(stats: SearchStats) -> str:
    rate = 60 * stats.cases / max(stats.seconds, 1)
    return (
        f"{stats.seconds:.0f} s: {stats.cases} cases ({rate:.0f} a minute), "
        f"{stats.undecided.total()} more not judged, {stats.unconfirmed} candidates not confirmed, "
        f"{len(stats.findings)} findings"
    )


def _default_width() -> int:
    memory = psutil.virtual_memory().total
    return max(min(_WORLDS_PER_CORE * (os.cpu_count() or 1), memory // _BYTES_PER_WORLD, _MOST_WORLDS), 1)
