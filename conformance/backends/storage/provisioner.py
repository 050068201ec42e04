"""The `scripted` provisioner: external-provisioner's side of the API, with answers that a scenario picks."""

from collections import Counter
from http import HTTPStatus

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.api.manifests import timestamp
from conformance.backends.loop import Loop
from conformance.backends.nodes.protocol import Mutator, Topology
from conformance.backends.scope import Scope
from conformance.backends.storage.pools import Pools
from conformance.backends.storage.protocol import StorageClass
from conformance.backends.storage.scripts import INVALID_ARGUMENT, RESOURCE_EXHAUSTED, Scripts

FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"

_FIRST_RETRY_S = 1
_LONGEST_RETRY_S = 300


class FakeProvisioner:
    def __init__(
        self,
        scope: Scope,
        nodes: Topology,
        mutator: Mutator,
        storage_class: StorageClass,
        pools: Pools,
        hold: bool,
    ) -> None:
        self._client, self._recorder = scope.fakes_client, scope.recorder
        self._nodes, self._mutator, self._pools = nodes, mutator, pools
        self._class, self._driver = storage_class.manifest, storage_class.driver
        self._waits_for_consumer = not storage_class.is_immediate
        self.scripts = Scripts(hold, self._queue)
        self._failures: Counter[str] = Counter()
        self._paused: set[str] = set()
        self._provisioned: set[str] = set()
        self._topology_cache: dict[str, str] = {}
        self._loop = Loop("provisioner", recorder := scope.recorder)
        scope.cleanup.callback(self.stop)
        recorder.subscribe(kinds.CLAIM, lambda claim: self._queue(recorder.key(claim)))
        recorder.subscribe(kinds.VOLUME, lambda volume: self._loop.queue(self._reclaim, objects.name(volume)))
        for claim in recorder.all(kinds.CLAIM):
            self._queue(recorder.key(claim))

    def stop(self) -> None:
        self._loop.stop()

    def _queue(self, claim: str) -> None:
        self._loop.queue(self._sync, claim)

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
        node = objects.selected_node(claim)
        if node and not self._has_topology(claim, node):
            return
        self._event(claim, "Normal", "Provisioning", "The scripted provisioner is making the volume")
        if refusal := script.refusal:
            self.scripts.mark_given(name, refusal, self._refuse(claim, refusal.code, "as scripted"))
            self._recorder.action("provisioner", f"gave the scripted answer to claim {name}")
        else:
            self._provision(claim, script.misplace_on or node or self._pools.emptiest())

    def _has_topology(self, claim: Object, node: str) -> bool:
        """Whether the driver is called at all. If not, the claim has been dealt with."""
        if self._topology_cache.get(objects.uid(claim)) == node:
            return True
        has_topology = self._nodes.has_topology(self._driver, node)
        if has_topology is None:
            self._report_failure(claim, f"{node} has no CSINode")
            self._unselect(claim)
            return False
        if not has_topology:
            self._report_failure(claim, f"{node} has no topology for {self._driver}")
            self._back_off(claim)
            return False
        self._topology_cache[objects.uid(claim)] = node
        return True

    def _provision(self, claim: Object, wanted_node: str | None) -> None:
        name, size = f"pvc-{objects.uid(claim)}", claim["spec"]["resources"]["requests"]["storage"]
        node = wanted_node and self._pools.take(name, wanted_node, int(objects.quantity(size)))
        if not node:
            self._refuse(claim, RESOURCE_EXHAUSTED, f"the pool on {wanted_node} lacks {size}")
            return
        self._recorder.action("provisioner", f"provision claim {objects.name(claim)} on {node}")
        try:
            self._client.create(kinds.VOLUME, self._volume(name, size, node, claim))
        except ApiError as error:
            # A scenario may run two provisioners for one driver.
            if error.status != HTTPStatus.CONFLICT:
                raise
        self._provisioned.add(objects.uid(claim))
        self._event(claim, "Normal", "ProvisioningSucceeded", f"Made volume {name}")

    def _volume(self, name: str, size: str, node: str, claim: Object) -> Object:
        policy = self._class["reclaimPolicy"]
        metadata = {
            "annotations": {
                objects.PROVISIONED_BY: self._driver,
                "volume.kubernetes.io/provisioner-deletion-secret-name": "",
                "volume.kubernetes.io/provisioner-deletion-secret-namespace": "",
            },
            "finalizers": [FINALIZER] if policy == "Delete" else [],
        }
        spec = {
            "claimRef": manifests.claim_reference(claim),
            "accessModes": claim["spec"]["accessModes"],
            "volumeMode": claim["spec"]["volumeMode"],
            "volumeAttributesClassName": claim["spec"].get("volumeAttributesClassName") or None,
            "persistentVolumeReclaimPolicy": policy,
            "csi": {"volumeAttributes": {"storage.kubernetes.io/csiProvisionerIdentity": self._driver}},
        }
        volume = manifests.csi_volume(
            name, objects.name(self._class), size, self._driver, self._nodes.topology(node)
        )
        return self._mutator.mutate(
            kinds.VOLUME, manifests.merged(volume, {"metadata": metadata, "spec": spec})
        )

    def _refuse(self, claim: Object, code: str, why: str) -> Object | None:
        """Act on a CreateVolume error, and return the claim as that leaves it."""
        self._report_failure(claim, f"{code}, {why}")
        if code == RESOURCE_EXHAUSTED and objects.selected_node(claim):
            return self._unselect(claim)
        if code == INVALID_ARGUMENT:
            self._paused.add(objects.uid(claim))
            self._loop.queue(self._resume, self._recorder.key(claim), _LONGEST_RETRY_S)
        else:
            self._back_off(claim)
        return claim

    def _resume(self, name: str) -> None:
        if claim := self._recorder.latest(kinds.CLAIM, name):
            self._paused.discard(objects.uid(claim))
            self._sync(name)

    def _unselect(self, claim: Object) -> Object | None:
        self._failures.pop(objects.uid(claim), None)
        self._topology_cache.pop(objects.uid(claim), None)

        def remove_selection(current: Object) -> None:
            if objects.selected_node(current) == objects.selected_node(claim):
                del current["metadata"]["annotations"][objects.SELECTED_NODE]

        return self._client.update(kinds.CLAIM.path_of(claim), remove_selection)

    def _back_off(self, claim: Object) -> None:
        delay_s = min(_FIRST_RETRY_S * 2 ** self._failures[objects.uid(claim)], _LONGEST_RETRY_S)
        self._failures[objects.uid(claim)] += 1
        self._loop.queue(self._sync, self._recorder.key(claim), delay_s)

    def _reclaim(self, name: str) -> None:
        volume = self._recorder.latest(kinds.VOLUME, name)
        if (
            not volume
            or objects.annotations(volume).get(objects.PROVISIONED_BY) != self._driver
            or objects.phase(volume) != "Released"
            or volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete"
            or FINALIZER not in volume["metadata"].get("finalizers", [])
        ):
            return

        def remove_finalizer(current: Object) -> None:
            metadata = current["metadata"]
            metadata["finalizers"] = [each for each in metadata.get("finalizers", []) if each != FINALIZER]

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
            "lastTimestamp": timestamp(),
            "type": event_type,
            "reason": reason,
            "message": message,
        }
        self._client.create(kinds.EVENT, event, objects.namespace(claim))
