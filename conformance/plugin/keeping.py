"""Leaves a failed case's cluster running, for --keep-on-failure."""

import shlex
import shutil
from contextlib import suppress

from conformance.base.errors import SetupError, UsageError
from conformance.providers.cluster import Pool
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import Tools
from conformance.world.session import WorldSession


def keep(session: WorldSession, pool: Pool) -> str:
    """Return a command that shows the case's objects."""
    assert isinstance(pool, ClusterPool)
    session.close()
    kubeconfig = pool.keep()
    look = ["--namespace", session.namespace, "get", "pods,pvc,pv,nodes", "-o", "wide"]
    return shlex.join([_kubectl(session.cluster.spec.tools), "--kubeconfig", str(kubeconfig), *look])


def _kubectl(tools: Tools) -> str:
    if not shutil.which("kubectl") and tools.kubectl:
        with suppress(SetupError, UsageError):
            return str(tools.kubectl()[0])
    return "kubectl"
