"""A refused command changes nothing, no user's file is lost, and no earlier verdict passes for a new one."""

import json
import shutil
import subprocess
import sys
import uuid
from datetime import date
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from conformance.base.errors import UsageError
from conformance.cli import main
from conformance.explore.folder import Folder
from conformance.output.bundle import write_bundle
from conformance.output.folder import RUN
from conformance.output.reports import begin_run
from conformance.results.model import CaseResult, Report
from tests.support.runs import CONFORMANCE, bin_dir, conformance_run, environment, execute, write_scenarios

PYTEST = [sys.executable, "-m", "pytest", "-pconformance.plugin", "-pno:cacheprovider"]
FOREIGN = {
    "notes.txt",
    "mine/failure.txt",
    "allure-results/categories.json",
    "allure-results/my-result.json",
    "a.b/NOTES.md",
    "a.b/logs/mine.log",
}
SKIPPED = """
import pytest

@scenario("mine.skipped")
@pytest.mark.skip
@pytest.mark.parametrize("copy", [1, 2])
def test_skipped(world, copy): pass
"""
INTRUDING = f"""
import json, pathlib, pytest, subprocess

@pytest.fixture(autouse=True)
def others():
    before = {{file: file.stat().st_ino for file in pathlib.Path("out").rglob("*")}}
    words = (["run", "--only=typo"], ["merge", "a"], ["explore", "--seconds=0"])
    commands = [[{CONFORMANCE!r}, *each] for each in words]
    commands.append([*{PYTEST!r}, "--only=typo", __file__])
    done = [subprocess.run([*each, "--out=out"], capture_output=True, text=True) for each in commands]
    is_untouched = before == {{file: file.stat().st_ino for file in pathlib.Path("out").rglob("*")}}
    pytest.skip(json.dumps([is_untouched, [(each.returncode, each.stderr) for each in done]]))

@scenario("mine.first")
def test_first(world): pass
"""


def files_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


def contents(folder):
    return {
        name: ((folder / name).read_bytes(), (folder / name).stat().st_mtime_ns) for name in files_in(folder)
    }


def green_run(folder, is_latest=False):
    case = CaseResult("a.b", outcome="passed", version="1.34.3", bundle="a.b")
    begin_run(folder, Report([], [case]), is_latest)
    write_bundle(folder / case.id, case, {"etcd.log": "", "node-1/journal.txt": ""}, None, {})
    for name in (*FOREIGN, f"allure-results/{uuid.uuid4()}-result.json"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("{}")
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch):
    # The command would take over the test process's signals, and close its other tests' clusters.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("conformance.base.children.close_all", lambda: None)
    monkeypatch.chdir(tmp_path)
    return lambda words: CliRunner().invoke(main, words.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "words",
    [
        "run --kube-versoin 1.34",
        "run -n many",
        "run --profile=cor",
        "merge",
        "merge nowhere",
        "merge a --fail-on=x",
    ],
)
def test_a_refused_option_changes_nothing(tmp_path, command, words):
    before = contents(out := green_run(tmp_path / "out"))

    refused = command(f"{words} --out out")

    assert (refused.exit_code, "from an earlier run" in refused.output) == (2, True), refused.output
    assert contents(out) == before


@pytest.mark.parametrize(
    ("argv", "source"),
    [
        ([CONFORMANCE, "run", "--only=typo"], SKIPPED),
        ([*PYTEST, "--nonsense"], SKIPPED),
        (PYTEST, "1 / 0"),
        pytest.param([CONFORMANCE, "run"], "import missing", marks=pytest.mark.long),
        pytest.param([CONFORMANCE, "run", "--known-defects=nowhere"], SKIPPED, marks=pytest.mark.long),
        pytest.param([*PYTEST, "--known-defects=nowhere"], SKIPPED, marks=pytest.mark.long),
        pytest.param([*PYTEST, "--only=typo", "-n2"], SKIPPED, marks=pytest.mark.long),
    ],
    ids=["typo", "pytest-option", "pytest-crash", "crash", "defects", "pytest-defects", "pytest-workers"],
)
def test_a_run_that_never_begins_changes_nothing(tmp_path, argv, source):
    before = contents(out := green_run(tmp_path / "out"))

    assert execute([*argv, write_scenarios(tmp_path, source), "--out=out"], tmp_path).status != 0
    assert contents(out) == before


@pytest.mark.parametrize("has_list", [True, False], ids=["today", "of-an-earlier-release"])
def test_a_new_run_removes_only_the_suites_files(tmp_path, has_list):
    out, kept = green_run(tmp_path / "out"), set(FOREIGN)
    if not has_list:
        (out / "a.b/.written").unlink()
        # The release wrote no result.json, so in its bundles a file of that name is the user's.
        (out / "a.b/result.json").unlink()
        kept.add("a.b/logs/node-1/journal.txt")
    copy = shutil.copytree(out / "a.b", out / "a.b.kept")
    kept |= {f"a.b.kept/{name}" for name in files_in(copy)}

    begin_run(out, Report(), link_as_latest=False)

    assert files_in(out) == {*kept, *RUN.verdicts}


