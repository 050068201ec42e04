"""How a user's scenarios are judged, and that none can spoil the next."""

import re

import pytest

from tests.support.runs import conformance_run, write_scenarios

OUTCOMES = """
@scenario("mine.failed")
def failed(world):
    world.expect(False, "rain", "it was dry")

@scenario("mine.bare-assert")
def bare(world):
    assert len(world.nodes(1)) == 2

@scenario("mine.no-starting-state")
def unready(world):
    with world.given():
        world.expect(False, "rain", "it was dry")

@scenario("mine.bug")
def bug(world):
    world.nodez(1)

@scenario("mine.refused-object")
def refused(world):
    world.pod("Not_A_Name")

@scenario("mine.later-gate", gates={"GenericWorkload": True})
def gate(world):
    world.nodes(1)

@scenario("mine.passed")
def passed(world):
    world.measure("nodes", len(world.nodes(2)))
"""

ISOLATION = """
import psutil, pytest

def litter(world):
    (node,) = world.nodes(1)
    storage = world.storage()
    kept = ["conformance.test/keep"]
    claim = storage.claim(finalizers=kept)
    world.pod(claims=[claim], share=1, metadata={"finalizers": kept}).wait_bound(node)
    world.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "taken"}})

@scenario("mine.step")
@pytest.mark.parametrize("then", ["1-nothing", "2-stop", "3-crash", "4-kill-etcd", "5-nothing"])
def step(world, then):
    litter(world)
    if then == "2-stop":
        world.scheduler.stop()
    if then in ("3-crash", "4-kill-etcd"):
        name = "kube-scheduler" if then == "3-crash" else "etcd"
        (victim,) = (each for each in psutil.Process().children() if each.name() == name)
        victim.kill()
        world.wait_until("the end of time", lambda: False, str)
"""


def test_outcomes(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, OUTCOMES), "-n1")

    assert run.status == 1
    assert run.outcomes == {
        "mine.failed": "failed",
        "mine.bare-assert": "failed",
        "mine.no-starting-state": "error",
        "mine.bug": "error",
        "mine.refused-object": "error",
        "mine.later-gate": "skipped",
        "mine.passed": "passed",
    }
    assert run.cases["mine.failed"]["reason"] == "Expected rain, but it was dry."
    assert "1 == 2" in run.cases["mine.bare-assert"]["reason"]
    for id, line in {
        "bug": "world.nodez",
        "bare-assert": "assert len",
        "refused-object": "world.pod",
    }.items():
        assert re.search(rf"test_mine.py:\d+: {line}", run.cases[f"mine.{id}"]["reason"])
    assert run.cases["mine.passed"]["measurements"] == {"nodes": 2}
    assert {each.name for each in tmp_path.iterdir()} == {"test_mine.py", "out"}


def test_a_cluster_is_reused_until_something_in_it_dies(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, ISOLATION), "-n1")

    first, stop, crash, etcd, last = run.report["scenarios"]
    assert list(run.outcomes.values()) == ["passed", "passed", "failed", "failed", "passed"], run.output
    assert "Expected kube-scheduler to keep running, but it was killed by signal 9" in crash["reason"]
    assert first["cluster"] == stop["cluster"] == crash["cluster"]
    assert len({crash["cluster"], etcd["cluster"], last["cluster"]}) == 3


@pytest.mark.long
def test_gates_of_the_user_yield_to_those_of_a_scenario(tmp_path, programs):
    only = ["--only=binding.claim-deleted[gate=off]", "--only=binding.preselected-node-is-used"]

    run = conformance_run(tmp_path, *only, "--feature-gates=NominatedNodeNameForExpectation=true", "-n1")

    gates = {each["id"]: each["components"]["kube-scheduler"]["gates"] for each in run.report["clusters"]}
    assert {
        id: gates[case["cluster"]]["NominatedNodeNameForExpectation"] for id, case in run.cases.items()
    } == {
        "binding.claim-deleted[gate=off]": False,
        "binding.preselected-node-is-used": True,
    }
