"""A control plane that shows no pods of its own, like a managed one."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.base.components import SCHEDULER
from conformance.providers.cluster import Launch
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import ClusterSpec
from tests.support import neighbours

CONTROLLERS = "--controllers=*,-node-lifecycle-controller"


@dataclass
class Theirs:
    client: Client
    kubeconfig: Path
    schedulers_kubeconfig: Path

    @property
    def options(self):
        return ["--provider=existing", f"--kubeconfig={self.kubeconfig}", "--context=local"]


@pytest.fixture(scope="module")
def theirs(programs):
    pool = ClusterPool(LocalCluster, "theirs")
    try:
        cluster = pool.lease(ClusterSpec(programs=programs, controller_manager=[CONTROLLERS]))
        for name in "abc":
            labels = {
                objects.HOSTNAME: name,
                objects.ZONE: name,
                objects.OS: "linux",
                "spare": str(name != "a"),
            }
            ready = [{"type": "Ready", "status": "True"}]
            status = {"allocatable": {"cpu": "2", "memory": "4Gi", "pods": "110"}, "conditions": ready}
            cluster.client.create(
                kinds.NODE, {"metadata": {"name": name, "labels": labels}, "status": status}
            )
        cluster.start(SCHEDULER, Launch())
        neighbours.settle_in(cluster.client)
        wiring = cluster._wiring
        users = (wiring.credentials.admin, wiring.credentials.users[SCHEDULER])
        yield Theirs(cluster.client, *map(wiring.kubeconfig, users))
    finally:
        pool.discard()
