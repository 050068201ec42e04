"""Knows which etcd releases support what the API server needs."""

from conformance.base.versions import Version


def reports_progress(etcd: Version) -> bool:
    """Return whether etcd reports watch progress, which streamed lists and consistent cache reads need."""
    return etcd.at_least(Version(3, 5, 13) if etcd.at_least(Version(3, 5)) else Version(3, 4, 31))
