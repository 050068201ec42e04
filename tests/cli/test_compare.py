import json
import random

import pytest
from click.testing import CliRunner

from conformance.base.errors import Failure
from conformance.cli import main
from conformance.output.combining import folded
from conformance.results.model import CaseResult, Report
from tests.support.runs import CONFORMANCE, bin_dir, conformance_run, execute, with_fault


@pytest.fixture
def compare(tmp_path, monkeypatch):
    # The command would take over the test process's signals, and close its other tests' clusters.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("conformance.base.children.close_all", lambda: None)
    monkeypatch.chdir(tmp_path)

    def compare(before, after, *options):
        for name, cases in (("a", before), ("b", after)):
            (tmp_path / name).mkdir(exist_ok=True)
            content = cases if isinstance(cases, str) else json.dumps(Report([], cases).to_json())
            (tmp_path / name / "report.json").write_text(content)
        return CliRunner().invoke(main, ["compare", "a", "b", *options], catch_exceptions=False)

    return compare


def case(outcome="passed", id="x.y", version="1.34.3", **fields):
    return CaseResult(id, outcome=outcome, version=version, **fields)


def repeated(name, values):
    return [folded([case(measurements={name: each}) for each in values])]


@pytest.mark.parametrize(
    ("before", "after", "section"),
    [
        ("passed", "failed", "Regressions"),
        ("passed", "known-defect", "Regressions"),
        ("fixed", "flaky", "Regressions"),
        ("passed", "error", "Regressions"),
        ("known-defect", "failed", "Regressions"),
        ("known-defect", "passed", "Fixes"),
        ("failed", "fixed", "Fixes"),
        ("passed", "skipped", "New skips"),
        ("skipped", "failed", "Regressions"),
        ("skipped", "known-defect", "Known defects in cases that had not run"),
        ("failed", "flaky", "Red in both runs"),
        ("error", "error", "Red in both runs"),
        ("failed", "known-defect", "Other changes"),
        ("error", "passed", "Other changes"),
    ],
)
def test_outcomes(compare, before, after, section):
    result = compare([case(before), case(id="x.z")], [case(after), case(id="x.z")])

    assert f"{section} (1)\n  x.y: {before} -> {after}" in result.output
    assert result.exit_code == (section == "Regressions")


@pytest.mark.parametrize(
    ("before", "after"), [("failed", "failed"), ("error", "failed"), ("failed", "error")]
)
def test_a_failure_that_has_changed_is_not_judged(compare, before, after):
    runs = (
        [case(before, reason="It rains."), case(id="x.z")],
        [case(after, reason="It snows."), case(id="x.z")],
    )

    result = compare(*runs)

    assert (result.exit_code, "in different ways (1)\n  x.y" in result.output) == (3, True)
    assert compare(*runs, f"--fail-on={after}").exit_code == 1


def test_a_race_that_has_become_the_rule_is_a_regression(compare):
    rarely, always = (
        [folded([case("failed", failures=[Failure("It rains.")])] * count + [case()] * (9 - count))]
        for count in (1, 9)
    )

    assert (compare(rarely, always).exit_code, compare(always, rarely).exit_code) == (1, 0)


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ("passed", None, "missing"),
        ("passed", "skipped", "skipped"),
        ("skipped", "known-defect", "known-defect"),
        ("error", "error", "error"),
        ("failed", "flaky", "failed"),
    ],
)
def test_fail_on(compare, before, after, name):
    steady = [case(id="x.z"), case("skipped", id="x.never")]
    runs = [case(before), *steady], [*([case(after)] if after else []), *steady]
    others = {"missing", "skipped", "known-defect", "error", "failed"} - {name}

    result = compare(*runs, f"--fail-on={name}")

    assert result.exit_code == 1
    assert f"It fails because --fail-on names {name}." in result.output
    assert compare(*runs, *(f"--fail-on={each}" for each in others)).exit_code == 0


def test_fail_on_with_nothing_judged_or_a_typo(compare):
    assert compare([case()], [case("skipped")], "--fail-on=skipped").exit_code == 1
    refused = compare([case()], [case()], "--fail-on=mising")
    assert (refused.exit_code, "Did you mean missing?" in refused.output) == (2, True)


