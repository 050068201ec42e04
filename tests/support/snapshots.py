"""Objects as `kubectl get` prints them."""

HIDDEN = "hunter2"
ZONE = "topology.kubernetes.io/zone"


def item(kind, name, namespace=None, metadata=None, **fields):
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": HIDDEN}
    own = {"name": name, "uid": name, "resourceVersion": "7", "annotations": annotations}
    own |= {"namespace": namespace} if namespace else {}
    return {"apiVersion": "v1", "kind": kind, "metadata": own | (metadata or {}), **fields}


def node(name, zone="a", cpu="4", **spec):
    room = {"cpu": cpu, "memory": "64Gi", "pods": "110"}
    labels = {"kubernetes.io/hostname": name, ZONE: zone}
    return item(
        "Node", name, None, {"labels": labels}, spec=spec, status={"allocatable": room, "capacity": room}
    )


def pod_spec(cpu="100m", **fields):
    container = {
        "name": "main",
        "image": "shop:1",
        "command": ["login", HIDDEN],
        "env": [{"name": "PASSWORD", "value": HIDDEN}],
        "resources": {"requests": {"cpu": cpu}},
    }
    volumes = [{"name": "token", "secret": {"secretName": HIDDEN}}, *fields.pop("volumes", ())]
    return {"containers": [container], "volumes": volumes, "serviceAccountName": "shop", **fields}


def pod(name, on, owner=None, labels=None, namespace="shop", **fields):
    """`owner` is as in Kind/name."""
    owners = [dict(zip(("kind", "name"), owner.split("/"), strict=True), controller=True)] if owner else []
    metadata = {"labels": labels or {}, "ownerReferences": owners}
    return item(
        "Pod", name, namespace, metadata, spec=pod_spec(nodeName=on, **fields), status={"phase": "Running"}
    )


def bound_claim(name, zone, namespace="shop"):
    """With its volume."""
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks"}
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    volume = {
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disks.example.com", "volumeHandle": name, "volumeAttributes": {"key": HIDDEN}},
        "claimRef": {"namespace": namespace, "name": name, "uid": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
    }
    claim = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": f"pv-{name}"}
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        item("PersistentVolume", f"pv-{name}", spec=common | volume, status={"phase": "Bound"}),
        item("PersistentVolumeClaim", name, namespace, bound, spec=common | claim),
    ]


def using(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def apart(labels, **fields):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}, **fields}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def shop():
    web = {"app": "web", "pod-template-hash": "5d"}
    # As the API server stores it, with the key merged into the selector.
    by_revision = apart({"app": "web"}, matchLabelKeys=["pod-template-hash"])
    (term,) = by_revision["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    term["labelSelector"]["matchExpressions"] = [
        {"key": "pod-template-hash", "operator": "In", "values": ["5d"]}
    ]
    template = {"template": {"spec": pod_spec(resources={"requests": {"cpu": "6"}})}}
    return [
        item("Namespace", "shop", None, {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}),
        node("n1"),
        node("n2", "b", cpu="8"),
        node("n3", "b", taints=[{"key": "gpu", "effect": "NoSchedule"}]),
        item("Secret", "keys", "shop", data={"key": HIDDEN}),
        item(
            "StorageClass",
            "disks",
            provisioner="disks.example.com",
            volumeBindingMode="WaitForFirstConsumer",
            parameters={"key": HIDDEN},
        ),
        *bound_claim("data-db-0", "a"),
        *bound_claim("files", "a"),
        pod(
            "web-5d-x",
            "n1",
            "ReplicaSet/web-5d",
            web,
            affinity=by_revision,
            priority=9,
            priorityClassName="high",
        ),
        pod("db-0", "n1", "StatefulSet/db", volumes=using("data-db-0")),
        pod("ftp", "n1", volumes=using("files"), runtimeClassName="kata", overhead={"cpu": "100m"}),
        pod("etcd-n1", "n1", "Node/n1", namespace="kube-system"),
        item("CronJob", "report", "shop", spec={"jobTemplate": {"spec": template}}),
    ]
