"""Derives from a snapshot the objects of its copy, in a form that the real controllers do not change."""

import math
from collections import defaultdict
from dataclasses import replace

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Kind, Object
from conformance.api.selectors import matches_labels
from conformance.base.data import cluster_data
from conformance.rehearse.pods import as_admitted, as_created, priority_class_of
from conformance.workloads.grouping import controllers_by_name, namespace_of, workload_name
from conformance.workloads.reading import CONTROLLERS, Snapshot

APPS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.DAEMON_SET)
"""The kinds whose real controllers run in the copy. The controller of any other pod is faked."""
DEVICE_KINDS = (kinds.DEVICE_CLASS, kinds.DEVICE_SLICE, kinds.DEVICE_TEMPLATE, kinds.DEVICE_CLAIM)
MOST_NODES, MOST_PODS = 500, 15_000
"""A larger cluster is rehearsed with shortcuts, each of which the result names."""
_AS_THEY_ARE = (
    *(kinds.STORAGE_CLASS, kinds.CSI_DRIVER, kinds.CSI_NODE, kinds.CAPACITY, kinds.CLAIM),
    *(kinds.VOLUME, kinds.ATTACHMENT, kinds.NODE, kinds.SERVICE, kinds.BUDGET),
)
_CLASS_FIELDS = {kinds.PRIORITY_CLASS: "priorityClassName", kinds.RUNTIME_CLASS: "runtimeClassName"}
_HASH, _REVISION = "pod-template-hash", "deployment.kubernetes.io/revision"
# Without their images, the templates of a Deployment's ReplicaSets would be equal. This keeps them apart.
_TEMPLATE_OF = "conformance.test/template-of"

Key = tuple[str, str, str]
"""An object's kind, namespace and name."""


def key_of(kind: str, item: Object) -> Key:
    return kind, namespace_of(item), objects.name(item)


def owner_of(item: Object) -> Key | None:
    owners = (each for each in item["metadata"].get("ownerReferences", ()) if each.get("controller"))
    return next(((each["kind"], namespace_of(item), each["name"]) for each in owners), None)


