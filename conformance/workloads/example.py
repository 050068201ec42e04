"""Makes the objects of an example cluster, which is healthy unless a trap adds a problem to it."""

import base64
import hashlib
import itertools
import json
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Object = dict[str, Any]

POOL, ZONE, HOST = "example.com/pool", "topology.kubernetes.io/zone", "kubernetes.io/hostname"
ZONES = ("zone-a", "zone-b", "zone-c")
DRIVER, STORAGE, NODE = "disk.csi.example.com", "storage.k8s.io/v1", "node.kubernetes.io"
REQUIRED, REVISION = "requiredDuringSchedulingIgnoredDuringExecution", "deployment.kubernetes.io/revision"
EARLIER, CREATED = "2025-08-18T09:00:00Z", "2025-09-01T09:00:00Z"
NODE_CPU = 8000  # In millicores. Nodes and pods have 2 MiB of memory for each.
PRIORITIES = {"low": -10, "high": 1000, "system-cluster-critical": 2 * 10**9}
PRIORITIES["system-node-critical"] = 2 * 10**9 + 1000
DISK = {"accessModes": ["ReadWriteOnce"], "volumeMode": "Filesystem"}


@dataclass(frozen=True)
class App:
    """A workload. `surge` is its maxSurge and maxUnavailable, or None for the Recreate strategy."""

    name: str
    replicas: int
    cpu: int
    pool: str = "general"
    kind: str = "Deployment"
    rule: Literal["", "spread", "apart", "one-zone", "not-in"] = ""
    budget: Object = field(default_factory=dict)
    surge: tuple[int | str, int | str] | None = ("25%", "25%")
    priority: str = ""
    storage: str = ""
    namespace: str = "traps"


# Each namespace gets these, with `cpu` as a relative size. Pods that are tied to a zone share no pool with
# pods that are not, which could otherwise take their room during a drain.
APPS = (
    App("frontend", 6, 2, "web", rule="spread", budget={"minAvailable": "50%"}, priority="high"),
    App("api", 3, 1, budget={"maxUnavailable": 1}, surge=(1, 0)),
    App("proxy", 3, 1, rule="apart", budget={"minAvailable": 2}, surge=(0, 1)),
    App("db", 3, 3, "data", "StatefulSet", budget={"maxUnavailable": 1}, storage="zonal"),
    App("queue", 3, 3, "data", "QueueCluster", budget={"maxUnavailable": 1}, storage="zonal"),
    App("catalog", 24, 2, "web", rule="spread", budget={"minAvailable": "75%"}),
    App("checkout", 12, 3, "web", rule="spread", surge=(2, 0)),
    App("worker", 25, 2, priority="low"),
    App("mailer", 10, 3, budget={"minAvailable": 7}),
    App("search", 9, 4, "data", "StatefulSet", storage="zonal"),
    App("cache", 6, 2, "data", "StatefulSet", budget={"minAvailable": 4}, storage="zonal"),
    App("admin", 1, 1, surge=None),
)
DAEMONS = (
    App("network", 0, 300, "", "DaemonSet", priority="system-node-critical", namespace="kube-system"),
    App("logs", 0, 500, "", "DaemonSet", priority="system-cluster-critical", namespace="kube-system"),
)
TRAPS = {
    "budget": [App("budget", 1, 10, budget={"minAvailable": 1})],
    "bare-pod": [App("bare-pod", 1, 10, kind="Pod")],
    "full-pool": [App("full-pool", 2, 7000, "full-pool", surge=(0, 1))],
    "local-volume": [App("local-volume", 1, 10, kind="StatefulSet", storage="local")],
    "preemption": [
        App("preemption", 1, 7000, "preemption", surge=(0, 1), priority="high"),
        App("preemption-victim", 1, 7000, "preemption", surge=(0, 1), priority="low"),
    ],
    "stuck-rollout": [App("stuck-rollout", 2, 7000, "stuck-rollout", surge=(1, 0))],
    "one-zone": [App("one-zone", 1, 10, rule="one-zone")],
    "full-zone": [App("full-zone", 1, 7000, "full-zone", "StatefulSet", storage="zonal")],
    "not-in": [App("not-in", 2, 10, rule="not-in")],
}


