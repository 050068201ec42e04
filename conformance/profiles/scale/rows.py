"""The size of a scale experiment (a `Row`: nodes, pods and volume size), and the options that change it."""

import dataclasses
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from conformance.api import objects
from conformance.base.errors import UsageError
from conformance.base.options import Option, count_up_to, number_between

GIB = 2**30
POOL_BYTES = 100 * GIB
"""The storage capacity of each node."""

_MIB = 2**20
_USUAL_NODES = 10
# These are the largest cluster sizes that Kubernetes supports.
_MOST_NODES, _MOST_PODS = 5000, 150_000
_CLAIMS = ("separate", "ephemeral")


@dataclass(frozen=True)
class Row:
    """One size of an `Experiment`: its nodes, its pods and the size of each pod's volume."""

    nodes: int
    pods: int
    volume: str = "1Gi"
    ephemeral: bool = False
    """If true, pods use generic ephemeral volumes. Otherwise the suite creates their claims."""
    capacity_delay_s: float = 0
    capacity_writes_per_s: float = 10

    def __str__(self) -> str:
        """Return the row as it appears in a case's id."""
        return str(self.pods)

    @property
    def volume_bytes(self) -> int:
        return int(objects.quantity(self.volume))

    @property
    def staleness_s(self) -> float:
        """The longest time for which a node's CSIStorageCapacity can be out of date."""
        return self.capacity_delay_s + self.nodes / self.capacity_writes_per_s


def _volume_size(text: str) -> str:
    written = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?(?:([KMGT]i?)B?)?", text.strip())
    size = written and written[1] + (written[2] or "").replace("K", "K" if "i" in text else "k")
    if not size or not _MIB <= objects.quantity(size) <= POOL_BYTES:
        raise ValueError("is not a size from 1Mi to 100Gi. Write one like 5Gi.")
    return size


@dataclass(frozen=True)
class RowOptions:
    """The user's --scale-* options. A field that is None keeps the scenario's own value."""

    # fmt: off
    nodes: Annotated[int | None, Option(
        "--scale-nodes",
        f"scale: use N nodes with 100Gi each, at most {_MOST_NODES}, in place of the default sizes. Of the "
        "nodes, the pods and the volume size, those that you leave out are chosen to fill the storage, "
        f"starting from {_USUAL_NODES} nodes and 1Gi.",
        "N", count_up_to(_MOST_NODES), providers=["local", "kind"])] = None
    pods: Annotated[int | None, Option(
        "--scale-pods", f"scale: use N pods, at most {_MOST_PODS}, in place of the default sizes.",
        "N", count_up_to(_MOST_PODS), providers=["local", "kind"])] = None
    volume: Annotated[str | None, Option(
        "--scale-volume-size",
        "scale: use volumes of this size, from 1Mi to 100Gi, in place of the default sizes.",
        "SIZE", _volume_size, providers=["local", "kind"])] = None
    ephemeral: Annotated[bool | None, Option(
        "--scale-claims",
        "scale: with `separate`, the default, the suite creates the claims. With `ephemeral`, pods have "
        "generic ephemeral volumes.",
        choices=_CLAIMS,
        parse=lambda text: text == "ephemeral", spell=lambda on: "ephemeral" if on else "separate",
        providers=["local", "kind"])] = None
    capacity_delay_s: Annotated[float | None, Option(
        "--capacity-delay",
        "scale: how long the fake provisioner waits to publish a change of capacity, at most 600. The "
        "default is 0. A real driver does not take it.",
        "SECONDS", number_between(0, 600, "s"), providers=["local", "kind"])] = None
    capacity_writes_per_s: Annotated[float | None, Option(
        "--capacity-qps",
        "scale: the most capacity updates a second, over all nodes. The default is 10. A real driver does "
        "not take it.",
        "N", number_between(0.01, 10_000, "/s"), providers=["local", "kind"])] = None
    # fmt: on

    def check(self, is_driver_real: bool) -> None:
        if is_driver_real and (self.capacity_delay_s, self.capacity_writes_per_s) != (None, None):
            raise UsageError(
                "--capacity-delay and --capacity-qps pace the fake provisioner, and the real one has its own "
                "pace. Leave them out, or use --storage scripted."
            )
        if (row := self.own_row()) and (row.nodes > _MOST_NODES or row.pods > _MOST_PODS):
            raise UsageError(
                f"That makes {row.pods} pods on {row.nodes} nodes, and Kubernetes supports at most "
                f"{_MOST_PODS} on {_MOST_NODES}. Give both --scale-nodes and --scale-pods."
            )

    def applied_to(self, rows: Sequence[Row]) -> list[Row]:
        """Apply these options to the rows. A given node count, pod count or volume size leaves one row."""
        if own := self.own_row():
            rows = [own]
        given = {name: value for name, value in dataclasses.asdict(self).items() if value is not None}
        return [dataclasses.replace(row, **given) for row in rows]

    def own_row(self) -> Row | None:
        """Return the size that the user asked for, or None. Missing values are chosen to fill the storage."""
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
                "Leave out one of --scale-nodes, --scale-pods and --scale-volume-size to have it calculated."
            )
        return Row(nodes, pods, volume)
