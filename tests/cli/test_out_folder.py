"""No earlier verdict outlasts a run that is refused, and no two runs share a folder. No cluster starts."""

import json
import sys

import pytest
from click.testing import CliRunner

from conformance.cli import main
from conformance.report.bundle import write_bundle
from conformance.report.folder import begin_run
from conformance.report.model import CaseResult, Report
from tests.support.runs import CONFORMANCE, bin_dir, conformance_run, execute, write_scenarios

PYTEST = [sys.executable, "-m", "pytest", "-pconformance.plugin", "-pno:cacheprovider"]
FOREIGN = {"notes.txt", "mine/failure.txt", "allure-results/categories.json"}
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


def green_run(folder, is_latest=False):
    case = CaseResult("a.b", outcome="passed", version="1.34.3")
    begin_run(folder, Report([], [case]), is_latest)
    write_bundle(folder / case.id, case, {}, None, {})
    for name in (*FOREIGN, "allure-results/1-result.json"):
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
    ["run --nonsense", "run -n many", "run --profile=cor", "merge", "merge nowhere", "merge a --fail-on=x"],
)
def test_a_refused_option_leaves_no_verdict(tmp_path, command, words):
    out = green_run(tmp_path / "out")

    assert command(f"{words} --out out").exit_code == 2
    assert files_in(out) == FOREIGN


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
def test_a_run_that_never_begins_leaves_no_verdict(tmp_path, argv, source):
    out = green_run(tmp_path / "out")

    assert execute([*argv, write_scenarios(tmp_path, source), "--out=out"], tmp_path).status != 0
    assert files_in(out) == FOREIGN


@pytest.mark.parametrize("words", ["--nonsense", "--seconds=0", "--replay=nowhere"])
def test_a_refused_search_leaves_no_verdict(tmp_path, command, words):
    (finding := tmp_path / "out/found").mkdir(parents=True)
    (finding / "replay.json").touch()
    (tmp_path / "out/notes.txt").touch()
    (tmp_path / "out/findings.json").write_text(json.dumps({"findings": [{"replay": "found/replay.json"}]}))

    for more in ("", "--nonsense"):
        assert command(f"explore --replay=out/found/replay.json --out=out {more}").exit_code == 2
        assert finding.exists()
    assert command(f"explore {words} --out=out").exit_code == 2
    assert files_in(tmp_path / "out") == {"notes.txt"}


def test_latest_does_not_stand_for_a_refused_run(tmp_path, command):
    files = files_in(earlier := green_run(tmp_path / "results/earlier", is_latest=True))

    assert command("run --profile=cor --out=elsewhere").exit_code == 2
    assert (tmp_path / "results/latest/report.json").exists()
    assert command("run --profile=cor").exit_code == 2
    assert (list(tmp_path.glob("results/*")), files_in(earlier)) == ([earlier], files)


def test_latest_does_not_stand_for_a_refused_pytest(tmp_path):
    earlier = green_run(tmp_path / "results/earlier", is_latest=True)

    assert execute([*PYTEST, write_scenarios(tmp_path, SKIPPED), "--only=typo"], tmp_path).status == 4
    assert list(tmp_path.glob("results/*")) == [earlier]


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
