"""What the API server asks of its etcd."""

from conformance.base.versions import Version


def reports_progress(etcd: Version) -> bool:
    """Without that, the API server turns off streamed lists and consistent reads from its cache."""
    return etcd.at_least(Version(3, 5, 13) if etcd.at_least(Version(3, 5)) else Version(3, 4, 31))
