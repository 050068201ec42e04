"""Reading the options that size the scale profile."""

import re
from collections.abc import Mapping
from contextlib import suppress

from conformance.api import objects
from conformance.base.errors import UsageError
from conformance.plugin.options import EPHEMERAL
from conformance.world.rows import POOL_BYTES, RowOptions

# Kubernetes supports no more.
_MOST_NODES, _MOST_PODS = 5000, 150_000
_SMALLEST_VOLUME = 2**20


def row_options(given: Mapping[str, list[str]], is_driver_real: bool) -> RowOptions:
    if is_driver_real and (given["capacity_delay"] or given["capacity_qps"]):
        raise UsageError(
            "--capacity-delay and --capacity-qps pace the played provisioner, and the real one has its own "
            "pace. Leave them out, or use --storage scripted."
        )
    options = RowOptions(
        nodes=_count("--scale-nodes", _MOST_NODES, *given["scale_nodes"]),
        pods=_count("--scale-pods", _MOST_PODS, *given["scale_pods"]),
        volume=_size(*given["scale_volume_size"]),
        ephemeral=EPHEMERAL in given["scale_claims"] if given["scale_claims"] else None,
        capacity_delay_s=_number("--capacity-delay", 0, 600, "s", *given["capacity_delay"]),
        capacity_writes_per_s=_number("--capacity-qps", 0.01, 10_000, "/s", *given["capacity_qps"]),
    )
    if (row := options.own_row()) and (row.nodes > _MOST_NODES or row.pods > _MOST_PODS):
        raise UsageError(
            f"That makes {row.pods} pods on {row.nodes} nodes, and Kubernetes supports at most {_MOST_PODS} "
            f"on {_MOST_NODES}. Give both --scale-nodes and --scale-pods."
        )
    return options


def _count(flag: str, most: int, text: str | None = None) -> int | None:
    if text is None:
        return None
    is_whole = re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}([,_][0-9]{3}){1,2}", text.strip())
    if is_whole and 0 < (count := int(re.sub("[,_]", "", is_whole[0]))) <= most:
        return count
    raise UsageError(f"{flag} {text} is not a whole number from 1 to {most}. Write one like 100.")


def _number(flag: str, least: float, most: float, unit: str, text: str | None = None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        if least <= (number := float(text.strip().removesuffix(unit))) <= most:
            return number
    raise UsageError(f"{flag} {text} is not a number from {least} to {most}. Write one like 2 or 0.5.")


def _size(text: str | None = None) -> str | None:
    if text is None:
        return None
    written = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?(?:([KMGT]i?)B?)?", text.strip())
    size = written and written[1] + (written[2] or "").replace("K", "K" if "i" in text else "k")
    if not size or not _SMALLEST_VOLUME <= objects.quantity(size) <= POOL_BYTES:
        raise UsageError(f"--scale-volume-size {text} is not a size from 1Mi to 100Gi. Write one like 5Gi.")
    return size
