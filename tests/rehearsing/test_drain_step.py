"""The drain names each trap, and nothing in a cluster that has none."""

import shlex

import pytest

from conformance.base.versions import Version
from conformance.binaries.resolve import kubectl
from conformance.workloads.example import CREATED, HOST, REQUIRED, amounts, match
from tests.rehearsing.rehearsals import Small, example, make_unready, name, of, rehearse
from tests.support.runs import CONFORMANCE, TESTED

DRAIN = "--step=drain"


@pytest.fixture(scope="module")
def trapped(tmp_path_factory):
    items = example("budget", "bare-pod", "full-pool", "local-volume", "preemption")
    run = rehearse(tmp_path_factory.mktemp("trapped"), items, DRAIN)
    assert (run.status, run.gaps) == (1, []), run.output
    return run, items


@pytest.fixture(scope="module")
def subtle(tmp_path_factory):
    """Each of these workloads looks healthy, and would break a real drain."""
    build = Small()
    build.app("two-budgets", 2, budget={"maxUnavailable": 1}, admitted={"nodeName": "general-c1"})
    build.add("policy/v1", "PodDisruptionBudget", "second", "traps", spec=build.items[-1]["spec"])
    # The pod that is not ready is on the first node, so it is replaced before the others are evicted.
    items = build.app("unready", 2, budget={"minAvailable": 1})
    make_unready(of("Pod", items)[0])
    of("Pod", items)[1]["spec"]["nodeName"] = "general-c1"
    build.app("pinned", spec={"nodeName": "general-a1"})
    apart = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "shared-disk"}}}
    preferred = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]
    }
    build.with_one_claim("shared-disk", 2, spec={"affinity": {"podAntiAffinity": preferred}})
    build.with_one_claim("deleted-claim", 1)
    of("PersistentVolumeClaim", build.items)[-1]["metadata"]["deletionTimestamp"] = CREATED
    build.app("deleted-class", spec={"priorityClassName": "deleted"}, admitted={"priority": 7})
    run = rehearse(tmp_path_factory.mktemp("subtle"), build.items, DRAIN, "--surge=1")
    assert (run.status, run.gaps) == (1, []), run.output
    return run


def node_of(app, items):
    (node,) = [pod["spec"]["nodeName"] for pod in of("Pod", items) if name(pod).startswith(app)]
    return node


@pytest.mark.ci
def test_a_bare_pod_and_a_budget_block_and_the_other_workloads_do_not(tmp_path):
    build = Small()
    build.app("bare-pod", kind="Pod")
    build.app("tight", budget={"minAvailable": 1}, zone=1)
    build.app("loose", 2, budget={"minAvailable": 1})

    run = rehearse(tmp_path, build.items, DRAIN, "--surge=1")

    assert run.status == 1
    assert sorted(each["id"] for each in run.result["findings"]) == [
        "rehearsal.drain.drain-blocked:traps/Deployment/tight",
        "rehearsal.drain.unmanaged:traps/Pod/bare-pod",
    ]


@pytest.mark.parametrize("options", [[], ["--max-unavailable=2"]], ids=str)
def test_a_healthy_cluster_has_no_blocking_finding(tmp_path, options):
    run = rehearse(tmp_path, example(), DRAIN, *options)

    assert (run.status, run.gaps) == (0, []), run.output
    assert list(run.drained.values()) == [True] * 6
    assert len({each["began_s"] for each in run.result["drains"]}) == (3 if options else 6)


def test_only_the_traps_have_findings(trapped):
    assert {each["workload"].split("/")[0] for each in trapped[0].result["findings"]} == {"traps"}


def test_a_budget_blocks_its_node_and_the_drain_goes_on(trapped):
    run, items = trapped
    (finding,), node = run.found("drain-blocked").values(), node_of("budget", items)

    assert (finding["budgets"], finding["nodes"]) == (["traps/budget"], [node])
    assert (finding["blocks"], finding["surge_mends"]) == (True, False)
    assert run.drained == {name(each): name(each) != node for each in of("Node", items)}


