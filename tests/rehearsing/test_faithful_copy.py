"""The real controllers change nothing in the copy of a healthy cluster, and its drain finds nothing."""

import json

import pytest

from conformance.workloads.example import (
    CREATED,
    HOST,
    REQUIRED,
    STORAGE,
    ZONE,
    ZONES,
    App,
    amounts,
    claim_spec,
    match,
    reference,
)
from tests.rehearsing.rehearsals import Small, example, make_unready, name, of, rehearse
from tests.support.runs import NEWEST

DEVICES = "resource.k8s.io/v1"
KUBEADM = """
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs:
    - {name: default-not-ready-toleration-seconds, value: "120"}
controllerManager:
  extraArgs:
    - {name: cloud-provider, value: external}
    - {name: kube-api-qps, value: "100"}
"""


def add_ephemeral_volumes(build):
    """Their StorageClass has a capacity for each node, so a new node needs one too."""
    driver = "lvm.example.com"
    build.add(STORAGE, "CSIDriver", driver, spec={"attachRequired": False, "storageCapacity": True})
    build.add(STORAGE, "StorageClass", "lvm", provisioner=driver, volumeBindingMode="WaitForFirstConsumer")
    for each in of("CSINode", build.items):
        each["spec"]["drivers"].append({"name": driver, "nodeID": name(each), "topologyKeys": [HOST]})
        place = {"storageClassName": "lvm", "nodeTopology": {"matchLabels": {HOST: name(each)}}}
        build.add(STORAGE, "CSIStorageCapacity", f"lvm-{name(each)}", "kube-system", capacity="1Ti", **place)
    app = App("scratch", 1, 10, storage="lvm")
    volumes = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(app)}}}]
    items = build.app("scratch", 2, spec={"volumes": volumes}, budget={"maxUnavailable": 1})
    items += build.app("scratch-operator", kind="Pod", spec={"volumes": volumes})
    items[-1]["metadata"]["ownerReferences"] = [{"kind": "Cache", "name": "scratch", "controller": True}]
    for pod in of("Pod", items):
        node = pod["spec"]["nodeName"]
        build.volume(app, name(pod), "", "")
        claim, volume = build.items[-2:]
        claim["metadata"]["name"] = volume["spec"]["claimRef"]["name"] = f"{name(pod)}-tmp"
        claim["metadata"]["ownerReferences"] = [reference(pod) | {"controller": True}]
        volume["spec"]["csi"]["driver"] = driver
        volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] = [match(HOST, node)]


def add_in_tree_disk(build):
    build.app("legacy", kind="StatefulSet", storage="zonal")
    build.make_last_volume_in_tree()


def add_stateful_set_with_last_pod_unready(build):
    """Its first pod is on the same node, and must come back ready."""
    items = build.app("ordered", 4, kind="StatefulSet", storage="zonal")
    make_unready(of("Pod", items)[-1])
    for volume in of("PersistentVolume", items):
        del volume["spec"]["nodeAffinity"]


