"""`conformance explore --snapshot` on real control planes."""

import json

import pytest
import yaml

from tests.support.runs import TESTED
from tests.support.searches import explore, index
from tests.support.snapshots import HIDDEN, node, pod, shop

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