def test_a_bare_pod_is_unmanaged(trapped):
    run, items = trapped
    (finding,) = run.found("unmanaged").values()

    assert (finding["workload"], finding["blocks"]) == ("traps/Pod/bare-pod", True)
    assert finding["nodes"] == [node_of("bare-pod", items)]


def test_a_full_pool_has_a_pending_pod_which_a_surge_node_mends(trapped):
    finding = trapped[0].found("pending")["full-pool"]

    assert (finding["hindrance"], finding["surge_mends"], finding["blocks"]) == ("room", True, False)


def test_a_local_volume_strands_its_pod(trapped):
    run, items = trapped
    (finding,) = run.found("stranded").values()
    volumes = [name(each) for each in of("PersistentVolume", items) if "local" in each["spec"]]

    assert finding["workload"] == "traps/StatefulSet/local-volume"
    assert (finding["hindrance"], finding["volumes"], finding["blocks"]) == ("volume", volumes, True)


def test_a_preemption_names_both_workloads(trapped):
    (finding,) = trapped[0].found("restarted").values()

    assert finding["workload"] == "traps/Deployment/preemption-victim"
    assert (finding["preempted_by"], finding["blocks"]) == (["traps/Deployment/preemption"], False)


def test_in_place_a_local_volumes_pod_is_only_pending(tmp_path):
    build = Small()
    build.app("local", kind="StatefulSet", storage="local")

    run = rehearse(tmp_path, build.items, DRAIN, "--in-place")

    (finding,) = run.result["findings"]
    assert (run.status, finding["kind"], finding["hindrance"]) == (0, "pending", "volume")


@pytest.mark.parametrize("hidden_by", ["a blocked node", "a label of its own"])
def test_a_local_volume_is_found_although_it_is_hidden(tmp_path, hidden_by):
    build = Small()
    build.app("local", kind="StatefulSet", storage="local")
    if hidden_by == "a blocked node":
        build.app("guarded", budget={"maxUnavailable": 0})
    else:
        for number, node in enumerate(of("Node", build.items)):
            node["metadata"]["labels"]["example.com/machine"] = f"id-{number}"
        (term,) = of("PersistentVolume", build.items)[0]["spec"]["nodeAffinity"]["required"][
            "nodeSelectorTerms"
        ]
        term["matchExpressions"] = [{"key": "example.com/machine", "operator": "In", "values": ["id-0"]}]

    run = rehearse(tmp_path, build.items, DRAIN)

    finding = run.found("stranded")["local"]
    assert (finding["hindrance"], finding["nodes"], len(finding["volumes"])) == ("volume", ["general-a1"], 1)
    assert not run.found("pending")


def test_a_budget_that_is_closed_only_in_the_real_cluster_is_not_green(tmp_path):
    build = Small()
    (budget,) = of("PodDisruptionBudget", build.app("web", 3, budget={"maxUnavailable": 1}))
    budget["status"]["disruptionsAllowed"] = 0

    run = rehearse(tmp_path, build.items, DRAIN)

    assert (run.status, run.gaps, run.result["findings"]) == (3, ["rehearsal.differs:traps/web"], [])


def test_pods_that_rightly_do_not_come_back_are_no_finding(tmp_path):
    build = Small().with_daemons()
    # Only a DaemonSet that tolerates this taint gets a pod on the new node.
    of("Node", build.items)[0]["spec"]["taints"] = [{"key": "later", "effect": "NoSchedule"}]
    for daemon_set in of("DaemonSet", build.items):
        daemon_set["spec"]["template"]["spec"]["tolerations"] = []
    for pod in of("Pod", build.items):
        pod["spec"]["tolerations"] = []
    own = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["general-b1"]}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [own]}}
    }
    build.app("per-node", kind="QueueCluster", storage="zonal", zone=1, admitted={"affinity": affinity})

    rehearse(tmp_path, build.items, DRAIN, "--step=rollout").assert_clean()


