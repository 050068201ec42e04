"""What a scenario's objects become on any real nodes.

Pods are confined to the leased nodes, volumes that no driver stands behind become host paths, and a change
to a node notes how to take it back.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import PAUSE_IMAGE, merged, undoing, with_pods
from conformance.backends.nodes.protocol import Mutator
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.providers.abilities import Ability


class RealNodeMutator(Mutator, ABC):
    def __init__(self, scope: Scope, image: str, leased: Sequence[str]) -> None:
        self._scope, self._image, self._leased = scope, image, leased
        self.attaching: set[str] = set()
        """Fake drivers whose volumes are attached. No kubelet could mount those."""
        self.has_confined = False

    @abstractmethod
    def _confinement(self) -> tuple[str, list[str]]:
        """A label, and the values that only leased nodes have."""

    @abstractmethod
    def _volume_source(self, name: str) -> Object:
        """The hostPath that stands in for a fake driver's volume."""

    def _with_main(self, spec: Object, main: Object) -> Object:
        """A pod's spec, with this in place of the suite's usual container."""
        return {**spec, "containers": [main, *spec["containers"][1:]]}

    def mutate(self, kind: Kind, manifest: Object) -> Object:
        if kind == kinds.NODE:
            raise CannotRun("Creates a node object, but these nodes are real.")
        return self._volume(manifest) if kind == kinds.VOLUME else with_pods(manifest, self._labelled_pod)

    def mutate_patch(self, kind: Kind, name: str, changes: Object) -> Object:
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

    def hostname(self, node: str) -> dict[str, str]:
        """The label, whose value need not be the node's name."""
        found = self._scope.recorder.latest(kinds.NODE, node)
        return {objects.HOSTNAME: objects.labels(found).get(objects.HOSTNAME, node) if found else node}

    def _labelled_pod(self, pod: Object) -> Object:
        return {
            **merged(pod, {"metadata": {"labels": self._scope.client.labels}}),
            "spec": self._pod(pod["spec"]),
        }

    def _pod(self, spec: Object) -> Object:
        if any("hostPort" in port for each in spec["containers"] for port in each.get("ports", [])):
            self._scope.require(Ability.CHANGE_NODE)
        spec, main = {"automountServiceAccountToken": False, **self._confined(spec)}, spec["containers"][0]
        return self._with_main(spec, {**main, "image": self._image}) if main["image"] == PAUSE_IMAGE else spec

    def _leased_labels(self) -> list[dict[str, str]]:
        nodes = (self._scope.recorder.latest(kinds.NODE, name) for name in self._leased)
        return [objects.labels(node or {"metadata": {}}) for node in nodes]

    def _confined(self, spec: Object) -> Object:
        """By affinity, since topology spread would still count the zone of a node that is merely tainted."""
        if any(each["topologyKey"] == objects.ZONE for each in spec.get("topologySpreadConstraints", [])):
            zones = {labels.get(objects.ZONE) for labels in self._leased_labels()} - {None}
            if len(zones) < (needed := min(len(self._leased), 3)):
                raise CannotRun(f"Needs nodes in {needed} zones, and these are in {len(zones)}.")
        if spec.get("nodeName"):
            return spec
        self.has_confined = True
        key, values = self._confinement()
        confinement = {"key": key, "operator": "In", "values": values}
        required = spec.get("affinity", {}).get("nodeAffinity", {}).get(objects.REQUIRED, {})
        terms = [
            {**term, "matchExpressions": [*term.get("matchExpressions", []), confinement]}
            for term in required.get("nodeSelectorTerms") or [{}]
        ]
        return merged(spec, {"affinity": {"nodeAffinity": {objects.REQUIRED: {"nodeSelectorTerms": terms}}}})

    def _volume(self, manifest: Object) -> Object:
        driver = (manifest["spec"].get("csi") or {}).get("driver", "")
        if not driver.endswith(".conformance.test") or driver in self.attaching:
            return manifest
        if manifest["spec"].get("volumeAttributesClassName"):
            reason = (
                "Needs a CSI volume for its attributes class, and on real nodes a fake one is a host path."
            )
            # The fake provisioner's thread may be the one that asks.
            self._scope.skip(reason)
            raise CannotRun(reason)
        return merged(
            manifest, {"spec": {"csi": None, "hostPath": self._volume_source(objects.name(manifest))}}
        )
