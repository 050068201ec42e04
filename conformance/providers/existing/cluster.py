"""The user's cluster, as one world sees it."""

import secrets
from collections.abc import Callable, Sequence

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.watch import Watch
from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import CannotRun, SetupError
from conformance.base.logs import error_lines
from conformance.history.invariants import Violation
from conformance.providers.abilities import Ability, require
from conformance.providers.cluster import (
    ClusterFacts,
    ComponentFacts,
    Infrastructure,
    Inspection,
    Launch,
    Workers,
)
from conformance.providers.existing.components import COMPONENT, SYSTEM
from conformance.providers.existing.outages import Outage
from conformance.providers.existing.survey import Survey
from conformance.providers.spec import ClusterSpec
from conformance.providers.sweep import namespace_prefix

NOT_OURS = "the suite does not run this cluster's control plane"
_CONTROLS_STORAGE = {Ability.SCRIPT_PROVISIONER, Ability.PUBLISH_CAPACITY}


class ExistingCluster:
    def __init__(self, client: Client, survey: Survey, spec: ClusterSpec) -> None:
        self.client, self.spec = client, spec
        # A user's scenario that holds one claim may go on to reject it, without having said so.
        steering = _CONTROLS_STORAGE | (set() if spec.declares_all_needs else {Ability.HOLD_ONE_CLAIM})
        self.infrastructure = Infrastructure(
            Workers(survey.nodes, spec.options.images.pause),
            storage_class=None if spec.needs & steering else survey.storage_class,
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
        require([Ability.RESTART_COMPONENT], self.spec.lacks)
        if component not in (SCHEDULER, CONTROLLER_MANAGER):
            raise CannotRun(f"Stops {component}, without which the suite could not start it again here.")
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

    def idle_controllers(self, kind: Kind) -> Sequence[str]:
        return ()

    def logs(self) -> dict[str, str]:
        """Those of a shared control plane speak of other people's objects."""
        return {}

    def export_logs(self) -> dict[str, str]:
        return {}

    def detected(self) -> list[Violation]:
        return []

    def check_scheduler(self, created: Sequence[str], timeout_s: float) -> list[Violation]:
        return []

    def inspect(self) -> Inspection:
        raise CannotRun(f"Reads a component's log, metrics or configuration, but {NOT_OURS}.")

    def _last_words(self, pod: Object) -> str:
        try:
            log = self.client.read(
                "GET", f"{kinds.POD.path_of(pod)}/log", None, {"previous": "true", "tailLines": "200"}
            )
        except SetupError as error:
            return f"    (it cannot be read: {error})"
        return error_lines(log.decode(errors="replace"))
