"""Real nodes that other people use too. A case's pods have the lowest priority and store no data.

One of those pods may request all the free CPU of a node, though it uses none. Someone else's pod can preempt
it, but one that is not allowed to preempt waits until the case has ended.
"""

import json

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import merged, undoing
from conformance.backends.nodes.protocol import Driver
from conformance.backends.nodes.real import RealNodes
from conformance.backends.scope import Scope
from conformance.base.components import SCHEDULER
from conformance.base.errors import CannotRun
from conformance.providers.abilities import Ability
from conformance.providers.cluster import Workers

_LOWEST_PRIORITY = -(2**31)


class SharedNodes(RealNodes):
    def __init__(self, scope: Scope, workers: Workers) -> None:
        super().__init__(scope, workers)
        self._highest_priority_seen = _LOWEST_PRIORITY
        self._priority_classes: list[str] = []
        """The PriorityClasses of the case. A pod that names none gets the first."""
        self._counts_cpu = self._was_changed = False

    def start(self) -> None:
        lowest = manifests.priority_class(self._scope.unique_name("priority"), 0, preempts=True)
        self._scope.client.create(kinds.PRIORITY_CLASS, self.mutate(kinds.PRIORITY_CLASS, lowest))
        self._scope.wait_pods_admitted(objects.name(lowest))
        self._scope.recorder.subscribe(kinds.NODE, self._check_node)
        self._scope.recorder.subscribe(kinds.POD, self._check_pod)

    def mutate(self, kind: Kind, manifest: Object) -> Object:
        if kind == kinds.NAMESPACE and manifest["metadata"].get("name") == self._scope.namespace:
            # If the cluster's default Pod Security level is stricter than this, it would refuse the pods.
            level = "baseline" if Ability.CHANGE_NODE in self._scope.cluster.spec.lacks else "privileged"
            labels = {"pod-security.kubernetes.io/enforce": level}
            return manifests.merged(manifest, {"metadata": {"labels": labels}})
        if kind == kinds.PRIORITY_CLASS:
            return self._priority_class(manifest)
        return super().mutate(kind, manifest)

    def mutate_patch(self, kind: Kind, name: str, changes: Object) -> Object:
        """Store a patch that undoes the change to a node in an annotation of that node.

        It restores the taints as a whole list, which also undoes anyone else's change to them meanwhile.
        """
        if kind != kinds.NODE:
            return changes
        self._scope.require(Ability.CHANGE_NODE)
        current = self._scope.client.request("GET", kinds.NODE.path(name=name))
        earlier = json.loads(objects.annotations(current).get(objects.UNDO, "{}"))
        marks = {
            "labels": {objects.CHANGED_BY: self._scope.client.labels[objects.RUN]},
            "annotations": {objects.UNDO: json.dumps(merged(undoing(current, changes), earlier))},
        }
        return merged(changes, {"metadata": marks})

    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        """Treat a fake driver as installed on all the case's nodes: only a kubelet writes a CSINode."""
        return self.topology(node) if node in self.names else None

    def register_driver(self, driver: Driver) -> None:
        if driver.topology_key == objects.ZONE:
            raise CannotRun("Needs zonal storage, which takes a fake driver's entry in each CSINode.")
        if driver.limit is not None:
            self._scope.require(Ability.SCRIPT_ATTACHER)
        self._note_attaching(driver)

    def pin(self, node: str, has_requests: bool) -> Object:
        """Use a nodeSelector for a pod with requests: only the scheduler knows if the node has room."""
        if not (has_requests and self._scope.cluster.is_running(SCHEDULER)):
            return super().pin(node, has_requests)
        return {"nodeSelector": self.topology(node)}

    def check_admitted(self, manifest: Object, admitted: Object) -> None:
        """Skip a case whose pods request CPU, if admission changes the CPU requests of any of them."""
        asked, given = (objects.pod_requests(each).get("cpu") for each in (manifest, admitted))
        self._counts_cpu |= bool(asked)
        self._was_changed |= asked != given
        if self._counts_cpu and self._was_changed:
            raise CannotRun(
                "Needs its pods' CPU requests unchanged, but this cluster's admission changes them."
            )

    def _confinement(self) -> tuple[str, list[str]]:
        hostnames = [self.topology(node)[objects.HOSTNAME] for node in self.names]
        return objects.HOSTNAME, hostnames or [self._scope.namespace]

    def _volume_source(self, name: str) -> Object:
        # Every node has this device, and nothing can be stored in it.
        return {"path": "/dev/null", "type": "CharDevice"}

    def _runnable(self, spec: Object) -> Object:
        main, *others = spec["containers"]
        return {**spec, "containers": [{**main, "image": self._workers.image}, *others]}

    def _pod(self, spec: Object) -> Object:
        spec = super()._pod(spec)
        if spec.get("nodeName") and objects.pod_requests({"spec": spec}).keys() != {"pods"}:
            raise CannotRun("The case binds a pod itself, which could take resources given to another pod.")
        name = spec.get("priorityClassName", self._priority_classes[0])
        if name not in self._priority_classes:
            raise CannotRun(
                f"The case gives a pod priority class {name}, which could preempt someone else's."
            )
        return {**spec, "priorityClassName": name}

    def _priority_class(self, manifest: Object) -> Object:
        """Shift priority 0 to the lowest possible value, so that the case's pods preempt only each other."""
        value, namespace = _LOWEST_PRIORITY + manifest["value"], self._scope.namespace
        if manifest["value"] < 0 or manifest.get("globalDefault"):
            raise CannotRun(
                "Needs a priority below 0 or a default PriorityClass, which is not safe on a shared cluster."
            )
        for node in self.names if manifest["value"] else ():
            for pod in self._scope.client.items(kinds.POD, fields=f"spec.nodeName={node}"):
                if pod["spec"].get("priority", 0) < value and pod["metadata"]["namespace"] != namespace:
                    raise CannotRun(
                        f"Its pods could preempt someone else's pod on {node}, which has a lower priority."
                    )
        self._priority_classes.append(objects.name(manifest))
        return {**manifest, "value": value}

    def _check_node(self, changed: Object) -> None:
        if (name := objects.name(changed)) not in self.names:
            return
        node = self._scope.recorder.latest(kinds.NODE, name)
        if not node or not objects.holds(node, "Ready"):
            self._abort(f"Node {name} {'stopped being Ready' if node else 'was deleted'}")

    def _check_pod(self, pod: Object) -> None:
        priority = pod["spec"].get("priority", 0)
        self._highest_priority_seen = max(self._highest_priority_seen, priority)
        reason = (objects.condition(pod, "DisruptionTarget") or {}).get("reason")
        if reason == "TerminationByKubelet":
            self._abort(f"Pod {objects.name(pod)} was evicted by its kubelet")
        elif reason == "PreemptionByScheduler" and priority == self._highest_priority_seen:
            self._abort(f"Pod {objects.name(pod)} was preempted, though no pod of the case ranks above it")

    def _abort(self, cause: str) -> None:
        self._scope.recorder.abort(f"{cause}. The cause lies outside the case, so run it again.")
