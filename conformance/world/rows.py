"""The size of a scale experiment, and how the user's options change it."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.api import objects
from conformance.base.errors import UsageError

GIB = 2**30
POOL_BYTES = 100 * GIB
"""Each node's."""

_MIB = 2**20
_USUAL_NODES = 10


@dataclass(frozen=True)
class Row:
    nodes: int
    pods: int
    volume: str = "1Gi"
    ephemeral: bool = False
    """Claims are generic ephemeral volumes, not objects that the suite creates."""
    capacity_delay_s: float = 0
    capacity_writes_per_s: float = 10

    def __str__(self) -> str:
        """As it stands in a case's id."""
        return str(self.pods)

    @property
    def volume_bytes(self) -> int:
        return int(objects.quantity(self.volume))

    @property
    def staleness_s(self) -> float:
        """The longest that a change of a pool can wait to be published."""
        return self.capacity_delay_s + self.nodes / self.capacity_writes_per_s


@dataclass(frozen=True)
class RowOptions:
    """None leaves that part as the scenario has it."""

    nodes: int | None = None
    pods: int | None = None
    volume: str | None = None
    ephemeral: bool | None = None
    capacity_delay_s: float | None = None
    capacity_writes_per_s: float | None = None

    def applied_to(self, rows: Sequence[Row]) -> list[Row]:
        """Any of the three sizes gives one row in place of the scenario's."""
        if own := self.own_row():
            rows = [own]
        given = {name: value for name, value in dataclasses.asdict(self).items() if value is not None}
        return [dataclasses.replace(row, **given) for row in rows]

    def own_row(self) -> Row | None:
        """The sizes that are not given are those at which the pods fill the cluster."""
        if not (self.nodes or self.pods or self.volume):
            return None
        volume = self.volume or "1Gi"
        if self.nodes and self.pods and not self.volume:
            volume = f"{max(POOL_BYTES // math.ceil(self.pods / self.nodes) // _MIB, 1)}Mi"
        per_node = POOL_BYTES // int(objects.quantity(volume))
        nodes = self.nodes or (math.ceil(self.pods / per_node) if self.pods else _USUAL_NODES)
        pods = self.pods or nodes * per_node
        if pods > nodes * per_node:
            raise UsageError(
                f"{nodes} nodes of 100Gi hold {nodes * per_node} volumes of {volume}, not {pods}. "
                "Leave out one of --scale-nodes, --scale-pods and --scale-volume-size, and it is worked out."
            )
        return Row(nodes, pods, volume)
