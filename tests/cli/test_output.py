"""Users' text stays text wherever it goes, and a command's exit code does not depend on its reader."""

import json
import os
import re
import subprocess
import sys

import pytest

from conformance.output.reports import begin_run
from conformance.results.model import CaseResult, Report
from tests.support.runs import (
    CONFORMANCE,
    TESTED,
    conformance_run,
    environment,
    execute,
    pytest_run,
    write_scenarios,
)

COMMAND = "::error::a ##[error]b"
ODD = r"""
import allure, logging, pytest

TEXT = "\ud800\n::error::a ##[error]b"

@scenario("mine.fails", upstream=["javascript:alert(1)", "KEP 1", "https://example.com/\ud800"])
@pytest.mark.parametrize("text", [TEXT])
@allure.link("javascript:alert(2)")
def test_fails(odd, world, text):
    "::error::a ##[error]b [c](javascript:alert(3))"

@scenario("mine.skips")
@pytest.mark.skip(reason=TEXT)
def test_skips(world): pass

test_skips.__doc__ = TEXT

@pytest.fixture
def odd():
    logging.warning(TEXT)
    allure.attach(TEXT, TEXT)
    allure.dynamic.parameter("own", TEXT)
    with allure.step(TEXT):
        raise AssertionError(TEXT)
"""
IN_A_WORLD = r"""
@scenario("mine.fails")
def test_fails(world):
    world.pod()
    raise AssertionError("\ud800")

@scenario("mine.passes")
def test_passes(world):
    with world.step("\ud800"):
        world.measure("\ud800", 1)
"""
INTERRUPTING = """
import os, signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
from conformance.cli import main
main()
"""


def assert_inert(output):
    assert "error::a" in output
    assert not re.search(r"^\s*::|##\[", output, re.MULTILINE), output


def stored(folder, outcome):
    begin_run(folder, Report([], [CaseResult("a.b", outcome=outcome, reason=COMMAND)]), False)
    return folder


def unread(argv, folder):
    """Its exit code, with a pipe whose reader has already left."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        return subprocess.run(argv, cwd=folder, env=environment(), stdout=pipe, stderr=pipe).returncode


def test_no_command_prints_a_job_command(tmp_path):
    file = write_scenarios(tmp_path, ODD)
    entry = {
        "scenario": "::error::a##[error]b",
        "affected": "all",
        "upstream": "unreported",
        "fails": "Expected a pod",
    }
    (tmp_path / "defects.yaml").write_text(json.dumps({"schema": 1, "defects": [entry]}))
    runs = [stored(tmp_path / each, each) for each in ("passed", "failed")]

    for words in (
        ["list", file],
        ["compare", *runs],
        ["run", file, "--known-defects=defects.yaml", "--bin-dir=nowhere"],
        ["explore", f"--seed=\n{COMMAND}"],
    ):
        assert_inert(execute([CONFORMANCE, *words], tmp_path).output)
    listed = execute([CONFORMANCE, "list", "--json", file], tmp_path).output
    assert_inert(listed)
    assert json.loads(listed)[0]["meaning"].startswith(COMMAND)


@pytest.mark.parametrize("how", ["pytest", pytest.param("conformance", marks=pytest.mark.long)])
def test_odd_text_reaches_every_report_as_text(tmp_path, programs, how):
    file = write_scenarios(tmp_path, ODD)

    if how == "pytest":
        plain = ["-pconformance.plugin", "--alluredir=out/allure-results", "-rA", "-v", "-n1"]
        run = pytest_run(tmp_path, file, *plain)
    else:
        run = conformance_run(tmp_path, file, "-n1")

    assert (run.status, sorted(run.outcomes.values())) == (3, ["error", "skipped"]), run.output
    assert_inert(run.output)
    results = [json.loads(each.read_text()) for each in run.out.glob("allure-results/*-result.json")]
    assert [r"\ud800" in each["statusDetails"]["message"] for each in results] == [True, True]
    assert all(each["historyId"] and "[c](" not in each.get("description", "") for each in results)
    assert [link["url"] for each in results for link in each.get("links", ())] == [
        r"https://example.com/\ud800"
    ]
    assert execute([CONFORMANCE, "merge", "out", "--out=merged"], tmp_path).status == 3


def test_half_a_surrogate_pair_does_not_end_a_run(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, IN_A_WORLD), "-n1")

    assert (run.status, run.outcomes) == (1, {"mine.fails": "failed", "mine.passes": "passed"}), run.output
    assert execute([CONFORMANCE, "compare", "out", "out"], tmp_path).status == 0


@pytest.mark.parametrize(
    ("argv", "status"),
    [
        ([CONFORMANCE, "--help"], 0),
        ([CONFORMANCE, "compare", "passed", "passed"], 0),
        ([CONFORMANCE, "check", "nowhere"], 2),
        (["sh", "-c", '"$0" merge passed --out=out >&- 2>&-', CONFORMANCE], 0),
    ],
    ids=["help", "compare", "refusal", "closed"],
)
def test_a_closed_pipe_changes_no_exit_code(tmp_path, argv, status):
    stored(tmp_path / "passed", "passed")

    assert unread(argv, tmp_path) == status


@pytest.mark.parametrize(
    "command",
    [
        [CONFORMANCE, "run", "-n1"],
        pytest.param([sys.executable, "-m", "pytest", "-pconformance.plugin"], marks=pytest.mark.long),
    ],
    ids=["conformance", "pytest"],
)
def test_a_closed_pipe_loses_no_report(tmp_path, programs, command):
    source = 'import pytest\n@scenario("a.b")\n@pytest.mark.skip\ndef test(world): pass'
    argv = [*command, write_scenarios(tmp_path, source), "--out=out", f"--kube-version={TESTED}"]

    assert unread(argv, tmp_path) == 2
    assert json.loads((tmp_path / "out/report.json").read_text())["scenarios"][0]["outcome"] == "skipped"


@pytest.mark.parametrize("module", ["click", "conformance.upkeep.leftovers"])
def test_ctrl_c_while_the_command_loads(tmp_path, module):
    run = execute([sys.executable, "-c", INTERRUPTING.format(module=module), "clean", "--dry-run"], tmp_path)

    assert (run.status, run.output) == (3, "Interrupted.\n")
