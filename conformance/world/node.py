"""A node, as a scenario sees it, with the evictions that drain it."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.providers.abilities import Ability
from conformance.world.context import Context
from conformance.world.handle import Handle


class CsiNode(Handle):
    kind = kinds.CSI_NODE

    def set_limit(self, driver: str, limit: int | None) -> None:
        """Register the driver, again or for the first time, with this volume limit. None is no limit."""
        self._context.scope.require(Ability.INSTALL_DRIVER)
        drivers = {each["name"]: each for each in self.latest["spec"].get("drivers") or []}
        entry = manifests.csi_node_driver(driver, self.name, self._context.nodes.topology_key, limit)
        # An entry cannot be changed, but it can leave and come back.
        if old := drivers.pop(driver, None):
            entry["topologyKeys"] = old["topologyKeys"]
            self._patch(f"unregister {driver} on {self}", {"spec": {"drivers": list(drivers.values())}})
        changes = {"spec": {"drivers": [*drivers.values(), entry]}}
        self._patch(f"register {driver} on {self} with a limit of {limit}", changes)

    def set_migrated(self, plugins: Sequence[str]) -> None:
        """Set the in-tree plugins, such as kubernetes.io/gce-pd, that the node has migrated to CSI."""
        self._context.scope.require(Ability.INSTALL_DRIVER)
        annotations = {objects.MIGRATED_PLUGINS: ",".join(plugins) or None}
        self._patch(f"mark {list(plugins)} as migrated on {self}", {"metadata": {"annotations": annotations}})


class Node(Handle):
    kind = kinds.NODE

    @property
    def csi_node(self) -> CsiNode:
        self._context.recorder.include(kinds.CSI_NODE)
        self._context.catch_up(kinds.CSI_NODE)
        return CsiNode(self._context, self.name)

    def resize(self, resources: Mapping[str, str | None]) -> None:
        """Change the node's capacity and allocatable amount of these resources. None removes a resource."""
        # A real kubelet would have to restart, and that alone could wake a pod.
        self._context.scope.require(Ability.SCRIPT_KUBELET)
        status = {"capacity": dict(resources), "allocatable": dict(resources)}
        self._patch(f"resize {self.name} to {dict(resources)}", {"status": status}, "status")

    def drain(self) -> None:
        """Cordon the node, evict the case's pods as their PDBs allow, and wait until they are gone.

        The pods of DaemonSets stay. The case fails if any other pod does.
        """
        self.cordon()
        with self._context.action(f"drain {self.name}"):
            self._context.catch_up(kinds.POD)
            residents = [
                pod
                for pod in self._context.recorder.all(kinds.POD)
                if objects.bound_node(pod) == self.name and objects.controller(pod) != kinds.DAEMON_SET.name
            ]
            waiting = sorted(residents, key=objects.name)
            while waiting:
                waiting = self._evict_some(waiting)

            def left() -> str:
                present = set(map(objects.uid, self._context.recorder.all(kinds.POD)))
                return ", ".join(objects.name(pod) for pod in residents if objects.uid(pod) in present)

            self._context.wait(f"{self} to be drained", lambda: not left(), lambda: f"it still had {left()}")

    def delete(self, force: bool = False) -> None:
        """Delete the Node, with its CSINode and its storage capacity."""
        self._context.scope.require(Ability.DELETE_NODE)
        with self._context.action(f"delete {self.name}"):
            self._context.nodes.remove(self.name)

    def fail(self) -> None:
        """Act as if the kubelet died: the node is not Ready, and starts, stops and unmounts nothing."""
        self._set_ready(f"fail {self.name}", False)

    def recover(self) -> None:
        self._set_ready(f"let {self.name} recover", True)

    def taint(self, key: str, effect: str) -> None:
        taints = [*self.latest["spec"].get("taints", []), {"key": key, "effect": effect}]
        self._patch(f"taint {self.name} with {key}:{effect}", {"spec": {"taints": taints}})

    def cordon(self) -> None:
        self._patch(f"cordon {self.name}", {"spec": {"unschedulable": True}})

    def uncordon(self) -> None:
        self._patch(f"uncordon {self.name}", {"spec": {"unschedulable": None}})

    def _evict_some(self, pods: list[Object]) -> list[Object]:
        """Try to evict the pods. If some are refused, wait until a PDB changes, and return those pods."""

        def budgets() -> list[int]:
            return sorted(map(objects.version, self._context.recorder.all(kinds.BUDGET)))

        before = budgets()
        refused = [(pod, refusal) for pod in pods if (refusal := refusal_to_evict(self._context, pod))]
        if refused:
            seen = f"the eviction of pod {objects.name(refused[0][0])} was refused ({refused[0][1]})"
            self._context.wait(f"{self} to be drained", lambda: budgets() != before, lambda: seen)
        return [pod for pod, _ in refused]

    def _set_ready(self, action: str, is_ready: bool) -> None:
        with self._context.action(action):
            if written := self._context.nodes.set_ready(self.name, is_ready):
                self._skip_to(written)


NodeOrName = Node | str


def name_of(node: NodeOrName | None) -> str | None:
    return None if node is None else str(node)


def refusal_to_evict(context: Context, pod: Object) -> str | None:
    """Ask the Eviction API once. Return the message if a PodDisruptionBudget refuses, or else None."""
    try:
        context.scope.client.evict(pod)
    except ApiError as error:
        if error.status == HTTPStatus.TOO_MANY_REQUESTS:
            return error.message.rstrip(".")
        if error.status != HTTPStatus.NOT_FOUND:
            raise
    return None
