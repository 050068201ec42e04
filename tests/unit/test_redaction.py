"""What a stored object keeps, and how text loses the values that it does not."""

import json

import pytest

from conformance import Invariant
from conformance.api import kinds
from conformance.history.invariants import check
from conformance.history.redaction import Redaction

HEADER = {"type": "header", "t": 0, "schema": 1, "scenario": "a.b"}


def change(kind, **fields):
    item = {"metadata": {"name": "postgres-0", "uid": "1", "resourceVersion": "1"}, **fields}
    return {"type": "change", "t": 0, "kind": kind, "change": "ADDED", "object": item}


def knowing(*values):
    redaction = Redaction()
    redaction.note_history([change("ConfigMap", data=dict(enumerate(values)))])
    return redaction


@pytest.mark.parametrize(
    ("value", "text", "stored"),
    [
        ("--password=hunter2", "login with hunter2 failed", "login with [withheld] failed"),
        ("a: 1\nkey: hunter2\n", "near key: hunter2", "near [withheld]"),
        ('hun"ter\\2', json.dumps(json.dumps('hun"ter\\2')), r'"\"[withheld]\""'),
        ("hun<ter&2", r'"hun\u003cter\u00262"', '"[withheld]"'),
        ("hunter2-and-more", "['hunter2-a...d-more']", "['[withheld]...[withheld]']"),
        (20250101, "pin 20250101", "pin [withheld]"),
        ("name", '{"name": "name"} has no name', '{"name": "[withheld]"} has no name'),
        ("volume", "volume of persistentvolumes", "[withheld] of persistentvolumes"),
        ("postgres", "pod postgres-0", "pod postgres-0"),
        ("true", 'gate="true"', 'gate="true"'),
    ],
)
def test_text(value, text, stored):
    assert knowing(value).text(text) == stored


def test_a_secret_is_masked_in_and_out_of_base64():
    redaction = Redaction()
    redaction.note_sent(kinds.SECRET, {"data": {"a": "aHVudGVyMg=="}, "stringData": {"b": "hunter3"}})

    assert redaction.text("hunter2 aHVudGVyMw==") == "[withheld] [withheld]"


@pytest.mark.parametrize(
    ("entry", "is_kept"),
    [
        (change("Workload", apiVersion="scheduling.k8s.io/v1alpha1", spec={"a": "MARK"}), True),
        (change("Workload", apiVersion="kueue.x-k8s.io/v1beta1", spec={"a": "MARK"}), False),
        (change("Pod", spec={"aFieldOfTheFuture": "MARK"}), False),
        (change("Pod", spec={"containers": "MARK"}), False),
        (
            change("Pod", status={"containerStatuses": [{"state": {"terminated": {"message": "MARK"}}}]}),
            False,
        ),
        (change("Event", involvedObject={"kind": "Pod"}, message="MARK"), True),
        (change("Event", involvedObject={"kind": "Pod", "fieldPath": "spec"}, message="MARK"), False),
        (change("Event", involvedObject={"kind": "Widget", "apiVersion": "a.b/v1"}, message="MARK"), False),
    ],
)
def test_fields(entry, is_kept):
    assert ("MARK" in str(Redaction().entry(entry))) == is_kept


def test_a_patch_of_withheld_fields_is_still_a_change():
    body, answer = {"metadata": {"annotations": {"a": "MARK"}}}, {"apiVersion": "v1", "kind": "Pod"}
    write = {"type": "write", "t": 1.5, "method": "PATCH", "path": "/pods/a", "body": body, "answer": answer}

    stored = Redaction().entry(write)["body"]

    assert stored == {"metadata": {"annotations": {"conformance.test/withheld-change": "1.5"}}}


@pytest.mark.parametrize(
    ("is_broken", "can_be_judged"),
    [
        (lambda item: item["metadata"]["name"] == "postgres-0", True),
        (lambda item: item["spec"]["size"] == 3, True),
        (lambda item: item["spec"].get("colour") == "red", False),
        (lambda item: "colour" in item["spec"], False),
        (lambda item: "red" in item["spec"].values(), False),
        (lambda item: "red" in json.dumps(item), False),
        (lambda item: "red" in str(item), False),
        (lambda item: len({**item["spec"]}) == 2, False),
    ],
)
def test_a_stored_history_never_passes_an_invariant_for_lack_of_a_field(is_broken, can_be_judged):
    class Mine(Invariant):
        name, reads = "mine", (kinds.CONFIG_MAP,)

        def on_change(self, kind, change, item):
            if is_broken(item):
                self.found.append("Broken")

    def found(history):
        return [each.is_failure for each in check(history, [Mine]) if each.invariant == "mine"]

    end = {"type": "end", "kinds": ["ConfigMap"]}
    history, redaction = [HEADER, change("ConfigMap", spec={"size": 3, "colour": "red"}), end], Redaction()
    redaction.keep_too(kinds.CONFIG_MAP, {"spec": {"size": True}})

    assert found(history) == [True]
    assert found(map(redaction.entry, history)) == [can_be_judged]
