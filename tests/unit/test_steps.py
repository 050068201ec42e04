"""Steps: what is refused, how they read, and how they are stored."""

import json

import pytest

from conformance.base.errors import UsageError
from conformance.explore.replay_file import Replay, read_replay
from conformance.steps.model import Step, in_words

STEPS = (
    Step.of("create", "node-1", zone=None, tainted=True),
    Step.of("create", "pod-1", on="node-1", labels=["red", "blue"], anti_affinity=["red by zone"]),
    Step.of("update", "node-1", tainted=False),
    Step.of("update", "pod-1", labels=["grey"]),
    Step.of("force_delete", "pod-1"),
)
VALID = {"schema": 1, "kind": "stranded", "subject": "pod-1", "steps": [{"create": "pod-1"}]}


def test_steps_in_words():
    assert list(in_words(STEPS)) == [
        "Create node-1, with no zone, tainted.",
        "Create pod-1, bound to node-1, labelled red and blue, with anti-affinity to red by zone.",
        "Update node-1: no longer tainted.",
        "Update pod-1: now labelled grey.",
        "Force-delete pod-1.",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_replay_file_reads_back(tmp_path, encoding):
    origin = {"version": "1.34.3", "source": "conda", "feature_gates": "A=true"}
    replay = Replay(kind="stranded", subject="pod-1", steps=STEPS, summary='A "summary"', **origin)
    (file := tmp_path / "replay.json").write_bytes(replay.as_text().replace("\n", "\r\n").encode(encoding))

    assert read_replay(file) == replay


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"schema": 2}, "reads schema 1"),
        ({"kind": "stalled"}, "Write one of differs, stale, unsettled, stranded"),
        ({"version": 1.30}, "in quotes"),
        ({"sumary": ""}, "Did you mean summary?"),
        ({"subject": "pod-2"}, "Did you mean pod-1?"),
        ({"kind": "crash", "subject": "scheduler"}, "Did you mean kube-scheduler?"),
        ({"steps": []}, "at least 1 item"),
        ({"steps": ["node-1"]}, "steps: entry 1: A step is like"),
        ({"steps": [{"create": "nod-1"}]}, "'nod-1' is not a name"),
        ({"steps": [{"create": ["node-1"]}]}, "is not a name"),
        ({"steps": [{"create": "node-1", "taint": True}]}, "Did you mean tainted?"),
        ({"steps": [{"create": "node-1", "tainted": 1}]}, "Give one of: False, True"),
        ({"steps": [{"create": "pod-1", "labels": "red"}]}, "Give a list from: 'red'"),
        ({"steps": [{"create": "pod-1", "claims": [["claim-1"]]}]}, "names like claim-1"),
        ({"steps": [{"create": "pod-1", "on": "pod-2"}]}, "names like node-1"),
        ({"steps": [{"create": "attachment-1"}]}, "cannot be created without `volume`"),
        ({"steps": [{"create": "node-1"}] * 2}, "step 2: node-1 is created twice"),
        ({"steps": [{"delete": "pod-1"}]}, "There is no pod-1 to delete"),
        ({"steps": [{"create": "pod-1"}, {"update": "pod-1", "cpu": 1}]}, "cannot change"),
        ({"steps": [{"create": "pod-1"}, {"update": "pod-1", "gated": True}]}, "cannot change"),
        ({"steps": [{"create": "pod-1"}, {"reject": "pod-1"}]}, "Name a claim"),
        ({"steps": [{"ask": "node-1"}]}, "Name a pod"),
        ({"steps": [{"ask": "pod-1", "gated": True}]}, "`ask` takes no gated"),
        ({"steps": [{"ask": "pod-1"}, {"create": "node-1"}]}, "Put those steps last"),
        ({"steps": [{"place": "pod-1"}, {"ask": "pod-2"}]}, "Put that last"),
        ({"steps": [{"create": "pod-1", "elsewhere": True}]}, "There is no namespace for pod-1"),
        ({"kind": "stale"}, "can give no stale finding"),
        ({"kind": "differs", "steps": [{"ask": "pod-1"}], "part": "node"}, "Did you mean nodes?"),
        ({"replays": 0}, "replays: Input should be greater than or equal to 1"),
    ],
)
def test_a_bad_replay_file_is_refused(tmp_path, change, says):
    (file := tmp_path / "replay.json").write_text(json.dumps(VALID | change))

    with pytest.raises(UsageError) as refusal:
        read_replay(file)

    assert str(refusal.value).startswith(str(file))
    assert says in str(refusal.value)