class Blueprint:
    """The objects to create, by kind. `more_pods` are not created, but what they refer to is."""

    def __init__(
        self, snapshot: Snapshot, more_pods: tuple[Object, ...] = (), *, for_steps: bool = False
    ) -> None:
        self._owners = controllers_by_name(snapshot)
        self.items: dict[Kind, list[Object]] = {kind: list(snapshot[kind.name]) for kind in _AS_THEY_ARE}
        self.pods = self.items[kinds.POD] = [
            each for each in snapshot[kinds.POD.name] if not objects.has_ended(each)
        ]
        nodes = {None, *map(objects.name, self.items[kinds.NODE])}
        self.without_node = [
            each for each in self.pods if for_steps and objects.bound_node(each) not in nodes
        ]
        """The pods whose node is not in the snapshot. They are left out, since no kubelet would end them."""
        if self.without_node:
            self.pods[:] = [each for each in self.pods if objects.bound_node(each) in nodes]
        self.is_large = len(self.items[kinds.NODE]) > MOST_NODES or len(self.pods) > MOST_PODS
        if self.is_large and for_steps:
            # For each pod and node the scheduler reads every VolumeAttachment, which would take hours.
            self.items[kinds.ATTACHMENT] = []
        for pod in (*self.pods, *more_pods):
            # Call this only to detect a malformed pod early. Its results would take most of the memory.
            as_created(pod)
        self._add_apps([each for each in snapshot[CONTROLLERS] if each["apps_spec"]])
        self._apps = {key_of(kind.name, each) for kind in APPS for each in self.items[kind]}
        templates = [template for each in snapshot[CONTROLLERS] for template in each["templates"]]
        specs = [each["spec"] for each in (*self.pods, *more_pods, *templates)]
        self.deleted_classes: dict[Kind, dict[str, Object]] = {}
        """The classes that pods name but the cluster no longer has. Loading those pods needs them."""
        self._add_classes(snapshot, specs)
        self._complete_storage()
        self.faked_pods: dict[str, list[Object]] = defaultdict(list)
        """The pods whose controller is faked, by namespace."""
        for pod in filter(self.is_faked, self.pods):
            self.faked_pods[namespace_of(pod)].append(pod)
        self.items[kinds.BUDGET] = list(map(self._without_need_of_scale, self.items[kinds.BUDGET]))
        # A headless Service needs neither ports nor an address, of which the copy has few.
        self.items[kinds.SERVICE] = [
            manifests.merged(each, {"spec": {"clusterIP": "None"}})
            for each in self.items[kinds.SERVICE]
            if each["spec"].get("selector")
        ]
        for kind in DEVICE_KINDS:
            if own := snapshot[kind.name]:
                self.items[replace(kind, api_version=own[0].get("apiVersion", kind.api_version))] = own
        self._add_namespaces(snapshot, more_pods)

    def workload_of(self, item: Object, kind: str = kinds.POD.name) -> str:
        return workload_name(kind, item, self._owners)

    def is_faked(self, pod: Object) -> bool:
        """Return whether the pod has a controller that does not run in the copy, such as an operator."""
        owner = owner_of(pod)
        if owner is None or owner in self._apps or owner[0] == kinds.NODE.name:
            return False
        # A rollout in the copy makes ReplicaSets that the snapshot does not have.
        return _TEMPLATE_OF not in objects.annotations(pod)

    def is_part_of_node(self, pod: Object) -> bool:
        """Return whether the pod lives and dies with its node: a static pod, or an operator's pod for it."""
        required = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(objects.REQUIRED, {})
        is_pinned = any("matchFields" in each for each in required.get("nodeSelectorTerms", ()))
        return objects.controller(pod) == kinds.NODE.name or (is_pinned and self.is_faked(pod))

    def deleted_class_of(self, pod: Object) -> str | None:
        """Return the kind and name of a class that the pod names, if the cluster no longer has it."""
        named = ((kind, pod["spec"].get(field)) for kind, field in _CLASS_FIELDS.items())
        return next(
            (f"{kind.name} {name}" for kind, name in named if name in self.deleted_classes[kind]), None
        )

    def _add_apps(self, controllers: list[Object]) -> None:
        newest_pod = {owner_of(each): each for each in sorted(self.pods, key=_created)}
        with_pods = {self.workload_of(each) for each in newest_pod.values()}
        made: dict[str, list[Object]] = defaultdict(list)
        replica_sets: dict[Key | None, list[Object]] = defaultdict(list)
        for each in sorted(controllers, key=_revision):
            kind, pod = each["kind"], newest_pod.get(key_of(each["kind"], each))
            is_old_revision = kind == kinds.REPLICA_SET.name and each["apps_spec"].get("replicas") == 0
            if (
                not each["templates"]
                or not each["apps_spec"].get("selector")
                or (is_old_revision and not pod)
            ):
                continue
            template = as_admitted(each["templates"][0], pod) if pod else each["templates"][0]
            made[kind].append(app := _app(each, template))
            if kind == kinds.REPLICA_SET.name:
                replica_sets[owner_of(each)].append(app)
        for deployment in list(made[kinds.DEPLOYMENT.name]):
            if own := replica_sets[key_of(kinds.DEPLOYMENT.name, deployment)]:
                template = own[-1]["spec"]["template"]
                labels = {key: value for key, value in objects.labels(template).items() if key != _HASH}
                deployment["spec"]["template"] = {
                    **template,
                    "metadata": template["metadata"] | {"labels": labels},
                }
            elif self.workload_of(deployment, kinds.DEPLOYMENT.name) in with_pods:
                # The file lacks its ReplicaSet, so the real controller would create every pod again.
                made[kinds.DEPLOYMENT.name].remove(deployment)
        self.items |= {kind: made[kind.name] for kind in APPS}

    def _add_classes(self, snapshot: Snapshot, specs: list[Object]) -> None:
        """Add the PriorityClasses and RuntimeClasses. One that the snapshot lacks is derived from a pod."""
        priorities, runtimes = {}, {}
        # A template has neither a priority nor an overhead, so the pods come last and win.
        for spec in reversed(specs):
            if name := priority_class_of(spec):
                preempts = spec.get("preemptionPolicy") != "Never"
                priorities[name] = manifests.priority_class(name, spec.get("priority", 0), preempts)
            if name := spec.get("runtimeClassName"):
                overhead = {"podFixed": spec.get("overhead")}
                runtimes[name] = {"metadata": {"name": name}, "handler": "fake", "overhead": overhead}
        for kind, derived in ((kinds.PRIORITY_CLASS, priorities), (kinds.RUNTIME_CLASS, runtimes)):
            listed = {objects.name(one): one for one in snapshot[kind.name]}
            classes = derived | listed
            if kind == kinds.PRIORITY_CLASS:
                # The API server creates its own PriorityClasses.
                classes = {name: one for name, one in classes.items() if not name.startswith("system-")}
            self.items[kind] = list(classes.values())
            named = {spec.get(_CLASS_FIELDS[kind]) for spec in specs} if listed else set()
            self.deleted_classes[kind] = {
                name: one for name, one in classes.items() if name in named and name not in listed
            }

    def _complete_storage(self) -> None:
        """Give volumes a source, and nodes and claims the status that the attach/detach controller reads."""
        items, sources = self.items, {"csi", *cluster_data("snapshot")["parts"]["disks"]}
        for index, volume in enumerate(items[kinds.VOLUME]):
            # Other volume sources were dropped on reading. The scheduler treats them like a hostPath.
            if sources.isdisjoint(volume["spec"]):
                items[kinds.VOLUME][index] = manifests.merged(
                    volume, {"spec": {"hostPath": {"path": "/fake"}}}
                )
        for index, claim in enumerate(items[kinds.CLAIM]):
            if objects.bound_volume(claim):
                items[kinds.CLAIM][index] = {**claim, "status": {"phase": "Bound"}}
        items[kinds.ATTACHMENT] = [
            {**each, "status": {"attached": True}}
            for each in items[kinds.ATTACHMENT]
            if each["spec"].get("source")
        ]
        of_csi = {objects.name(each): each for each in items[kinds.VOLUME] if "csi" in each["spec"]}
        attached = defaultdict(list)
        for each in items[kinds.ATTACHMENT]:
            if csi_volume := of_csi.get(objects.attached_volume(each)):
                attached[each["spec"]["nodeName"]].append(objects.name_on_node(csi_volume))
        for index, node in enumerate(items[kinds.NODE]):
            names = sorted(attached[objects.name(node)])
            status = {
                "volumesInUse": names,
                "volumesAttached": [{"name": one, "devicePath": ""} for one in names],
            }
            managed = {"annotations": {objects.MANAGED_ATTACH: "true"}}
            items[kinds.NODE][index] = manifests.merged(node, {"metadata": managed, "status": status})

    def _without_need_of_scale(self, budget: Object) -> Object:
        """Give a budget of an operator's pods a plain number, since the copy cannot read their scale."""
        spec, status = budget["spec"], budget.get("status", {})
        if isinstance(spec.get("minAvailable"), int) or spec.get("selector") is None:
            return budget
        pods = [each for each in self.faked_pods[namespace_of(budget)] if selects(budget, each)]
        # With no expected pods, the real cluster's controller could not read the scale either.
        if (
            not pods
            or status.get("expectedPods") == 0
            or spec.keys().isdisjoint(("minAvailable", "maxUnavailable"))
        ):
            return budget
        if "minAvailable" in spec:
            needed = _count(spec["minAvailable"], len(pods))
        else:
            needed = max(len(pods) - _count(spec["maxUnavailable"], len(pods)), 0)
        changes = {"maxUnavailable": None, "minAvailable": status.get("desiredHealthy", needed)}
        return manifests.merged(budget, {"spec": changes})

    def _add_namespaces(self, snapshot: Snapshot, more_pods: tuple[Object, ...]) -> None:
        namespaced = [each for kind, own in self.items.items() if kind.namespaced for each in own]
        labels: dict[str, Object] = {namespace_of(each): {} for each in (*namespaced, *more_pods)}
        for each in snapshot[kinds.NAMESPACE.name]:
            # Security contexts were dropped on reading, so Pod Security admission would refuse pods.
            own = {
                key: text for key, text in objects.labels(each).items() if not key.startswith("pod-security.")
            }
            labels[objects.name(each)] = own
        self.items[kinds.NAMESPACE] = [
            {"metadata": {"name": name, "labels": own}} for name, own in labels.items()
        ]
        self.items[kinds.SERVICE_ACCOUNT] = [
            {"metadata": {"name": "default", "namespace": one}} for one in labels
        ]


