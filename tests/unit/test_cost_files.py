"""The files of the cost step: workloads, deliberate rises and profiles."""

from pathlib import Path

import pytest

from conformance.api.profiles import Profile, ProfileKind
from conformance.base.errors import UsageError
from conformance.base.versions import Version
from conformance.cost.workloads import expanded, read_workloads
from conformance.results.defects_file import read_entries
from tests.support.runs import ROOT

POD = "{apiVersion: v1, kind: Pod, metadata: {name: a-$n}}"


@pytest.mark.parametrize(
    "file",
    [
        ROOT / "examples/cost-workloads.yaml",
        Path(__file__).parents[1] / "released/schema-1/cost-workloads.yaml",
    ],
)
def test_a_users_workloads_follow_the_suites(file):
    *suites, own = read_workloads([file])

    assert suites == read_workloads([])
    assert (own.name, own.size, own.steps[0].until.bound) == ("batch", 60, 1)


@pytest.mark.parametrize(
    ("workload", "says"),
    [
        (f"{{name: plain, steps: [{{create: {POD}}}]}}", "The name plain is taken"),
        (f"{{name: all, steps: [{{create: {POD}}}]}}", "The name all is taken"),
        (f"{{name: ../a, steps: [{{create: {POD}}}]}}", "lower-case letters"),
        (f"{{name: a, setup: [{POD}], steps: [{{create: {POD}}}]}}", "Create this in a step"),
        ("{name: a, steps: []}", "This is empty"),
        (f"{{name: a, size: 3, steps: [{{create: {POD}}}]}}", "greater than or equal to 8"),
        ("{name: a, steps: [{create: {kind: Pod}}]}", "apiVersion, kind and metadata.name"),
        (f"{{name: a, steps: [{{create: {POD}, delete: {POD}}}]}}", "A step does one thing"),
        (f"{{name: a, steps: [{{create: {POD}, until: {{bund: 1}}}}]}}", "There is no key bund"),
        ("{name: a, steps: [{stop: kube-scheduler}]}", "never starts it"),
        ("{name: a, steps: [{start: kube-scheduler}]}", "must follow one `stop`"),
        ("{name: a, steps: [{stop: etcd}]}", "Choose from kube-scheduler"),
        (
            "{name: a, steps: [{create: {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: b}}}]}",
            "Leave `namespace` out",
        ),
    ],
)
def test_a_bad_workload_is_refused_with_its_line(tmp_path, workload, says):
    (file := tmp_path / "mine.yaml").write_text(f"schema: 1\nworkloads:\n  - {workload}\n")

    with pytest.raises(UsageError) as refusal:
        read_workloads([file])

    assert "mine.yaml:3" in str(refusal.value)
    assert says in str(refusal.value)


def test_variables():
    spec = {"replicas": "$size", "values": ["$size"], "on": "$node", "text": "$name $n"}

    (once,) = expanded({"metadata": {"name": "web"}, "spec": spec}, 3, 10)
    several = expanded({"metadata": {"name": "$node-$n"}}, 2, 10)

    assert once["spec"] == {"replicas": 3, "values": ["3"], "on": "node-0", "text": "$name 10"}
    assert [each["metadata"]["name"] for each in several] == ["node-0-10", "node-1-11"]


@pytest.mark.parametrize("rest", ["found_as: cost.*", "found_as: differs.*, gate: A, up_to: 5"])
def test_a_deliberate_rise_needs_its_ids_and_its_bound(tmp_path, rest):
    entry = f"{{scenario: a.b, summary: More, since: 1.35.0, upstream: unreported, {rest}}}"
    (file := tmp_path / "mine.yaml").write_text(f"schema: 1\nchanges:\n  - {entry}\n")

    with pytest.raises(UsageError, match="A change of cost has only ids"):
        read_entries(file)


def test_a_backported_change_counts_from_its_release_in_each_minor(tmp_path):
    entry = "{scenario: a.b, summary: More, upstream: unreported, found_as: cost.*, up_to: 5"
    (file := tmp_path / "mine.yaml").write_text(
        f"schema: 1\nchanges:\n  - {entry}, since: [1.31.3, 1.30.7]}}\n"
    )

    (change,) = read_entries(file)

    releases = ["1.29.9", "1.30.6", "1.30.7", "1.31.2", "1.31.3", "1.32.0"]
    assert [each for each in releases if change.affects(Version.parse(each))] == [
        "1.30.7",
        "1.31.3",
        "1.32.0",
    ]


def test_a_profile_survives_its_file_and_charges_the_runtime_to_its_caller():
    own, other = ("runtime.mallocgc", "strings.Join", "k8s.io/a.Own", "main.main"), ("main.other",)
    before, after = (Profile(ProfileKind.HEAP, each) for each in ({own: 5, other: 9}, {own: 50, other: 2}))

    read = Profile.read(ProfileKind.HEAP, (after - before).as_pprof())

    assert read.by_function() == {"k8s.io/a.Own": 45, "main.other": -7}
