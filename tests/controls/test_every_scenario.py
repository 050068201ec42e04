"""A scenario that would pass on a broken cluster is worse than none, so each is seen to fail."""

import json
import shutil

import pytest

from tests.controls.table import CONTROLS, SCENARIO_CONTROLS, WITH_AUTOSCALER
from tests.support.runs import CONFORMANCE, ROOT, bin_dir, execute, pytest_run, with_fault, wrapper


def test_every_scenario_has_a_control(tmp_path):
    listed = json.loads(execute([CONFORMANCE, "list", "--json"], tmp_path).output)

    assert {case["id"].partition("[")[0] for case in listed} == SCENARIO_CONTROLS.keys()


def release_of(id):
    return (
        "autoscaler_programs"
        if id in WITH_AUTOSCALER
        else "newest_programs"
        if CONTROLS[id].newest
        else "programs"
    )


@pytest.mark.parametrize("release", ["programs", "newest_programs", "autoscaler_programs"])
def test_every_scenario_fails_under_its_fault(tmp_path, request, release):
    controls = {id: each for id, each in CONTROLS.items() if release_of(id) == release}
    folder = bin_dir(
        tmp_path,
        request.getfixturevalue(release),
        kube_scheduler=with_fault("${FAULT_scheduler:-Fault}"),
        kube_controller_manager=with_fault("${FAULT_controller_manager:-Fault}"),
    )
    previous = shutil.copytree(folder, tmp_path / "previous", symlinks=True)
    options = [
        f"--bin-dir={folder}",
        f"--upgrade-from={previous}",
        "--timeout-scale=0.6",
        f"-n{min(6, len(controls))}",
        "--dist=worksteal",
    ]
    if release == "autoscaler_programs":
        faulty = with_fault("${FAULT_autoscaler:-Fault}")
        options.append(
            f"--autoscaler={wrapper(tmp_path / 'autoscaler', request.getfixturevalue('autoscaler'), faulty)}"
        )
    only = [f"--only={id}" for id in controls]

    run = pytest_run(tmp_path, ROOT / "scenarios", "-ptests.controls.injector", *options, *only)

    assert run.status == 1, run.output
    assert run.cases.keys() == controls.keys()
    surprises = [
        f"{id} was to fail with {CONTROLS[id].says!r}, but is {case['outcome']}: {case['reason']}"
        for id, case in run.cases.items()
        if case["outcome"] != "failed" or CONTROLS[id].says not in case["reason"]
    ]
    assert not surprises, "\n\n".join(surprises)