def selects(budget: Object, pod: Object) -> bool:
    selector = budget["spec"].get("selector")
    is_neighbour = namespace_of(budget) == namespace_of(pod)
    return is_neighbour and selector is not None and matches_labels(selector, objects.labels(pod))


def _app(controller: Object, template: Object) -> Object:
    """Return a Deployment, ReplicaSet, StatefulSet or DaemonSet. No gate holds its pods, and none waits."""
    own = as_created(template)
    own["spec"].pop("schedulingGates", None)
    own["metadata"] = {**own["metadata"], "annotations": {_TEMPLATE_OF: objects.name(controller)}}
    spec = {**controller["apps_spec"], "template": own}
    if controller["kind"] == kinds.STATEFUL_SET.name:
        spec["volumeClaimTemplates"] = list(template["claims"].values())
        spec.setdefault("serviceName", "none")
    return {"metadata": controller["metadata"], "spec": spec}


def _count(amount: int | str, total: int) -> int:
    return amount if isinstance(amount, int) else math.ceil(total * int(amount.removesuffix("%")) / 100)


def _created(item: Object) -> str:
    return str(item["metadata"].get("creationTimestamp", ""))


def _revision(item: Object) -> tuple[int, str, str]:
    number = objects.annotations(item).get(_REVISION, "")
    return len(number), number, _created(item)
