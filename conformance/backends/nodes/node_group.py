"""A node group of Cluster Autoscaler's kwok provider, which creates Node objects with no kubelet."""

import json
from collections.abc import Callable

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.loop import Fake
from conformance.backends.nodes.fake import CAPACITY, NOT_READY, lift_not_ready
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope

_KWOK = "cluster-autoscaler.kwok.nodegroup"


class NodeGroup(Fake):
    """Gives each new Node of the group a fake kubelet ("adopts" it), and then makes it Ready."""

    LABEL, NAME = "conformance.test/group", "group"

    def __init__(self, scope: Scope, nodes: Nodes, zone: str) -> None:
        super().__init__(scope, "node group")
        self._nodes = nodes
        self.adopted: list[str] = []
        """Every node that was ever given a fake kubelet, including those that have been removed."""
        self.ready: list[str] = []
        self.before_ready: list[Callable[[str], None]] = []
        labels = {self.LABEL: self.NAME, objects.ZONE: zone, objects.OS: "linux"}
        annotations = {f"{_KWOK}/min-count": "0", f"{_KWOK}/max-count": "20"}
        self._template: Object = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.NAME, "labels": labels, "annotations": annotations},
            "spec": {"taints": [NOT_READY]},
            "status": {"capacity": CAPACITY, "allocatable": CAPACITY},
        }
        self._follow(kinds.NODE, self._sync)

    def config_maps(self) -> list[Object]:
        """Return the kwok provider's ConfigMaps, under the names that it looks for."""
        templates = {"apiVersion": "v1", "kind": "List", "items": [self._template]}
        config = {
            "readNodesFrom": "configmap",
            "configmap": {"name": "kwok-provider-templates"},
            "nodegroups": {"fromNodeLabelKey": self.LABEL},
            "nodes": {"skipTaint": True},
        }
        return [
            {"metadata": {"name": f"kwok-provider-{key}"}, "data": {key: json.dumps(content)}}
            for key, content in (("config", config), ("templates", templates))
        ]

    def node(self, name: str) -> Object:
        """Return the manifest of a Node that the kwok provider treats as its own."""
        metadata = {"name": name, "annotations": {"kwok.x-k8s.io/node": "fake", f"{_KWOK}/name": self.NAME}}
        own = {"metadata": metadata, "spec": {"providerID": f"kwok:{name}"}}
        return manifests.merged(self._template, own)

    def _sync(self, name: str) -> None:
        node = self._recorder.latest(kinds.NODE, name)
        if not node and name in self.adopted and name in self._nodes.names:
            self._nodes.remove(name)
        if not node or self.LABEL not in objects.labels(node) or name in self.adopted:
            return
        self.adopted.append(name)
        self._nodes.adopt(name)
        for step in self.before_ready:
            step(name)
        self._nodes.set_ready(name, True)
        self._client.update(kinds.NODE.path(name=name), lift_not_ready)
        self.ready.append(name)
        self._recorder.action("nodes", f"have adopted {name}")
