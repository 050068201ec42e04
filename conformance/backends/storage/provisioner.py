"""The `scripted` provisioner. It does external-provisioner's checks and writes, as the scenario directs.

ResourceExhausted or a missing CSINode removes the claim's selected node. Any other error keeps that node,
and the claim is retried: with backoff, or after the longest delay if the error is InvalidArgument.

It refuses the claims that external-provisioner refuses, with a ProvisioningFailed event. If a case fails
while a claim waits that no node could serve, the fault is the scenario's, so the case is skipped. A selected
node that allowedTopologies excludes is refused too, but Kubernetes has chosen that node, so the case fails.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from http import HTTPStatus

from conformance.api import kinds, manifests, objects
from conformance.api.client import Client, ignoring
from conformance.api.kinds import Object
from conformance.backends.loop import LONGEST_RETRY_S, Fake, retry_delay_s
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.pools import Pools
from conformance.backends.storage.protocol import StorageClass, StorageRequest
from conformance.backends.storage.scripts import INVALID_ARGUMENT, RESOURCE_EXHAUSTED, Scripts

FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"


class FakeProvisioner(Fake):
    def __init__(
        self, scope: Scope, nodes: Nodes, storage_class: StorageClass, pools: Pools, request: StorageRequest
    ) -> None:
        super().__init__(scope, "provisioner")
        self._nodes, self._pools, self._further_keys = nodes, pools, request.topology_keys
        self._class, self._driver = storage_class.manifest, storage_class.driver
        self._waits_for_consumer = not storage_class.is_immediate
        self.scripts = Scripts(request.hold, partial(self.queue, self._sync))
        self._failures: Counter[str] = Counter()
        self._paused: set[str] = set()
        self._provisioned: set[str] = set()
        self._unsupported: dict[str, str] = {}
        """Maps a claim's uid to why external-provisioner would refuse it, whatever Kubernetes did."""
        self._topology_cache: dict[tuple[str, str | None], dict[str, str] | None] = {}
        self._follow(kinds.CLAIM, self._sync)
        self._follow(kinds.VOLUME, self._reclaim)
        for claim in scope.recorder.all(kinds.CLAIM):
            self.queue(self._sync, scope.recorder.key(claim))

    def stop(self) -> None:
        super().stop()
        self._scope.unfit = self._scope.unfit or next(iter(self._unsupported.values()), None)

    def _wants_volume(self, claim: Object) -> bool:
        return (
            objects.asked_provisioner(claim) == self._driver
            and not claim["spec"].get("volumeName")
            and bool(objects.selected_node(claim) or not self._waits_for_consumer)
            and objects.uid(claim) not in self._provisioned | self._paused
        )

    def _sync(self, name: str) -> None:
        seen = self._recorder.latest(kinds.CLAIM, name)
        if not (seen and self._wants_volume(seen) and (script := self.scripts.of(name)).is_due):
            return
        # The watch may not have shown our own last write yet, and a request must not be answered twice.
        claim = self._client.get(kinds.CLAIM.path_of(seen))
        if not claim or not self._wants_volume(claim):
            return
        # The StorageClass is read again, since its allowedTopologies can change.
        class_name = claim["spec"].get("storageClassName") or objects.name(self._class)
        storage_class = self._client.get(kinds.STORAGE_CLASS.path(name=class_name)) or self._class
        node = objects.selected_node(claim)
        if not self._may_call_driver(claim, storage_class, node):
            return
        self._event(claim, "Normal", "Provisioning", "The scripted provisioner is making the volume")
        if refusal := script.refusal:
            self.scripts.mark_given(name, refusal, self._refuse(claim, refusal.code, "as scripted"))
            self._recorder.action("provisioner", f"gave the scripted answer to claim {name}")
        else:
            self._provision(claim, script.misplace_on or node or self._choose_node(claim, storage_class))

    def _may_call_driver(self, claim: Object, storage_class: Object, node: str | None) -> bool:
        """Return whether the claim passes external-provisioner's checks. If not, handle the failure."""
        uid = objects.uid(claim)
        self._unsupported.pop(uid, None)
        if unmet := unmet_by_claim(self._client, claim, self._driver):
            self._unsupported[uid] = unmet
            self._back_off(claim, unmet)
        elif not node:
            return True
        elif (topology := self._topology(claim, node)) is None:
            self._unselect(claim, f"{node} has no CSINode")
        elif not topology:
            self._back_off(claim, f"{node} has no topology for {self._driver}")
        elif unmet := unmet_by_class(storage_class, [*topology, *self._further_keys]):
            self._unsupported[uid] = unmet
            self._back_off(claim, unmet)
        elif not _allows(storage_class, self._further_topology(node) | topology):
            self._back_off(claim, f"{node} is not in the allowedTopologies of the class")
        else:
            return True
        return False

    def _topology(self, claim: Object, node: str) -> dict[str, str] | None:
        """Return the selected node's topology, which is cached per claim as in external-provisioner."""
        key = objects.uid(claim), node
        if not self._topology_cache.get(key):
            self._topology_cache[key] = self._nodes.reported_topology(self._driver, node)
        return self._topology_cache[key]

    def _further_topology(self, node: str) -> dict[str, str]:
        found = self._client.get(kinds.NODE.path(name=node)) if self._further_keys else None
        labels = objects.labels(found) if found else {}
        return {key: labels[key] for key in self._further_keys if key in labels}

    def _choose_node(self, claim: Object, storage_class: Object) -> str | None:
        """Choose a node for an Immediate claim, among those in the StorageClass's allowedTopologies."""
        if not storage_class.get("allowedTopologies"):
            return self._pools.emptiest()
        reported = {
            node: self._further_topology(node) | topology
            for node in map(objects.name, self._recorder.all(kinds.NODE))
            if (topology := self._nodes.reported_topology(self._driver, node))
        }
        keys = {key for topology in reported.values() for key in topology}.union(self._further_keys)
        if reported and (unmet := unmet_by_class(storage_class, keys)):
            self._unsupported[objects.uid(claim)] = unmet
        return self._pools.emptiest([node for node in reported if _allows(storage_class, reported[node])])

    def _provision(self, claim: Object, node: str | None) -> None:
        if not (volume := self._pools.take(claim, node) if node else None):
            size = claim["spec"]["resources"]["requests"]["storage"]
            self._refuse(claim, RESOURCE_EXHAUSTED, f"the pool on {node or 'each allowed node'} lacks {size}")
            return
        self._recorder.action("provisioner", f"provision claim {objects.name(claim)} for {node}")
        # A scenario may run two provisioners for one driver.
        with ignoring(HTTPStatus.CONFLICT):
            self._client.create(kinds.VOLUME, self._completed(volume, claim))
        self._provisioned.add(objects.uid(claim))
        self._event(claim, "Normal", "ProvisioningSucceeded", f"Made volume {objects.name(volume)}")

    def _completed(self, volume: Object, claim: Object) -> Object:
        policy = self._class["reclaimPolicy"]
        secret = "volume.kubernetes.io/provisioner-deletion-secret"
        annotations = {f"{secret}-name": "", f"{secret}-namespace": ""}
        metadata = {"annotations": annotations, "finalizers": [FINALIZER] if policy == "Delete" else []}
        spec = {
            "accessModes": claim["spec"]["accessModes"],
            "volumeMode": claim["spec"]["volumeMode"],
            "volumeAttributesClassName": claim["spec"].get("volumeAttributesClassName") or None,
            "persistentVolumeReclaimPolicy": policy,
            "csi": {"volumeAttributes": {"storage.kubernetes.io/csiProvisionerIdentity": self._driver}},
        }
        completed = manifests.merged(volume, {"metadata": metadata, "spec": spec})
        return self._nodes.mutate(kinds.VOLUME, completed)

    def _refuse(self, claim: Object, code: str, why: str) -> Object | None:
        """Handle a CreateVolume error as external-provisioner does, and return the claim afterwards."""
        why = f"{code}, {why}"
        if code == RESOURCE_EXHAUSTED and objects.selected_node(claim):
            return self._unselect(claim, why)
        if code == INVALID_ARGUMENT:
            self._report_failure(claim, why)
            self._paused.add(objects.uid(claim))
            self.queue(self._resume, self._recorder.key(claim), LONGEST_RETRY_S)
        else:
            self._back_off(claim, why)
        return claim

    def _resume(self, name: str) -> None:
        if claim := self._recorder.latest(kinds.CLAIM, name):
            self._paused.discard(objects.uid(claim))
            self._sync(name)

    def _unselect(self, claim: Object, why: str) -> Object | None:
        self._report_failure(claim, why)
        self._failures.pop(objects.uid(claim), None)
        self._topology_cache.pop((objects.uid(claim), objects.selected_node(claim)), None)

        def remove_selection(current: Object) -> None:
            if objects.selected_node(current) == objects.selected_node(claim):
                del current["metadata"]["annotations"][objects.SELECTED_NODE]

        return self._client.update(kinds.CLAIM.path_of(claim), remove_selection)

    def _back_off(self, claim: Object, why: str) -> None:
        self._report_failure(claim, why)
        delay_s = retry_delay_s(self._failures[objects.uid(claim)])
        self._failures[objects.uid(claim)] += 1
        self.queue(self._sync, self._recorder.key(claim), delay_s)

    def _reclaim(self, name: str) -> None:
        volume = self._recorder.latest(kinds.VOLUME, name)
        if not volume or objects.annotations(volume).get(objects.PROVISIONED_BY) != self._driver:
            return
        is_deletable = volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        is_protected = FINALIZER in volume["metadata"].get("finalizers", [])
        if not (objects.phase(volume) == "Released" and is_deletable and is_protected):
            return

        def remove_finalizer(current: Object) -> None:
            if FINALIZER in (finalizers := current["metadata"].get("finalizers", [])):
                finalizers.remove(FINALIZER)

        self._recorder.action("provisioner", f"delete volume {name}")
        self._client.delete(kinds.VOLUME.path(name=name))
        self._pools.give_back(name)
        self._client.update(kinds.VOLUME.path(name=name), remove_finalizer)

    def _report_failure(self, claim: Object, why: str) -> None:
        self._recorder.action("provisioner", f"refuse claim {objects.name(claim)}: {why}")
        self._event(claim, "Warning", "ProvisioningFailed", f"No volume was made: {why}")

    def _event(self, claim: Object, event_type: str, reason: str, message: str) -> None:
        event = {
            "metadata": {"generateName": f"{objects.name(claim)}."},
            "involvedObject": manifests.claim_reference(claim),
            "source": {"component": self._driver},
            "lastTimestamp": manifests.timestamp(),
            "type": event_type,
            "reason": reason,
            "message": message,
        }
        self._client.create(kinds.EVENT, event, objects.namespace(claim))


