"""Implements `world.apply`, which creates objects from manifests. Cluster-scoped ones get unique names."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Kind, Object
from conformance.backends.storage.protocol import NO_PROVISIONER
from conformance.base.errors import SetupError, did_you_mean
from conformance.providers.abilities import Ability
from conformance.world import creation
from conformance.world.builder import WorldBuilder
from conformance.world.handle import Handle
from conformance.world.manifest_files import NAME_LABEL, Names, by_name, parts_with, read_manifests, renamed
from conformance.world.storage import Storage

_SAFE_CLUSTER_KINDS = (kinds.NAMESPACE, kinds.STORAGE_CLASS, kinds.PRIORITY_CLASS)
# The API server or the suite sets these labels of a namespace.
_RESERVED_LABELS = (NAME_LABEL, "pod-security.kubernetes.io/", "conformance.test/")
_NODE_STATUS = ("capacity", "allocatable", "declaredFeatures", "images")
# These fields of a StorageClass are dropped, since the test cluster does not run its real driver.
_REPLACED = ("apiVersion", "kind", "metadata", "provisioner", "parameters")


class Applied:
    """What `world.apply` returns: a handle for each manifest, by name, Kind/name or namespace/Kind/name."""

    def __init__(self, handles: Mapping[str, Handle], storage: Mapping[str, Storage]) -> None:
        self._handles = handles
        self.storage: Mapping[str, Any] = storage
        """Maps each StorageClass name in the manifests to the `Storage` that replaces it."""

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
    """Applies manifests. It remembers how it renamed objects, so that a later call can refer to them."""

    def __init__(self, world: WorldBuilder) -> None:
        self._world, self._scope = world, world._scope
        self._names: Names = defaultdict(dict)
        self._storage: dict[str, Storage] = {}
        self._provisioners: dict[str, str] = {}
        """`_storage` and `_provisioners` are keyed by the name of a StorageClass in the manifests."""
        self._default_class = "<default>"

    def apply(self, source: Path | str, storage: Mapping[str, Storage]) -> Applied:
        items, discover = read_manifests(source), cache(self._scope.client.discover)
        found: dict[str, tuple[Kind, Object]] = {}
        for number, item in enumerate(items, 1):
            kind = discover(item["apiVersion"], item["kind"])
            name = item["metadata"].get("name") or f"{item['metadata']['generateName']}{number}"
            id = f"{_namespace(item)}/{kind.name}/{name}" if kind.namespaced else f"{kind.name}/{name}"
            if id in found:
                raise SetupError(f"The manifests have {id} twice. Keep one.")
            found[id] = kind, item
        self._check_allowed(items, [kind for kind, _ in found.values()])
        self._name_namespaces(items, [item for kind, item in found.values() if kind.namespaced])
        self._name_priorities(items)
        self._prepare_storage(items, storage)
        handles = {}
        for id in sorted(found, key=lambda id: _creation_order(found[id][1])):
            try:
                handles[id] = self._make(*found[id], items)
            except ApiError as error:
                raise SetupError(f"The API server refused {id}: {error.message}") from None
        return Applied({id: handles[id] for id in found}, dict(self._storage))

    def _check_allowed(self, items: Sequence[Object], of: Sequence[Kind]) -> None:
        """Refuse manifests that could affect objects or nodes outside the case, before creating any."""
        claims = parts_with(items, "accessModes", "resources")
        has_classless_claim = any(claim.get("storageClassName") == "" for claim in claims)
        if has_classless_claim or any(not kind.namespaced and kind not in _SAFE_CLUSTER_KINDS for kind in of):
            self._world.require(Ability.APPLY_CLUSTER_WIDE)
        known = [*self._world._context.nodes.names, *by_name(items, kinds.NODE)]
        for spec in parts_with(items, "containers", "nodeName"):
            if (node := spec["nodeName"]) and node not in known:
                raise SetupError(
                    f"A pod has nodeName {node}, which is no node of this world. Add that Node's manifest, "
                    "or remove nodeName to have the pod scheduled."
                )

    def _name_namespaces(self, items: Sequence[Object], namespaced: Sequence[Object]) -> None:
        """Map the first namespace that has an object to `world.namespace`, and the others to new ones."""
        names = self._names[kinds.NAMESPACE]
        for name in [*map(_namespace, namespaced), *by_name(items, kinds.NAMESPACE)]:
            if name in self._world.history.namespaces:
                names.setdefault(name, name)
            elif name not in names:
                is_first = self._world.namespace not in names.values()
                names[name] = self._world.namespace if is_first else self._world.namespaces(1)[0].name

    def _name_priorities(self, items: Sequence[Object]) -> None:
        names = self._names[kinds.PRIORITY_CLASS]
        for name in by_name(items, kinds.PRIORITY_CLASS):
            names[name] = self._scope.unique_name(name)
        for spec in parts_with(items, "containers", "priorityClassName"):
            name = spec["priorityClassName"]
            if not name or name in names or name.startswith("system-"):
                continue
            # A pod from `kubectl get -o yaml` has spec.priority, from which its PriorityClass can be rebuilt.
            if "priority" not in spec:
                raise SetupError(
                    f"The manifests use priority class {name}, and do not have it. Add its manifest."
                    + did_you_mean(name, names)
                )
            preempts = spec.get("preemptionPolicy") != "Never"
            names[name] = self._world.priority_class(spec["priority"], preempts=preempts)
        # Admission fills these in from the PriorityClass, and refuses a pod that has other values.
        for spec in parts_with(items, "containers", "priority"):
            del spec["priority"]
            spec.pop("preemptionPolicy", None)

    def _prepare_storage(self, items: Sequence[Object], given: Mapping[str, Storage]) -> None:
        """Create the missing StorageClasses, and set storageClassName in claims that use the default."""
        classes, volumes = (by_name(items, kind) for kind in (kinds.STORAGE_CLASS, kinds.VOLUME))
        for name, item in classes.items():
            if objects.annotations(item).get(objects.DEFAULT_CLASS) == "true":
                self._default_class = name
        static = {(item.get("spec") or {}).get("storageClassName") or "" for item in volumes.values()}
        claims = list(parts_with(items, "accessModes", "resources"))
        for claim in claims:
            is_static = self._default_class not in {*classes, *given, *self._storage} and "" in static
            if claim.get("storageClassName") is None and not (claim.get("volumeName") or is_static):
                claim["storageClassName"] = self._default_class
        used = [*classes, *(claim.get("storageClassName") for claim in claims), *sorted(static)]
        named = list(dict.fromkeys(name for name in used if name and isinstance(name, str)))
        if unused := [name for name in given if name not in named]:
            advice = did_you_mean(unused[0], named)
            raise SetupError(f"The manifests use no storage class {unused[0]}.{advice}")
        self._storage |= given
        for name in named:
            if name not in self._storage:
                self._storage[name] = self._make_storage(classes.get(name), name in static, items)
            self._names[kinds.STORAGE_CLASS][name] = self._storage[name].name
            if name in classes and classes[name].get("provisioner") != NO_PROVISIONER:
                self._provisioners[name] = classes[name].get("provisioner", "")
                self._names[kinds.CSI_DRIVER].setdefault(self._provisioners[name], self._storage[name].driver)
        self._name_volumes(volumes, items)
        # A provisioner refuses a claim whose VolumeAttributesClass is for another driver.
        attributes = {objects.name(item): item for item in items if item["kind"] == "VolumeAttributesClass"}
        for claim in claims:
            wanted = attributes.get(claim.get("volumeAttributesClassName", ""))
            if wanted and (storage := self._storage.get(claim.get("storageClassName", ""))):
                wanted["driverName"] = storage.driver

    def _make_storage(self, declared: Object | None, has_volumes: bool, items: Sequence[Object]) -> Storage:
        if declared is None:
            return self._world.static_storage(immediate=True) if has_volumes else self._world.storage()
        fields = {key: value for key, value in declared.items() if key not in _REPLACED}
        fields["volumeBindingMode"] = declared.get("volumeBindingMode") or "Immediate"
        immediate = fields["volumeBindingMode"] == "Immediate"
        if declared.get("provisioner") == NO_PROVISIONER:
            return self._world.static_storage(immediate=immediate, fields=fields)
        driver = by_name(items, kinds.CSI_DRIVER).get(declared.get("provisioner", ""), {}).get("spec") or {}
        # Assume that the original driver reports the topology keys in the class's allowedTopologies.
        keys = [each["key"] for each in parts_with(fields, "key")]
        zonal, tracking = objects.ZONE in keys, bool(driver.get("storageCapacity"))
        return self._world.storage(
            immediate=immediate, zonal=zonal, tracking=tracking, fields=fields, topology_keys=keys
        )

    def _name_volumes(self, volumes: Mapping[str, Object], items: Sequence[Object]) -> None:
        """Rename volumes and drivers, so that no manifest can reach one that the cluster already has."""
        drivers = self._names[kinds.CSI_DRIVER]
        for name, volume in volumes.items():
            self._names[kinds.VOLUME][name] = self._scope.unique_name(name)
            spec = volume.get("spec") or {}
            if (driver := (spec.get("csi") or {}).get("driver")) and driver not in drivers:
                storage = self._storage.get(spec.get("storageClassName", ""))
                drivers[driver] = (storage or self._world.static_storage(immediate=True)).driver
        for name in by_name(items, kinds.CSI_DRIVER):
            drivers.setdefault(name, f"{self._scope.unique_name('driver')}.conformance.test")
        for claim in parts_with(items, "accessModes", "resources", "volumeName"):
            if claim["volumeName"] and claim["volumeName"] not in self._names[kinds.VOLUME]:
                raise SetupError(
                    f"A claim names volume {claim['volumeName']}, which the manifests do not have. "
                    "Add its manifest, or remove volumeName to have one provisioned."
                )

    def _make(self, kind: Kind, item: Object, items: Sequence[Object]) -> Any:
        world, names, name = self._world, self._names, item["metadata"].get("name", "")
        if kind == kinds.NAMESPACE:
            namespace = world.handle(kind, names[kind][name])
            given = objects.labels(item)
            labels = {key: value for key, value in given.items() if not key.startswith(_RESERVED_LABELS)}
            namespace.patch({"metadata": {"labels": labels}})
            return namespace
        if kind == kinds.NODE:
            return self._node(item, items)
        if kind == kinds.CSI_NODE and name in by_name(items, kinds.NODE):
            # The fake node has come with its CSINode.
            return world.handle(kind, name)
        # `_prepare_storage` has already created the replacements of these StorageClasses and CSIDrivers.
        served = [each.driver for each in self._storage.values()]
        if kind == kinds.STORAGE_CLASS or (kind == kinds.CSI_DRIVER and names[kind][name] in served):
            return world.handle(kind, names[kind][name])
        item["metadata"]["namespace"] = _namespace(item) if kind.namespaced else None
        if kind == kinds.VOLUME and (item.get("spec") or {}).get("claimRef"):
            # The claimRef of a PV from another cluster has a uid that the new claim will not have.
            item = manifests.merged(item, {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}})
        manifest = renamed(item, names)
        if name and name in names[kind]:
            manifest["metadata"]["name"] = names[kind][name]
        # The handle is created before the object, so that it sees every version of the object.
        handle = world.handle(kind, world.history.key(manifest)) if name else None
        is_bound = kind == kinds.POD and manifest.get("spec", {}).get("nodeName")
        if is_bound:
            world.scheduler.before_pod()
        with world.scheduler._hearing_of_bound(name) if is_bound and name else nullcontext():
            created = world.create(manifest)
        if kind == kinds.PRIORITY_CLASS:
            self._scope.wait_pods_admitted(objects.name(created))
        return handle or world.handle(kind, world.history.key(created))

    def _node(self, item: Object, items: Sequence[Object]) -> Handle:
        given = item.get("status") or {}
        status = {key: given[key] for key in _NODE_STATUS if key in given}
        status.setdefault("allocatable", status.get("capacity", {}))
        metadata = {"labels": objects.labels(item), "annotations": objects.annotations(item)}
        fields = {"metadata": metadata, "spec": item.get("spec") or {}, "status": status}
        node = self._world.node(item["metadata"].get("name"), fields=fields)
        for entry in parts_with(by_name(items, kinds.CSI_NODE).get(node.name), "name", "allocatable"):
            # Each class has a driver of its own, even if several shared one in the manifests.
            shared = str(entry["name"])
            own = [self._storage[name].driver for name, each in self._provisioners.items() if each == shared]
            for driver in dict.fromkeys([self._names[kinds.CSI_DRIVER].get(shared, shared), *own]):
                node.csi_node.set_limit(driver, entry["allocatable"].get("count"))
        return node


def _namespace(item: Object) -> str:
    return objects.namespace(item) or "default"


def _creation_order(item: Object) -> tuple[bool, bool]:
    """Return a sort key: other objects, bound pods, pending pods. The first pod starts the scheduler."""
    has_pods = creation.has_pods(item)
    return has_pods, has_pods and not (item.get("spec") or {}).get("nodeName")
