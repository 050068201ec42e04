"""The example cluster obeys its own rules, and has only the traps that are asked for."""

import hashlib
import json
import subprocess
from collections import Counter, defaultdict

import pytest

from conformance.workloads.example import HOST, POOL, REQUIRED, TRAPS, ZONE, cluster
from conformance.workloads.gaps import gaps_of
from conformance.workloads.reading import read_snapshot
from tests.support.runs import CONFORMANCE

SIZES = [(6, 30), (18, 180), (23, 736), (26, 832), (50, 1500), (60, 600)]


class Example:
    def __init__(self, *arguments, **options):
        self.items = cluster(*arguments, **options)
        self.nodes = {name(node): node for node in self.of("Node")}
        self.running = [pod for pod in self.of("Pod") if pod["status"]["phase"] == "Running"]
        self.free = {name(node): room(node) for node in self.of("Node")}
        for pod in self.running:
            self.free[pod["spec"]["nodeName"]].subtract(needs(pod))

    def of(self, kind):
        return [item for item in self.items if item["kind"] == kind]

    def label(self, node, key):
        return self.nodes[node]["metadata"]["labels"][key]

    def selected(self, namespace, selector):
        return [
            pod
            for pod in self.of("Pod")
            if pod["metadata"]["namespace"] == namespace
            and selector["matchLabels"].items() <= pod["metadata"]["labels"].items()
        ]

    def nodes_with_room(self, pod):
        pool = [node for node in self.nodes if self.label(node, POOL) == pod["spec"]["nodeSelector"][POOL]]
        return [node for node in pool if needs(pod) <= self.free[node]]


def name(item):
    return item["metadata"]["name"]


def amounts(of):
    return Counter(cpu=int(of["cpu"].removesuffix("m")), memory=int(of["memory"].removesuffix("Mi")))


def room(node):
    allocatable = node["status"]["allocatable"]
    return amounts(allocatable) + Counter(pods=int(allocatable["pods"]), volumes=64)


def needs(pod):
    (container,) = pod["spec"]["containers"]
    volumes = len(pod["spec"].get("volumes", ()))
    return amounts(container["resources"]["requests"]) + Counter(pods=1, volumes=volumes)


def run(*arguments):
    command = [CONFORMANCE, "example", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module", params=SIZES, ids=str)
def healthy(request):
    return Example(*request.param)


@pytest.fixture(scope="module", params=[(6, 30), (60, 600)], ids=str)
def trapped(request):
    return Example(*request.param, TRAPS)


@pytest.mark.parametrize("traps", [[], list(TRAPS)], ids=["healthy", "traps"])
def test_the_printed_snapshot_is_the_same_each_time_and_has_no_gap(tmp_path, traps):
    file = tmp_path / "cluster.json"
    file.write_text(run(*(f"--trap={trap}" for trap in traps)).stdout)

    assert json.loads(file.read_text())["items"] == cluster(60, 600, traps)
    assert gaps_of(read_snapshot(file)) == []


@pytest.mark.parametrize(("nodes", "pods"), SIZES)
def test_it_has_the_size_that_was_asked_for(nodes, pods):
    example = Example(nodes, pods)

    assert (len(example.nodes), len(example.running)) == (nodes, pods)


@pytest.mark.parametrize(("nodes", "pods"), [(50, 1500), (60, 600)])
def test_each_pool_and_zone_is_about_60_percent_full(nodes, pods):
    example, used = Example(nodes, pods), defaultdict(list)
    for node, free in example.free.items():
        share = 1 - free["cpu"] / room(example.nodes[node])["cpu"]
        used[example.label(node, POOL), example.label(node, ZONE)].append(share)

    assert [sum(shares) / len(shares) for shares in used.values()] == [pytest.approx(0.6, abs=0.08)] * 9


def test_a_nodes_pods_fit_on_the_rest_of_its_pool_and_zone_in_any_order(healthy):
    place = {node: (healthy.label(node, POOL), healthy.label(node, ZONE)) for node in healthy.nodes}
    for node in healthy.nodes:
        pods = [pod for pod in healthy.running if pod["spec"]["nodeName"] == node]
        moved = [needs(pod) for pod in pods if pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet"]
        others = [healthy.free[other] for other in place if other != node and place[other] == place[node]]
        for resource in ("cpu", "memory", "pods", "volumes"):
            sizes = [each[resource] for each in moved]
            # Each node but the last may be left with a remainder that is too small for a pod.
            wasted = (len(others) - 1) * max(sizes, default=0)
            assert sum(sizes) + wasted <= sum(free[resource] for free in others), (node, resource)


def test_a_healthy_clusters_budgets_each_allow_an_eviction(healthy):
    assert min(budget["status"]["disruptionsAllowed"] for budget in healthy.of("PodDisruptionBudget")) >= 1


def test_no_node_is_overcommitted(trapped):
    assert [node for node, free in trapped.free.items() if min(free.values()) < 0] == []


def test_each_pod_obeys_its_own_rules(trapped):
    for pod in trapped.running:
        spec, node = pod["spec"], trapped.nodes[pod["spec"]["nodeName"]]
        assert spec.get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
        for taint in node["spec"].get("taints", ()):
            assert spec["tolerations"][0] in ({"operator": "Exists"}, taint | {"operator": "Equal"})
        for term in spec.get("topologySpreadConstraints", ()):
            peers = trapped.selected(pod["metadata"]["namespace"], term["labelSelector"])
            zones = Counter(trapped.label(peer["spec"]["nodeName"], ZONE) for peer in peers)
            assert list(zones.values()) == [len(peers) / 3] * 3
        for term in spec.get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ()):
            peers = trapped.selected(pod["metadata"]["namespace"], term["labelSelector"])
            assert [peer for peer in peers if peer["spec"]["nodeName"] == name(node)] == [pod]
        if affinity := spec.get("affinity", {}).get("nodeAffinity"):
            assert allows(affinity[REQUIRED], node)


def allows(selector, node):
    (term,) = selector["nodeSelectorTerms"]
    (wanted,) = term.get("matchExpressions") or term["matchFields"]
    return (node["metadata"]["labels"] | {"metadata.name": name(node)})[wanted["key"]] in wanted["values"]


def test_each_controller_and_budget_has_the_pods_that_it_expects(trapped):
    uids = [item["metadata"]["uid"] for item in trapped.items]
    assert len(set(uids)) == len(uids)
    for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "PodDisruptionBudget"):
        for item in trapped.of(kind):
            pods = trapped.selected(item["metadata"]["namespace"], item["spec"]["selector"])
            expected = item["status"].get("expectedPods", len(trapped.nodes))
            assert len(pods) == item["spec"].get("replicas", expected)
            if kind in ("ReplicaSet", "StatefulSet", "DaemonSet"):
                owners = {pod["metadata"]["ownerReferences"][0]["uid"] for pod in pods}
                assert owners <= {item["metadata"]["uid"]}


