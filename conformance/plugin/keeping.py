"""--keep-on-failure: leaving a cluster as a failed case left it."""

import shlex
import shutil
from contextlib import suppress

from conformance.base.errors import SetupError, UsageError
from conformance.plugin.targets import Target
from conformance.providers.cluster import Provider
from conformance.providers.provider import OwnClusters
from conformance.world.session import WorldSession


def keep(session: WorldSession, provider: Provider, target: Target) -> str:
    """Return a command that shows the case's objects."""
    assert isinstance(provider, OwnClusters)
    session.close()
    kubeconfig = provider.keep()
    look = ["--namespace", session.namespace, "get", "pods,pvc,pv,nodes", "-o", "wide"]
    return shlex.join([_kubectl(target), "--kubeconfig", str(kubeconfig), *look])


def _kubectl(target: Target) -> str:
    if not shutil.which("kubectl") and target.guests.kubectl:
        with suppress(SetupError, UsageError):
            return str(target.guests.kubectl()[0])
    return "kubectl"