def digest(text: str, length: int) -> str:
    return base64.b32encode(hashlib.sha256(text.encode()).digest()).decode().lower()[:length]


def new(api: str, kind: str, name: str, namespace: str = "", owner: Any = None, **rest: Any) -> Object:
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{namespace}/{name}"))
    metadata: Object = {"name": name, "uid": uid, "creationTimestamp": CREATED}
    if namespace:
        metadata["namespace"] = namespace
    if owner:
        metadata["ownerReferences"] = [reference(owner) | {"controller": True}]
    metadata |= {key: rest.pop(key) for key in ("labels", "annotations") if key in rest}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **rest}


def reference(to: Object) -> Object:
    fields = to | to["metadata"]
    return {key: fields[key] for key in ("apiVersion", "kind", "name", "uid")}


def match(key: str, value: str, by: str = "matchExpressions", operator: str = "In") -> Object:
    return {by: [{"key": key, "operator": operator, "values": [value]}]}


def amounts(cpu: int) -> Object:
    return {"cpu": f"{cpu}m", "memory": f"{2 * cpu}Mi"}


def is_tainted(pool: str) -> bool:
    return pool == "data" or pool in TRAPS


def template(app: App, labels: Object, version: int = 2) -> Object:
    container: Object = {"name": app.name, "image": f"registry.example.com/{app.name}:1.{version}"}
    container["resources"] = {"requests": amounts(app.cpu)}
    spec: Object = {"containers": [container], "restartPolicy": "Never" if app.kind == "Job" else "Always"}
    spec |= {"nodeSelector": {POOL: app.pool}} if app.pool else {"tolerations": [{"operator": "Exists"}]}
    if is_tainted(app.pool):
        spec["tolerations"] = [{"key": POOL, "operator": "Equal", "value": app.pool, "effect": "NoSchedule"}]
    if app.priority:
        spec["priorityClassName"] = app.priority
    term: Object = {"labelSelector": {"matchLabels": {"app": app.name}}, "topologyKey": HOST}
    if app.rule == "not-in":
        term["namespaceSelector"] = match("kubernetes.io/metadata.name", app.namespace, operator="NotIn")
    if app.rule in ("apart", "not-in"):
        spec["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
    elif app.rule == "one-zone":
        spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [match(ZONE, ZONES[0])]}}}
    elif app.rule == "spread":
        term |= {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [term]
    return {"metadata": {"labels": {"app": app.name} | labels}, "spec": spec}


def claim_spec(app: App) -> Object:
    return DISK | {"storageClassName": app.storage, "resources": {"requests": {"storage": "10Gi"}}}


class Builder:
    """Collects a cluster's objects, and puts each pod on the emptiest node of its pool's next zone."""

    def __init__(self) -> None:
        self.items: list[Object] = []
        self.free: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        self.turns: Counter[str] = Counter()

    def add(self, *identity: Any, **fields: Any) -> Object:
        self.items.append(new(*identity, **fields))
        return self.items[-1]

    def node(self, pool: str, zone: str, cpu: int = NODE_CPU) -> None:
        name = f"{pool}-{zone[-1]}{len(self.free[pool, zone]) + 1}"
        self.free[pool, zone][name] = cpu - sum(daemon.cpu for daemon in DAEMONS)
        labels = {HOST: name, POOL: pool, ZONE: zone, "kubernetes.io/os": "linux"}
        annotations = {"csi.volume.kubernetes.io/nodeid": json.dumps({DRIVER: name})}
        annotations["volumes.kubernetes.io/controller-managed-attach-detach"] = "true"
        spec = {"taints": [{"key": POOL, "value": pool, "effect": "NoSchedule"}]} if is_tainted(pool) else {}
        room = amounts(cpu) | {"pods": "110"}
        status: Object = {"capacity": room, "allocatable": room, "nodeInfo": {"kubeletVersion": "v1.33.4"}}
        status["conditions"] = [{"type": "Ready", "status": "True", "reason": "KubeletReady"}]
        self.add("v1", "Node", name, labels=labels, annotations=annotations, spec=spec, status=status)
        driver = {"name": DRIVER, "nodeID": name, "topologyKeys": [ZONE], "allocatable": {"count": 64}}
        self.add(STORAGE, "CSINode", name, spec={"drivers": [driver]})

    def place(self, app: App) -> tuple[str, str]:
        """Return a zone and a node for one more pod. The node is empty if that zone has no room."""
        zone = ZONES[0 if app.rule == "one-zone" else self.turns[app.pool] % len(ZONES)]
        self.turns[app.pool] += 1
        free = self.free[app.pool, zone]
        node = max(free, key=free.__getitem__)
        if free[node] < app.cpu:
            return zone, ""
        free[node] -= app.cpu
        return zone, node

    def pod(self, app: App, name: str, owner: Object | None, labels: Object, node: str) -> Object:
        pod = template(app, labels)
        spec = pod["spec"] | {"priority": PRIORITIES.get(app.priority, 0)}
        keys: tuple[str, ...] = ("not-ready", "unreachable")
        added: list[Object] = [{"key": f"{NODE}/{key}", "effect": "NoExecute"} for key in keys]
        if app.kind == "DaemonSet":
            keys = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
            added += [{"key": f"{NODE}/{key}", "effect": "NoSchedule"} for key in keys]
            terms = [match("metadata.name", node, "matchFields")]
            spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
        else:
            added = [each | {"tolerationSeconds": 300} for each in added]
        spec["tolerations"] = spec.get("tolerations", []) + [each | {"operator": "Exists"} for each in added]
        if app.storage:
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}]
        scheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        status = {"phase": "Pending", "conditions": [scheduled]}
        if node:
            spec["nodeName"] = node
            phase, ready = ("Succeeded", "False") if app.kind == "Job" else ("Running", "True")
            conditions = [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": ready}]
            status = {"phase": phase, "conditions": conditions}
        return self.add("v1", "Pod", name, app.namespace, owner, **pod["metadata"], spec=spec, status=status)

    def volume(self, app: App, pod: str, zone: str, node: str) -> None:
        done = {"pv.kubernetes.io/bind-completed": "yes", "pv.kubernetes.io/bound-by-controller": "yes"}
        size = {"capacity": {"storage": "10Gi"}}
        claim = self.add("v1", "PersistentVolumeClaim", f"data-{pod}", app.namespace, annotations=done)
        name, handle = f"pvc-{claim['metadata']['uid']}", f"disk-{app.namespace}-{pod}"
        claim["spec"] = claim_spec(app) | {"volumeName": name}
        claim["status"] = {"phase": "Bound", "accessModes": DISK["accessModes"], **size}
        spec: Object = DISK | size | {"storageClassName": app.storage}
        spec["claimRef"] = reference(claim) | {"namespace": app.namespace}
        is_local = app.storage == "local"
        term = match(HOST, node) if is_local else match(ZONE, zone)
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        csi = {"driver": DRIVER, "volumeHandle": handle}
        spec |= {"local": {"path": "/data"}} if is_local else {"csi": csi}
        self.add("v1", "PersistentVolume", name, spec=spec, status={"phase": "Bound"})
        if node and not is_local:
            spec = {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": name}}
            name = "csi-" + hashlib.sha256(f"{handle}{DRIVER}{node}".encode()).hexdigest()
            self.add(STORAGE, "VolumeAttachment", name, spec=spec, status={"attached": True})

    def controller(self, app: App, name: str, labels: Object, owner: Object | None = None) -> Object:
        pods = template(app, labels)
        spec = {"replicas": app.replicas, "selector": {"matchLabels": pods["metadata"]["labels"]}}
        made = self.add("apps/v1", app.kind, name, app.namespace, owner, **pods["metadata"])
        made["spec"] = spec | {"template": pods}
        made["status"] = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), app.replicas)
        return made

    def deployment(self, app: App) -> None:
        deployment = self.controller(app, app.name, {})
        deployment["metadata"] |= {"annotations": {REVISION: "2"}, "creationTimestamp": EARLIER}
        deployment["status"]["updatedReplicas"] = app.replicas
        deployment["spec"]["strategy"] = {"type": "RollingUpdate" if app.surge else "Recreate"}
        if app.surge:
            limits = {"maxSurge": app.surge[0], "maxUnavailable": app.surge[1]}
            deployment["spec"]["strategy"]["rollingUpdate"] = limits
        # As in most clusters, the old ReplicaSet differs from the current one only by its image.
        for revision, replicas, created in ((1, 0, EARLIER), (2, app.replicas, CREATED)):
            labels = {"pod-template-hash": digest(f"{app.namespace}/{app.name}/{revision}", 10)}
            name = f"{app.name}-{labels['pod-template-hash']}"
            replica_set = replace(app, kind="ReplicaSet", replicas=replicas)
            owner = self.controller(replica_set, name, labels, deployment)
            owner["metadata"] |= {"annotations": {REVISION: str(revision)}, "creationTimestamp": created}
            owner["spec"]["template"] = template(app, labels, revision)
            for number in range(replicas):
                self.pod(app, f"{name}-{digest(name, 3)}{number:02}", owner, labels, self.place(app)[1])

    def stateful(self, app: App) -> None:
        """Add a StatefulSet, or the pods of an operator, whose own object a snapshot does not list."""
        owner = new("example.com/v1", app.kind, app.name, app.namespace)
        places = [self.place(app) for _ in range(app.replicas)]
        revision = f"{app.name}-{digest(app.name, 10)}"
        if app.kind == "StatefulSet":
            owner = self.controller(app, app.name, {})
            claims = [{"metadata": {"name": "data"}, "spec": claim_spec(app)}]
            owner["spec"] |= {"serviceName": app.name, "volumeClaimTemplates": claims}
            ready = sum(1 for _, node in places if node)
            owner["status"] |= {"readyReplicas": ready, "availableReplicas": ready}
            owner["status"] |= {"currentRevision": revision, "updateRevision": revision}
        for number, (zone, node) in enumerate(places):
            name = f"{app.name}-{number}"
            pod = self.pod(app, name, owner, {}, node)
            self.volume(app, name, zone, node)
            if app.kind == "StatefulSet":
                pod["spec"] |= {"hostname": name, "subdomain": app.name}
                labels = {"statefulset.kubernetes.io/pod-name": name, "controller-revision-hash": revision}
                pod["metadata"]["labels"] |= labels | {"apps.kubernetes.io/pod-index": str(number)}

    def daemon_set(self, app: App) -> None:
        nodes = [node for free in self.free.values() for node in free]
        owner = self.controller(app, app.name, {})
        del owner["spec"]["replicas"]
        counts = ("desiredNumberScheduled", "currentNumberScheduled", "numberReady", "numberAvailable")
        owner["status"] = dict.fromkeys(counts, len(nodes)) | {"numberMisscheduled": 0}
        labels = {"controller-revision-hash": digest(app.name, 10), "pod-template-generation": "1"}
        for node in nodes:
            self.pod(app, f"{app.name}-{node}", owner, labels, node)

    def finished_job(self, app: App) -> None:
        job = self.add("batch/v1", "Job", app.name, app.namespace, spec={"template": template(app, {})})
        met = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
        job["status"] = {"succeeded": 1, "startTime": CREATED, "completionTime": CREATED, "conditions": met}
        self.pod(app, f"{app.name}-{digest(app.name, 5)}", job, {}, self.place(app)[1])

    def workload(self, app: App) -> None:
        if app.kind == "Pod":
            self.pod(app, app.name, None, {}, self.place(app)[1])
            return
        service: Object = {"selector": {"app": app.name}, "ports": [{"port": 80}]}
        if app.storage:
            service["clusterIP"] = "None"
            self.stateful(app)
        else:
            self.deployment(app)
        self.add("v1", "Service", app.name, app.namespace, spec=service)
        if app.budget:
            needed = app.budget.get("minAvailable") or app.replicas - app.budget["maxUnavailable"]
            if isinstance(needed, str):
                needed = math.ceil(app.replicas * int(needed.removesuffix("%")) / 100)
            status = {"expectedPods": app.replicas, "currentHealthy": app.replicas, "desiredHealthy": needed}
            status["disruptionsAllowed"] = app.replicas - needed
            spec = app.budget | {"selector": {"matchLabels": {"app": app.name}}}
            self.add("policy/v1", "PodDisruptionBudget", app.name, app.namespace, spec=spec, status=status)


