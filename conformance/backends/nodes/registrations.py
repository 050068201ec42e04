"""Writes the CSINode entries of the drivers that no real kubelet registers."""

from collections.abc import Sequence

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.nodes.protocol import Driver
from conformance.backends.scope import Scope


class Registrations:
    def __init__(self, scope: Scope, topology_key: str) -> None:
        self._client, self._topology_key = scope.fakes_client, topology_key
        self.drivers: dict[str, Driver] = {}
        self._is_installed: dict[tuple[str, str], bool] = {}

    def entries(self, node: str) -> Sequence[Object]:
        """Return the entries with which a new CSINode begins."""
        installed = (name for name in self.drivers if self._is_installed.get((name, node), True))
        return [self._entry(name, node) for name in installed]

    def set_installed(self, driver: str, node: str, is_installed: bool) -> None:
        """Add or remove one driver's entry, and leave those of the other drivers as they are."""
        self._is_installed[driver, node] = is_installed

        def change_own_entry(csi_node: Object) -> None:
            entries = {each["name"]: each for each in csi_node["spec"].get("drivers") or []}
            if is_installed:
                entries.setdefault(driver, self._entry(driver, node))
            else:
                entries.pop(driver, None)
            csi_node["spec"]["drivers"] = list(entries.values())

        self._client.update(kinds.CSI_NODE.path(name=node), change_own_entry)

    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        csi_node = self._client.get(kinds.CSI_NODE.path(name=node))
        if csi_node is None:
            return None
        entry = next((each for each in csi_node["spec"].get("drivers") or [] if each["name"] == driver), None)
        found = self._client.get(kinds.NODE.path(name=node))
        if not (entry and found):
            return {}
        own_key = self.drivers[driver].topology_key if driver in self.drivers else self._topology_key
        keys, labels = entry.get("topologyKeys") or [own_key], objects.labels(found)
        return {key: labels[key] for key in keys} if set(keys) <= labels.keys() else {}

    def _entry(self, name: str, node: str) -> Object:
        driver = self.drivers[name]
        return manifests.csi_node_driver(name, node, driver.topology_key, driver.limit)
