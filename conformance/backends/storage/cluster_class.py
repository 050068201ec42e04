"""A storage class of the user's cluster, wherever a scenario needs no control over its storage."""

from dataclasses import replace

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.selectors import matches_node
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.protocol import StorageBackend, StorageClass, StorageRequest
from conformance.base.errors import CannotRun
from conformance.providers.cluster import ClusterFacts


class ClusterClassStorage(StorageBackend):
    def __init__(self, scope: Scope, nodes: Nodes, manifest: Object, fallback: StorageBackend) -> None:
        self._scope, self._nodes, self._fallback = scope, nodes, fallback
        self._class = StorageClass(manifest, manifest["provisioner"], is_read_only=True)
        self._is_used = self._has_fallen_back = False

    def storage_class(self, request: StorageRequest) -> StorageClass:
        if request != StorageRequest(immediate=self._class.is_immediate):
            self._has_fallen_back = True
            return self._fallback.storage_class(request)
        if not self._is_used:
            self._is_used = True
            self._scope.recorder.subscribe(kinds.VOLUME, self._check_node_local)
            self._scope.before_action.append(self._check_no_free_volume)
        return self._class

    def describe(self, facts: ClusterFacts) -> ClusterFacts:
        if not self._is_used:
            return facts
        faked = facts.simulated if self._has_fallen_back else []
        identifier = f"{facts.id}-{self._class.name}{'-and-scripted' * bool(faked)}"
        return replace(facts, id=identifier, storage=f"class {self._class.name}", simulated=faked)

    def _check_no_free_volume(self) -> None:
        """It would be someone else's, and Kubernetes prefers it to making a new one."""
        if free := objects.free_volumes(self._scope.client.items(kinds.VOLUME), self._class.name):
            raise CannotRun(f"Its claims could take {free[0]}, an unclaimed volume of {self._class.name}.")

    def _check_node_local(self, volume: Object) -> None:
        name, required = self._class.name, volume["spec"].get("nodeAffinity", {}).get("required")
        usable = sum(
            not required or matches_node(required, objects.name(node), objects.labels(node))
            for node in self._scope.recorder.all(kinds.NODE)
            if objects.name(node) in self._nodes.names
        )
        if volume["spec"].get("storageClassName") == name and usable > 1:
            self.unfit = f"Takes volumes to be node-local, and those of {name} serve {usable} of its nodes."
