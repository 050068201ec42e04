"""Reads the scheduler's gauges of waiting pods."""

from conformance.api.metrics import Samples

PENDING, UNSCHEDULABLE = "scheduler_pending_pods", "scheduler_unschedulable_pods"


def waiting_pods(page: str) -> dict[str, float]:
    """Return the series that are not zero, by names such as scheduler_pending_pods{queue="gated"}."""
    return {
        f'{gauge}{{{label}="{value}"}}': count
        for gauge, label in ((PENDING, "queue"), (UNSCHEDULABLE, "plugin"))
        for value, count in Samples.read(page, gauge).by_label(label).items()
        if count
    }
