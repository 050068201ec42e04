"""Checks the gates that each known defect is said to need, by turning gates off on a release that has it."""

import re
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from conformance.base.components import API_SERVER, SCHEDULER
from conformance.base.data import KNOWN_DEFECTS, cluster_data
from conformance.base.gates import format_gates, gate_name
from conformance.base.versions import Version
from conformance.binaries.programs import broken_dependency, gate_refusal
from conformance.binaries.resolve import resolve
from conformance.compare.races import Tally, is_worse
from conformance.plugin.config import RunConfig
from conformance.plugin.listed import with_needs
from conformance.results.defects_file import read_defects
from conformance.runner import driver
from tests.support.runs import NEWEST, TESTED, conformance_run, source_of

# An entry is tried on the first of these that has its defect.
RELEASES = (TESTED, NEWEST, "1.35.4", "1.33.4", "1.31.4", "1.29.4")
DEFECTS = [each for each in read_defects(KNOWN_DEFECTS) if not each.of_autoscaler]
RUNS_OF_A_RACE = 5
# With this off, a woken pod waits out its backoff. That makes races rare, but does not rule them out.
WIDENS_RACES = {"SchedulerPopFromBackoffQ"}

pytestmark = [pytest.mark.long, pytest.mark.parametrize("release", RELEASES)]


class Trial:
    """Runs the cases of the defects that are tried on one release."""

    def __init__(self, release, folder):
        self._release, self._folder = release, folder
        self._programs = resolve(Version.parse(release), None, print, source_of(release))
        cases, _ = driver.collect((), RunConfig(named_profiles=("core",)))
        self.defects = [
            (with_needs(defect, own[0]), own)
            for defect in DEFECTS
            if next((each for each in RELEASES if defect.affects(Version.parse(each))), None) == release
            and (own := [case for case in cases if case.matches(defect.scenario)])
            # A race that takes many rounds shows too seldom for a few runs to tell anything.
            and not (defect.intermittent and own[0].scenario.slow)
        ]
        # test_cures.py tries the cures, and turning one off brings other defects back.
        cures = {gate for defect in DEFECTS for gate in defect.cure}
        self.candidates = set(filter(self._can_be_turned_off, cluster_data("gates")["in_scope"])) - cures

    def _can_be_turned_off(self, gate):
        scheduler = self._programs[SCHEDULER]
        is_on = scheduler.gate_defaults.get(gate) or scheduler.is_stable_and_on(gate)
        return is_on and not gate_refusal(self._programs, {gate: False})

    def run(self, defects, off, repeat=1):
        """Return the results of the defects' cases with these gates off, and with any that depend on them."""
        gates = dict.fromkeys(off, False)
        while objection := broken_dependency(self._programs, gates):
            component, dependent = re.match(r"(\S+) .* says that (\w+) is enabled", objection).groups()
            gates[f"{component}:{dependent}"] = False
        options = [f"--kube-version={self._release}", f"--source={source_of(self._release)}", "-n2"]
        options += [f"--feature-gates={format_gates(gates)}", f"--repeat={repeat}", "--timeout-scale=2"]
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        run = conformance_run(folder, *options, *(f"--only={each.scenario}" for each in defects))
        assert (run.out / "report.json").exists(), run.output
        return run.cases


def showings(defect, results):
    return [case for case in results.values() if case.get("defect", {}).get("summary") == defect.summary]


def tally(trial, defect, off):
    results = trial.run([defect], off, RUNS_OF_A_RACE)
    shown = sum(case["runs"].get("known-defect", 0) for case in showings(defect, results))
    return Tally(shown, RUNS_OF_A_RACE * len(results))


def is_avoided(trial, race, off):
    """Whether these gates keep a race from showing. Of a rare one, so few runs cannot tell."""
    usual = tally(trial, race, ())
    return is_worse(usual, Tally(0, usual.judged)) and is_worse(usual, tally(trial, race, off))


def test_a_defect_shows_with_every_gate_off_that_it_does_not_need(release, tmp_path):
    trial, groups, wrong = Trial(release, tmp_path), defaultdict(list), {}
    for defect, cases in trial.defects:
        kept_on = set(map(gate_name, defect.gates)) | (WIDENS_RACES if defect.intermittent else set())
        groups[frozenset(trial.candidates - kept_on)].append((defect, cases))

    for off, members in groups.items():
        results = trial.run([defect for defect, _ in members], off)
        for defect, cases in members:
            own = {case.id: results[case.id] for case in cases}
            if showings(defect, own):
                continue
            is_race = defect.intermittent and all(each["outcome"] == "passed" for each in own.values())
            if not is_race or is_avoided(trial, defect, off):
                wrong[defect.scenario] = [(each["outcome"], each["reason"]) for each in own.values()]

    assert wrong == {}


def test_a_case_passes_or_skips_with_any_gate_off_that_its_defect_needs(release, tmp_path):
    trial, needing, wrong = Trial(release, tmp_path), defaultdict(list), {}
    for defect, cases in trial.defects:
        for gate in defect.gates:
            if gate_name(gate) in trial.candidates and not cases[0].scenario.sets(gate):
                # A scheduler never gets ready if the API server alone has turned off an API that it watches.
                needing[gate.removeprefix(f"{API_SERVER}:")].append(defect)

    for gate, defects in needing.items():
        repeat = RUNS_OF_A_RACE if any(each.intermittent for each in defects) else 1
        for id, case in trial.run(defects, [gate], repeat).items():
            if case["outcome"] not in ("passed", "skipped"):
                wrong[gate, id] = case["reason"]

    assert wrong == {}
