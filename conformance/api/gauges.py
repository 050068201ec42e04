"""Reads the scheduler's gauges of waiting pods."""

from conformance.api.metrics import Samples
from conformance.base.versions import Version

PENDING, UNSCHEDULABLE = "scheduler_pending_pods", "scheduler_unschedulable_pods"
# Earlier releases go on counting deleted pods in scheduler_unschedulable_pods, as known-defects.yaml lists.
FORGETS_DELETED_PODS = Version(1, 37)


def wrong_when_empty(page: str, release: Version) -> dict[str, float]:
    """Return the series that are wrong for a cluster with no pods, apart from that listed defect."""
    is_listed = not release.at_least(FORGETS_DELETED_PODS)
    return {
        series: count
        for series, count in waiting_pods(page).items()
        if count < 0 or not (is_listed and series.startswith(UNSCHEDULABLE))
    }


def waiting_pods(page: str) -> dict[str, float]:
    """Return the series that are not zero, by names such as scheduler_pending_pods{queue="gated"}."""
    return {
        f'{gauge}{{{label}="{value}"}}': count
        for gauge, label in ((PENDING, "queue"), (UNSCHEDULABLE, "plugin"))
        for value, count in Samples.read(page, gauge).by_label(label).items()
        if count
    }
