"""`conformance explain` on the example cluster, with the real scheduler."""

import json
import subprocess

import pytest

from conformance.workloads.example import POOL, cluster
from tests.support import snapshots
from tests.support.runs import CONFORMANCE, NEWEST, TESTED, environment, execute, source_of

FULL, SMALL, LARGE = "traps/full-zone-0", "full-zone-a1", "full-zone-b1"
GENERAL = [f"general-{zone}{number}" for zone in "abc" for number in (1, 2)]
SELECTOR = "node(s) didn't match Pod's node affinity/selector"
VOLUME = "node(s) didn't match PersistentVolume's node affinity"
IN_POOL = {"nodeSelector": {POOL: "full-zone"}, "tolerations": [{"key": POOL, "operator": "Exists"}]}


@pytest.fixture
def items():
    return cluster(6, 30, ["full-zone"])


def named(items, kind, name):
    return next(each for each in items if (each["kind"], each["metadata"]["name"]) == (kind, name))


def pending(name, status=None, **fields):
    return snapshots.pod(name, None, **fields) | {"status": {"phase": "Pending", **(status or {})}}


def arguments_for(folder, items, *arguments):
    (folder / "snapshot.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return [CONFORMANCE, "explain", "--snapshot=snapshot.json", *arguments]


def on(release):
    return [f"--kube-version={release}", f"--source={source_of(release)}"]


def explained(folder, items, pod, *options, release=TESTED):
    """Return the exit code and the JSON, which must be all of stdout."""
    argv = arguments_for(folder, items, "--json", *(on(release) if release else ()), *options, pod)
    done = subprocess.run(argv, cwd=folder, env=environment(), capture_output=True, text=True, timeout=600)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_each_node_says_why_it_refuses_a_pod_whose_zone_is_full(tmp_path, items):
    status, found = explained(tmp_path, items, FULL)

    assert (status, found["pod"], found["fits"], found["defects"]) == (1, FULL, [], [])
    assert found["nodes"] == {
        SMALL: ["Insufficient cpu", "Insufficient memory"],
        LARGE: [VOLUME],
        **{node: [SELECTOR] for node in GENERAL},
    }
    assert not found["preemption"]["nodes"]
    assert "not helpful" in found["preemption"]["why_not"]


@pytest.mark.long
def test_with_room_in_its_zone_the_pod_fits_and_defects_are_suspected(tmp_path, items):
    named(items, "Node", SMALL)["status"] = named(items, "Node", LARGE)["status"]
    header = {"context": "c", "time": "", "serverVersion": "v1.31.4-eks-a7", "listed": [], "forbidden": []}
    items.insert(0, snapshots.item("SnapshotHeader", "header", format=1, **header))
    entry = {"scenario": "own.*", "effect": "stall", "affected": "all", "upstream": "unreported"}
    entry["fails"] = "Expected the pod to be woken"
    own = [
        entry | {"id": "met", "trigger": ["volume", "node-rule"], "workaround": "Delete the pod."},
        entry | {"id": "other-trigger", "trigger": "spread"},
        entry | {"id": "other-effect", "trigger": "volume", "effect": "leak"},
        entry | {"id": "other-release", "trigger": "volume", "affected": {"from": "1.32.0"}},
    ]
    (tmp_path / "own.yaml").write_text(json.dumps({"schema": 1, "defects": own}))

    status, found = explained(tmp_path, items, FULL, "--known-defects=own.yaml", release=None)

    assert (status, found["fits"], found["release"]) == (0, [SMALL], "1.31.4")
    assert SMALL not in found["nodes"]
    assert (found["defects"][0]["id"], found["defects"][0]["workaround"]) == ("met", "Delete the pod.")
    assert not [each for each in found["defects"] if each["id"].startswith("other-")]


@pytest.mark.long
@pytest.mark.parametrize(
    ("release", "rivals_priority", "fits"),
    [("1.29.4", 10, []), (TESTED, 10, []), (NEWEST, 10, []), (TESTED, -10, [LARGE])],
)
def test_only_a_nomination_of_no_lower_priority_takes_room(tmp_path, items, release, rivals_priority, fits):
    items += [
        pending("asked", cpu="5", **IN_POOL),
        pending("rival", {"nominatedNodeName": LARGE}, cpu="5", priority=rivals_priority, **IN_POOL),
        pending("bystander", cpu="5", priority=20, **IN_POOL),
    ]
    _, found = explained(tmp_path, items, "shop/asked", release=release)

    assert found["fits"] == fits
    assert found["nodes"].get(LARGE) == (None if fits else ["Insufficient cpu"])
    assert found["nodes"][GENERAL[0]] == [SELECTOR]


@pytest.mark.long
@pytest.mark.parametrize("allowed", [0, 1])
def test_preemption_names_its_victims_and_the_budget_that_it_violates(tmp_path, items, allowed):
    spec = {"selector": {"matchLabels": {"app": "low"}}, "minAvailable": 1 - allowed}
    items += [
        pending("asked", cpu="5", priority=10, **IN_POOL),
        snapshots.pod("low", LARGE, labels={"app": "low"}, cpu="5"),
        snapshots.item("PodDisruptionBudget", "low", "shop", spec=spec)
        | {"apiVersion": "policy/v1", "status": {"disruptionsAllowed": allowed}},
    ]
    run = execute(arguments_for(tmp_path, items, *on(TESTED), "shop/asked"), tmp_path)

    assert run.status == 1
    assert f"Refused by 2 nodes: Insufficient cpu\n  {SMALL}, {LARGE}\n" in run.output
    assert f"Preemption would help on 1 node, by evicting these pods:\n  {LARGE}: shop/low." in run.output
    assert ("violates a PodDisruptionBudget" in run.output) == (not allowed)


@pytest.mark.long
def test_a_running_pod_is_not_in_its_own_way_and_spread_counts_every_node(tmp_path, items):
    rule = {"maxSkew": 1, "topologyKey": snapshots.ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    rule["labelSelector"] = {"matchLabels": {"app": "web"}}
    fields = {"nodeSelector": {POOL: "general"}, "topologySpreadConstraints": [rule]}
    items += [
        snapshots.pod(f"web-{zone}", f"general-{zone}1", labels={"app": "web"}, **fields) for zone in "abc"
    ]
    status, found = explained(tmp_path, items, "shop/web-a")

    assert (status, found["bound_to"], found["defects"]) == (0, "general-a1", [])
    assert found["fits"] == ["general-a1", "general-a2"]
    assert found["nodes"]["general-b2"] == ["node(s) didn't match pod topology spread constraints"]
    # The pod's selector refuses this node too, but the scheduler looks at taints first.
    assert ["untolerated taint" in each for each in found["nodes"][LARGE]] == [True]


@pytest.mark.long
@pytest.mark.parametrize("release", ["1.29.4", TESTED])
def test_a_gated_pod_that_names_its_node(tmp_path, items, release):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [SMALL]}]}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    fields = {"affinity": {"nodeAffinity": affinity}, "schedulingGates": [{"name": "quota"}], **IN_POOL}
    status, found = explained(
        tmp_path, [*items, pending("asked", cpu="5", **fields)], "shop/asked", release=release
    )

    assert (status, found["gates"], found["nodes"].pop(SMALL)) == (1, ["quota"], ["Insufficient cpu"])
    (reasons,) = set(map(tuple, found["nodes"].values()))
    assert len(reasons) == 1 and "Insufficient" not in reasons[0]


