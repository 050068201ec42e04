"""Creates a world's objects from ordinary manifests. Cluster-scoped objects get names of the world's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError, did_you_mean
from conformance.providers.abilities import Ability
from conformance.world import creation
from conformance.world.applied_storage import AppliedStorage
from conformance.world.builder import WorldBuilder
from conformance.world.context import Context
from conformance.world.handle import Handle, Namespace
from conformance.world.manifest_files import read_manifests
from conformance.world.node import CsiNode
from conformance.world.renaming import NAME_LABEL, Names, by_name, parts_with
from conformance.world.storage import Storage

_DEFAULT = "default"
_SAFE_CLUSTER_KINDS = (kinds.NAMESPACE, kinds.STORAGE_CLASS, kinds.PRIORITY_CLASS)
# The API server or the suite sets these labels of a namespace.
_RESERVED_LABELS = (NAME_LABEL, "pod-security.kubernetes.io/", "conformance.test/")
_NODE_STATUS = ("capacity", "allocatable", "declaredFeatures", "images")


class Applied:
    """What `world.apply` returns: a handle for each manifest, by name, Kind/name or namespace/Kind/name."""

    def __init__(self, handles: Mapping[str, Handle], storage: Mapping[str, Storage]) -> None:
        self._handles = dict(handles)
        self.storage: Mapping[str, Any] = dict(storage)
        """Maps each storage class name in the manifests to the storage that serves it."""

    def __iter__(self) -> Iterator[Any]:
        return iter(self._handles.values())

    def __len__(self) -> int:
        return len(self._handles)

    def __getitem__(self, name: str) -> Any:
        found = [each for each in self._handles if f"/{each}".endswith(f"/{name}")]
        if len(found) > 1:
            raise SetupError(f"{name} is the name of {' and of '.join(found)}. Write one of those.")
        if not found:
            raise SetupError(f"The manifests have no {name}.{did_you_mean(str(name), self._handles)}")
        return self._handles[found[0]]


class Applier:
    def __init__(self, world: WorldBuilder, context: Context) -> None:
        self._world, self._context = world, context
        self._names = Names()
        self._storage = AppliedStorage(world, context, self._names)

    def apply(self, source: Path | str, storage: Mapping[str, Storage]) -> Applied:
        items = read_manifests(source)
        served = {each: self._context.scope.client.discover(*each) for each in set(map(_type, items))}
        ids = [_id(served[_type(item)], item, number) for number, item in enumerate(items, 1)]
        found = dict(zip(ids, items, strict=True))
        if len(found) < len(items):
            raise SetupError(f"The manifests have {max(ids, key=ids.count)} twice. Keep one.")
        self._check_allowed(items, [served[_type(item)] for item in items])
        self._name_namespaces(items, [item for item in items if served[_type(item)].namespaced])
        self._name_priorities(items)
        self._storage.prepare(items, storage)
        handles = {}
        for id, item in sorted(found.items(), key=lambda pair: _creation_order(pair[1])):
            try:
                handles[id] = self._make(served[_type(item)], item, items)
            except ApiError as error:
                raise SetupError(f"The API server refused {id}: {error.message}") from None
        return Applied({id: handles[id] for id in found}, self._storage.by_name)

    def _check_allowed(self, items: Sequence[Object], of: Sequence[Kind]) -> None:
        """Refuse manifests that reach outside the world, before anything is created."""
        claims = parts_with(items, "accessModes", "resources")
        has_classless_claim = any(claim.get("storageClassName") == "" for claim in claims)
        if has_classless_claim or any(not kind.namespaced and kind not in _SAFE_CLUSTER_KINDS for kind in of):
            self._world.require(Ability.APPLY_CLUSTER_WIDE)
        for spec in parts_with(items, "containers", "nodeName"):
            node = spec["nodeName"]
            if node and node not in self._context.nodes.names and node not in by_name(items, kinds.NODE):
                raise SetupError(
                    f"A pod has nodeName {node}, which is no node of this world. Add that Node's manifest, "
                    "or remove nodeName to have the pod scheduled."
                )

    def _name_namespaces(self, items: Sequence[Object], namespaced: Sequence[Object]) -> None:
        """Map the first namespace that has an object to the world's own, and others to new ones."""
        names = self._names.namespaces
        for name in [*map(_namespace, namespaced), *by_name(items, kinds.NAMESPACE)]:
            if name in self._context.recorder.namespaces:
                names.setdefault(name, name)
            elif name not in names:
                is_first = self._world.namespace not in names.values()
                names[name] = self._world.namespace if is_first else self._world.namespaces(1)[0].name

    def _name_priorities(self, items: Sequence[Object]) -> None:
        names = self._names.priorities
        for name in by_name(items, kinds.PRIORITY_CLASS):
            names[name] = self._context.scope.unique_name(name)
        for spec in parts_with(items, "containers", "priorityClassName"):
            name = spec["priorityClassName"]
            if not name or name in names or name.startswith("system-"):
                continue
            # An exported pod has the value of its priority class.
            if "priority" not in spec:
                raise SetupError(
                    f"The manifests use priority class {name}, and do not have it. Add its manifest."
                    + did_you_mean(name, names)
                )
            preempts = spec.get("preemptionPolicy") != "Never"
            names[name] = self._world.priority_class(spec["priority"], preempts=preempts)
        # Admission fills these in from the class, and refuses a pod that says otherwise.
        for spec in parts_with(items, "containers", "priority"):
            del spec["priority"]
            spec.pop("preemptionPolicy", None)

    def _make(self, kind: Kind, item: Object, items: Sequence[Object]) -> Any:
        world, name = self._world, item["metadata"].get("name", "")
        if kind == kinds.NAMESPACE:
            namespace = world.handle(Namespace, self._names.namespaces[name])
            labels = {
                key: each
                for key, each in objects.labels(item).items()
                if not key.startswith(_RESERVED_LABELS)
            }
            namespace.patch({"metadata": {"labels": labels}})
            return namespace
        if kind == kinds.NODE:
            return self._node(item, items)
        if kind == kinds.CSI_NODE and name in by_name(items, kinds.NODE):
            # The fake node has come with its CSINode.
            return world.handle(CsiNode, name)
        if made := self._storage.name_of(kind, name):
            return world.handle(kind, made)
        manifest = self._manifest(kind, item)
        # The handle comes first, so that it has every state of the object.
        handle = world.handle(kind, self._context.recorder.key(manifest)) if name else None
        is_bound = kind == kinds.POD and manifest.get("spec", {}).get("nodeName")
        if is_bound:
            world.scheduler.before_pod()
        with world.scheduler._hearing_of_bound(name) if is_bound and name else nullcontext():
            created = world.create(manifest)
        if kind == kinds.PRIORITY_CLASS:
            self._context.scope.wait_pods_admitted(objects.name(created))
        return handle or world.handle(kind, self._context.recorder.key(created))

    def _manifest(self, kind: Kind, item: Object) -> Object:
        namespace = _namespace(item) if kind.namespaced else None
        item = manifests.merged(item, {"metadata": {"namespace": namespace}})
        if kind == kinds.VOLUME and (item.get("spec") or {}).get("claimRef"):
            # An exported volume knows its claim by a uid that the new one will not have.
            item = manifests.merged(item, {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}})
        names = self._names
        own = {
            kinds.VOLUME: names.volumes,
            kinds.PRIORITY_CLASS: names.priorities,
            kinds.CSI_DRIVER: names.drivers,
        }
        manifest: Object = names.renamed(item)
        if (name := item["metadata"].get("name")) in own.get(kind, {}):
            manifest["metadata"]["name"] = own[kind][name]
        return manifest

    def _node(self, item: Object, items: Sequence[Object]) -> Handle:
        given = item.get("status") or {}
        status = {key: given[key] for key in _NODE_STATUS if key in given}
        status.setdefault("allocatable", status.get("capacity", {}))
        metadata = {"labels": objects.labels(item), "annotations": objects.annotations(item)}
        fields = {"metadata": metadata, "spec": item.get("spec") or {}, "status": status}
        node = self._world.node(item["metadata"].get("name"), fields=fields)
        for entry in parts_with(by_name(items, kinds.CSI_NODE).get(node.name), "name", "allocatable"):
            for driver in self._storage.drivers_for(entry["name"]):
                node.csi_node.set_limit(driver, entry["allocatable"].get("count"))
        return node


def _type(item: Object) -> tuple[str, str]:
    return item["apiVersion"], item["kind"]


def _namespace(item: Object) -> str:
    return objects.namespace(item) or _DEFAULT


def _id(kind: Kind, item: Object, number: int) -> str:
    name = item["metadata"].get("name") or f"{item['metadata']['generateName']}{number}"
    return f"{_namespace(item)}/{kind.name}/{name}" if kind.namespaced else f"{kind.name}/{name}"


def _creation_order(item: Object) -> tuple[bool, bool]:
    """Pods come last, since the scheduler starts with the first pod. Bound pods precede pending ones."""
    has_pods = creation.has_pods(item)
    return has_pods, has_pods and not (item.get("spec") or {}).get("nodeName")