def test_each_volume_is_bound_and_attached_where_its_pod_runs(trapped):
    claims = {
        (each["metadata"]["namespace"], name(each)): each for each in trapped.of("PersistentVolumeClaim")
    }
    volumes = {name(each): each["spec"] for each in trapped.of("PersistentVolume")}
    attached = set()
    for pod in trapped.running:
        node = pod["spec"]["nodeName"]
        for use in pod["spec"].get("volumes", ()):
            claim = claims[pod["metadata"]["namespace"], use["persistentVolumeClaim"]["claimName"]]
            volume = volumes[claim["spec"]["volumeName"]]
            assert volume["claimRef"]["uid"] == claim["metadata"]["uid"]
            assert allows(volume["nodeAffinity"]["required"], trapped.nodes[node])
            if csi := volume.get("csi"):
                key = csi["volumeHandle"] + csi["driver"] + node
                attached.add("csi-" + hashlib.sha256(key.encode()).hexdigest())

    assert attached
    assert attached == {name(each) for each in trapped.of("VolumeAttachment")}


@pytest.mark.parametrize("trap", TRAPS)
def test_a_trap_adds_a_workload_of_its_name_and_moves_no_other_pod(trap):
    before, after = Example(6), Example(6, traps=[trap])

    assert after.selected("traps", {"matchLabels": {"app": trap}})
    assert [pod for pod in before.of("Pod") if pod not in after.items] == []


@pytest.mark.parametrize("trap", ["full-pool", "preemption", "stuck-rollout"])
def test_a_full_pool_has_no_room_for_another_pod(trapped, trap):
    pod = trapped.selected("traps", {"matchLabels": {"app": trap}})[0]

    assert pod["status"]["phase"] == "Running"
    assert trapped.nodes_with_room(pod) == []


def test_only_the_trapped_budget_allows_no_eviction(trapped):
    budgets = trapped.of("PodDisruptionBudget")

    assert [name(each) for each in budgets if not each["status"]["disruptionsAllowed"]] == ["budget"]


def test_only_the_bare_pod_has_no_owner(trapped):
    assert [name(pod) for pod in trapped.of("Pod") if "ownerReferences" not in pod["metadata"]] == [
        "bare-pod"
    ]


def test_the_pending_pod_has_room_only_where_its_volume_is_not(trapped):
    (pod,) = [pod for pod in trapped.of("Pod") if pod["status"]["phase"] == "Pending"]
    volumes = {each["spec"]["claimRef"]["name"]: each["spec"] for each in trapped.of("PersistentVolume")}
    (node,) = trapped.nodes_with_room(pod)

    assert name(pod) == "full-zone-0"
    assert not allows(volumes["data-full-zone-0"]["nodeAffinity"]["required"], trapped.nodes[node])


def test_the_local_volume_is_tied_to_one_node(trapped):
    (volume,) = [each["spec"] for each in trapped.of("PersistentVolume") if "local" in each["spec"]]
    (term,) = volume["nodeAffinity"]["required"]["nodeSelectorTerms"]

    assert [each["key"] for each in term["matchExpressions"]] == [HOST]


def test_manifests_have_nothing_that_the_cluster_adds():
    printed = run("--nodes=6", "--manifests").stdout
    kinds = {item["kind"] for item in json.loads(printed)["items"]}

    assert kinds == {"Deployment", "StatefulSet", "DaemonSet", "Service", "PodDisruptionBudget"}
    assert [key for key in ("status", "uid", "creationTimestamp") if f'"{key}"' in printed] == []


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--nodes=7", "--nodes must be 6, or at least 18"),
        ("--pods=0", "--pods must be from 300 to 1920 for 60 nodes"),
        ("--trap=none", "is not one of"),
    ],
)
def test_a_bad_option_is_a_usage_error(argument, message):
    result = run(argument)

    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
