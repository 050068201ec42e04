"""doctor, clean and --keep-on-failure."""

import os
import shlex
import shutil
import signal
import subprocess
from contextlib import closing

import pytest

from conformance.base import owners
from conformance.base.polling import poll
from conformance.binaries.cache import CACHE_VARIABLE
from conformance.binaries.conda import CHANNEL_VARIABLE
from tests.support.mirrors import Channel
from tests.support.runs import (
    CONFORMANCE,
    TESTED,
    assert_no_leftover,
    conformance_run,
    environment,
    execute,
    private_tmp,
    processes_of,
    write_scenarios,
)

RED = """
import pytest

@scenario("mine.red")
@pytest.mark.parametrize("copy", [1, 2])
def red(world, copy):
    world.nodes(1)
    world.pod(f"stuck-{copy}", claims=[world.storage(hold=True).claim()])
    world.expect(False, "rain", "it was dry")
"""
STUCK = """
import pathlib

@scenario("mine.stuck")
def stuck(world):
    pod = world.pod()
    pathlib.Path("stuck").touch()
    pod.wait_bound()
"""


@pytest.fixture
def conformance(tmp_path):
    def command(*arguments, **variables):
        return execute([CONFORMANCE, *arguments], tmp_path, **private_tmp(tmp_path), **variables)

    yield command
    command("clean", "--kept")


def etcds(folder):
    return [each for each in processes_of(folder) if each.info["name"] == "etcd"]


@pytest.mark.parametrize("workers", ["-n0", "--tx=popen"])
@pytest.mark.long
def test_a_kept_cluster_answers_the_printed_command(tmp_path, programs, conformance, workers):
    run = conformance_run(
        tmp_path, write_scenarios(tmp_path, RED), "--keep-on-failure", workers, **private_tmp(tmp_path)
    )

    first, second = (case["kubectl"] for case in run.report["scenarios"])
    assert (run.status, second, len(etcds(tmp_path))) == (1, None, 1)
    assert f"\n  {first}\n" in run.output
    assert "Left running: 1 cluster" in conformance("clean").output
    shown = execute(shlex.split(first), tmp_path, HOME=tmp_path)
    assert shown.status == 0, shown.output
    assert all(
        name in shown.output for name in ("pod/stuck-1", "persistentvolumeclaim/claim-1", "node/node-1")
    )
    assert conformance("clean", "--kept").status == 0
    assert not list((tmp_path / "tmp").iterdir())
    assert_no_leftover(tmp_path)


def test_clean_removes_what_a_killed_run_left_and_only_that(tmp_path, programs, conformance):
    argv = [CONFORMANCE, "run", write_scenarios(tmp_path, STUCK), f"--kube-version={TESTED}"]
    variables = environment(**private_tmp(tmp_path))
    (theirs := tmp_path / "tmp/conformance-notes").mkdir()
    with subprocess.Popen(
        [*argv, "--timeout-scale=100"], cwd=tmp_path, env=variables, stdout=subprocess.DEVNULL
    ) as run:
        try:
            assert poll((tmp_path / "stuck").exists, 120)
            shutil.copy(next(tmp_path.glob(f"tmp/*/{owners.MARK}")), theirs)
            assert "Nothing to remove" in conformance("clean").output
            # A worker that outlived the command would clean up by itself.
            run.send_signal(signal.SIGSTOP)
            for process in processes_of(tmp_path):
                if "conformance-watchdog" in process.info["cmdline"]:
                    process.kill()
            etcds(tmp_path)[0].parent().kill()
        finally:
            os.kill(run.pid, signal.SIGKILL)

    assert "Killed runs have left" in conformance("doctor", "--bin-dir=nowhere").output
    assert "Would remove process" in conformance("clean", "--dry-run").output
    assert len(etcds(tmp_path)) == 1
    cleaned = conformance("clean")

    assert (cleaned.status, "(etcd)" in cleaned.output) == (0, True), cleaned.output
    assert (theirs / owners.MARK).exists()
    shutil.rmtree(theirs)
    assert_no_leftover(tmp_path)


def test_doctor_starts_a_control_plane(tmp_path, programs, conformance):
    seen = conformance("doctor", f"--kube-version={TESTED}")

    assert seen.status == 0, seen.output
    assert f"A control plane of Kubernetes {TESTED} started" in seen.output
    assert "note    --provider kind: kind needs Docker" in seen.output
    assert_no_leftover(tmp_path)


@pytest.mark.long
def test_doctor_on_a_new_machine(tmp_path, conformance):
    with closing(Channel(tmp_path / "channel", [TESTED])) as channel:
        variables = {
            CACHE_VARIABLE: tmp_path / "cache",
            CHANNEL_VARIABLE: channel.url,
            "NO_PROXY": "127.0.0.1",
        }
        well = conformance("doctor", **variables)
        assert (well.status, "The first run will fetch it" in well.output) == (0, True), well.output
        assert not any(path.endswith(".tar.bz2") for path in channel.requests)

        unwell = conformance("doctor", "--provider=kind", "-n9999", **variables)
        assert unwell.status == 3
        assert "PROBLEM --provider kind: kind needs Docker" in unwell.output
        assert "too little for 9999 workers. Use -n" in unwell.output

    (tmp_path / "file").touch()
    broken = conformance("doctor", **variables | {CACHE_VARIABLE: tmp_path / "file"})
    assert (broken.status, f"Name another in {CACHE_VARIABLE}" in broken.output) == (3, True), broken.output