@pytest.mark.long
@pytest.mark.parametrize(("zone", "fits"), [("zone-a", ["general-a2"]), ("zone-b", [])])
def test_ephemeral_volumes_and_device_claims_are_the_pods_own(tmp_path, items, zone, fits):
    volume, claim = snapshots.bound_claim("asked-scratch", zone)
    template = {"spec": {key: claim["spec"][key] for key in ("accessModes", "resources")}}
    devices = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}
    pool = {"name": "a2", "generation": 1, "resourceSliceCount": 1}
    offered = {
        "driver": "gpu.example.com",
        "nodeName": "general-a2",
        "pool": pool,
        "devices": [{"name": "g"}],
    }
    of_devices = [
        snapshots.item("DeviceClass", "gpu", spec={}),
        snapshots.item("ResourceSlice", "a2", spec=offered),
        snapshots.item("ResourceClaim", "asked-gpu-x1", "shop", spec={"devices": devices}),
    ]
    pod = pending(
        "asked",
        {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "asked-gpu-x1"}]},
        volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}],
        resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}],
    )
    items += [volume, claim, pod, *(each | {"apiVersion": "resource.k8s.io/v1"} for each in of_devices)]
    _, found = explained(tmp_path, items, "shop/asked")

    assert found["fits"] == fits
    assert found["nodes"]["general-c1"] == [VOLUME]
    assert found["nodes"][f"general-{zone[-1]}1"] == ["cannot allocate all claims"]


@pytest.mark.long
@pytest.mark.parametrize(("scheduler", "fits"), [("lenient", [SMALL]), ("default-scheduler", [])])
def test_the_pods_own_profile_answers(tmp_path, items, scheduler, fits):
    named(items, "Pod", "full-zone-0")["spec"]["schedulerName"] = scheduler
    lenient = {
        "schedulerName": "lenient",
        "plugins": {"filter": {"disabled": [{"name": "NodeResourcesFit"}]}},
    }
    configuration = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    configuration["profiles"] = [{"schedulerName": "default-scheduler"}, lenient]
    (tmp_path / "scheduler.yaml").write_text(json.dumps(configuration))
    _, found = explained(tmp_path, items, FULL, "--scheduler-config=scheduler.yaml")

    assert (found["fits"], found["nodes"][LARGE]) == (fits, [VOLUME])


@pytest.mark.parametrize(
    ("pod", "words"),
    [
        ("full-zone-0", f"as NAMESPACE/POD. Did you mean {FULL}?"),
        ("traps/ful-zone-0", f"has no pod traps/ful-zone-0. Did you mean {FULL}?"),
        ("shop/done", "has ended (Succeeded)"),
        ("shop/static", "is a static pod"),
    ],
)
def test_a_pod_that_cannot_be_explained_is_bad_usage(tmp_path, items, pod, words):
    items += [pending("done", {"phase": "Succeeded"}), snapshots.pod("static", LARGE, f"Node/{LARGE}")]
    run = execute(arguments_for(tmp_path, items, pod), tmp_path)

    assert run.status == 2
    assert words in run.output