def healthy_apps(pods: int, pools: Counter[str]) -> list[App]:
    """Return workloads with that many pods in all, whose requests fill about half of each pool."""
    apps: list[App] = []
    for team in itertools.count(1):
        for app in APPS:
            if app.replicas <= pods:
                pods -= app.replicas
                pool = app.pool if app.pool in pools else "general"
                apps.append(replace(app, namespace=f"team-{team}", pool=pool))
        if pods <= 0:
            break
    units = {}
    for pool, nodes in pools.items():
        # A zone's pods must fit on all but one of its nodes, and no pod takes over a fifth of a node.
        room = min(0.52 * (nodes // 3), 0.8 * (nodes // 3 - 1)) * 3 * NODE_CPU
        wanted = sum(app.cpu * app.replicas for app in apps if app.pool == pool)
        units[pool] = min(int(room / wanted), NODE_CPU // 20)
    return [replace(app, cpu=app.cpu * units[app.pool]) for app in apps]


def cluster(nodes: int = 60, pods: int | None = None, traps: Collection[str] = ()) -> list[Object]:
    """Return a cluster's objects. A finished pod, and the traps' nodes and pods, are added to the counts."""
    if nodes != 6 and nodes < 18:
        raise ValueError("--nodes must be 6, or at least 18, so that each pool has two nodes in each zone.")
    if pods is None:
        pods = 30 if nodes == 6 else 10 * nodes
    if not 5 * nodes <= pods <= 32 * nodes:
        raise ValueError(f"--pods must be from {5 * nodes} to {32 * nodes} for {nodes} nodes.")
    build = Builder()
    names = ("general",) if nodes == 6 else ("general", "web", "data")
    pools = [names[number // 3 % len(names)] for number in range(nodes)]
    for pool, zone in zip(pools, itertools.cycle(ZONES)):
        build.node(pool, zone)
    apps = healthy_apps(pods - len(DAEMONS) * nodes, Counter(pools))
    for trap in sorted(set(traps)):
        apps += TRAPS[trap]
        if TRAPS[trap][0].pool == trap:
            # The pod of `full-zone` has its volume in the first zone, whose node is too small for it.
            build.node(trap, ZONES[0], NODE_CPU // 2 if trap == "full-zone" else NODE_CPU)
            build.node(trap, ZONES[1])
    for name in dict.fromkeys(app.namespace for app in (*DAEMONS, *apps)):
        build.add("v1", "Namespace", name, labels={"kubernetes.io/metadata.name": name})
    for name, value in PRIORITIES.items():
        build.add("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
    build.add(STORAGE, "CSIDriver", DRIVER, spec={"attachRequired": True})
    for name, driver in (("zonal", DRIVER), ("local", "kubernetes.io/no-provisioner")):
        build.add(STORAGE, "StorageClass", name, provisioner=driver, volumeBindingMode="WaitForFirstConsumer")
    for app in DAEMONS:
        build.daemon_set(app)
    build.finished_job(App("migrate", 1, 10, kind="Job", namespace="team-1"))
    for app in apps:
        build.workload(app)
    return build.items


def manifests(items: list[Object]) -> list[Object]:
    """Return the objects that a user would keep in a repository, without what the cluster adds to them."""
    kept = []
    for item in items:
        if item["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Service", "PodDisruptionBudget"):
            metadata = {key: item["metadata"][key] for key in ("name", "namespace")}
            kept.append({key: item[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata})
    return kept
