"""Incidents as an operator would write them: from manifests, over several namespaces, with drains."""

import base64
import shutil
from pathlib import Path

import pytest

from tests.support.runs import conformance_run, write_scenarios

PASSING = '''
from pathlib import Path

INCIDENT = Path(__file__).with_name("incident.yaml")
APP = {"app": "web"}
NEIGHBOUR = """
apiVersion: v1
kind: Pod
metadata: {name: report, namespace: batch}
spec:
  containers: [{name: main, image: busybox}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector: {matchLabels: {app: db}}
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: prod}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-0, namespace: batch}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""
LOCAL = """
apiVersion: v1
kind: Node
metadata: {name: big, labels: {disk: ssd}}
status: {capacity: {cpu: "64", pods: "110"}}
---
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {8080: http}}
spec: {clusterIP: 172.20.1.2, ports: [{port: 80}], selector: null}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: big}
spec: {drivers: [{name: ebs.csi.aws.com, nodeID: i-1, allocatable: {count: 25}}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  storageClassName: manual
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/disk}
  claimRef: {name: data, namespace: default, uid: 6f1f0a3e-0000-4000-8000-000000000002}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  storageClassName: manual
  volumeName: disk
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: user}
spec:
  containers: [{name: main, image: busybox, resources: {requests: {cpu: 40}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
"""

@scenario("mine.namespaces")
def namespaces(world):
    nodes = world.nodes(3)
    incident = world.apply(INCIDENT)
    taken = [pod.wait_bound() for pod in incident["StatefulSet/db"].wait_ready()]
    report = world.apply(NEIGHBOUR)["report"]
    (free,) = set(nodes) - set(taken)
    report.wait_bound(free)
    report.wait_running()
    assert report.namespace == incident["batch"].name != world.namespace
    assert incident["batch"].latest["metadata"]["labels"]["team"] == "batch"
    own, other = (world.handle(Claim, key) for key in ("data-db-0", f"{report.namespace}/data-db-0"))
    assert own.wait_bound() != other.wait_bound()
    assert own.latest["spec"]["storageClassName"] == incident.storage["gp3"].name

@scenario("mine.drain", needs=[Ability.SCRIPT_ATTACHER])
def drain(world):
    disks = world.zonal_disks()
    nodes = world.nodes(6)
    database = world.apply(INCIDENT, storage={"gp3": disks})["StatefulSet/db"]
    first, second = database.wait_ready()
    # Each zone keeps one node that is free of the other replica.
    node, claim = first.wait_bound(), world.handle(Claim, "data-db-0")
    beside = nodes[(nodes.index(node) + 3) % 6]
    if second.wait_bound() == beside:
        zone = "topology.kubernetes.io/zone"
        (beside,) = world.nodes(1, labels={zone: node.latest["metadata"]["labels"][zone]})
    node.drain()
    database.wait_ready()[0].wait_bound(beside)
    disks.attachment(claim, beside).wait_attached()

@scenario("mine.budget")
def budget(world):
    world.nodes(1)
    first, second = (world.pod(labels=APP) for _ in range(2))
    budget = world.budget(APP, min_available=1)
    budget.wait_allows(1)
    first.evict()
    first.wait_evicted()
    second.expect_eviction_refused()

@scenario("mine.exported-volume")
def exported(world):
    world.nodes(1)
    applied = world.apply(LOCAL)
    applied["user"].wait_bound(applied["Node/big"])
    applied["data"].wait_bound(applied["disk"])
    assert [type(each) for each in applied][2:] == [CsiNode, Volume, Claim, Pod]
    assert "'count': 25" in str(applied["CSINode/big"].latest["spec"])

@scenario("mine.sizes", needs=[Ability.SIZE_NODE])
def sizes(world):
    world.nodes(1)
    (big,) = world.nodes(1, resources={"ephemeral-storage": "1Ti", "example.com/gpu": "2"})
    gpu = {"example.com/gpu": "1"}
    world.pod(requests={"ephemeral-storage": "500Gi"}, init=[sidecar(gpu), container(gpu)]).wait_bound(big)
    waiting = world.pod(containers=[container(gpu)])
    waiting.wait_refused()
    big.resize({"example.com/gpu": "3"})
    waiting.wait_bound(big)
    assert "kubernetes.io/gce-pd" in str(big.csi_node.latest["metadata"]["annotations"])

@scenario("mine.collected", controllers=["garbage-collector", "quota"])
def collected(world):
    world.nodes(1)
    owner = world.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}})
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    pod = world.pod(metadata={"ownerReferences": [reference]})
    world.handle(owner).delete()
    pod.wait_gone()

@scenario("mine.barriers")
def barriers(world):
    first, second = world.nodes(2)
    storage = world.static_storage(limit=1)
    world.wait_for_sentinel()
    (other,) = world.namespaces(1, labels={"team": "a"})
    first.taint("broken", "NoSchedule")
    claim = storage.bound_claim(namespace=other)
    world.wait_seen_by_scheduler(first, other, claim, storage)
    world.pod(claims=[claim], namespace=other, rules=[prefers(first)]).wait_accepted(second)
    second.csi_node.set_limit(storage.driver, 2)
    another = storage.bound_claim()
    world.wait_seen_by_scheduler(second.csi_node)
    world.pod(claims=[another]).wait_accepted(second)
    world.wait_seen_by_volume_controller()

@scenario("mine.held-preemptor", needs=[Ability.HOLD_FILTER])
def held(world):
    (node,) = world.nodes(1)
    held = world.held_filter()
    victim = world.pod("victim", share=0.6, on=node)
    with held.holding("preemptor"):
        preemptor = world.pod("preemptor", share=0.6, priority=10)
        held.wait_reached()
        victim.expect_never_evicted()
    victim.wait_evicted()
    preemptor.wait_bound(node)
'''

