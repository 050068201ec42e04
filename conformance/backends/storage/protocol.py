"""The base class of the storage back ends, each of which offers StorageClasses with a provisioner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.protocol import Driver, Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.attacher import Attacher, CloudAttacher, ScriptedAttacher
from conformance.backends.storage.cloud import Cloud
from conformance.backends.storage.scripts import Scripts
from conformance.providers.cluster import ClusterFacts

POOL_BYTES = 100 * 2**30
NO_PROVISIONER = "kubernetes.io/no-provisioner"


class Pacing(NamedTuple):
    """How late and how often CSIStorageCapacity objects are updated."""

    delay_s: float
    writes_per_s: float


@dataclass(frozen=True)
class StorageRequest:
    immediate: bool = False
    tracking: bool = False
    publishes: bool = False
    hold: bool = False
    pool_bytes: int = POOL_BYTES
    zonal: bool = False
    bulk: Pacing | None = None
    """If set, the provisioner serves thousands of claims on the existing nodes, and cannot be scripted."""
    attach: bool = False
    limit: int | None = None
    """The driver's volume limit on each node."""
    fields: Object = field(default_factory=dict)
    """These fields are merged into the StorageClass."""
    topology_keys: Sequence[str] = ()
    """Node labels that the driver reports besides its own key."""


@dataclass(frozen=True)
class StorageClass:
    manifest: Object
    driver: str
    topology_key: str = ""
    """The driver's own topology key, if the suite has registered the driver."""
    scripts: Scripts = field(default_factory=Scripts)
    resize: Callable[[str, int], None] = lambda node, size: None
    """Sets the size of a node's storage pool, in bytes."""
    is_read_only: bool = False
    """Whether the StorageClass is the user's own. If so, a scenario may only create claims with it."""

    @property
    def name(self) -> str:
        return objects.name(self.manifest)

    @property
    def is_immediate(self) -> bool:
        return bool(self.manifest["volumeBindingMode"] == "Immediate")


class StorageBackend(ABC):
    def __init__(self, scope: Scope, nodes: Nodes, client: NamespacedClient) -> None:
        self._scope, self._nodes, self._client = scope, nodes, client

    @abstractmethod
    def storage_class(self, request: StorageRequest) -> StorageClass:
        """Return a StorageClass with a provisioner. With `request.publishes`, publish its capacity first."""

    def attacher(
        self, driver: str, limit: int | None = None, delay_s: float = 0, cloud: Cloud | None = None
    ) -> ScriptedAttacher:
        """Start an attacher whose calls take `delay_s`, or go to `cloud`. `limit` is that of each node."""
        if cloud:
            return CloudAttacher(self._scope, driver, cloud)
        return Attacher(self._scope, driver, delay_s, limit)

    def describe(self, facts: ClusterFacts) -> ClusterFacts:
        """Return the cluster's description for the report, with the storage that this case really used."""
        return facts

    def create_class(
        self, request: StorageRequest, *, driver: str = "", topology_key: str = "", **fields: object
    ) -> StorageClass:
        """Create a StorageClass with these fields and register its driver, by default a new fake one."""
        name = self._scope.unique_name("class")
        is_real = bool(driver) or (request.attach and self._scope.cluster.spec.has_real_attacher)
        driver = driver or f"{name}.conformance.test"
        if kinds.CSI_DRIVER.path(name=driver) not in self._client.created:
            spec = {"attachRequired": request.attach, "storageCapacity": request.tracking}
            self._client.create(kinds.CSI_DRIVER, {"metadata": {"name": driver}, "spec": spec})
        topology_key = topology_key or self._nodes.topology_key
        self._nodes.register_driver(Driver(driver, topology_key, request.attach, request.limit, is_real))
        manifest = {"metadata": {"name": name}, "provisioner": driver, "parameters": {}, **fields}
        return StorageClass(self._create_class_object(manifest, request), driver, topology_key)

    def _create_class_object(self, manifest: Object, request: StorageRequest) -> Object:
        mode = {"volumeBindingMode": "Immediate" if request.immediate else "WaitForFirstConsumer"}
        return self._client.create(kinds.STORAGE_CLASS, merged(manifest | mode, request.fields))