def _allows(storage_class: Object, topology: Mapping[str, str]) -> bool:
    """Return whether the labels match a term of the class's allowedTopologies, or it has none."""
    terms = _terms(storage_class)
    return not terms or any(all(topology.get(key) in term[key] for key in term) for term in terms)


def unmet_by_class(storage_class: Object, reported_keys: Collection[str]) -> str | None:
    """Return why a driver with these topology keys can never satisfy the StorageClass, or None."""
    terms = _terms(storage_class)
    if not terms or any(term.keys() <= set(reported_keys) for term in terms):
        return None
    lacking = sorted({key for term in terms for key in term}.difference(reported_keys))
    return (
        f"Needs a driver that reports {' and '.join(lacking)}, since external-provisioner refuses "
        "allowedTopologies with keys that the driver lacks. Use storage.topology(node), or topology_keys."
    )


def unmet_by_claim(client: Client, claim: Object, driver: str) -> str | None:
    """Return why the driver can never provision this claim, on any node, or None."""
    spec, name = claim["spec"], objects.name(claim)
    if "selector" in spec:
        return f"Needs a volume for claim {name}, but external-provisioner refuses a claim with a selector."
    if source := spec.get("dataSourceRef") or spec.get("dataSource"):
        needs = f"Needs a volume for claim {name} from {source['kind']} {source['name']}"
        if source["kind"] != kinds.CLAIM.name:
            return f"{needs}, but the suite runs no snapshotter and no volume populator."
        if not client.get(kinds.CLAIM.path(objects.namespace(claim), source["name"])):
            return f"{needs}, which does not exist. Create it."
    if wanted := spec.get("volumeAttributesClassName"):
        kind = client.served_kind("VolumeAttributesClass", "storage.k8s.io")
        found = client.get(kind.path(name=wanted)) if kind else None
        if not found or found["driverName"] != driver:
            return (
                f"Needs VolumeAttributesClass {wanted} for the driver of claim {name}, or "
                "external-provisioner refuses the claim. Create it with storage.driver as its driverName."
            )
    return None


def _terms(storage_class: Object) -> list[dict[str, list[str]]]:
    return [
        {each["key"]: each["values"] for each in term.get("matchLabelExpressions") or []}
        for term in storage_class.get("allowedTopologies") or []
    ]
