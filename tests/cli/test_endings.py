"""However a run ends, no process and no temporary file is left."""

import contextlib
import json
import os
import signal
import subprocess

import pytest

from conformance.base.polling import poll
from tests.support.runs import (
    CONFORMANCE,
    assert_no_leftover,
    bin_dir,
    conformance_run,
    environment,
    processes_of,
    write_scenarios,
)

STUCK = """
import os, pathlib, pytest

@scenario("mine.stuck")
@pytest.mark.parametrize("copy", [1, 2])
def test_stuck(world, copy):
    pod = world.pod()
    pathlib.Path(f"stuck-{os.getpid()}").touch()
    pod.wait_bound()
"""
PATIENCE_S = 120


@pytest.fixture
def start(tmp_path, programs):
    """Start a run, and return it and the ids of the processes that are stuck in a scenario."""
    (tmp_path / "tmp").mkdir()
    # A wrapper that does not exec puts the real program out of reach of a parent-death signal.
    folder = bin_dir(tmp_path, programs, kube_apiserver='"$real" "$@"')
    argv = [CONFORMANCE, "run", write_scenarios(tmp_path, STUCK), "--out=out", f"--bin-dir={folder}"]
    with contextlib.ExitStack() as stack:

        def start(workers):
            run = subprocess.Popen(
                [*argv, f"-n{workers}", "--timeout-scale=100"],
                cwd=tmp_path,
                env=environment(TMPDIR=tmp_path / "tmp"),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
            stack.enter_context(run)
            stack.callback(run.kill)
            assert poll(lambda: len(list(tmp_path.glob("stuck-*"))) == workers, PATIENCE_S)
            assert [each.info["name"] for each in processes_of(tmp_path)].count("etcd") == workers
            return run, [int(each.name.removeprefix("stuck-")) for each in tmp_path.glob("stuck-*")]

        yield start


def assert_nothing_left(folder):
    assert_no_leftover(folder)
    report = json.loads((folder / "out" / "report.json").read_text())
    assert [case["outcome"] for case in report["scenarios"]] == ["error", "error"]
    return report


def assert_says_interrupted(folder):
    assert assert_nothing_left(folder)["interrupted"]
    for name in ("report.html", "summary.md"):
        assert "The run was interrupted" in (folder / "out" / name).read_text()


@pytest.mark.parametrize("workers", [pytest.param(1, marks=pytest.mark.long), 2])
@pytest.mark.parametrize(
    ("send", "ending"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["ctrl-c", "sigterm"]
)
def test_interrupted_run(tmp_path, start, workers, send, ending):
    run, _ = start(workers)

    send(run.pid, ending)
    output, _ = run.communicate(timeout=PATIENCE_S)

    assert run.returncode == 3
    assert "Traceback" not in output
    assert "The run was interrupted" in output
    assert_says_interrupted(tmp_path)


@pytest.mark.parametrize(
    ("workers", "send"),
    [
        pytest.param(1, os.kill, marks=pytest.mark.long),
        (2, os.kill),
        pytest.param(2, os.killpg, marks=pytest.mark.long),
    ],
)
def test_killed_run(tmp_path, start, workers, send):
    run, _ = start(workers)

    send(run.pid, signal.SIGKILL)

    assert_says_interrupted(tmp_path)


def test_interrupted_before_the_programs_are_ready(tmp_path, programs):
    (tmp_path / "tmp").mkdir()
    folder = bin_dir(tmp_path, programs, kube_scheduler='kill -s TERM "$PPID"; exec sleep 600')
    options = [write_scenarios(tmp_path, STUCK), f"--bin-dir={folder}"]

    assert conformance_run(tmp_path, *options, TMPDIR=tmp_path / "tmp").status == 3
    assert_says_interrupted(tmp_path)


@pytest.mark.long
def test_killed_workers(tmp_path, start):
    run, workers = start(2)

    for worker in workers:
        os.kill(worker, signal.SIGKILL)
    output, _ = run.communicate(timeout=PATIENCE_S)

    assert run.returncode == 3
    assert "The worker that ran this case died" in output
    assert_nothing_left(tmp_path)
