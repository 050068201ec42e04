import pytest

from conformance.base.errors import UsageError
from conformance.output.bundle import write_bundle
from conformance.output.merging import check_parts_are_kept, merge
from conformance.output.reports import begin_run
from conformance.results.model import CaseResult, Report
from conformance.results.reading import read_report

CLUSTER = {"id": "c", "storage": "scripted", "components": {}, "simulated": ["nodes"], "startup_s": 1}


@pytest.fixture
def shard(tmp_path):
    def written(index, count=2, version="1.34.3", selection="s", fail_on=(), options=(), **fields):
        folder = tmp_path / f"run {len(list(tmp_path.iterdir()))}"
        case = CaseResult(
            **{"id": f"a.b{index}", "cluster": "c", "outcome": "passed", "version": version} | fields
        )
        of = {"index": index, "count": count, "cases": count, "selection": selection, "versions": [version]}
        begin_run(
            folder,
            Report([CLUSTER], [case], of if count != "whole" else None, list(fail_on), dict(options)),
            False,
        )
        if case.bundle == case.id:
            write_bundle(folder / case.bundle, case, {"own.log": version}, None, {})
        return folder

    return written


def test_shards_of_two_versions_make_one_matrix(tmp_path, shard):
    red = {"outcome": "failed", "bundle": "a.b1"}
    parts = [shard(2), shard(1, **red), shard(1, version="1.33.4", **red), shard(2, version="1.33.4")]

    merge(parts, tmp_path / "out", [])

    report = read_report(tmp_path / "out")
    assert (report.exit_code, report.shard, report.tally) == (1, None, "2 passed, 2 failed")
    assert [case.cluster for case in report.scenarios] == [each["id"] for each in report.clusters]
    assert len({case.cluster for case in report.scenarios}) == 4
    logs = [(tmp_path / "out" / case.bundle / "logs/own.log") for case in report.scenarios if case.bundle]
    assert [log.read_text() for log in logs] == ["1.33.4", "1.34.3"]


@pytest.mark.parametrize(
    ("others", "says"),
    [
        ([], "Shard 2/2 of Kubernetes 1.34.3 is missing"),
        ([{"index": 2}, {"index": 2}], "Shard 2/2 of Kubernetes 1.34.3 is given twice"),
        ([{"index": 2, "count": 3}], "Shard 1/3, 3/3 of Kubernetes 1.34.3 is missing"),
        ([{"index": 2, "selection": "other"}], "has other options"),
        ([{"index": 2, "version": "1.34.4"}], "Shard 1/2 of Kubernetes 1.34.4 is missing"),
        ([{"index": 2, "count": 0}], "there is no shard 2/0"),
        ([{"index": 2, "duration_s": 1e308}], "scenarios.0.duration_s"),
        ([{"index": 2, "id": "a.b1"}], "a.b1 on 1.34.3 is in both"),
    ],
)
def test_parts_that_make_no_whole_are_refused(tmp_path, shard, others, says):
    with pytest.raises(UsageError, match=says):
        merge([shard(1), *(shard(**each) for each in others)], tmp_path / "out", [])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flag", "values", "count", "second_version", "is_refused"),
    [
        ("--timeout-scale", ["", "2"], 2, "1.34.3", True),
        ("--timeout-scale", ["", "2"], "whole", "1.34.3", False),
        ("--bin-dir", ["", "sha256:1"], "whole", "1.34.3", True),
        ("--bin-dir", ["sha256:1", "sha256:2"], "whole", "1.33.4", False),
        ("--feature-gates", ["", "A=true"], "whole", "1.33.4", True),
        ("--flip-gate", ["A", "B"], "whole", "1.33.4", True),
        ("--flip-gate", ["A", ""], "whole", "1.34.3", False),
    ],
)
def test_which_options_parts_must_share(tmp_path, shard, flag, values, count, second_version, is_refused):
    first, second = ({flag: value, "--repeat": "2"} for value in values)
    parts = [shard(1, count, options=first), shard(2, count, second_version, options=second)]

    if is_refused:
        with pytest.raises(UsageError, match=f"differ in {flag}"):
            merge(parts, tmp_path / "out", [])
    else:
        assert merge(parts, tmp_path / "out", []).options == {"--repeat": "2"}


def test_a_shard_that_records_no_options_goes_with_any(tmp_path, shard):
    parts = [shard(1), shard(2, options={"--bin-dir": "sha256:1"})]

    assert merge(parts, tmp_path / "out", []).tally == "2 passed"


def test_a_part_is_never_overwritten(shard):
    parts = [shard(1), shard(2)]

    with pytest.raises(UsageError, match="would replace"):
        check_parts_are_kept(parts, parts[0])
    assert read_report(parts[0]).shard


def test_strictness_and_interruption_carry_over(tmp_path, shard):
    strict = merge([shard(1, fail_on=["skipped"]), shard(2, outcome="skipped")], tmp_path / "out", [])
    cut = merge([shard(1), shard(2, outcome="error", is_unfinished=True)], tmp_path / "out", [])

    assert (strict.exit_code, cut.exit_code, cut.to_json()["interrupted"]) == (1, 3, True)


def test_no_id_leads_out_of_the_merged_folder(tmp_path, shard):
    part = shard(1, count=1, id="..", bundle="evidence")
    write_bundle(part / "evidence", CaseResult(".."), {}, None, {})

    (case,) = merge([part], tmp_path / "deep/out", []).scenarios

    assert [each.name for each in (tmp_path / "deep").iterdir()] == ["out"]
    assert (tmp_path / "deep/out" / case.bundle / "failure.txt").exists()


def test_nothing_outside_a_part_is_copied(tmp_path, shard):
    write_bundle(tmp_path / "private", CaseResult("a.b"), {"secret.log": ""}, None, {})
    parts = [shard(1, bundle="../private"), shard(2, bundle="a.b2")]
    (parts[1] / "a.b2/secret.log").symlink_to(tmp_path / "private/logs/secret.log")

    merge(parts, tmp_path / "out", [])

    assert not list((tmp_path / "out").rglob("secret.log"))
