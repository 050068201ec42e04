"""The verdict on an upgrade over several minors, and on a vendor's version. No cluster is needed."""

import json
from dataclasses import replace

import pytest

from conformance.base.versions import Version, minors_between
from conformance.qualify.folder import Stored, read_qualification, remove_earlier_runs, write_qualification
from conformance.render.qualification import Page
from conformance.results.model import DefectNote
from conformance.runner.commands import Commands
from conformance.verdict.evidence import Evidence, ListedDefect, Listing, NotRun, UsedRelease, Why
from conformance.workloads.matching import Workloads
from tests.support.evidence import CLEAN, KNOWN, STEPS, filled, judged, sides

LISTED = Listing(DefectNote("dry", "It is dry", severity="high"), "a.b", (), is_race=False, can_be_met=True)
NOT_IN_WHAT_RAN = replace(LISTED, is_of_other_patch=True)


def way(first, second):
    hops = [
        replace(hop, old=old, new=new, releases=[UsedRelease(old, "conda"), UsedRelease(new, "conda")])
        for hop, old, new in ((first, "1.32.3", "1.33.4"), (second, "1.33.4", "1.34.3"))
    ]
    return Evidence("1.32.3", "1.34.3", hops=hops, early_end=first.early_end or second.early_end)


def with_defect(old, new, before, after):
    return sides(before, after, [before], [after], defects=[ListedDefect("dry", ["a.b"], old, new)])


def written(evidence, *accepted):
    return json.loads(json.dumps(Page(judged(evidence, accepted), "").as_json()))


@pytest.mark.parametrize(
    ("first", "last", "between"),
    [
        ("1.32.3", "1.35.0", "1.33 1.34"),
        ("1.35.4", "1.32.3", "1.34 1.33"),
        ("1.33", "1.34", ""),
        ("1.34", "1.34", ""),
    ],
)
def test_the_minors_on_the_way(first, last, between):
    assert list(map(str, minors_between(Version.parse(first), Version.parse(last)))) == between.split()


@pytest.mark.parametrize(("fields", "answer", "id"), STEPS)
def test_either_hop_decides_as_it_would_alone(fields, answer, id):
    alone = replace(CLEAN, **fields)

    for evidence in (way(alone, CLEAN), way(CLEAN, alone)):
        assert judged(evidence).answer == answer
        assert judged(evidence, [id or "*"]).answer == judged(alone, [id or "*"]).answer


def test_a_defect_of_the_middle_release_alone_blocks():
    evidence = way(with_defect(None, LISTED, "passed", KNOWN), with_defect(LISTED, None, KNOWN, "passed"))

    found = written(evidence)

    assert [each["verdict"] for each in (found, *found["hops"])] == ["no-go", "no-go", "go"]
    assert [(each["id"], each["hops"]) for each in found["blockers"]] == [("dry", ["1.32 to 1.33"])]
    assert found["blockers"][0]["summary"].startswith("1.32 to 1.33: It is dry")
    assert found["fixed_defects"][0]["hops"] == ["1.33 to 1.34"]
    accepted = judged(evidence, ["dry", "wet"])
    assert (accepted.answer, accepted.unused_patterns) == ("go", ["wet"])


def test_what_every_hop_has_is_listed_once():
    remaining = with_defect(LISTED, LISTED, KNOWN, KNOWN)

    (item,) = written(way(remaining, remaining))["remaining_defects"]

    assert (item["summary"], item["hops"]) == ("It is dry.", ["1.32 to 1.33", "1.33 to 1.34"])


def test_a_way_that_was_not_followed_to_its_end_is_no_go():
    found = written(replace(way(CLEAN, CLEAN), new="1.35"), "*")

    assert (found["verdict"], found["not_checked"][0]["id"]) == ("unknown", "later-hops")


def test_hops_are_stored_and_read_back(tmp_path):
    evidence = way(with_defect(None, LISTED, "passed", KNOWN), replace(CLEAN, search=NotRun(Why.NO_TIME)))
    page = write_qualification(tmp_path, Stored(evidence, Workloads(), {}))

    stored = read_qualification(tmp_path)

    assert write_qualification(tmp_path, stored).items == page.items
    assert len(stored.evidence.hops) == 2


def test_a_hop_has_its_share_of_the_time_and_a_folder_that_is_removed_later(tmp_path):
    whole = Commands(tmp_path, 1000, None, print)
    first, second = whole.part("hop-1", 0.5), whole.part("hop-2", 1)
    assert (first.left_s, second.left_s) == pytest.approx((whole.left_s / 2, whole.left_s), abs=5)

    first.begin_log("to", "run")
    second.begin_log("to", "run")
    (second.out / "notes.txt").touch()
    remove_earlier_runs(tmp_path)

    assert sorted(each.name for each in tmp_path.rglob("*")) == ["hop-2", "notes.txt"]


@pytest.mark.parametrize(
    ("old", "new", "before", "after", "answer"),
    [
        (None, NOT_IN_WHAT_RAN, "passed", "passed", "no-go"),
        (None, LISTED, "passed", "passed", "go"),
        (None, LISTED, KNOWN, KNOWN, "no-go"),
        (None, None, "passed", KNOWN, "go"),
        (NOT_IN_WHAT_RAN, LISTED, "passed", KNOWN, "go"),
    ],
)
def test_the_list_decides_where_the_patch_that_ran_differs(old, new, before, after, answer):
    assert judged(with_defect(old, new, before, after)).answer == answer


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        (("1.33.4", ""), ("1.34.3", ""), set()),
        (("1.33.4", "1.33.5-eks-1"), ("1.34.3", "1.34.2-eks-1"), {"warnings"}),
        (("1.34.3", "1.34.1-eks-1"), ("1.34.3", "1.34.2-eks-1"), {"warnings", "doubts"}),
        (("1.34.3", "1.34.2-eks-1"), ("1.34.3", ""), {"warnings", "doubts"}),
    ],
)
def test_a_stand_in_is_named_and_cannot_stand_for_two_patches(old, new, where):
    releases = [UsedRelease(ran, "conda", asked) for ran, asked in (old, new)]

    assert filled(replace(CLEAN, releases=releases)) == where


@pytest.mark.parametrize(
    ("version", "answer"),
    [("v1.32.9-eks-1", "go"), ("", "go"), ("edge", "go"), ("v1.31.4", "unknown"), ("v1.33.4", "unknown")],
)
def test_from_must_have_the_minor_of_the_snapshot(version, answer):
    whole = way(CLEAN, CLEAN)

    for each in (whole, whole.hops[0]):
        evidence = replace(each, cluster_version=version)
        assert written(evidence)["verdict"] == answer
        assert judged(evidence, ["snapshot.version"]).answer == "go"
