"""`conformance explore` on real control planes."""

import json
import signal
import subprocess
from itertools import count

import pytest

from conformance.base.polling import poll
from conformance.explore.generator import cases
from tests.support.runs import (
    CONFORMANCE,
    TESTED,
    bin_dir,
    conformance_run,
    environment,
    execute,
    pinned,
    processes_of,
    with_fault,
)

# The careful replays then rest for 0.4 s after a step, and for 3 s before the restart.
BRISK = "--timeout-scale=0.4"
NODE = {"create": "node-1"}
OWNER_DELETED = [
    NODE,
    {"create": "pod-1", "on": "node-1", "anti_affinity": ["red by node"]},
    {"create": "pod-2", "labels": ["red"]},
    {"force_delete": "pod-1"},
]


def explore(folder, *arguments):
    return execute([CONFORMANCE, "explore", *arguments], folder)


def replay(folder, kind, subject, steps, *arguments, **fields):
    content = {"schema": 1, "kind": kind, "subject": subject, "version": TESTED, "steps": steps, **fields}
    (folder / "replay.json").write_text(json.dumps(content))
    return explore(folder, "--replay=replay.json", "--out=out", BRISK, *arguments)


def index(run):
    return json.loads((run.out / "findings.json").read_text())


def begins_with_a_growing_node(seed):
    node, *rest = next(cases(seed))
    return node.traits == {"cpu": 1} and len(rest) == 2 and rest[1].traits in ({"cpu": 4}, {"cpu": 8})


@pytest.mark.long
def test_a_search_finds_a_fault_that_is_not_known(tmp_path, programs):
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault("BlindToUpdates Node"))
    one_case = [f"--seed={next(filter(begins_with_a_growing_node, count()))}", "--seconds=1e-9"]

    run = explore(tmp_path, f"--bin-dir={faulty}", *one_case, "-n5", "--out=out")

    assert run.status == 1, run.output
    found = index(run)
    assert (found["schema"], found["complete"], found["cases"]) == (1, True, 1)
    assert {"nodes", "provisioner"} <= set(found["cluster"]["simulated"])
    (finding,) = found["findings"]
    assert (finding["kind"], finding["known"], len(finding["steps"])) == ("stranded", False, 3)
    assert all(step in run.output for step in finding["steps"])

    file, scenario = (run.out / finding[key] for key in ("replay", "scenario"))
    assert explore(tmp_path, f"--replay={file}", f"--bin-dir={faulty}", BRISK).status == 1
    assert explore(tmp_path, f"--replay={file}", BRISK).status == 0
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (case,) = conformance_run(elsewhere, scenario, f"--bin-dir={faulty}", BRISK).cases.values()
    assert case["outcome"] == "failed"
    assert "to be woken, but it stalled" in case["reason"]
    assert conformance_run(elsewhere, scenario, BRISK).status == 0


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
        (["--out=."], "is not from an earlier search and would be lost"),
    ],
)
def test_bad_usage(tmp_path, arguments, says):
    (tmp_path / "findings.json").write_text("mine")

    run = explore(tmp_path, *arguments)

    assert run.status == 2
    assert says in run.output
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