def test_a_race_is_a_regression_only_where_it_is_new(compare):
    shown = [case("known-defect", intermittent=True)]

    assert compare([case(intermittent=True)], shown).exit_code == 0
    assert compare([case()], shown).exit_code == 1


def test_a_case_that_no_longer_runs_is_named(compare):
    assert "No longer run (1)\n  x.z: passed -> not run" in compare([case(), case(id="x.z")], [case()]).output


@pytest.mark.parametrize(
    ("name", "before", "after", "tolerance", "regresses"),
    [
        ("seconds", 1, 9, None, False),
        ("seconds", 1, 1.1, "10", False),
        ("seconds", 1, 1.2, "10%", True),
        ("seconds", 2, 1, "0", False),
        ("rejections", 0, 1, "500", True),
        ("pods_per_s", 10, 8, "10", True),
        ("pods_per_s", 10, 20, "10", False),
        ("capacity_writes_per_s", 10, 20, "10", True),
        ("bound", 200, 150, "10", True),
    ],
)
def test_measurements(compare, name, before, after, tolerance, regresses):
    runs = (repeated(name, [value] * 5) for value in (before, after))

    result = compare(*runs, *(["--tolerance", tolerance] if tolerance else []))

    section = "Regressions" if regresses else "Changed measurements"
    assert f"{section} (1)\n  x.y: {name}: {before} -> {after}" in result.output
    assert result.exit_code == regresses


def test_a_map_is_compared_by_its_parts_and_the_suites_own_cost_is_only_shown(compare):
    runs = (repeated("cpu_s", [{"etcd": each, "harness": each}] * 5) for each in (1, 2))

    output = compare(*runs, "--tolerance=10").output

    assert "Regressions (1)\n  x.y: cpu_s.etcd: 1 -> 2" in output
    assert "Changed measurements (1)\n  x.y: cpu_s.harness: 1 -> 2" in output


@pytest.mark.parametrize(
    ("before", "after", "status", "says"),
    [
        ([3.79], [5.33], 3, "again with --repeat 5 or more"),
        ([4], [4], 3, "too few runs to judge (1)"),
        ([4] * 4, [40] * 9, 3, "too few runs to judge (1)"),
        ([4, 4.1, 3.9, 4.2, 3.8], [4, 4.3, 3.7, 4.1, 4.4], 0, "regressions: 0"),
        ([4, 4.1, 3.9, 4.2, 3.8], [4, 6, 3.7, 5.5, 7], 3, "Use a higher --repeat"),
        (
            [4, 4.1, 3.9, 4.2, 3.8],
            [6, 5.5, 7, 5.2, 9],
            1,
            "50.0 % worse; 3.8 to 4.2 in 5 runs, then 5.2 to 9",
        ),
    ],
)
def test_a_time_is_judged_only_by_enough_runs(compare, before, after, status, says):
    result = compare(repeated("wall_s", before), repeated("wall_s", after), "--tolerance=20")

    assert (result.exit_code, says in result.output) == (status, True), result.output
    assert compare(repeated("wall_s", before), repeated("wall_s", after)).exit_code == 0


@pytest.mark.parametrize(("rejections", "status"), [(0, 1), (7, 3)])
def test_a_steady_count_is_judged_by_single_runs(compare, rejections, status):
    figures = ({"api_writes_per_pod": {"pods/binding": each}, "rejections": rejections} for each in (1, 2))

    assert compare(*([case(measurements=each)] for each in figures), "--tolerance=20").exit_code == status


def test_a_figure_that_is_gone_is_not_judged_and_a_new_kind_of_write_regresses(compare):
    assert compare(repeated("wall_s", [4] * 5), [case()], "--tolerance=20").exit_code == 3
    runs = (
        repeated("api_writes_per_pod", [each] * 5) for each in ({"all": 9}, {"all": 10, "pods/status": 1})
    )
    assert "Regressions (1)\n  x.y: api_writes_per_pod.pods/status" in compare(*runs, "--tolerance=20").output


