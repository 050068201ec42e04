"""Lends the user's cluster to one world after another, and removes the run's objects on every way out.

The watchdog runs this module as a program, to remove the objects of a run that was killed:

    python -m conformance.providers.existing.pool KUBECONFIG CONTEXT RUN TIMEOUT_S
"""

import secrets
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from conformance.api import kinds, kubeconfig, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.watch import Watch
from conformance.base.children import Scratch, Watchdog
from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import CannotRun, SetupError
from conformance.base.logs import error_lines
from conformance.providers.abilities import Ability, require
from conformance.providers.cluster import (
    Cluster,
    ClusterFacts,
    ComponentFacts,
    Infrastructure,
    Launch,
    Workers,
)
from conformance.providers.existing.components import COMPONENT_LABEL, SYSTEM, Outage
from conformance.providers.existing.survey import Survey
from conformance.providers.inspection import Inspection
from conformance.providers.options import ClusterOptions
from conformance.providers.spec import ClusterSpec
from conformance.providers.sweep import Sweep, namespace_prefix

NOT_OURS = "the suite does not run this cluster's control plane"
_CONTROLS_STORAGE = {Ability.SCRIPT_PROVISIONER, Ability.PUBLISH_CAPACITY}


class ExistingCluster(Cluster):
    def __init__(self, client: Client, survey: Survey, spec: ClusterSpec) -> None:
        self.client, self.spec = client, spec
        # A user's scenario that holds one claim may go on to reject it, without having said so.
        needs_control = _CONTROLS_STORAGE | (set() if spec.declares_all_needs else {Ability.HOLD_ONE_CLAIM})
        self.infrastructure = Infrastructure(
            Workers(survey.nodes, spec.options.images.pause),
            storage_class=None if spec.needs & needs_control else survey.storage_class,
        )
        self.facts = ClusterFacts(
            f"existing-{survey.version}", "existing", "scripted", survey.components, ["provisioner"], 0
        )
        self._outages: dict[str, Outage] = {}
        self._restarts: dict[str, int] = {}
        self._watch: Watch | None = None

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Watch for container restarts. A crash can be seen only in a component that runs as a pod."""

        def on_change(kind: Kind, change: str, pod: Object) -> None:
            component = objects.labels(pod).get(COMPONENT_LABEL, "")
            statuses = pod["status"].get("containerStatuses")
            if component in self.facts.components and component not in self._outages and statuses:
                count = statuses[0]["restartCount"]
                if count > self._restarts.setdefault(objects.uid(pod), count):
                    self._restarts[objects.uid(pod)] = count
                    callback(component, f"was restarted.\nIts log says:\n{self._previous_log(pod)}")

        self._watch = Watch(self.client, kinds.POD, SYSTEM, on_change, lambda *_: None)

    def end_lease(self) -> None:
        if self._watch:
            self._watch.stop()
        while self._outages:
            self._outages.popitem()[1].end()

    def stop(self, component: str) -> None:
        require([Ability.RESTART_COMPONENT], self.spec.lacks)
        if component not in (SCHEDULER, CONTROLLER_MANAGER):
            raise CannotRun(f"Stops {component}, and the suite needs that to start a component again here.")
        if component not in self._outages:
            namespace = f"{namespace_prefix(self.client.labels[objects.RUN])}outage-{secrets.token_hex(2)}"
            image, timeout_s = self.spec.options.images.shell, self.spec.options.timeouts.start_s
            self._outages[component] = Outage(self.client, component, namespace, image, timeout_s)
            self._outages[component].begin()

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        if launch != Launch():
            raise CannotRun(f"Changes how {component} runs, but {NOT_OURS}.")
        self._outages[component].end()
        del self._outages[component]
        return self.facts.components[component]

    def is_running(self, component: str) -> bool:
        return component not in self._outages

    def inspect(self) -> Inspection:
        raise CannotRun(f"Reads a component's log, metrics or configuration, but {NOT_OURS}.")

    def _previous_log(self, pod: Object) -> str:
        try:
            query = {"previous": "true", "tailLines": "200"}
            log = self.client.read("GET", f"{kinds.POD.path_of(pod)}/log", None, query)
        except SetupError as error:
            return f"    (it cannot be read: {error})"
        return error_lines(log.decode(errors="replace"))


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
        """Delete the run's objects. If this fails or is interrupted, the watchdog tries again."""
        with self._scratch, closing(self._client):
            self._sweep.everything()
            self._watchdog.dismiss()


def _main(file: str, context: str, run: str, timeout_s: str) -> None:
    with kubeconfig.connected(Path(file), context) as client:
        Sweep(client, run, float(timeout_s)).everything()


if __name__ == "__main__":
    _main(*sys.argv[1:])
