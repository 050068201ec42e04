import json

import pytest

from conformance.base.versions import Version
from conformance.binaries.resolve import resolve
from tests.support.runs import CONFORMANCE, NEWEST, TESTED, bin_dir, execute, write_scenarios

MINE = """
@scenario("mine.both", vary={"gate": NOMINATE})
def both(world): ...

@scenario("mine.one", gates={"SchedulerAsyncPreemption": True, "SidecarContainers": True})
def one(world): ...

@scenario("mine.later", since="1.35", vary={"gate": "SchedulerPopFromBackoffQ"})
def later(world): ...
"""
NEW_GATE = (
    'if [ "$1" = --help ]; then echo "   Novel=true|false (BETA - default=true)"; fi; exec "$real" "$@"'
)


def test_shows_what_each_gate_lacks(tmp_path, programs):
    folder = bin_dir(tmp_path, programs, kube_scheduler=NEW_GATE)

    run = execute(
        [CONFORMANCE, "list", "--gates", write_scenarios(tmp_path, MINE), "--bin-dir", folder], tmp_path
    )

    assert run.status == 0, run.output
    assert {
        "NominatedNodeNameForExpectation alpha, off mine.both",
        "SchedulerAsyncPreemption beta, on mine.one; NEVER OFF",
        "SchedulerPopFromBackoffQ beta, on NO SCENARIO",
        "SidecarContainers locked mine.one",
        "Novel beta, on NO SCENARIO; newer than the suite, so it may be unrelated",
    } <= {" ".join(line.split()) for line in run.output.splitlines()}, run.output
    assert "GenericWorkload" not in run.output


def test_a_release_is_only_for_gates(tmp_path):
    run = execute([CONFORMANCE, "list", f"--kube-version={TESTED}"], tmp_path)

    assert (run.status, "--kube-version is for `list --gates`" in run.output) == (2, True)


@pytest.mark.parametrize(
    "release", [NEWEST, *(pytest.param(each, marks=pytest.mark.long) for each in ("1.36.3", "1.37.2"))]
)
def test_every_gate_from_beta_on_has_a_scenario_for_each_value(tmp_path, go, release):
    resolve(Version.parse(release), None, print, "go")

    run = execute(
        [CONFORMANCE, "list", "--gates", "--json", "--source=go", f"--kube-version={release}"], tmp_path
    )

    due = [gate for gate in json.loads(run.output) if gate["stage"] != "alpha"]
    assert len(due) > 25
    assert {gate["name"]: gate["untested"] for gate in due if gate["untested"]} == {}
