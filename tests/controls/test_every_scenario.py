"""A scenario that would pass on a broken cluster is worse than none, so each is seen to fail."""

import json
import os
from collections import defaultdict
from fnmatch import fnmatch

import pytest

from conformance.base.versions import Version
from conformance.binaries.resolve import resolve
from tests.controls.running import assert_each_fails
from tests.controls.table import CONTROLS, SCENARIO_CONTROLS, WITH_AUTOSCALER
from tests.support.runs import (
    CONFORMANCE,
    TESTED,
    bin_dir,
    conformance_run,
    execute,
    source_of,
    with_fault,
)


def test_every_scenario_has_a_control(tmp_path):
    listed = json.loads(execute([CONFORMANCE, "list", "--json"], tmp_path).output)

    assert {case["id"].partition("[")[0] for case in listed} == SCENARIO_CONTROLS.keys()


def test_no_control_stands_in_for_a_group():
    """Two scenarios can be one check in two set-ups. A fault and message that fit more belong to none."""
    users = defaultdict(list)
    for id, control in CONTROLS.items():
        if control.fault != "Fault":
            users[control.fault, control.says].append(id)

    assert [ids for ids in users.values() if len(ids) > 2] == []


@pytest.mark.parametrize(
    ("scenario", "component"),
    [
        ("lifecycle.etcd-restart", "etcd"),
        ("lifecycle.api-servers-upgraded-in-turn", "api_server"),
        ("lifecycle.version-skew", "previous_scheduler"),
    ],
)
def test_fault_is_in_the_program_that_the_scenario_is_about(scenario, component):
    assert SCENARIO_CONTROLS[scenario].component == component


def controls_on(release):
    """CONTROL='a.* b.*' runs only those."""
    patterns = os.environ.get("CONTROL", "*").split()
    chosen = (id for id in CONTROLS if any(fnmatch(id, each) for each in patterns))
    return {
        id: CONTROLS[id] for id in chosen if id not in WITH_AUTOSCALER and CONTROLS[id].release == release
    }


def parts():
    """CI has time for every twentieth control of the release that most tests use."""
    for release in sorted({control.release for control in CONTROLS.values()}):
        controls = controls_on(release)
        sample = list(controls)[::20] if release == TESTED else []
        rest = [id for id in controls if id not in sample]
        for name, ids, marks in (("sample", sample, []), ("rest", rest, [pytest.mark.controls])):
            if ids:
                yield pytest.param(release, ids, marks=marks, id=f"{release}-{name}")


@pytest.mark.busy
@pytest.mark.parametrize(("release", "ids"), list(parts()))
def test_every_scenario_fails_under_its_fault(tmp_path, request, release, ids):
    if source_of(release) == "go":
        request.getfixturevalue("go")
    programs = resolve(Version.parse(release), None, print, source_of(release))

    assert_each_fails(tmp_path, programs, {id: CONTROLS[id] for id in ids})


def test_every_autoscaler_scenario_fails_under_its_fault(tmp_path, autoscaler, autoscaler_programs):
    assert_each_fails(tmp_path, autoscaler_programs, WITH_AUTOSCALER, autoscaler=autoscaler)


@pytest.mark.controls
def test_a_refusal_alone_passes_no_scenario(tmp_path, programs):
    """This is a short sample of test_useless_schedulers.py."""
    folder = bin_dir(tmp_path, programs, kube_scheduler=with_fault("RefusesEveryPod"))
    second_halves = {
        "binding.preselected-node-unusable[node=full]": "Expected claim claim-2 to be selected for node-2",
        "autoscaling.oversized-claim-is-unschedulable": "Expected pod twin to be bound",
    }
    only = [f"--only={id}" for id in second_halves]

    run = conformance_run(tmp_path, f"--bin-dir={folder}", "--timeout-scale=0.3", "-n2", *only)

    assert run.outcomes == dict.fromkeys(second_halves, "failed"), run.output
    assert all(run.cases[id]["reason"].startswith(says) for id, says in second_halves.items()), run.output
