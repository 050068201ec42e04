"""Each checker is tripped by some drainer, and the reference pauses, resumes and gives up."""

import re
import sys

import pytest

from conformance import Checker, Drainer, ExpectationFailed, Limits, Rollout, SetupError, StorageApi
from conformance.api import kinds, objects
from conformance.binaries.resolve import kubectl
from conformance.drainer.detector import SCORE
from conformance.history.format import CHANGE
from conformance.providers.spec import ClusterSpec, Tools
from tests.support.runs import ROOT

pytestmark = pytest.mark.long

IMPATIENT = ("--reattach-timeout=1", "--slowest=0")


@pytest.fixture
def spec():
    return ClusterSpec(needs=set(Rollout.NEEDS))


def failure_of(rollout):
    with pytest.raises(ExpectationFailed) as failure:
        rollout.expect_safe()
    return str(failure.value)


def drained_by(world, *command, api=None, volumes=2):
    world.tools = Tools(drain_command=command)
    rollout = Rollout(world, api, nodes=1, volumes=volumes)
    rollout.run()
    return failure_of(rollout)


def tripped(failure):
    return set(re.findall(r"\(checker (\S+)\)", failure))


def test_deleting_every_pod_at_once(world, programs):
    program, _ = kubectl(programs["kube-scheduler"].version, None, print, "conda")
    command = [str(program), "drain", "{node}", "--disable-eviction"]

    failure = drained_by(world, *command, api=StorageApi(calls_per_s=3, detach_s=5), volumes=10)

    assert tripped(failure) == set(Checker) - {Checker.FINISHES, Checker.ATTACHED_ONCE}


def test_taking_away_the_finalizers_of_slow_detaches(world):
    command = [sys.executable, "-B", str(ROOT / "tests/support/rash_drainer.py"), "{node}"]

    failure = drained_by(world, *command, api=StorageApi(detach_s=600))

    assert {Checker.ATTACHED_ONCE, Checker.DETACHED_FIRST} <= tripped(failure)


def test_a_drainer_that_does_nothing(world):
    failure = drained_by(world, "/bin/echo", "all is well on {node}")

    assert tripped(failure) == {Checker.FINISHES, Checker.DETACHED_FIRST}
    assert "left 2 of its pods there. Its output ends:\n    all is well on node-1" in failure


def test_a_drainer_that_cannot_be_run(world):
    with pytest.raises(SetupError, match="The drainer of node-1 could not be run"):
        drained_by(world, "/bin/sh", "-c", "no-such-drainer {node}")


def test_the_reference_pauses_during_an_outage_and_resumes(world, session):
    rollout = Rollout(world, StorageApi(detach_s=0.2, outage_s=10), nodes=1, volumes=4)

    rollout.run(Drainer.REFERENCE, *IMPATIENT, limits=Limits(calls_per_s=4))

    rollout.expect_safe()
    log = session.logs()["drainer-node-1.log"]
    assert re.search(r"has not reattached.*\n.*Paused: the score is 50 %.*\n.*Resumed", log), log
    nodes = (each["object"] for each in world.history.so_far() if each["type"] == CHANGE)
    assert "0.50" in {objects.annotations(node).get(SCORE) for node in nodes}


def test_the_reference_gives_up_when_the_cluster_never_recovers(world):
    rollout = Rollout(world, StorageApi(detach_s=0.2, outage_s=600), nodes=1, volumes=4)

    rollout.run(Drainer.REFERENCE, *IMPATIENT, "--pause-timeout=5", limits=Limits(calls_per_s=4))

    failure = failure_of(rollout)
    assert tripped(failure) == {Checker.FINISHES}
    assert "Gave up: The cluster has not recovered in 5 s: the score is" in failure
    assert world.history.latest(kinds.NODE, "node-1")["spec"]["unschedulable"]


def test_the_reference_gives_up_on_a_detach(world):
    rollout = Rollout(world, StorageApi(detach_s=600), nodes=1, volumes=2)

    rollout.run(Drainer.REFERENCE, "--settle=1", "--detach-timeout=3")

    failure = failure_of(rollout)
    assert tripped(failure) == {Checker.FINISHES}
    assert "has not detached in 3 s" in failure
