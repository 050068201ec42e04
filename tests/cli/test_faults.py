"""Faults of the machine in mid-run. None gives a pass, a hang or a leftover."""

import shlex
import subprocess
import sys

import pytest

from conformance.base.components import KUBE_COMPONENTS
from conformance.binaries.cache import CACHE_VARIABLE
from conformance.binaries.release import MIRROR_VARIABLE
from tests.support.mirrors import ReleaseMirror
from tests.support.runs import (
    CONFORMANCE,
    TESTED,
    assert_no_leftover,
    bin_dir,
    conformance_run,
    execute,
    private_tmp,
    when_serving,
    write_scenarios,
)

HEALTHY = """
@scenario("mine.z-healthy")
def healthy(world):
    (node,) = world.nodes(1)
    world.pod().wait_bound(node)
"""

KILLS = """
import psutil, pytest

@scenario("mine.kill")
@pytest.mark.parametrize("program", ["etcd", "kube-apiserver"])
def kill(world, program):
    world.nodes(1)
    pod = world.pod(claims=[world.storage(hold=True).claim()])
    next(each for each in psutil.Process().children() if each.name() == program).kill()
    pod.wait_bound()
"""

DIES = """
import os

@scenario("mine.dies")
def dies(world):
    world.nodes(1)
    os.kill(os.getpid(), 9)
"""

# The watches are kept from reconnecting while the cluster moves on, and the API server forgets its past.
EXPIRES = """
import threading, pytest
from conformance.api import kinds, objects
from conformance.providers.cluster import Launch

@scenario("mine.expired")
@pytest.mark.parametrize("compacted", [False, True])
def expired(world, compacted):
    cluster, may_watch = world._scope.cluster, threading.Event()
    (node,) = world.nodes(1)
    plain_open = cluster.client.open

    def held_open(method, path, body=None, query=None, *rest):
        if "watch" in (query or {}):
            may_watch.wait()
        return plain_open(method, path, body, query, *rest)

    cluster.client.open = held_open
    try:
        cluster.start("kube-apiserver", Launch())
        for value in "abc":
            labelled = {"metadata": {"labels": {"x": value}}}
            written = cluster.client.patch(kinds.NODE.path(name=node.name), labelled)
        if compacted:
            cluster._components["etcd"].client.request(
                "POST", "/v3/kv/compaction", {"revision": objects.version(written), "physical": True}
            )
        cluster.start("kube-apiserver", Launch())
    finally:
        may_watch.set()
    node.wait_until("to have had the label b", lambda state: objects.labels(state).get("x") == "b")
"""

# It listens where the program was told to, the first time only, and stays until its group is killed.
SQUATTER = """
import os, socket, sys
port = int(next(each for each in sys.argv if each.startswith("--secure-port=")).partition("=")[2])
if not os.path.exists(sys.argv[1]):
    open(sys.argv[1], "w").close()
    listener = socket.create_server(("127.0.0.1", port))
    if os.fork() == 0:
        while True:
            listener.accept()[0].close()
os.execv(sys.argv[2], sys.argv[2:])
"""

FILLS = """
import contextlib, os

@scenario("mine.fills")
def fills(world):
    (node,) = world.nodes(1)
    world.pod().wait_bound(node)
    with contextlib.suppress(OSError), open(os.environ["BALLAST"], "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(2**20))
"""


def run_mine(folder, source, *options):
    run = conformance_run(folder, write_scenarios(folder, source), *options, **private_tmp(folder))
    assert_no_leftover(folder)
    return run


def test_etcd_or_the_api_server_is_killed(tmp_path, programs):
    run = run_mine(tmp_path, KILLS, "-n1", "--timeout-scale=100", "--keep-on-failure")

    assert run.status == 1
    for program in ("etcd", "kube-apiserver"):
        case = run.cases[f"mine.kill[program={program}]"]
        assert (case["outcome"], case["kubectl"]) == ("failed", None)
        assert case["reason"].startswith(f"Expected {program} to keep running, but it was killed by signal 9")


