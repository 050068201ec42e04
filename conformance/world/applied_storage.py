"""Provides the storage for the classes, drivers and volumes that manifests name."""

from collections.abc import Mapping, Sequence

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.backends.storage.protocol import NO_PROVISIONER
from conformance.base.errors import SetupError, did_you_mean
from conformance.world.builder import WorldBuilder
from conformance.world.context import Context
from conformance.world.renaming import Names, by_name, parts_with
from conformance.world.storage import Storage

DEFAULT = "<default>"
# These fields of a StorageClass are dropped, since its real back end is not here.
_REPLACED = ("apiVersion", "kind", "metadata", "provisioner", "parameters")


class AppliedStorage:
    def __init__(self, world: WorldBuilder, context: Context, names: Names) -> None:
        self._world, self._scope, self._names = world, context.scope, names
        self.by_name: dict[str, Storage] = {}
        self._default = DEFAULT
        self._provisioners: dict[str, str] = {}
        """Maps each class to its provisioner, both as the manifests name them."""

    def prepare(self, items: Sequence[Object], given: Mapping[str, Storage]) -> None:
        """Create the missing storage, and fill in the class of claims that rely on the default one."""
        classes, volumes = (by_name(items, kind) for kind in (kinds.STORAGE_CLASS, kinds.VOLUME))
        for name, item in classes.items():
            if objects.annotations(item).get(objects.DEFAULT_CLASS) == "true":
                self._default = name
        static = {(item.get("spec") or {}).get("storageClassName") or "" for item in volumes.values()}
        claims = list(parts_with(items, "accessModes", "resources"))
        for claim in claims:
            is_static = self._default not in {*classes, *given, *self.by_name} and "" in static
            if claim.get("storageClassName") is None and not (claim.get("volumeName") or is_static):
                claim["storageClassName"] = self._default
        used = [*classes, *(claim.get("storageClassName") for claim in claims), *sorted(static)]
        named = list(dict.fromkeys(name for name in used if name and isinstance(name, str)))
        if unused := [name for name in given if name not in named]:
            raise SetupError(
                f"The manifests use no storage class {unused[0]}.{did_you_mean(unused[0], named)}"
            )
        self.by_name |= given
        for name in named:
            if name not in self.by_name:
                self.by_name[name] = self._make(classes.get(name), name in static, items)
            self._names.classes[name] = self.by_name[name].name
            if name in classes and classes[name].get("provisioner") != NO_PROVISIONER:
                self._provisioners[name] = classes[name].get("provisioner", "")
                self._names.drivers.setdefault(self._provisioners[name], self.by_name[name].driver)
        self._name_volumes(volumes, items)
        self._set_attributes_class_drivers(claims, items)

    def drivers_for(self, driver: str) -> list[str]:
        """Return the drivers that replace this one. Each class has its own, even if they shared one."""
        own = [self.by_name[name].driver for name, each in self._provisioners.items() if each == driver]
        return list(dict.fromkeys([self._names.drivers.get(driver, driver), *own]))

    def name_of(self, kind: Kind, name: str) -> str | None:
        """Return the name of the class or CSIDriver that already replaces this one, or None."""
        if kind == kinds.STORAGE_CLASS:
            return self._names.classes[name]
        driver = self._names.drivers.get(name) if kind == kinds.CSI_DRIVER else None
        return driver if driver in [each.driver for each in self.by_name.values()] else None

    def _make(self, declared: Object | None, has_volumes: bool, items: Sequence[Object]) -> Storage:
        if declared is None:
            return self._world.static_storage(immediate=True) if has_volumes else self._world.storage()
        fields = {key: value for key, value in declared.items() if key not in _REPLACED}
        fields["volumeBindingMode"] = declared.get("volumeBindingMode") or "Immediate"
        immediate = fields["volumeBindingMode"] == "Immediate"
        if declared.get("provisioner") == NO_PROVISIONER:
            return self._world.static_storage(immediate=immediate, fields=fields)
        driver = by_name(items, kinds.CSI_DRIVER).get(declared.get("provisioner", ""), {}).get("spec") or {}
        # The driver that the manifests were written for reports the keys that its class names.
        keys = [each["key"] for each in parts_with(fields, "key")]
        tracking = bool(driver.get("storageCapacity"))
        return self._world.storage(
            immediate=immediate,
            zonal=objects.ZONE in keys,
            tracking=tracking,
            fields=fields,
            topology_keys=keys,
        )

    def _set_attributes_class_drivers(self, claims: Sequence[Object], items: Sequence[Object]) -> None:
        """A provisioner refuses a claim whose attributes class is for another driver."""
        classes = {objects.name(item): item for item in items if item["kind"] == "VolumeAttributesClass"}
        for claim in claims:
            named = classes.get(claim.get("volumeAttributesClassName", ""))
            if named and (storage := self.by_name.get(claim.get("storageClassName", ""))):
                named["driverName"] = storage.driver

    def _name_volumes(self, volumes: Mapping[str, Object], items: Sequence[Object]) -> None:
        """Rename volumes and drivers, so that no manifest can reach one that the cluster already has."""
        drivers = self._names.drivers
        for name, volume in volumes.items():
            self._names.volumes[name] = self._scope.unique_name(name)
            spec = volume.get("spec") or {}
            if driver := (spec.get("csi") or {}).get("driver"):
                storage = self.by_name.get(spec.get("storageClassName", ""))
                if driver not in drivers:
                    drivers[driver] = (storage or self._world.static_storage(immediate=True)).driver
        for name in by_name(items, kinds.CSI_DRIVER):
            drivers.setdefault(name, f"{self._scope.unique_name('driver')}.conformance.test")
        for claim in parts_with(items, "accessModes", "resources", "volumeName"):
            if claim["volumeName"] and claim["volumeName"] not in self._names.volumes:
                raise SetupError(
                    f"A claim names volume {claim['volumeName']}, which the manifests do not have. "
                    "Add its manifest, or remove volumeName to have one provisioned."
                )
