"""Builds small clusters, and runs `conformance rehearse` on them."""

import hashlib
import json
from dataclasses import dataclass

from conformance.api.manifests import merged
from conformance.workloads.example import DAEMONS, ZONES, App, Builder, cluster
from tests.support.runs import CONFORMANCE, TESTED, execute

_EBS = "ebs.csi.aws.com"
_COMMON = ("Namespace", "PriorityClass", "CSIDriver", "StorageClass")


@dataclass
class Rehearsed:
    status: int
    output: str
    result: dict

    def found(self, kind):
        """Return the findings of this kind, by the last part of the workload's name."""
        own = (each for each in self.result["findings"] if each["kind"] == kind)
        return {each["workload"].rpartition("/")[2]: each for each in own}

    @property
    def gaps(self):
        return [each["id"] for each in self.result["not_checked"]]

    @property
    def drained(self):
        """Whether each node was emptied, by its name."""
        return {each["node"]: not each["is_blocked"] for each in self.result["drains"]}

    def assert_clean(self):
        assert (self.status, self.result["findings"], self.gaps) == (0, [], []), self.output


def rehearse(folder, items, *arguments, to=TESTED):
    file = folder / "cluster.json"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    command = [CONFORMANCE, "rehearse", f"--snapshot={file}", f"--to={to}", f"--out={folder / 'out'}"]
    run = execute([*command, *arguments], folder)
    (folder / "output.txt").write_text(run.output)
    assert (run.out / "rehearsal.json").exists(), run.output
    result = json.loads((run.out / "rehearsal.json").read_text())
    assert not result["error"], run.output
    return Rehearsed(run.status, run.output, result)


def example(*traps):
    # As in a file, no two objects share a part, so that a test can change one alone.
    return json.loads(json.dumps(cluster(6, None, traps)))


def of(kind, items):
    return [each for each in items if each["kind"] == kind]


def name(item):
    return item["metadata"]["name"]


def make_unready(pod):
    pod["status"]["conditions"] = [{"type": "Ready", "status": "False"}]


class Small(Builder):
    """One node in each zone, named general-a1, general-b1 and general-c1. Pods go to them in turn."""

    def __init__(self):
        super().__init__()
        self.items += (each for each in cluster(6, traps=["budget"]) if each["kind"] in _COMMON)
        self.add("v1", "Service", "kubernetes", "default", spec={"ports": [{"port": 443}]})
        self.add("policy/v1", "PodDisruptionBudget", "of-nothing", "default", spec={"minAvailable": 1})
        for zone in ZONES:
            self.node("general", zone)

    def app(self, name, replicas=1, cpu=10, spec=None, admitted=None, zone=0, **fields):
        """Add a workload and return its objects. Its templates get `spec`, and its pods `admitted` too."""
        app, first = App(name, replicas, cpu, **fields), len(self.items)
        self.turns[app.pool] = zone
        self.workload(app)
        for item in self.items[first:]:
            if item["kind"] == "Pod":
                item["spec"] = merged(merged(item["spec"], spec or {}), admitted or {})
            elif "template" in item["spec"]:
                item["spec"] = merged(item["spec"], {"template": {"spec": spec or {}}})
        return self.items[first:]

    def with_daemons(self):
        for app in DAEMONS:
            self.daemon_set(app)
        return self

    def make_last_volume_in_tree(self):
        """Make it an EBS volume of no zone, which is attached through CSI migration."""
        for each in of("CSINode", self.items):
            migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
            each["metadata"]["annotations"] = migrated
            each["spec"]["drivers"].append({"name": _EBS, "nodeID": name(each), "allocatable": {"count": 25}})
        volume, attachment = of("PersistentVolume", self.items)[-1], of("VolumeAttachment", self.items)[-1]
        volume["spec"].pop("nodeAffinity", None)
        del volume["spec"]["csi"]
        volume["spec"]["awsElasticBlockStore"] = {"volumeID": "vol-0a1b"}
        attachment["spec"]["attacher"] = _EBS
        key = f"vol-0a1b{_EBS}{attachment['spec']['nodeName']}"
        attachment["metadata"]["name"] = f"csi-{hashlib.sha256(key.encode()).hexdigest()}"

    def with_one_claim(self, name, replicas, **fields):
        """Add a Deployment whose pods are all on general-a1, and use one ReadWriteOnce volume of no zone."""
        self.volume(App(name, replicas, 10, storage="zonal"), name, ZONES[0], "general-a1")
        del of("PersistentVolume", self.items)[-1]["spec"]["nodeAffinity"]
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}]
        spec = {"volumes": volumes} | fields.pop("spec", {})
        return self.app(name, replicas, spec=spec, admitted={"nodeName": "general-a1"}, **fields)
