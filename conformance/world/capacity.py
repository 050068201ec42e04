"""A CSIStorageCapacity that a scenario published by hand."""

from conformance.api import kinds
from conformance.world.handle import Handle


class Capacity(Handle):
    kind = kinds.CAPACITY

    def offer(self, size: str) -> None:
        self._patch(f"make {self._title} offer {size}", {"capacity": size})
