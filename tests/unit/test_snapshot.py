"""Reading a snapshot, and telling its workloads."""

import json

import pytest
import yaml

from conformance.base.errors import UsageError
from conformance.explore.snapshot.reading import read_snapshot
from conformance.explore.snapshot.workloads import workloads_of
from tests.support.snapshots import HIDDEN, item, node, pod, shop

FORMS = {
    "a JSON List": lambda items: json.dumps({"kind": "List", "items": items}, indent=4),
    "JSON documents": lambda items: "\n".join(map(json.dumps, items)),
    "a YAML List": lambda items: yaml.safe_dump({"kind": "List", "items": items}),
    "YAML documents": yaml.safe_dump_all,
}


def read(folder, text, encoding="utf-8"):
    (file := folder / "snapshot").write_text(text, encoding)
    return read_snapshot(file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_without_its_secrets(tmp_path, form, encoding):
    snapshot = read(tmp_path, FORMS[form](shop()), encoding)

    assert (len(snapshot["Node"]), len(snapshot["Pod"])) == (3, 4)
    assert HIDDEN not in json.dumps(snapshot)


def test_pods_count_as_their_topmost_owner(tmp_path):
    of_cron_job = {"ownerReferences": [{"kind": "CronJob", "name": "report", "controller": True}]}
    more = [item("Job", "report-1", "shop", of_cron_job), pod("report-1-x", "n1", "Job/report-1")]

    workloads = workloads_of(read(tmp_path, yaml.safe_dump_all([*shop(), *more])))

    names = ["CronJob/report", "Deployment/web", "Pod/ftp", "StatefulSet/db"]
    assert [each.name for each in workloads] == [f"shop/{name}" for name in names]
    assert [len(each.claims) for each in workloads] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "has no nodes"),
        (yaml.safe_dump_all([pod("lone", "n1")]), "has no nodes"),
        ("NAME STATUS\nn1 Ready", "object 1 is not as Kubernetes stores one"),
        (json.dumps(node("n1") | {"kind": "node"}), "object 1 is not as Kubernetes stores one"),
        (json.dumps(node("n1") | {"apiVersion": "storage.example.com/v1"}), "has no nodes"),
        (json.dumps([node("n1")]), "object 1 is not as Kubernetes stores one"),
        (f'{{"kind": "List", "items": [{HIDDEN}', ":1: This is not JSON"),
        (f"data: [{HIDDEN}", "This is not valid YAML"),
        (json.dumps({"items": [node(f"n{each}") for each in range(6001)]}), "the limit is 6,000"),
    ],
    ids=range(9),
)
def test_a_bad_snapshot_is_refused(tmp_path, text, says):
    with pytest.raises(UsageError, match=says) as refusal:
        read(tmp_path, text)

    assert HIDDEN not in str(refusal.value)
