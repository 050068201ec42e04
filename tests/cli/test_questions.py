"""Questions to real schedulers, and the oracles that rest on them."""

from contextlib import closing
from itertools import islice

import pytest

from conformance.base.versions import Version
from conformance.cli import exploring
from conformance.explore.changes import traits_of
from conformance.explore.pairs import DecidingPairs
from conformance.explore.question_cases import question_cases
from conformance.explore.reach import Reach
from conformance.explore.setting import Setting
from conformance.explore.trial import SearchCase, Trials
from conformance.plugin.config import RunConfig
from conformance.providers.options import ClusterOptions
from conformance.runner.side import Side
from tests.support.runs import (
    NEWEST,
    TESTED,
    bin_dir,
    conformance_run,
    source_of,
    with_fault,
    write_scenarios,
)
from tests.support.searches import BRISK, explore, index, replay

NODE = {"create": "node-1"}
ANSWERS = """
def runner_with_two_nodes(world, **options):
    runner = StepRunner(world, fast=True, **options)
    runner.create("node-1")
    runner.create("node-2", zone="b")
    return runner

@scenario("mine.filters-scores-and-victims", needs=StepRunner.NEEDS_TO_ASK)
def test_pods(world):
    runner = runner_with_two_nodes(world, asks=True)
    runner.create("node-3", tainted=True)
    runner.create("pod-1", on="node-1", cpu=2, labels=["red"])
    runner.create("pod-2", on="node-1", cpu=1)
    runner.create("pod-3", on="node-2", cpu=1, priority=1)
    runner.create("budget-1")
    runner.ask("pod-4", cpu=2)
    runner.ask("pod-5", cpu=4, priority=1)
    runner.score("pod-6", tolerant=True, cpu=1)
    runner.place("pod-7", cpu=4, priority=2)
    full = {"resources": 2, "taint": 1}
    victims, one = {"node-1": ["pod-1", "pod-2"]}, {"node-1": 1}

    assert runner.answers() == {
        "pod-4": {"admitted": True, "nodes": ["node-2"], "reasons": {"resources": 1, "taint": 1}},
        "pod-5": {"admitted": True, "nodes": [], "reasons": full, "victims": victims, "breaches": one},
        "pod-6": {"admitted": True, "nodes": ["node-1", "node-2", "node-3"], "best": ["node-3"]},
        "pod-7": {
            "admitted": True, "nodes": [], "reasons": full, "victims": victims | {"node-2": ["pod-3"]},
            "breaches": one, "best": [], "nominee": "node-2",
        },
    }

@scenario("mine.volumes-and-ties", needs=StepRunner.NEEDS_TO_ASK)
def test_volumes(world):
    runner = runner_with_two_nodes(world, asks=True)
    runner.create("class", provisioner="is absent")
    for name, size in (("volume-1", 4), ("volume-2", 2), ("volume-3", 2)):
        runner.create(name, size=size, zone="b")
    runner.create("claim-1", size=2)
    runner.score("pod-1")
    runner.place("pod-2", claims=["claim-1"])

    assert runner.storage()["claim-1"] == "Pending"
    tied, placed = runner.answers().values()
    assert (tied["best"], placed["volumes"]) == (["node-1", "node-2"], {"claim-1": "volume-2"})

@scenario("mine.twins", needs=StepRunner.NEEDS_TO_ASK)
def test_twins(world):
    runner = runner_with_two_nodes(world, twins=True)
    runner.create("pod-1", on="node-1", anti_affinity=["red by node"])
    runner.blocked("pod-2", labels=["red"], zone="a")
    assert runner.stranded() == []

    runner.force_delete("pod-1")

    assert [(each.pod, each.progress) for each in runner.stranded()] == [("pod-2", "offered node-1")]
"""


def test_answers(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, ANSWERS), "-n1")

    assert list(run.outcomes.values()) == ["passed"] * 3, run.output


@pytest.mark.parametrize(
    ("arguments", "is_asked"),
    [
        ([f"--kube-version={TESTED}"], True),
        ([f"--kube-version={TESTED}", "--feature-gates=PodLevelResources=false"], False),
        ([f"--kube-version={TESTED}", "--against-feature-gates=PodLevelResources=false"], True),
        pytest.param([f"--kube-version={NEWEST}"], True, marks=pytest.mark.long),
    ],
)
def test_pod_level_requests_are_asked_only_where_a_side_keeps_them(tmp_path, arguments, is_asked):
    with exploring.explore.make_context("explore", [*arguments, f"--out={tmp_path}"]) as context:
        setting = Setting(context.params, 1, print)

    assert ("pod_cpu" in traits_of("pod", setting.reach)) == is_asked


