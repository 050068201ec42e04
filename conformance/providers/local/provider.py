"""Local clusters, which start so quickly that other gates simply get another one."""

from conformance.binaries.csi import CsiPrograms
from conformance.binaries.programs import Programs
from conformance.providers.cluster import ClusterSpec
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.provider import Key, OwnClusters


class LocalProvider(OwnClusters):
    name = "local"

    def __init__(self, owner: str, start_timeout_s: float, csi: CsiPrograms | None = None) -> None:
        super().__init__(owner, start_timeout_s)
        self._csi = csi

    def _create(self, programs: Programs, spec: ClusterSpec) -> LocalCluster:
        return LocalCluster(programs, spec, self._start_timeout_s, self._csi)

    def _fixed(self, cluster_key: Key, plane_key: Key) -> Key:
        return cluster_key + plane_key
