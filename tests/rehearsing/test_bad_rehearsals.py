"""Bad options and files are refused with their cause, before any cluster starts."""

import json

import pytest

from conformance.workloads.example import cluster
from tests.rehearsing.rehearsals import of
from tests.support.runs import CONFORMANCE, TESTED, execute

GOOD = ["--snapshot=cluster.json", f"--to={TESTED}"]


def refusal(folder, content, *arguments):
    text = content if isinstance(content, str) else json.dumps({"kind": "List", "items": content})
    (folder / "cluster.json").write_text(text)
    run = execute([CONFORMANCE, "rehearse", "--out=out", *arguments], folder)
    assert run.status == 2, run.output
    assert not (run.out / "rehearsal.json").exists()
    return run.output


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (GOOD[:1], "the release in --to"),
        (GOOD[1:], "Name your cluster in --snapshot"),
        (["--snapshot=absent.json", GOOD[1]], "absent.json"),
        ([GOOD[0], "--to=banana"], "banana"),
        ([*GOOD, "--step=dance"], "dance"),
        ([*GOOD, "--surge=many"], "is not a number of nodes"),
        ([*GOOD, "--max-unavailable=25%"], "is not a number of nodes"),
        ([*GOOD, "--max-unavailable=0"], "No node could be drained"),
        ([*GOOD, "--surge=1", "--in-place"], "does not go with --surge"),
        ([*GOOD, "--surge=1", "--step=rollout"], "Add --step drain"),
        ([*GOOD, "--lose=a=b", "--step=drain"], "Add --step zone-loss"),
        ([*GOOD, "--lose=zone-a"], "is not one LABEL=VALUE"),
        ([*GOOD, "--lose=zone=z"], "matches no node"),
        ([*GOOD, "--drain-command=true"], "{node}"),
        ([*GOOD, "--drain-command=no-such-drainer {node}"], "no-such-drainer"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_bad_option(tmp_path, arguments, says):
    assert says in refusal(tmp_path, cluster(6), *arguments)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "cluster.json"),
        (json.dumps({"kind": "List", "items": cluster(6)})[:5000], "cluster.json"),
        (of("Pod", cluster(6)), "has no nodes"),
        (of("Node", cluster(6)), "has no pods"),
    ],
    ids=["empty", "cut short", "no nodes", "no pods"],
)
def test_a_bad_file(tmp_path, content, says):
    assert says in refusal(tmp_path, content, *GOOD)


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Pod", {"containers": "none"}),
        ("PodDisruptionBudget", {"maxUnavailable": "some", "selector": {}}),
        ("Deployment", {"selector": {"matchLabels": {"a": "b"}}, "template": {"spec": {"nodeName": "a"}}}),
    ],
)
def test_an_object_that_kubernetes_would_not_store(tmp_path, kind, spec):
    items = cluster(6)
    of(kind, items)[0]["spec"] = spec

    assert "cluster.json" in refusal(tmp_path, items, *GOOD)