@pytest.mark.parametrize(("factor", "runs", "statuses"), [(1, 5, {0, 3}), (1, 30, {0}), (2, 10, {1})])
def test_noise_is_no_regression_and_hides_none(compare, factor, runs, statuses):
    chance = random.Random(1)

    def side(scale):
        return repeated("wall_s", [scale * chance.lognormvariate(0, 0.15) for _ in range(runs)])

    assert {compare(side(1), side(factor), "--tolerance=20").exit_code for _ in range(30)} == statuses


def test_matrices_are_matched_by_minor(compare):
    before = [case(version="1.33.1"), case("failed", version="1.34.0")]

    result = compare(before, [case("failed", version="1.33.4"), case("failed", version="1.34.3")])

    assert "Regressions (1)\n  x.y on 1.33: passed -> failed" in result.output


def test_markdown_keeps_a_message_as_text(compare, tmp_path):
    failed = case(
        "failed", reason="a | <b>\x1b[0m\nmore", upstream=["https://example.com/a b)", "javascript:x"]
    )

    result = compare([case()], [failed], "--markdown", "changes.md")

    row = r"| `x.y` | passed | failed | a \| \<b\>\\x1b\[0m [upstream](https://example.com/a%20b%29) |"
    assert row in (tmp_path / "changes.md").read_text().splitlines()
    assert "\x1b" not in result.output
    assert compare([case()], [failed], "--markdown", "-").output == (tmp_path / "changes.md").read_text()


@pytest.mark.parametrize(
    ("after", "options", "says"),
    [
        ("{", [], "report.json:1: This is not JSON"),
        ("[]", [], "is not a report"),
        ('{"schema": 2, "scenarios": []}', [], "has schema 2"),
        ('{"schema": 1, "scenarios": [{"id": 3}]}', [], "scenarios.0.id"),
        ('{"schema": 1, "scenarios": [{"id": "x.y"}]}', [], "scenarios.0.outcome"),
        ([case(), case()], [], "x.y is there twice"),
        ([case(id="x.z")], [], "no case in common"),
        ([case("skipped")], [], "Compare runs that worked"),
        ([case()], ["--tolerance", "nan"], "not a percentage"),
        ([case()], ["--markdown", "nowhere/changes.md"], "cannot be written"),
        ([case()], ["--markdown", "a/report.json"], "could overwrite"),
    ],
)
def test_bad_input(compare, after, options, says):
    result = compare([case()], after, *options)

    assert result.exit_code == 2
    assert says in result.output


@pytest.mark.long
def test_real_runs_of_two_releases(tmp_path):
    broken = ["placement.deleted-rule-owner-wakes-pod", "placement.self-affinity-replacement-is-woken"]
    trimmed = "attachment.limit-counts-detaching-volume"
    for version in ("1.31.4", "1.32.3"):
        (tmp_path / version).mkdir()
        only = [f"--only={id}" for id in (*broken, trimmed)]
        assert conformance_run(tmp_path / version, f"--kube-version={version}", "-n1", *only).status == 0

    run = execute([CONFORMANCE, "compare", "1.31.4/out", "1.32.3/out"], tmp_path)

    assert run.status == 1
    assert all(f"{id}: passed -> known-defect" in run.output for id in broken)
    assert f"Fixes (1)\n  {trimmed}: known-defect -> passed" in run.output


@pytest.mark.long
def test_real_runs_of_one_release_and_of_a_slowed_scheduler(tmp_path, programs):
    slowed = bin_dir(tmp_path, programs, kube_scheduler=with_fault("LimitedToQps 20"))
    sides = {"once": [], "again": [], "a": ["--repeat=5"], "slow": ["--repeat=5", f"--bin-dir={slowed}"]}
    for name, options in sides.items():
        (tmp_path / name).mkdir()
        run = conformance_run(tmp_path / name, "--only=scale.no-volumes[pods=200]", "-n1", *options)
        assert run.status == 0, run.output

    noise = execute([CONFORMANCE, "compare", "once/out", "again/out", "--tolerance=20"], tmp_path)
    slowdown = execute([CONFORMANCE, "compare", "a/out", "slow/out", "--tolerance=20"], tmp_path)

    assert (noise.status, "regressions: 0" in noise.output) == (3, True), noise.output
    assert (slowdown.status, "pods_per_s" in slowdown.output.split("\n\n")[1]) == (1, True), slowdown.output
