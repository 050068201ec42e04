"""Clusters of containers."""

from conformance.binaries.programs import Programs
from conformance.providers.cluster import ClusterSpec
from conformance.providers.kind.cluster import KindCluster, KindOptions
from conformance.providers.provider import Key, OwnClusters


class KindProvider(OwnClusters):
    name = "kind"

    def __init__(self, owner: str, start_timeout_s: float, options: KindOptions) -> None:
        super().__init__(owner, start_timeout_s)
        self._options = options

    def _create(self, programs: Programs, spec: ClusterSpec) -> KindCluster:
        return KindCluster(programs, spec, self._start_timeout_s, self._options)

    def _fixed(self, cluster_key: Key, plane_key: Key) -> Key:
        return cluster_key