def test_with_a_surge_node_a_full_pool_has_no_finding(tmp_path):
    rehearse(tmp_path, example("full-pool", "preemption"), DRAIN, "--surge=1").assert_clean()


def test_two_budgets_on_one_pod_block(subtle):
    finding = subtle.found("drain-blocked")["two-budgets"]

    assert finding["budgets"] == ["traps/second", "traps/two-budgets"]
    assert "more than one PodDisruptionBudget" in finding["message"]


def test_a_pod_that_is_not_ready_holds_its_budget_although_it_is_replaced(subtle):
    assert subtle.found("drain-blocked")["unready"]["budgets"] == ["traps/unready"]


@pytest.mark.parametrize(
    ("app", "hindrance"),
    [
        ("pinned", "rule"),
        ("shared-disk", "attachment"),
        ("deleted-claim", "deleted"),
        ("deleted-class", "deleted"),
    ],
)
def test_a_replacement_that_can_never_run_is_stranded(subtle, app, hindrance):
    assert subtle.found("stranded")[app]["hindrance"] == hindrance


def test_a_replacement_gets_what_admission_gave_to_the_old_pod(tmp_path):
    build = Small()
    container = {"name": "enlarged", "resources": {"requests": amounts(5000)}}
    build.app("enlarged", 3, admitted={"containers": [container]})
    required = {REQUIRED: {"nodeSelectorTerms": [match(HOST, "general-a1")]}}
    build.app("confined", admitted={"affinity": {"nodeAffinity": required}})
    build.app("unchanged", 3)

    run = rehearse(tmp_path, build.items, "--step=zone-loss", f"--lose={HOST}=general-a1")

    hindrances = {app: each["hindrance"] for app, each in run.found("stranded").items()}
    assert hindrances == {"enlarged": "room", "confined": "rule"}


def drained_by(folder, *command, budget=1, volumes=()):
    build = Small().with_daemons()
    token = {"name": "token", "projected": {}}
    build.app("web", 2, budget={"minAvailable": budget}, spec={"volumes": [token, *volumes]})
    return rehearse(folder, build.items, DRAIN, "--surge=1", f"--drain-command={shlex.join(command)}")


@pytest.fixture(scope="module")
def kubectl_drain():
    program, _ = kubectl(Version.parse(TESTED), None, print, "conda")
    return str(program), "drain", "{node}", "--ignore-daemonsets"


def test_kubectl_drains_a_healthy_cluster(tmp_path, kubectl_drain):
    drained_by(tmp_path, *kubectl_drain).assert_clean()


def test_a_budget_blocks_kubectl(tmp_path, kubectl_drain):
    run = drained_by(tmp_path, *kubectl_drain, budget=2)

    (finding,) = run.result["findings"]
    assert (run.status, finding["budgets"]) == (1, ["traps/web"])
    assert run.drained == {"general-a1": False, "general-b1": False, "general-c1": True}


def test_kubectl_refuses_a_pod_with_an_empty_dir(tmp_path, kubectl_drain):
    run = drained_by(tmp_path, *kubectl_drain, volumes=[{"name": "cache", "emptyDir": {}}])

    assert "--delete-emptydir-data" in run.found("drain-blocked")["general-a1"]["message"]


def test_our_own_drainer_drains_a_healthy_cluster(tmp_path):
    drained_by(tmp_path, CONFORMANCE, "drain", "{node}").assert_clean()


@pytest.mark.parametrize(
    ("script", "blocked"),
    [
        ("echo no credit; exit 1", ["general-a1", "general-b1", "general-c1"]),
        ("true", ["general-a1", "general-b1"]),
    ],
)
def test_a_command_that_fails_or_does_nothing_blocks(tmp_path, script, blocked):
    run = drained_by(tmp_path, "sh", "-c", script, "sh", "{node}")

    findings = run.found("drain-blocked")
    assert (run.status, list(findings)) == (1, blocked)
    assert {each["hindrance"] for each in findings.values()} == {"drain-command"}
    assert ("no credit" in findings["general-a1"]["message"]) == (script != "true")
