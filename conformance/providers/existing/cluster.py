"""The user's cluster, as one world sees it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.watch import Watch
from conformance.base.errors import CannotRun, SetupError
from conformance.base.gates import CONTROLLER_MANAGER, SCHEDULER
from conformance.base.images import Images
from conformance.base.logs import telling_lines
from conformance.providers.abilities import REAL_NODES_LACK, Ability, Lacks, because, require
from conformance.providers.cluster import (
    ClusterFacts,
    ClusterSpec,
    ComponentFacts,
    Launch,
    SchedulerWrite,
    Site,
    Workers,
)
from conformance.providers.existing.components import COMPONENT, SYSTEM
from conformance.providers.existing.outages import Outage
from conformance.providers.existing.survey import Survey
from conformance.providers.sweep import namespace_prefix

_NOT_OURS = "the suite does not run this cluster's control plane"


@dataclass(frozen=True)
class ExistingOptions:
    kubeconfig: Path
    context: str
    images: Images
    is_disruptive: bool
    survey: Survey

    @property
    def lacks(self) -> Lacks:
        found = {
            **REAL_NODES_LACK,
            **because("others use these nodes too", Ability.EVEN_NODES),
            **because("anyone's write here can wake a pod", Ability.DETECT_STALL),
            **because("pods here are confined to the nodes that they were created for", Ability.ADD_NODE),
            **because("the suite cannot reach into pods here", Ability.HOLD_TERMINATION, Ability.END_POD),
            **because("a played attachment would be written into a real node's status", Ability.HOLD_DETACH),
            **because(
                _NOT_OURS,
                *(
                    Ability.CHANGE_RELEASE,
                    Ability.CHANGE_MINOR,
                    Ability.SECOND_SCHEDULER,
                    Ability.SERVE_ALL_APIS,
                ),
                *(Ability.CONFIGURE_SCHEDULER, Ability.CONFIGURE_CONTROLLER_MANAGER, Ability.TRACE_SCHEDULER),
            ),
        }
        if not self.is_disruptive:
            allowed = "which only --disruptive allows"
            found |= because(
                f"that changes a real node, {allowed}", Ability.CHANGE_NODE, Ability.RELABEL_NODE
            )
            found |= because(f"that stops a component, {allowed}", Ability.RESTART_COMPONENT)
            found |= because(f"that could crash a component, {allowed}", Ability.OWN_CLUSTER)
        elif not self.survey.is_static:
            found |= because("this control plane does not run as static pods", Ability.RESTART_COMPONENT)
        return found


class ExistingCluster:
    def __init__(self, client: Client, options: ExistingOptions, spec: ClusterSpec, timeout_s: float) -> None:
        self.client = client
        self._options = options
        self._timeout_s = timeout_s
        survey = options.survey
        self.site = Site(
            options.lacks,
            Workers(survey.nodes, options.images.pause),
            is_shared=True,
            storage_class=None if spec.controls_provisioner else survey.storage_class,
        )
        self.facts = ClusterFacts(
            f"existing-{survey.version}", "existing", "scripted", survey.components, ["provisioner"], 0
        )
        self._outages: dict[str, Outage] = {}
        self._restarts: dict[str, int] = {}
        self._watch: Watch | None = None

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Only a component that runs as a pod can be seen to crash."""

        def on_change(kind: Kind, change: str, pod: Object) -> None:
            component, statuses = (
                objects.labels(pod).get(COMPONENT, ""),
                pod["status"].get("containerStatuses"),
            )
            if component in self.facts.components and component not in self._outages and statuses:
                count = statuses[0]["restartCount"]
                if count > self._restarts.setdefault(objects.uid(pod), count):
                    self._restarts[objects.uid(pod)] = count
                    callback(component, f"was restarted.\nIts log says:\n{self._last_words(pod)}")

        self._watch = Watch(self.client, kinds.POD, SYSTEM, on_change, lambda *_: None)

    def end_lease(self) -> None:
        if self._watch:
            self._watch.stop()
        while self._outages:
            self._outages.popitem()[1].end()

    def stop(self, component: str) -> None:
        require([Ability.RESTART_COMPONENT], self.site.lacks)
        if component not in (SCHEDULER, CONTROLLER_MANAGER):
            raise CannotRun(f"Stops {component}, without which the suite could not start it again here.")
        if component not in self._outages:
            namespace = f"{namespace_prefix(self.client.labels[objects.RUN])}outage-{secrets.token_hex(2)}"
            self._outages[component] = Outage(
                self.client, component, namespace, self._options.images.shell, self._timeout_s
            )
            self._outages[component].begin()

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        if launch != Launch():
            raise CannotRun(f"Changes how {component} runs, but {_NOT_OURS}.")
        self._outages[component].end()
        del self._outages[component]
        return self.facts.components[component]

    def is_running(self, component: str) -> bool:
        return component not in self._outages

    def logs(self) -> dict[str, str]:
        """Those of a shared control plane speak of other people's objects."""
        return {}

    def export_logs(self) -> dict[str, str]:
        return {}

    def scheduler_attempts(self, instance: str) -> list[str]:
        raise CannotRun(f"Reads the scheduler's log, but {_NOT_OURS}.")

    def scheduler_bound_pods(self, instance: str) -> list[str]:
        raise CannotRun(f"Reads the scheduler's log, but {_NOT_OURS}.")

    def scheduler_writes(self) -> list[SchedulerWrite]:
        raise CannotRun(f"Reads the audit log, but {_NOT_OURS}.")

    def scheduler_queue_length(self) -> int:
        raise CannotRun("Waits for the scheduler's queue to empty, but others use it too.")

    def longest_backoff_s(self) -> float:
        raise CannotRun(f"Reads the scheduler's configuration, but {_NOT_OURS}.")

    def _last_words(self, pod: Object) -> str:
        try:
            log = self.client.read(
                "GET", f"{kinds.POD.path_of(pod)}/log", None, {"previous": "true", "tailLines": "200"}
            )
        except SetupError as error:
            return f"    (it cannot be read: {error})"
        return telling_lines(log.decode(errors="replace"))