def add_static_pods(build):
    build.node("control", ZONES[0])
    node, role = of("Node", build.items)[-1], "node-role.kubernetes.io/control-plane"
    node["metadata"]["labels"][role] = ""
    node["spec"]["taints"] = [{"key": role, "effect": "NoSchedule"}]
    app = App("etcd", 1, 100, "", priority="system-node-critical", namespace="kube-system")
    pod = build.pod(app, f"etcd-{name(node)}", node, {}, name(node))
    pod["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "0a1b"}
    pod["spec"]["hostNetwork"] = True


def add_pods_in_every_state(build):
    make_unready(of("Pod", build.app("unready", 2))[0])
    leaving = of("Pod", build.app("leaving", 2))[0]
    leaving["metadata"]["deletionTimestamp"] = CREATED
    for each in build.items[-6:]:
        if each["kind"] in ("Deployment", "ReplicaSet") and each["spec"]["replicas"]:
            each["spec"]["replicas"] = 1
    build.app("gated", 1, 9000, admitted={"schedulingGates": [{"name": "example.com/quota"}]})
    (nominated,) = of("Pod", build.app("nominated", 1, 9000, priority="low"))
    nominated["status"]["nominatedNodeName"] = "general-a1"
    (starting,) = of("Pod", build.app("starting"))
    starting["status"] = {"phase": "Pending"}
    build.finished_job(App("running-job", 1, 10, kind="Job"))
    job, pod = build.items[-2:]
    job["status"], pod["status"] = {"active": 1}, {"phase": "Running"}


def add_what_admission_changes(build):
    build.add("scheduling.k8s.io/v1", "PriorityClass", "usual", value=5, globalDefault=True)
    build.app("defaulted", admitted={"priorityClassName": "usual", "priority": 5})
    sidecar = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": amounts(50)}}
    build.app("meshed", 2, admitted={"initContainers": [sidecar]})
    build.add("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead={"podFixed": amounts(250)})
    build.app("sandboxed", spec={"runtimeClassName": "kata"}, admitted={"overhead": amounts(250)})
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "keyed"}}}
    term["matchLabelKeys"] = ["pod-template-hash"]
    spread = term | {"topologyKey": ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}
    spec = {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}, "topologySpreadConstraints": [spread]}
    for pod in of("Pod", build.app("keyed", 2, spec=spec)):
        selector = match("pod-template-hash", pod["metadata"]["labels"]["pod-template-hash"])
        stored = term | {"labelSelector": term["labelSelector"] | selector}
        pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [stored]}}
    container = {"name": "edge", "ports": [{"containerPort": 443}]}
    stored = container | {"ports": [{"containerPort": 443, "hostPort": 443, "protocol": "TCP"}]}
    spec = {"hostNetwork": True, "containers": [container]}
    build.app("edge", 2, priority="high", spec=spec, admitted={"containers": [stored]})


def add_devices(build):
    driver = "gpu.example.com"
    selector = {"cel": {"expression": f'device.driver == "{driver}"'}}
    build.add(DEVICES, "DeviceClass", "gpu", spec={"selectors": [selector]})
    for node in map(name, of("Node", build.items)):
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": [{"name": "gpu-0"}]}
        build.add(DEVICES, "ResourceSlice", f"{node}-gpu", spec=spec)
    wanted = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    build.add(DEVICES, "ResourceClaimTemplate", "gpu", "traps", spec={"spec": wanted})
    for zone, (app, source) in enumerate(
        [("own-gpu", {"resourceClaimTemplateName": "gpu"}), ("named-gpu", {"resourceClaimName": "named"})]
    ):
        (pod,) = of("Pod", build.app(app, spec={"resourceClaims": [{"name": "gpu", **source}]}, zone=zone))
        node = pod["spec"]["nodeName"]
        if app == "own-gpu":
            annotations = {"resource.kubernetes.io/pod-claim-name": "gpu"}
            claim = build.add(DEVICES, "ResourceClaim", "own-gpu-x", "traps", pod, annotations=annotations)
            pod["status"]["resourceClaimStatuses"] = [{"name": "gpu", "resourceClaimName": name(claim)}]
        else:
            claim = build.add(DEVICES, "ResourceClaim", "named", "traps")
        results = [{"request": "gpu", "driver": driver, "pool": node, "device": "gpu-0"}]
        place = {"nodeSelectorTerms": [match("metadata.name", node, "matchFields")]}
        claim["spec"] = wanted
        claim["status"] = {
            "allocation": {"devices": {"results": results}, "nodeSelector": place},
            "reservedFor": [{"resource": "pods", "name": name(pod), "uid": pod["metadata"]["uid"]}],
        }


def varied(*more):
    build = Small()
    add_static_pods(build)
    for add in (add_ephemeral_volumes, add_in_tree_disk, add_pods_in_every_state, *more):
        add(build)
    return build.with_daemons().items