def test_a_worker_dies_and_the_others_go_on(tmp_path, programs):
    run = run_mine(tmp_path, DIES + HEALTHY, "-n2")

    assert (run.status, run.outcomes) == (3, {"mine.dies": "error", "mine.z-healthy": "passed"}), run.output
    assert "The worker that ran this case died" in run.cases["mine.dies"]["reason"]


@pytest.mark.long
def test_a_watch_expires(tmp_path, programs):
    run = run_mine(tmp_path, EXPIRES, "-n1")

    assert run.status == 3, run.output
    assert run.outcomes == {"mine.expired[compacted=off]": "passed", "mine.expired[compacted=on]": "error"}
    lost = run.cases["mine.expired[compacted=on]"]
    assert "has a gap: its watch expired" in lost["reason"]
    assert execute([CONFORMANCE, "check", run.out / lost["bundle"]], tmp_path).status == 3


def test_a_port_is_taken(tmp_path, programs):
    squat = shlex.join([sys.executable, "-c", SQUATTER, str(tmp_path / "squatted")])
    folder = bin_dir(tmp_path, programs, kube_apiserver=when_serving(f'exec {squat} "$real" "$@"'))

    run = run_mine(
        tmp_path,
        HEALTHY.replace("z-", "").replace("def h", "def first_h") + HEALTHY,
        "-n1",
        f"--bin-dir={folder}",
    )

    assert (run.status, run.outcomes) == (3, {"mine.healthy": "error", "mine.z-healthy": "passed"}), (
        run.output
    )
    assert "address already in use" in run.cases["mine.healthy"]["reason"]


@pytest.fixture
def on_small_disk(tmp_path):
    """Run with one folder on a small file system, and return the run and what it left there."""
    if subprocess.run(
        ["unshare", "-rm", "mount", "-t", "tmpfs", "small", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("Needs user namespaces, to mount a small file system.")

    def run(name, size, *options, **variables):
        variables |= private_tmp(tmp_path) | {"BALLAST": tmp_path / name / "ballast"}
        (tmp_path / name).mkdir(exist_ok=True)
        script = f"""mount -t tmpfs -o size={size} small {name} && "$@"; status=$?
            rm -f "$BALLAST"; cp -r {name} left; exit $status"""
        argv = [CONFORMANCE, "run", write_scenarios(tmp_path, FILLS), "--out=out", f"--kube-version={TESTED}"]
        done = execute(["unshare", "-rm", "sh", "-c", script, "sh", *argv, *options], tmp_path, **variables)
        assert_no_leftover(tmp_path)
        return done, tmp_path / "left"

    return run


@pytest.mark.parametrize("size", ["20m", "400m"], ids=["before-etcd-starts", "in-mid-scenario"])
def test_the_temporary_disk_is_full(programs, on_small_disk, size):
    run, left = on_small_disk("tmp", size)

    assert (run.status, run.outcomes) == (3, {"mine.fills": "error"}), run.output
    assert "is full" in run.output
    assert not list(left.iterdir())


def test_the_disk_of_the_results_is_full(programs, on_small_disk):
    run, left = on_small_disk("out", "1m")

    assert run.status == 3, run.output
    assert "No space left on device" in run.output
    assert '"result": "failure"' in (left / "report.json").read_text()
    assert not list(left.glob(".*"))


def test_the_disk_of_the_cache_is_full(tmp_path, on_small_disk):
    mirror = ReleaseMirror(tmp_path / "mirror")
    mirror.publish(TESTED, dict.fromkeys(KUBE_COMPONENTS, "x" * 2**20))
    mirror.close()
    variables = {CACHE_VARIABLE: tmp_path / "cache", MIRROR_VARIABLE: mirror.folder.as_uri()}

    run, left = on_small_disk("cache", "1m", "--source=release", **variables)

    assert (run.status, run.outcomes) == (3, {"mine.fills": "error"}), run.output
    assert "No space left on device" in run.output
    assert not list(left.rglob("kube-*"))
