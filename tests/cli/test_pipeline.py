"""Spreading a run over jobs and machines, and repeating it."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.runs import (
    CONFORMANCE,
    ROOT,
    TESTED,
    assert_no_leftover,
    conformance_run,
    environment,
    execute,
    private_tmp,
    pytest_run,
    write_scenarios,
)

WORKFLOW = ROOT / "examples/github-actions-shards.yml"
MIXED = """
import os, pathlib

@scenario("mine.steady")
def steady(world):
    world.measure("parent", os.getpid())

@scenario("mine.red")
def red(world):
    world.expect(False, "rain", "it was dry")

@scenario("mine.once")
def once(world):
    is_first = not (mark := pathlib.Path(__file__).with_name("ran")).exists()
    mark.touch()
    world.expect(is_first, "sun", "it rained")
"""


def listed(folder, *options, **variables):
    printed = execute([CONFORMANCE, "list", "--json", "--profile=core", *options], folder, **variables).output
    return [case["id"] for case in json.loads(printed)]


def test_shards_are_a_stable_and_even_split(tmp_path):
    shards = [listed(tmp_path, f"--shard={index}/3", PYTHONHASHSEED=index) for index in (1, 2, 3)]

    assert sorted(id for shard in shards for id in shard) == sorted(listed(tmp_path))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    backwards = sorted((ROOT / "scenarios").glob("*/test_*.py"), reverse=True)
    assert set(listed(tmp_path, "--shard= 2 / 3", *backwards, PYTHONHASHSEED=9)) == set(shards[1])


def test_the_workflow_passes_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        pytest.skip("Needs actionlint.")

    linted = execute(["actionlint", *WORKFLOW.parent.glob("github-*.yml")], tmp_path)

    assert (linted.status, linted.output) == (0, "")


def test_the_commands_of_the_workflow_give_one_report(tmp_path, programs):
    steps = [step for job in yaml.safe_load(WORKFLOW.read_text())["jobs"].values() for step in job["steps"]]
    scripts = {step.get("name"): step.get("run") for step in steps}
    variables = {
        "PATH": f"{Path(CONFORMANCE).parent}:{os.environ['PATH']}",
        "OPTIONS": write_scenarios(tmp_path, MIXED).name + " -n1",
        "KUBERNETES": TESTED,
        "GITHUB_STEP_SUMMARY": tmp_path / "page.md",
    }

    def step(name, **more):
        return execute(["bash", "-ec", scripts[name]], tmp_path, **variables, **more)

    (tmp_path / "shards").mkdir()
    for index in (1, 2):
        assert f"This is shard {index}/2" in step("Run the shard", SHARD=f"{index}/2").output
        (tmp_path / "shard").rename(tmp_path / f"shards/{index}")
        merged = step("Merge the shards")
        assert merged.status == {1: 2, 2: 1}[index], merged.output
    step("Show the summary")

    assert "2 passed, 1 failed" in (tmp_path / "page.md").read_text()
    assert (tmp_path / "report/mine.red/history.jsonl").exists()
    assert len(list(tmp_path.glob("report/allure-results/*-result.json"))) == 3


def test_repeat_tells_flaky_from_steady(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, MIXED), "--repeat=3", "-n1")

    assert run.status == 1
    assert {id: (case["outcome"], case["runs"]) for id, case in run.cases.items()} == {
        "mine.steady": ("passed", {"passed": 3}),
        "mine.red": ("failed", {"failed": 3}),
        "mine.once": ("flaky", {"passed": 1, "failed": 2}),
    }
    flaky = run.cases["mine.once"]
    assert "Expected sun" in (run.out / flaky["bundle"] / "failure.txt").read_text()
    assert flaky["rerun"].endswith("--repeat 3")


@pytest.fixture
def socket_worker(tmp_path):
    """execnet's own server, with a folder of its own as on another machine."""
    (home := tmp_path / "far away").mkdir()
    argv = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(
        argv, cwd=home, env=environment(**private_tmp(home)), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            port = re.search(r"(\d+)\)", server.stdout.readline())[1]
            yield server.pid, f"--tx=socket=127.0.0.1:{port}"
        finally:
            server.kill()
    assert_no_leftover(home)


@pytest.mark.parametrize("how", ["conformance", pytest.param("pytest", marks=pytest.mark.long)])
def test_socket_worker(tmp_path, programs, socket_worker, how):
    pid, option = socket_worker
    file = write_scenarios(tmp_path, MIXED)

    if how == "conformance":
        (tmp_path / "none.yaml").write_text("{schema: 1, defects: []}")
        run = conformance_run(tmp_path, file.name, option, "--known-defects=none.yaml")
    else:
        plain = [
            "-p",
            "conformance.plugin",
            "--rootdir",
            ".",
            "--dist=load",
            "--alluredir=out/allure-results",
        ]
        run = pytest_run(tmp_path, file.name, option, *plain)

    assert run.outcomes == {"mine.steady": "passed", "mine.red": "failed", "mine.once": "passed"}, run.output
    assert (run.status, run.cases["mine.steady"]["measurements"]) == (1, {"parent": pid})
    assert "Expected rain" in (run.out / "mine.red/timeline.txt").read_text()
    assert len(list(run.out.glob("allure-results/*-result.json"))) == 3


def test_socket_worker_that_cannot_start(tmp_path, programs, socket_worker):
    (tmp_path / "conftest.py").write_text("import os\nassert not os.environ.get('PYTEST_XDIST_WORKER')")

    run = conformance_run(tmp_path, write_scenarios(tmp_path, MIXED), socket_worker[1])

    assert (run.status, run.report["result"]) == (3, "failure")
    assert "Worker gw0 ended with" in run.output


def test_worker_that_cannot_be_reached(tmp_path, programs):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        run = conformance_run(tmp_path, f"--tx=socket=127.0.0.1:{nobody.getsockname()[1]}")

    assert (run.status, run.report["result"]) == (3, "failure")
    assert "A worker could not be started" in run.output
