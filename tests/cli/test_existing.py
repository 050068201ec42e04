"""The existing provider on a control plane that shows no pods of its own, like a managed one."""

import json
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.base.gates import SCHEDULER
from conformance.base.polling import poll
from conformance.providers.cluster import ClusterSpec, Launch
from conformance.providers.local.provider import LocalProvider
from tests.support import neighbours
from tests.support.neighbours import census, differences
from tests.support.runs import CONFORMANCE, ROOT, conformance_run, execute, pytest_run, write_scenarios

CONTROLLERS = "--controllers=*,-node-lifecycle-controller"
GREEDY = """
@scenario("mine.greedy")
def test_greedy(world):
    (node,) = world.nodes(1)
    world.pod("ballast", share=1, priority=1000).wait_bound(node)
    pod = world.pod("greedy", share=0.1, priority=1000)
    pod.wait_refused()
    pod.expect_nominations()
    assert "conformance.test/run" in pod.latest["metadata"]["labels"]

@scenario("mine.system-priority")
def test_system_priority(world):
    world.nodes(1)
    world.pod(spec={"priorityClassName": "system-node-critical"})

@scenario("mine.undeclared-restart")
def test_restart(world):
    world.scheduler.restart()

@scenario("mine.undeclared-cordon")
def test_cordon(world):
    world.nodes(1)[0].cordon()

@scenario("mine.many-nodes")
def test_many(world):
    world.nodes(3)

@scenario("mine.red")
def test_red(world):
    world.nodes(1)
    world.pod().wait_refused()
"""


@dataclass
class Theirs:
    client: Client
    kubeconfig: Path
    schedulers_kubeconfig: Path

    @property
    def options(self):
        return ["--provider=existing", f"--kubeconfig={self.kubeconfig}", "--context=local"]


@pytest.fixture(scope="module")
def theirs(programs):
    provider = LocalProvider("theirs", start_timeout_s=90)
    try:
        cluster = provider.lease(programs, ClusterSpec(controller_manager=[CONTROLLERS]))
        for name in "abc":
            labels = {
                objects.HOSTNAME: name,
                objects.ZONE: name,
                objects.OS: "linux",
                "spare": str(name != "a"),
            }
            ready = [{"type": "Ready", "status": "True"}]
            status = {"allocatable": {"cpu": "2", "memory": "4Gi", "pods": "110"}, "conditions": ready}
            cluster.client.create(
                kinds.NODE, {"metadata": {"name": name, "labels": labels}, "status": status}
            )
        cluster.start(SCHEDULER, Launch())
        neighbours.settle_in(cluster.client)
        wiring = cluster._wiring
        users = (wiring.credentials.admin, wiring.credentials.users[SCHEDULER])
        yield Theirs(cluster.client, *map(wiring.kubeconfig, users))
    finally:
        provider.discard()


def test_run_leaves_the_cluster_as_it_was(tmp_path, theirs):
    before, written = census(theirs.client), theirs.kubeconfig.read_bytes()
    chosen = ["binding.claim-terminating", "capacity.exact-fit", "nomination.refused-on-bound-pod", "mine.*"]
    chosen += ["nomination.published-during-prebind", "nomination.off-by-default"]

    run = conformance_run(
        tmp_path,
        ROOT / "scenarios",
        write_scenarios(tmp_path, GREEDY),
        *theirs.options,
        "--node-selector=spare=True",
        *(f"--only={id}" for id in chosen),
    )

    assert not differences(before, census(theirs.client))
    assert theirs.kubeconfig.read_bytes() == written
    assert {id: outcome for id, outcome in run.outcomes.items() if outcome != "skipped"} == {
        "binding.claim-terminating": "passed",
        "nomination.refused-on-bound-pod[clearing=off]": "passed",
        "mine.greedy": "passed",
        "mine.red": "failed",
    }, run.output
    for id, says in {
        "capacity.exact-fit": "Needs 3 nodes",
        "mine.many-nodes": "and there are 2",
        "mine.system-priority": "could preempt someone else's",
        "mine.undeclared-restart": "which only --disruptive allows",
        "mine.undeclared-cordon": "which only --disruptive allows",
        "nomination.refused-on-bound-pod[clearing=on]": "this cluster has it off",
        "nomination.published-during-prebind[gate=off]": "that gate is unknown here",
        "nomination.off-by-default": "it is unknown whether",
    }.items():
        assert says in run.cases[id]["reason"]
    (cluster,) = run.report["clusters"]
    assert cluster["components"][SCHEDULER]["gates"] == {"NominatedNodeNameForExpectation": "unknown"}
    assert cluster["simulated"] == ["provisioner"]
    history = (run.out / run.cases["mine.red"]["bundle"] / "history.jsonl").read_text()
    assert neighbours.THEIRS not in history
    assert json.loads(history.partition("\n")[0])["one_clock"] is False


def test_user_can_vouch_for_an_unknown_gate_also_with_plain_pytest(tmp_path, theirs):
    vouched = "--feature-gates=kube-scheduler:NominatedNodeNameForExpectation=false"
    only = "--only=nomination.published-during-prebind"

    run = pytest_run(tmp_path, ROOT / "scenarios", *theirs.options, vouched, only)

    assert list(run.outcomes.values()) == ["skipped", "passed"], run.output


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ended_run_leaves_the_cluster_as_it_was(tmp_path, theirs, ending):
    before = census(theirs.client)

    status = neighbours.end_a_stuck_run(tmp_path, [*theirs.options, "--disruptive"], ending)

    if ending == signal.SIGKILL:
        poll(lambda: census(theirs.client) == before, neighbours.PATIENCE_S, interval_s=1)
    assert status == {signal.SIGINT: 3, signal.SIGKILL: -9}[ending]
    assert not differences(before, census(theirs.client))


def test_missing_rights_are_named_before_anything_is_made(tmp_path, theirs):
    options = ["--provider=existing", f"--kubeconfig={theirs.schedulers_kubeconfig}", "--context=local"]

    run = conformance_run(tmp_path, *options)

    assert run.status == 3
    assert "namespaces: create, patch, delete" in run.output


@pytest.mark.parametrize(
    ("argument", "says"),
    [
        ("--context=locl", "Did you mean local?"),
        ("--kube-version=1.33", "this cluster runs 1.34.3"),
        ("--feature-gates=ClearingNominatedNodeNameAfterBinding=true", "this cluster has it off"),
        ("--node-selector=pool=none", "matches no node"),
        ("--node-selector=a b", "is not a label selector"),
        ("--storage-class=fast", "is not on this cluster"),
        ("-n2", "Leave out -n"),
    ],
)
def test_bad_options(tmp_path, theirs, argument, says):
    run = execute([CONFORMANCE, "run", "--out=out", *theirs.options, argument], tmp_path)

    assert (run.status, run.out.exists()) == (2, False), run.output
    assert says in run.output