def with_long_names(items):
    """Give the nodes names of 63 characters, which differ only at their ends."""
    text = json.dumps(items)
    for node in map(name, of("Node", items)):
        text = text.replace(f'"{node}"', f'"{node.rjust(63, "x")}"')
    return json.loads(text)


def test_objects_as_real_clusters_have_them(tmp_path):
    run = rehearse(
        tmp_path, varied(add_what_admission_changes, add_devices), "--step=drain", "--step=rollout"
    )

    run.assert_clean()
    assert list(run.drained.values()) == [True] * 4
    assert run.result["faked"] == ["traps/Cache/scratch", "traps/Job/running-job"]


def test_the_oldest_release_and_long_names(tmp_path):
    build = Small()
    add_ephemeral_volumes(build)
    add_pods_in_every_state(build)

    rehearse(tmp_path, with_long_names(build.items), "--step=drain", to="1.29.4").assert_clean()


def test_the_newest_release(tmp_path, newest_programs):
    items = varied(add_what_admission_changes, add_devices, add_stateful_set_with_last_pod_unready)

    rehearse(tmp_path, items, "--step=drain", "--source=go", to=NEWEST).assert_clean()


@pytest.mark.parametrize("option", ["--stock", "--cluster-config=kubeadm.yaml"])
def test_the_users_own_settings(tmp_path, option):
    (tmp_path / "kubeadm.yaml").write_text(KUBEADM)

    rehearse(tmp_path, example(), "--step=drain", option).assert_clean()


def test_the_scheduler_counts_what_a_shrinking_pod_still_holds(tmp_path):
    build = Small()
    build.app("large", 1, 5000)
    for pod in of("Pod", build.app("shrinking", 2, 100, zone=1)):
        held = {"name": "shrinking", "allocatedResources": amounts(5000)}
        pod["status"]["containerStatuses"] = [held | {"resources": {"requests": amounts(5000)}}]

    run = rehearse(tmp_path, build.items, "--step=zone-loss", f"--lose={ZONE}={ZONES[0]}")

    assert {app: each["hindrance"] for app, each in run.found("stranded").items()} == {"large": "room"}
    assert run.gaps == []


@pytest.mark.parametrize(("scheduler", "status"), [("default-scheduler", 1), ("fargate-scheduler", 3)])
def test_a_pod_that_only_its_own_scheduler_can_place_is_not_called_stranded(tmp_path, scheduler, status):
    build = Small()
    items = build.app("hosted", 1)
    for each in (*of("Deployment", items), *of("ReplicaSet", items), *of("Pod", items)):
        spec = each["spec"].get("template", each)["spec"]
        spec |= {"schedulerName": scheduler, "nodeSelector": {"compute": "hosted"}}

    run = rehearse(tmp_path, build.items, "--step=drain")

    assert (run.status, bool(run.found("stranded"))) == (status, status == 1), run.output
    assert ("rehearsal.other-scheduler:traps/Deployment/hosted" in run.gaps) == (status == 3)


def test_what_the_copy_cannot_show_is_named(tmp_path):
    build = Small()
    build.items.remove(of("Deployment", items := build.app("canary"))[0])
    for each in of("ReplicaSet", items):
        each["metadata"]["ownerReferences"][0]["kind"] = "Rollout"
    of("Node", build.items)[0]["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]

    run = rehearse(tmp_path, build.items, "--step=drain", "--step=rollout")

    assert run.gaps == ["rehearsal.left-out:-/Node/general-a1", "rehearsal.left-out:traps/Rollout/canary"]


def test_a_file_from_the_released_kubectl_line_loads_and_what_it_lacks_is_named(tmp_path):
    lacking = ("PodDisruptionBudget", "PriorityClass", "Service")

    run = rehearse(tmp_path, [each for each in example() if each["kind"] not in lacking], "--step=drain")

    assert (run.status, run.result["findings"]) == (3, [])
    assert run.gaps == [
        "snapshot.incomplete:PodDisruptionBudget",
        "snapshot.not-listed:PriorityClass",
        "snapshot.not-listed:Service",
    ]