FAILING = """
from pathlib import Path

import pytest

@scenario("mine.predicate")
def predicate(world):
    world.nodes(1)
    world.apply(Path(__file__).with_name("incident.yaml"))
    pod = world.pod(labels={"tier": "back"})
    pod.wait_until("to be in front", lambda each: each["metadata"]["labels"].get("tier") == "front")

@scenario("mine.blocked-drain")
def blocked(world):
    (node,) = world.nodes(1)
    world.pod("only", labels={"app": "db"}).wait_running()
    world.budget({"app": "db"}, min_available=1)
    node.drain()

@scenario("mine.no-controller", controllers=["garbage"])
def no_controller(world):
    world.nodes(1)

POD = "apiVersion: v1\\nkind: Pod\\nmetadata: {name: a}\\nspec: {containers: [{name: a, image: a}], %s}\\n"
TEXTS = {
    "file": "nowhere.yaml",
    "yaml": "kind: Pod\\n  name: [a\\n",
    "empty": "# nothing\\n",
    "nameless": "apiVersion: v1\\nkind: Pod\\n",
    "kind": POD.replace("Pod", "Pood") % "",
    "field": POD % "nodeSelecter: {}",
    "priority": POD % "priorityClassName: gold",
    "exported": POD % "nodeName: ip-10-0-0-7",
    "tag": POD % "priority: !!int x",
    "list": POD.replace("name: a}\\n", "name: a, annotations: [x]}\\n", 1) % "",
    "twice": "---\\n".join([POD % ""] * 2),
}

@scenario("mine.bad")
@pytest.mark.parametrize("text", TEXTS)
def bad(world, text):
    world.apply(TEXTS[text])

@scenario("mine.outside")
def outside(world):
    world.handle(Pod, "kube-system/etcd").expect_never_bound()

@scenario("mine.lookup")
def lookup(world):
    world.apply(Path(__file__).with_name("incident.yaml"))["db"]
"""

SAYS = {
    "mine.predicate": ("failed", 'The condition read: metadata.labels.tier is "back".'),
    "mine.blocked-drain": ("failed", "to be drained, but the eviction of pod only was refused"),
    "mine.no-controller": ("error", "is not in the list of known controllers"),
    "mine.bad[text=file]": ("error", "nowhere.yaml cannot be read: No such file"),
    "mine.bad[text=yaml]": ("error", "<text>:2: This is not valid YAML"),
    "mine.bad[text=empty]": ("error", "There is no manifest in <text>."),
    "mine.bad[text=nameless]": ("error", "Object 1 of <text> has no metadata.name."),
    "mine.bad[text=kind]": ("error", "v1 has no kind Pood. Did you mean Pod?"),
    "mine.bad[text=field]": ("error", 'unknown field "spec.nodeSelecter"'),
    "mine.bad[text=priority]": ("error", "use priority class gold, and do not have it"),
    "mine.bad[text=twice]": ("error", "have default/Pod/a twice"),
    "mine.bad[text=exported]": ("error", "nodeName ip-10-0-0-7, which is no node of this world"),
    "mine.bad[text=tag]": ("error", "does not fit its !!tag"),
    "mine.bad[text=list]": ("error", "has a list or a text under annotations"),
    "mine.outside": ("error", "kube-system/etcd is in no namespace of this world"),
    "mine.lookup": ("error", "db is the name of prod/StatefulSet/db and of prod/PodDisruptionBudget/db"),
}


@pytest.fixture(autouse=True)
def _incident(tmp_path):
    shutil.copy(Path(__file__).with_name("incident.yaml"), tmp_path)


@pytest.mark.long
def test_incidents_can_be_written(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, PASSING), "-n1")

    assert (run.status, set(run.outcomes.values())) == (0, {"passed"}), run.output


def test_failures_and_bad_manifests_say_what_is_wrong(tmp_path, programs):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, FAILING), "-n1", "--timeout-scale=0.25")

    assert run.outcomes == {id: outcome for id, (outcome, _) in SAYS.items()}, run.output
    assert [id for id, (_, says) in SAYS.items() if says not in run.cases[id]["reason"]] == [], run.output
    kept = b"".join(file.read_bytes() for file in run.out.rglob("*") if file.is_file())
    assert b'"Secret"' in kept
    assert b"hunter2" not in kept
    assert base64.b64encode(b"hunter2hunter2") not in kept
