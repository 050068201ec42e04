"""`conformance explore` on real control planes."""

import json
import signal
import subprocess

import pytest

from conformance.base.polling import poll
from tests.support.runs import (
    CONFORMANCE,
    bin_dir,
    environment,
    pinned,
    processes_of,
    with_fault,
)
from tests.support.searches import explore, index, replay

NODE = {"create": "node-1"}
OWNER_DELETED = [
    NODE,
    {"create": "pod-1", "on": "node-1", "anti_affinity": ["red by node"]},
    {"create": "pod-2", "labels": ["red"]},
    {"force_delete": "pod-1"},
]


def test_a_new_bug_with_the_id_of_a_known_one_is_not_known(tmp_path, programs):
    """This release misses the wake-up only for a pod with several anti-affinity terms."""
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault("BlindToDeletionOf Pod"))
    steps = [
        NODE,
        {"create": "pod-1", "on": "node-1", "labels": ["red"]},
        {"create": "pod-2", "anti_affinity": ["red by node"]},
        {"force_delete": "pod-1"},
    ]

    run = replay(tmp_path, "stranded", "pod-2", steps, f"--bin-dir={faulty}")

    assert run.status == 1, run.output
    (finding,) = index(run)["findings"]
    assert (finding["id"], finding["known"]) == ("stranded.anti-affinity.bound-pod-gone", False)


@pytest.mark.long
def test_a_known_defect_replays_where_it_is_and_not_before(tmp_path, programs):
    run = replay(tmp_path, "stranded", "pod-2", OWNER_DELETED)

    assert run.status == 1, run.output
    (finding,) = index(run)["findings"]
    assert (finding["known"], finding["known_as"]) == (True, "placement.deleted-rule-owner-wakes-pod")

    run = replay(tmp_path, "stranded", "pod-2", OWNER_DELETED, "--kube-version=1.31.4")

    assert run.status == 0, run.output
    assert [each.name for each in run.out.iterdir()] == ["findings.json"]


def test_a_pod_that_takes_room_held_in_prebind_was_not_stranded(tmp_path, programs):
    steps = [
        NODE,
        {"create": "class", "provisioner": "holds"},
        {"create": "claim-1"},
        {"create": "pod-1", "port": True, "claims": ["claim-1"], "finalizer": True},
        {"create": "pod-2", "port": True},
        {"delete": "pod-1"},
    ]

    assert replay(tmp_path, "stranded", "pod-2", steps).status == 0


def test_a_crash_is_named_by_its_place(tmp_path, programs):
    steps = [
        *(NODE, {"create": "node-2"}, {"create": "class"}, {"create": "driver", "tracking": True}),
        {"create": "capacity-1", "size": None, "maximum": 1},
        *({"create": "claim-1"}, {"create": "pod-1", "claims": ["claim-1"]}),
    ]

    run = replay(tmp_path, "crash", "kube-scheduler", steps, feature_gates="StorageCapacityScoring=true")

    assert run.status == 1, run.output
    (finding,) = index(run)["findings"]
    assert finding["known_as"] == "capacity.scoring-survives-missing-capacity"
    assert "nil pointer" in (run.out / finding["id"] / "kube-scheduler.log").read_text()


def test_a_broken_invariant_is_a_finding(tmp_path, programs):
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault("Without NodeResourcesFit"))
    steps = [NODE, {"create": "pod-1", "cpu": 8}]

    run = replay(tmp_path, "invariant", "nodes-not-overcommitted", steps, f"--bin-dir={faulty}")

    assert run.status == 1, run.output
    assert "Expected node-1 to be given at most 4 cpu" in index(run)["findings"][0]["summary"]


def test_an_interrupted_search_says_so_and_leaves_nothing(tmp_path, programs):
    (tmp_path / "tmp").mkdir()
    argv = [CONFORMANCE, "explore", *pinned(["-n2", "--out=out"])]
    variables = environment(TMPDIR=tmp_path / "tmp")
    with subprocess.Popen(argv, cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True) as search:
        try:
            assert poll(lambda: list(tmp_path.glob("tmp/*/history.jsonl")), 120)
        finally:
            search.send_signal(signal.SIGINT)
        _, errors = search.communicate(timeout=120)

    assert (search.returncode, errors) == (3, "Interrupted.\n")
    assert json.loads((tmp_path / "out/findings.json").read_text())["complete"] is False
    assert poll(lambda: not processes_of(tmp_path), 120)
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--seconds=0"], "not a time above 0"),
        (["--provider=kind"], "only with --provider local"),
        (["--kube-version=1.33", "--kube-version=1.34"], "takes one --kube-version"),
        (["--replay=none.json"], "none.json cannot be read"),
        (["--replay=findings.json", "--seed=1"], "Leave out --seconds and --seed"),
        (["--plugin=PrioritySort"], "no steps that aim at PrioritySort"),
        (["--oracle=differs"], "needs a second release"),
        (["--against=1.33", "--oracle=stale"], "Only `differs` uses the --against options"),
        (["--against=nowhere"], "neither a version nor a folder"),
        (["--snapshot=findings.json", "--seed=1"], "--snapshot does not search"),
        (["--out=."], "is not from an earlier run and would be lost"),
    ],
)
def test_bad_usage(tmp_path, arguments, says):
    (tmp_path / "findings.json").write_text("mine")

    run = explore(tmp_path, *arguments)

    assert run.status == 2
    assert says in run.output
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
