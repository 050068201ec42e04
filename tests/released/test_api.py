"""The scenario ids and scenario files of a release keep working."""

import json
import shutil
import sys

import pytest

from tests.support.runs import CONFORMANCE, conformance_run, execute

SAMPLE = [
    "binding.moves-after-rejection[gate=on,node=out-of-capacity]",
    "attachment.limit-is-kept",
    "capacity.opting-out-wakes-pod*",
    "preemption.victim-releases-its-selection",
    "lifecycle.scheduler-failover*",
]


def ids(run):
    return {case["id"] for case in json.loads(run.output)}


@pytest.fixture
def scenario_files(released, tmp_path):
    """Alone, as a user's own files are."""
    return shutil.copytree(released / "scenarios", tmp_path / "mine")


def test_scenario_ids_are_kept(released, scenario_files, tmp_path):
    then = ids(execute([sys.executable, "-m", "conformance", "list", "--json"], released))

    assert len(then) > 200
    assert then == ids(execute([CONFORMANCE, "list", "--json", scenario_files], tmp_path))
    assert then <= ids(execute([CONFORMANCE, "list", "--json"], tmp_path))


@pytest.mark.parametrize(
    "selection",
    [
        pytest.param([f"--only={id}" for id in SAMPLE], id="sample"),
        pytest.param(["--profile=core"], id="core", marks=[pytest.mark.long, pytest.mark.busy]),
    ],
)
def test_released_scenario_files_run(scenario_files, tmp_path, programs, selection):
    run = conformance_run(tmp_path, scenario_files, "-n3", *selection)

    assert run.status == 0, run.output
    assert {"passed", "known-defect"} <= set(run.outcomes.values()) <= {"passed", "known-defect", "skipped"}
