"""`conformance explore --snapshot` on real control planes."""

import json

import pytest
import yaml

from tests.support.runs import TESTED
from tests.support.searches import explore, index
from tests.support.snapshots import HIDDEN, ZONE, apart, node, pod, shop, using

NODES = {
    "shop/CronJob/report": ["n2"],
    "shop/Deployment/web": ["n2"],
    "shop/Pod/ftp": ["n1"],
    "shop/StatefulSet/db": ["n1", "n2"],
}


def asked(folder, text, *arguments):
    (folder / "snapshot").write_text(text)
    return explore(folder, "--snapshot=snapshot", f"--kube-version={TESTED}", "--out=out", *arguments)


def test_workloads_whose_answer_changes(tmp_path, programs):
    text = json.dumps({"kind": "List", "items": shop()})

    run = asked(tmp_path, text, "--against-feature-gates=PodLevelResources=false")

    assert run.status == 1, run.output
    found = index(run)
    assert {each["name"]: each["nodes"] for each in found["answers"]} == NODES
    assert found["workloads"] == [{"name": "shop/CronJob/report", "before": ["n1", "n2"], "after": ["n2"]}]
    assert "shop/CronJob/report loses n1" in run.output
    assert not found["not_checked"]
    assert HIDDEN not in run.output + "".join(each.read_text() for each in run.out.iterdir())


@pytest.mark.long
def test_stock_admission_changes_no_answer(tmp_path, programs):
    run = asked(tmp_path, yaml.safe_dump_all(shop()), "--stock")

    assert run.status == 0, run.output
    assert {each["name"]: each["nodes"] for each in index(run)["answers"]} == NODES


@pytest.mark.long
def test_an_object_that_is_refused_makes_no_green(tmp_path, programs):
    run = asked(tmp_path, yaml.safe_dump_all([node("n1"), pod("odd", "n1", cpu="-1")]))

    assert run.status == 3, run.output
    assert "Not checked: On 1.34.3: Pod shop/odd was refused" in run.output


def test_a_workload_that_is_in_its_own_way_is_asked_about_as_a_replacement(tmp_path, programs):
    with_port = [{"name": "main", "ports": [{"containerPort": 9100, "hostPort": 9100}]}]
    one_a_zone = {"labels": {"app": "db"}, "affinity": apart({"app": "db"}, topologyKey=ZONE)}
    items = [
        *(node("n1"), node("n2"), node("n3", "b")),
        *(pod(f"agent-{on}", on, "DaemonSet/agent", containers=with_port) for on in ("n1", "n2")),
        # It is asked about after the DaemonSet, whose pods must be back by then.
        pod("other", "n3", containers=with_port),
        *(
            pod("db-0", "n3", "StatefulSet/db", **one_a_zone),
            pod("db-1", "n1", "StatefulSet/db", **one_a_zone),
        ),
    ]

    run = asked(tmp_path, yaml.safe_dump_all(items))

    assert run.status == 0, run.output
    assert {each["name"]: (each["nodes"], each["replaces"]) for each in index(run)["answers"]} == {
        "shop/DaemonSet/agent": (["n1", "n2"], True),
        "shop/Pod/other": (["n3"], True),
        "shop/StatefulSet/db": (["n1", "n2"], True),
    }


@pytest.mark.long
def test_fitting_nowhere_on_both_sides_is_not_unchanged(tmp_path, programs):
    items = [node("n1"), pod("ftp", "n1", volumes=using("files")), pod("web", "n1")]

    run = asked(tmp_path, yaml.safe_dump_all(items), "--against-feature-gates=PodLevelResources=false")

    assert run.status == 3, run.output
    assert [(each["cause"], each["subject"]) for each in index(run)["gaps"]] == [
        ("incomplete", "PersistentVolumeClaim"),
        ("fits-nowhere", "shop/Pod/ftp"),
    ]
    assert index(run)["compared"] == 1
    assert "Not checked: shop/Pod/ftp fits nowhere on both sides" in run.output
