"""Lends the user's cluster to one world after another, and removes the run's objects on every way out.

Run as a program, it is that removal for a run that was killed:

    python -m conformance.providers.existing.pool KUBECONFIG CONTEXT RUN TIMEOUT_S
"""

import secrets
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from conformance.api import kubeconfig, objects
from conformance.base.children import Scratch, Watchdog
from conformance.providers.existing.cluster import ExistingCluster
from conformance.providers.existing.survey import Survey
from conformance.providers.options import ClusterOptions
from conformance.providers.spec import ClusterSpec
from conformance.providers.sweep import Sweep


class ExistingPool:
    def __init__(self, options: ClusterOptions, survey: Survey) -> None:
        assert options.kubeconfig
        self._survey, timeout_s = survey, options.timeouts.start_s
        run, self._scratch = secrets.token_hex(3), Scratch()
        self._client = kubeconfig.connect(options.kubeconfig, options.context, self._scratch.path)
        self._scratch.note(kubeconfig=str(options.kubeconfig), context=options.context, run=run)
        self._client.labels = {objects.RUN: run}
        self._sweep = Sweep(self._client, run, timeout_s)
        arguments = map(str, (options.kubeconfig, options.context, run, timeout_s))
        self._watchdog = Watchdog([sys.executable, "-P", "-B", "-m", __name__, *arguments])
        self._cluster: ExistingCluster | None = None

    def lease(self, spec: ClusterSpec) -> ExistingCluster:
        self._cluster = ExistingCluster(self._client, self._survey, spec)
        return self._cluster

    def release(self, created: Sequence[str]) -> None:
        cluster, self._cluster = self._cluster, None
        try:
            if cluster:
                cluster.end_lease()
        finally:
            self._sweep.world()

    def discard(self) -> None:
        """If this fails or is interrupted, the watchdog tries again."""
        with self._scratch, closing(self._client):
            self._sweep.everything()
            self._watchdog.dismiss()


def _main(file: str, context: str, run: str, timeout_s: str) -> None:
    with kubeconfig.connected(Path(file), context) as client:
        Sweep(client, run, float(timeout_s)).everything()


if __name__ == "__main__":
    _main(*sys.argv[1:])
