"""The fakes that only a copy needs: an operator's controller, and a provisioner for any CSI driver."""

from collections import Counter
from contextlib import nullcontext
from http import HTTPStatus

from conformance.api import kinds, manifests, objects
from conformance.api.client import ignoring
from conformance.api.kinds import Object
from conformance.backends.loop import Fake
from conformance.backends.nodes.kubelet import FakePods
from conformance.backends.scope import Scope
from conformance.history.recorder import Recorder
from conformance.rehearse.blueprint import Blueprint
from conformance.rehearse.pods import as_created

_NO_PROVISIONER = "kubernetes.io/no-provisioner"


def as_new(pod: Object, node: str | None = None) -> Object:
    """Return a manifest that creates this pod of the copy again, on the node if one is given."""
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {key: pod["metadata"].get(key) for key in kept}
    return manifests.merged(as_created({**pod, "metadata": metadata}), {"spec": {"nodeName": node}})


class FakeOperator(Fake):
    """Creates a pod again, as it was, if it is deleted and its controller does not run in the copy."""

    def __init__(self, scope: Scope, blueprint: Blueprint) -> None:
        super().__init__(scope, "operator")
        self._blueprint = blueprint
        # A pod that was already terminating in the snapshot has been replaced, or is not to be.
        self._leaving = {
            objects.uid(each) for each in self._recorder.all(kinds.POD) if objects.is_terminating(each)
        }
        self._gone: dict[str, Object] = {}
        self._recorder.subscribe(kinds.POD, self._on_pod)

    def _on_pod(self, pod: Object) -> None:
        key = self._recorder.key(pod)
        if self._recorder.latest(kinds.POD, key) or objects.uid(pod) in self._leaving:
            return
        if self._blueprint.is_faked(pod) and not self._blueprint.is_part_of_node(pod):
            self._gone[key] = pod
            self.queue(self._create_again, key)

    def _create_again(self, key: str) -> None:
        pod = self._gone[key]
        with ignoring(HTTPStatus.FORBIDDEN) if self._blueprint.deleted_class_of(pod) else nullcontext():
            self._client.create(kinds.POD, as_new(pod), objects.namespace(pod))


class LastingFailures:
    """Keeps the replacement of a pod that was not ready from starting, since moving a pod does not mend it.

    Otherwise the order of the nodes would decide whether that pod holds a budget.
    """

    def __init__(self, recorder: Recorder, blueprint: Blueprint, kubelet: FakePods) -> None:
        self._recorder, self._workload_of, self._kubelet = recorder, blueprint.workload_of, kubelet
        pods = [each for each in recorder.all(kinds.POD) if not objects.is_terminating(each)]
        # On a node that is not ready, the fault is the node's.
        nodes = {objects.name(each) for each in recorder.all(kinds.NODE) if objects.holds(each, "Ready")}
        unready = (one for one in pods if objects.bound_node(one) in nodes and not objects.is_available(one))
        self._failing = set(map(objects.uid, unready))
        self._known = set(map(objects.uid, pods))
        self._unreplaced: Counter[str] = Counter()
        if self._failing:
            recorder.subscribe(kinds.POD, self._on_pod)

    def _on_pod(self, pod: Object) -> None:
        uid = objects.uid(pod)
        if objects.is_terminating(pod) or not self._recorder.latest(kinds.POD, self._recorder.key(pod)):
            if uid in self._failing:
                self._failing.remove(uid)
                self._unreplaced[self._role(pod)] += 1
        elif uid not in self._known:
            self._known.add(uid)
            if self._unreplaced[role := self._role(pod)]:
                self._unreplaced[role] -= 1
                self._failing.add(uid)
                self._kubelet.never_started.add(uid)

    def _role(self, pod: Object) -> str:
        """Return what a pod and its replacement have in common. A StatefulSet's pod keeps its name."""
        is_named = objects.controller(pod) == kinds.STATEFUL_SET.name
        return self._recorder.key(pod) if is_named else self._workload_of(pod)


class AnyProvisioner(Fake):
    """Gives a volume to each claim for which the scheduler has selected a node, whatever its CSI driver.

    A claim of an Immediate StorageClass is served too, unless it was already waiting in the snapshot.
    """

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope, "provisioner")
        self._loaded = set(map(objects.uid, self._recorder.all(kinds.CLAIM)))
        self._follow(kinds.CLAIM, self._sync)

    def _sync(self, key: str) -> None:
        claim = self._recorder.latest(kinds.CLAIM, key)
        if not claim or claim["spec"].get("volumeName") or not (driver := objects.asked_provisioner(claim)):
            return
        node, spec = objects.selected_node(claim), claim["spec"]
        if driver == _NO_PROVISIONER or (objects.uid(claim) in self._loaded and not node):
            return
        name, size = f"pvc-{objects.uid(claim)}", spec["resources"]["requests"]["storage"]
        topology = self._topology(driver, node) if node else {}
        # An in-tree provisioner's name has a slash, which a CSI driver's name must not have.
        volume = manifests.csi_volume(
            name, spec["storageClassName"], size, driver.replace("/", "."), topology
        )
        volume["spec"] |= {
            key: spec.get(key) for key in ("accessModes", "volumeMode", "volumeAttributesClassName")
        }
        volume["spec"]["claimRef"] = manifests.claim_reference(claim)
        with ignoring(HTTPStatus.CONFLICT):
            self._client.create(kinds.VOLUME, volume)

    def _topology(self, driver: str, node: str) -> dict[str, str]:
        """Return the node's values for the driver's topology keys. Without a CSINode, return its hostname."""
        labels = objects.labels(self._client.get(kinds.NODE.path(name=node)) or {"metadata": {}})
        csi_node = self._client.get(kinds.CSI_NODE.path(name=node)) or {"spec": {}}
        entries = {each["name"]: each for each in csi_node["spec"].get("drivers") or ()}
        keys = entries[driver].get("topologyKeys") or () if driver in entries else [objects.HOSTNAME]
        return {key: labels[key] for key in keys if key in labels}
