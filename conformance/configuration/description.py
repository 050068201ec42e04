"""Describes a cluster's configuration for a report."""

from collections.abc import Sequence

from conformance.configuration.model import Configuration
from conformance.configuration.restrictions import Restriction


def described(configuration: Configuration, restrictions: Sequence[Restriction]) -> dict[str, object]:
    return {
        "base": "stock" if configuration.is_stock else "tuned",
        "taken": configuration.taken,
        "replaced": list(configuration.settings.replaced),
        "scheduler_name": configuration.scheduler_name,
        "turned_off": [f"{each.part}, since {each.why}" for each in restrictions if each.is_off],
        "left_out": list(configuration.settings.left_out),
    }