def test_a_merge_into_the_same_folder_keeps_the_users_notes(tmp_path, command):
    case = CaseResult("a.b", outcome="failed", version="1.34.3", bundle="a.b")
    begin_run(tmp_path / "part", Report([], [case]), False)
    write_bundle(tmp_path / "part/a.b", case, {"node-1/journal.txt": ""}, None, {})
    command("merge part --out=out")
    (tmp_path / "out/a.b/NOTES.md").write_text("mine")
    begin_run(tmp_path / "part", Report([], [CaseResult("a.b", outcome="passed")]), False)

    assert command("merge part --out=out").exit_code == 0
    assert files_in(tmp_path / "out") == {"a.b/NOTES.md", *RUN.verdicts}


@pytest.mark.parametrize("argv", [[CONFORMANCE, "run"], PYTEST], ids=["run", "pytest"])
def test_a_run_that_is_killed_before_it_begins_leaves_no_verdict(tmp_path, argv):
    out = green_run(tmp_path / "out")
    file = write_scenarios(tmp_path, "import os; os.kill(os.getpid(), 9)")

    killed = subprocess.run([*argv, file, "--out=out"], cwd=tmp_path, env=environment())

    assert (killed.returncode, files_in(out) & set(RUN.verdicts)) == (-9, set())
    begin_run(out, Report(), link_as_latest=False)
    assert files_in(out) == {*FOREIGN, *RUN.verdicts}


def test_a_file_that_the_user_wrote_after_a_killed_run_is_not_replaced(tmp_path):
    out = green_run(tmp_path / "out")
    for name in RUN.verdicts:
        (out / name).rename(out / f".{name}.earlier")
    (out / "summary.md").write_text("mine")

    with pytest.raises(UsageError, match=r"summary\.md is not from an earlier run"):
        begin_run(out, Report(), link_as_latest=False)


def test_every_report_says_when_it_was_written(tmp_path):
    out = green_run(tmp_path / "out")

    day = json.loads((out / "report.json").read_text())["written"][:10]

    assert date.fromisoformat(day).year >= 2025
    assert all(day in (out / name).read_text().replace("\\", "") for name in RUN.verdicts)


def test_a_refused_search_changes_nothing_and_the_next_keeps_the_users_files(tmp_path, command):
    out = tmp_path / "out"
    (out / "found").mkdir(parents=True)
    for name in ("found/replay.json", "found/NOTES.md", "notes.txt"):
        (out / name).touch()
    (out / "findings.json").write_text(json.dumps({"findings": [{"replay": "found/replay.json"}]}))
    before = contents(out)

    for words in ("--nonsense", "--seconds=0", "--replay=nowhere", "--replay=out/found/replay.json"):
        assert command(f"explore {words} --out=out").exit_code == 2
        assert contents(out) == before

    Folder(out, {}, {}, None).begin()
    assert files_in(out) == {"findings.json", "found/NOTES.md", "notes.txt"}


def test_a_refused_run_leaves_the_link_to_the_latest(tmp_path, command):
    earlier = green_run(tmp_path / "results/earlier", is_latest=True)

    refused = command("run --profile=cor")

    assert (refused.exit_code, "results/latest is from an earlier run" in refused.output) == (2, True)
    assert {each.name: each.resolve() for each in earlier.parent.iterdir()} == {
        "earlier": earlier,
        "latest": earlier,
    }


def test_a_crash_or_a_lack_of_memory_is_not_a_failure_of_kubernetes(command, monkeypatch):
    for error, says in ((MemoryError, "memory ran out"), (KeyError, "a bug in the suite")):
        monkeypatch.setattr("conformance.output.merging.merge", Mock(side_effect=error))

        ended = command("merge a --out=out")

        assert (ended.exit_code, says in ended.output) == (3, True)


@pytest.mark.parametrize(
    "words", ["run --help --out=out", "run --out=", "merge out --out=out", "merge out --nonsense --out=out"]
)
def test_what_is_not_to_be_replaced_stays(tmp_path, command, monkeypatch, words):
    files = files_in(green_run(tmp_path / "out"))
    if words.endswith("="):
        monkeypatch.chdir("out")

    assert command(words).exit_code == (0 if "--help" in words else 2)
    assert files_in(tmp_path / "out") == files


def test_a_second_run_in_one_folder_is_refused(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, INTRUDING))

    is_untouched, others = json.loads(run.cases["mine.first"]["reason"])
    assert [status for status, _ in others] == [2, 2, 2, 4]
    assert all("Another run is writing to" in said for _, said in others)
    assert is_untouched
    assert not list(run.out.glob("*lock*"))


def test_shards_of_different_builds_are_not_merged(tmp_path, programs, command):
    for index in (1, 2):
        (machine := tmp_path / f"machine-{index}").mkdir()
        folder = bin_dir(machine, programs, kube_scheduler=f'exec "$real" "$@" # build {index}')
        conformance_run(
            machine, write_scenarios(machine, SKIPPED), f"--bin-dir={folder}", f"--shard={index}/2"
        )

    merged = command("merge machine-1/out machine-2/out --out=out")

    assert merged.exit_code == 2
    assert merged.output.count("differ in") == merged.output.count("differ in --bin-dir") == 1
