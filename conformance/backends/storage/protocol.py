"""What a storage back end offers: a storage class with a provisioner behind it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from conformance.api import objects
from conformance.api.kinds import Object
from conformance.backends.storage.scripts import Scripts
from conformance.providers.cluster import ClusterFacts

POOL_BYTES = 100 * 2**30


class Pacing(NamedTuple):
    """How changes of capacity are published."""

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
    """For thousands of claims on the nodes that there are. They follow no script."""
    attach: bool = False
    limit: int | None = None
    """Of the driver's volumes on one node."""
    fields: Object = field(default_factory=dict)
    """Laid over the StorageClass."""
    topology_keys: Sequence[str] = ()
    """Node labels that the driver reports besides its own key."""


@dataclass(frozen=True)
class StorageClass:
    manifest: Object
    driver: str
    topology_key: str = ""
    """The driver's own, where the suite has registered the driver."""
    scripts: Scripts = field(default_factory=Scripts)
    resize: Callable[[str, int], None] = lambda node, size: None
    """Set the bytes of a node's pool."""
    is_read_only: bool = False
    """It is someone else's, so that a scenario may only create claims of it."""

    @property
    def name(self) -> str:
        return objects.name(self.manifest)

    @property
    def is_immediate(self) -> bool:
        return bool(self.manifest["volumeBindingMode"] == "Immediate")


class StorageBackend(Protocol):
    def storage_class(self, request: StorageRequest) -> StorageClass:
        """Return once each node's capacity is published, if it is to be."""

    def describe(self, facts: ClusterFacts) -> ClusterFacts:
        """The cluster's facts, with the storage that this world has really used."""
        return facts
