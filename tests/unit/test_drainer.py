"""The reference drainer's rules, detector and pace, each by itself."""

import pytest

from conformance.base.errors import UsageError
from conformance.drainer import drainer
from conformance.drainer.detector import Detector
from conformance.drainer.drainer import Pace
from conformance.drainer.rules import GaveUp, Rules, duration, share


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), (" 1.5 ", 1.5), ("90s", 90), ("2M", 120), ("1m30s", 90), ("1h 30 m", 5400), ("500ms", 0.5)],
)
def test_times(text, seconds):
    assert duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "soon", "1m30", "inf", "nan", "1e3", "5 min"])
def test_what_is_no_time(text):
    with pytest.raises(ValueError, match="is not a time"):
        duration(text)


def test_thresholds():
    assert [share(text) for text in ("30", "30%", " 30 % ", "0.5%")] == [0.3, 0.3, 0.3, 0.005]
    with pytest.raises(ValueError, match=r"Write 30% or 0\.3%"):
        share("0.3")
    with pytest.raises(ValueError, match="above 0 and up to 100"):
        share("0")


@pytest.mark.parametrize(
    ("times", "says"),
    [
        ({"settle": 120}, "no volume could count as detached"),
        ({"timeout": 200, "pause_timeout": 1}, "--detach-timeout plus --reattach-timeout is 210 s"),
        ({"timeout": 300}, "--pause-timeout is 600 s"),
        ({"slowest": 9000}, "--slowest is 9000 s"),
    ],
)
def test_times_that_contradict_each_other(times, says):
    with pytest.raises(UsageError, match=says):
        Rules(**times)


def pod(name, phase="Running", *, uid=None, owner="StatefulSet", evicted=False):
    metadata = {"name": name, "namespace": "n", "uid": uid or name}
    metadata["ownerReferences"] = [{"kind": owner, "controller": True}]
    status = {"phase": phase}
    if evicted:
        metadata["deletionTimestamp"] = "now"
        status["conditions"] = [{"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"}]
    return {"metadata": metadata, "status": status}


def begun_with(*pods):
    detector = Detector()
    for each in pods:
        detector.on_pod(each, False)
    detector.begin()
    return detector


def scores(detector, *changes):
    return [detector.on_pod(*change) or detector.score for change in changes]


def test_the_score_is_the_rise_over_the_pods_drained():
    detector = begun_with(pod("a"), pod("b"), pod("broken", "Pending"), pod("done", "Succeeded"))

    assert scores(
        detector,
        (pod("a", evicted=True), False),
        (pod("a", evicted=True), True),
        (pod("a", "Pending", uid="a2"), False),
        (pod("a", uid="a2"), False),
        (pod("b", evicted=True), False),
        (pod("broken"), False),
    ) == [1, 1, 1, 0, 0.5, 0]


def test_a_pod_and_its_replacement_count_once():
    detector = begun_with(pod("a", owner="ReplicaSet"))

    assert scores(
        detector,
        (pod("a", owner="ReplicaSet", evicted=True), False),
        (pod("b", "Pending", owner="ReplicaSet"), False),
        (pod("b", owner="ReplicaSet"), False),
    ) == [0, 1, 0]


class Clock:
    """Its time passes only in waits, a second at a time."""

    def __init__(self):
        self.now = 0

    def monotonic(self):
        return self.now

    def wait(self, holds, timeout_s):
        deadline = self.now + timeout_s
        while not holds() and self.now < deadline:
            self.now += 1
        return holds()


@pytest.fixture
def turn(monkeypatch):
    def turn(score_at):
        clock, said = Clock(), []
        monkeypatch.setattr(drainer, "time", clock)
        Pace(Rules(), lambda: score_at(clock.now), clock.wait, said.append).wait_to_evict()
        return clock.now, [line.partition(":")[0] for line in said]

    return turn


def test_it_slows_as_the_score_rises(turn):
    assert [turn(lambda _, score=score: score) for score in (0, 0.05, 0.15, 0.3)] == [
        (0, []),
        (2, []),
        (5, []),
        (10, []),
    ]


def test_it_pauses_above_the_threshold_and_resumes_below(turn):
    assert turn(lambda now: 0.31 if now < 100 else 0.29) == (100, ["Paused", "Resumed"])


def test_it_gives_up_when_the_score_stays_high(turn):
    with pytest.raises(GaveUp, match="has not recovered in 600 s: the score is 50 %, and the threshold 30 %"):
        turn(lambda _: 0.5)
