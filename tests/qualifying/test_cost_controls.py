"""The cost step catches four planted faults, blames their workloads, and passes a release against itself."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from conformance.base.components import SCHEDULER
from conformance.base.versions import Version
from conformance.binaries.go import GoSource
from tests.support.runs import CONFORMANCE, NEWEST, TESTED, bin_dir, execute, with_fault

pytestmark = pytest.mark.alone

MAIN = Path(__file__).parents[1] / "support/costly"
PLANTED = {
    "cost.spread:kube-scheduler:cpu": "main.burnCPU",
    "cost.node-rules:kube-scheduler:heap": "main.keepMemory",
    "cost.pod-affinity:kube-scheduler:goroutines": "main.waitForEver",
    "cost.devices:kube-scheduler:requests:GET:nodes": None,
}


@pytest.fixture(scope="module")
def costly_programs(newest_programs, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("costly")
    shutil.copytree(MAIN, scratch / SCHEDULER)
    GoSource(print).build_kubernetes(scratch, Version.parse(NEWEST), [f"./{SCHEDULER}"])
    built = replace(newest_programs[SCHEDULER], path=scratch / "prefix/bin" / SCHEDULER)
    return {**newest_programs, SCHEDULER: built}


def cost_step(folder, old, new, *more):
    run = execute(
        [CONFORMANCE, "qualify", "--out=out", "--step=cost", f"--from={old}", f"--to={new}", *more], folder
    )
    print(run.output)
    return run, json.loads((run.out / "qualification.json").read_text())


def test_each_planted_fault_blocks_with_its_workload_and_function(tmp_path, costly_programs):
    def side(name, variables=""):
        (tmp_path / name).mkdir()
        script = f"export {variables} PLANTED=1\n{with_fault('WithPlugin Costly')}"
        return bin_dir(tmp_path / name, costly_programs, kube_scheduler=script)

    plain = side("plain")
    _, trial = cost_step(tmp_path, plain, plain, "--cost-only=spread")
    (usual_ms,) = (
        each["before"] for each in trial["costs"] if (each["component"], each["metric"]) == (SCHEDULER, "cpu")
    )
    faulty = side(
        "faulty", f"COST_FAULTS=cpu,heap,goroutine,request COST_MICROSECONDS={round(300 * usual_ms)}"
    )

    run, found = cost_step(tmp_path, plain, faulty)

    blockers = {each["id"]: each for each in found["blockers"]}
    assert run.status == 1
    assert PLANTED.keys() <= blockers.keys()
    assert {each["workload"] for each in blockers.values()} == {
        "spread",
        "node-rules",
        "pod-affinity",
        "devices",
    }
    for id, function in PLANTED.items():
        assert next(iter(blockers[id].get("functions", ())), None) == function
    _, after = blockers["cost.node-rules:kube-scheduler:heap"]["profiles"]
    assert "main.keepMemory" in subprocess.check_output(
        ["go", "tool", "pprof", "-top", run.out / after], text=True
    )


def test_a_release_against_itself_has_no_regression(tmp_path, programs):
    run, found = cost_step(tmp_path, TESTED, TESTED)

    assert (run.status, found["warnings"]) == (0, [])
    assert not any(each["regressed"] for each in found["costs"])