@pytest.mark.parametrize("release", [TESTED, pytest.param(NEWEST, marks=pytest.mark.long)])
def test_relayed_questions_get_the_answers_of_stored_ones(release):
    options = ClusterOptions(
        versions=(Version.parse(release),), named_source=source_of(release), timeout_scale=0.4
    )
    side = Side.of(RunConfig(cluster=options), print)
    reach = Reach(side.version, focus=("claims", "device_claims", "priority"))
    worlds = question_cases(1, reach, 3, DecidingPairs(reach), lambda _, pods: list(pods)[::5])
    unseen = {"victims", "best"}

    # Not every world has a pod that preempts, so the test takes worlds until it has compared one.
    with closing(Trials([side], 1)) as trials:
        for steps in islice(worlds, 10):
            case = SearchCase(steps, ("stale", "unsettled"))
            relayed, stored = (trials.submit(case, fast=fast).result() for fast in (True, False))

            assert (relayed.undecided, stored.undecided) == (None, None)
            assert relayed.answers == stored.answers
            assert "relay to the API server" in relayed.cluster.simulated
            assert "relay to the API server" not in stored.cluster.simulated
            unseen -= {part for answer in stored.answers.values() for part in answer}
            if not unseen:
                break

    assert not unseen


@pytest.mark.long
def test_a_difference_is_explained_only_if_it_goes_away_with_the_gate(tmp_path, programs):
    steps = [NODE, {"ask": "pod-1", "pod_cpu": 8}]
    gate_off = {"part": "nodes", "against_feature_gates": "PodLevelResources=false"}

    run = replay(tmp_path, "differs", "pod-1", steps, **gate_off)

    assert run.status == 1, run.output
    (finding,) = index(run)["findings"]
    assert (finding["deliberate"], finding["known_as"]) == (True, "filter.pod-level-requests-are-counted")
    assert "none by 1.34.3, but [node-1] by 1.34.3 with PodLevelResources=false" in finding["summary"]


@pytest.mark.long
def test_a_difference_with_the_trait_of_a_change_and_another_cause_is_not_known(tmp_path, programs):
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault("BlindTo Node.spec.taints"))
    steps = [NODE | {"tainted": True}, {"ask": "pod-1", "pod_cpu": 1}]

    run = replay(tmp_path, "differs", "pod-1", steps, f"--bin-dir={faulty}", against="1.33.4")

    (finding,) = index(run)["findings"]
    assert (run.status, finding["known"]) == (1, False), run.output
    scenario = run.out / finding["scenario"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (case,) = conformance_run(elsewhere, scenario, f"--bin-dir={faulty}", BRISK).cases.values()
    assert case["reason"].startswith("Expected `nodes` of pod-1 to be none, but it was [node-1].")
    assert conformance_run(elsewhere, scenario, BRISK).status == 0


@pytest.mark.long
@pytest.mark.parametrize(
    ("plugin", "resident", "asked"),
    [
        ("NodePorts", {"port": True}, {"ask": "pod-2", "port": True}),
        # Without this plugin the other side overcommits its node, which is no broken invariant there.
        ("NodeResourcesFit", {"cpu": 4}, {"place": "pod-2", "cpu": 4}),
    ],
    ids=["NodePorts", "NodeResourcesFit"],
)
def test_two_scheduler_configurations(tmp_path, programs, plugin, resident, asked):
    (tmp_path / "other.yaml").write_text(
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
        f"profiles: [{{plugins: {{multiPoint: {{disabled: [{{name: {plugin}}}]}}}}}}]"
    )
    steps = [NODE, {"create": "pod-1", "on": "node-1", **resident}, asked]

    run = replay(tmp_path, "differs", "pod-2", steps, "--against-scheduler-config=other.yaml")

    assert run.status == 1, run.output
    assert "none by 1.34.3, but [node-1] by the other 1.34.3" in run.output


@pytest.mark.parametrize(
    ("kind", "program", "fault", "subject", "steps", "says"),
    [
        (
            *("stale", "kube_scheduler", "BlindToUpdates Node", "pod-1"),
            [NODE, {"update": "node-1", "tainted": True}, {"ask": "pod-1"}],
            "[node-1] by the running scheduler, but none by a new one",
        ),
        (
            *("unsettled", "kube_controller_manager", "BlindToDeletionOf PersistentVolumeClaim", "volume-1"),
            [
                {"create": "volume-1"},
                {"create": "claim-1", "volume": "volume-1"},
                {"force_delete": "claim-1"},
            ],
            "volume-1 stays Bound, though its claim is gone",
        ),
    ],
    ids=["stale", "unsettled"],
)
@pytest.mark.long
def test_an_oracle_tells_a_faulty_program_from_a_sound_one(
    tmp_path, programs, kind, program, fault, subject, steps, says
):
    faulty = f"--bin-dir={bin_dir(tmp_path, programs, **{program: with_fault(fault)})}"

    run = replay(tmp_path, kind, subject, steps, faulty)

    assert (run.status, says in run.output) == (1, True), run.output
    (finding,) = index(run)["findings"]
    assert explore(tmp_path, f"--replay={run.out / finding['replay']}", BRISK).status == 0
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (case,) = conformance_run(elsewhere, run.out / finding["scenario"], faulty, BRISK).cases.values()
    assert case["outcome"] == "failed"
