from conformance.api import kinds
from conformance.history import format as entries
from conformance.results.timeline import timeline_of


def added(kind, name, **status):
    body = {"metadata": {"name": name}, "spec": {}, "status": status}
    return {"type": entries.CHANGE, "t": 1.0, "kind": kind.name, "change": "ADDED", "object": body}


def test_crowded_picture_keeps_claims_and_what_the_failure_names():
    pods = [added(kinds.POD, f"pod-{n}") for n in range(20)]
    claims = [added(kinds.CLAIM, f"claim-{n}") for n in range(20)]

    timeline = timeline_of(pods + claims, "Expected pod pod-19 to be bound")

    assert timeline["is_cut"]
    assert [lane["name"] for lane in timeline["lanes"]] == [
        "pod pod-19",
        *(f"pod pod-{n}" for n in range(7)),
        *(f"claim claim-{n}" for n in range(6)),
    ]


def test_reason_of_a_waiting_pod_is_in_words():
    refused = {"type": "PodScheduled", "status": "False", "reason": "SchedulerError"}

    (lane,) = timeline_of([added(kinds.POD, "pod-1", conditions=[refused])], "")["lanes"]

    assert [span["text"] for span in lane["spans"]] == ["scheduler error"]


def test_the_step_of_the_failed_expectation_is_marked():
    steps = [(1.0, "release claim-1"), (1.0, "expect rain"), (2.0, "stop kube-scheduler")]
    history = [{"type": "action", "t": t, "actor": "scenario", "text": text} for t, text in steps]
    history.append({"type": "unmet", "t": 3.0, "since": 1.0, "text": "Expected rain"})

    def marked(failure):
        return [step["text"] for step in timeline_of(history, failure)["steps"] if step.get("has_failed")]

    assert (marked("Expected rain, but it was dry."), marked("assert False")) == (["expect rain"], [])
