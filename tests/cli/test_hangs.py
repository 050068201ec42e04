"""Nothing that a scenario does can hold up the run, or end it with a status of its own."""

import re
import signal
import subprocess

import pytest

from conformance.base.polling import poll
from tests.support.runs import (
    CONFORMANCE,
    TESTED,
    assert_no_leftover,
    conformance_run,
    environment,
    private_tmp,
    pytest_run,
    write_scenarios,
)

STUBBORN = """
import pathlib, threading

@scenario("mine.stubborn")
def stubborn(world):
    pathlib.Path("begun").touch()
    while True:
        try:
            threading.Event().wait()
        except:
            pass
"""
SCENARIOS = f"""
import ctypes, pytest, threading

never = threading.Event()
threading.Thread(target=never.wait).start()

@scenario("mine.failed")
def failed(world): world.expect(False, "rain", "it was dry")

@scenario("mine.blocks")
def blocks(world):
    never.wait()

@scenario("mine.swallows")
def swallows(world):
    try:
        never.wait()
    except:
        pass

@pytest.fixture
def stuck(world):
    yield
    never.wait()

@scenario("mine.fixture-blocks")
def fixture(world, stuck): pass

@scenario("mine.leaves-thread")
def leaves(world):
    threading.Thread(target=lambda: never.wait()).start()
{STUBBORN}
@scenario("mine.ends-process")
def ends(world): ctypes.CDLL(None)._exit(0)

@scenario("mine.passed")
def passed(world): world.nodes(1)
"""


def test_the_run_goes_on_and_ends(tmp_path, programs):
    file = write_scenarios(tmp_path, SCENARIOS)

    run = conformance_run(tmp_path, file, "--case-timeout=2", "-n1", **private_tmp(tmp_path))

    assert run.status == 1, run.output
    assert list(run.outcomes.values()) == ["failed", *["error"] * 6, "passed"]
    for id in ("blocks", "swallows", "fixture-blocks", "stubborn"):
        reason = run.cases[f"mine.{id}"]["reason"]
        assert re.search(r"did not end within 2 s.*\n  at .*test_mine.py:\d+: .*wait\(\)", reason), reason
    assert "--case-timeout 2" in run.cases["mine.blocks"]["rerun"]
    assert "Join that thread" in run.cases["mine.leaves-thread"]["reason"]
    assert "worker that ran this case died" in run.cases["mine.ends-process"]["reason"]
    assert_no_leftover(tmp_path)


def test_a_bare_except_does_not_swallow_sigterm(tmp_path, programs):
    argv = [CONFORMANCE, "run", write_scenarios(tmp_path, STUBBORN), f"--kube-version={TESTED}", "-n1"]

    with subprocess.Popen(argv, cwd=tmp_path, env=environment(**private_tmp(tmp_path))) as run:
        try:
            assert poll((tmp_path / "begun").exists, 120)
            run.send_signal(signal.SIGTERM)
            assert run.wait(120) == 3
        finally:
            run.kill()

    assert_no_leftover(tmp_path)


@pytest.mark.long
def test_code_that_holds_the_interpreter_or_exits_in_a_teardown(tmp_path, programs):
    source = """
    import pytest, sys

    @pytest.fixture
    def exiting(world):
        yield
        sys.exit(0)

    @scenario("mine.exits")
    def exits(exiting, world): pass

    @scenario("mine.holds")
    def holds(world):
        assert -1.5 not in range(10**15)

    @scenario("mine.passed")
    def passed(world): world.nodes(1)
    """

    run = conformance_run(tmp_path, write_scenarios(tmp_path, source), "--case-timeout=2", "-n1")

    assert list(run.outcomes.values()) == ["error", "error", "passed"], run.output
    assert "sys.exit(0)" in run.cases["mine.exits"]["reason"]
    assert "assert -1.5 not in range" in run.cases["mine.holds"]["reason"]


@pytest.mark.long
def test_plain_pytest_without_workers_ends_too(tmp_path, programs):
    options = [write_scenarios(tmp_path, SCENARIOS), "-pconformance.plugin", "--case-timeout=2"]

    stubborn = pytest_run(tmp_path, *options, "-kstubborn", **private_tmp(tmp_path))
    assert (stubborn.status, "could not be interrupted" in stubborn.output) == (3, True), stubborn.output
    assert pytest_run(tmp_path, *options, "-kleaves", **private_tmp(tmp_path)).status == 3
    assert_no_leftover(tmp_path)


@pytest.mark.long
def test_an_import_that_blocks_is_refused(tmp_path):
    file = write_scenarios(tmp_path, "import threading\nthreading.Event().wait()")

    run = conformance_run(tmp_path, file, "--case-timeout=2")

    assert (run.status, "test_mine.py:3: threading.Event().wait()" in run.output) == (2, True), run.output
