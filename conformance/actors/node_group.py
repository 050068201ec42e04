"""A group of Cluster Autoscaler's kwok provider, which makes Node objects and nothing behind them."""

import json
from collections.abc import Callable

from conformance.actors.loop import Loop
from conformance.actors.nodes import PlayedNodes
from conformance.api import kinds, manifests, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.history.recorder import Recorder

GROUP = "conformance.test/group"
NAME = "group"

_KWOK = "cluster-autoscaler.kwok.nodegroup"
_MOST_NODES = 20
_NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}


class NodeGroup:
    """The played nodes adopt each of its Nodes, which until then is not ready."""

    def __init__(self, client: Client, recorder: Recorder, nodes: PlayedNodes, zone: str) -> None:
        self._client, self._recorder, self._nodes = client, recorder, nodes
        self.adopted: list[str] = []
        """Those that have gone too."""
        self.ready: list[str] = []
        self.before_ready: list[Callable[[str], None]] = []
        labels = {GROUP: NAME, objects.ZONE: zone, objects.OS: "linux"}
        annotations = {f"{_KWOK}/min-count": "0", f"{_KWOK}/max-count": str(_MOST_NODES)}
        self._template: Object = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": NAME, "labels": labels, "annotations": annotations},
            "spec": {"taints": [_NOT_READY]},
            "status": {"capacity": dict(nodes.capacity), "allocatable": dict(nodes.capacity)},
        }
        self._loop = Loop("node group", recorder)
        recorder.subscribe(kinds.NODE, lambda node: self._loop.queue(self._sync, objects.name(node)))

    def stop(self) -> None:
        self._loop.stop()

    def config_maps(self) -> list[Object]:
        """Under the names at which the provider looks."""
        templates = {"apiVersion": "v1", "kind": "List", "items": [self._template]}
        config = {
            "readNodesFrom": "configmap",
            "configmap": {"name": "kwok-provider-templates"},
            "nodegroups": {"fromNodeLabelKey": GROUP},
            "nodes": {"skipTaint": True},
        }
        return [
            {"metadata": {"name": f"kwok-provider-{key}"}, "data": {key: json.dumps(content)}}
            for key, content in (("config", config), ("templates", templates))
        ]

    def node(self, name: str) -> Object:
        """One that the provider takes for its own."""
        metadata = {"name": name, "annotations": {"kwok.x-k8s.io/node": "fake", f"{_KWOK}/name": NAME}}
        return manifests.merged(
            self._template, {"metadata": metadata, "spec": {"providerID": f"kwok:{name}"}}
        )

    def _sync(self, name: str) -> None:
        node = self._recorder.latest(kinds.NODE, name)
        if node and GROUP in objects.labels(node) and name not in self.adopted:
            self._adopt(name)
        elif not node and name in self.adopted and name in self._nodes.names:
            self._nodes.remove(name)

    def _adopt(self, name: str) -> None:
        self.adopted.append(name)
        self._nodes.adopt(name)
        for step in self.before_ready:
            step(name)

        def lift_taint(node: Object) -> None:
            node["spec"]["taints"] = [each for each in node["spec"].get("taints", []) if each != _NOT_READY]

        self._nodes.set_up(name, True)
        self._client.update(kinds.NODE.path(name=name), lift_taint)
        self.ready.append(name)
        self._recorder.action("nodes", f"have adopted {name}")
