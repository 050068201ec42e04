"""Runs one case after another on the user's cluster, and removes the run's objects however the run ends.

If the run is killed, a watchdog process that outlives it runs this module to remove the objects:

    python -m conformance.providers.existing.pool KUBECONFIG CONTEXT RUN TIMEOUT_S
"""

import secrets
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from conformance.api import kinds, kubeconfig, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Kind, Object
from conformance.api.objects import SYSTEM
from conformance.api.watch import Watch
from conformance.base import timeouts
from conformance.base.children import Scratch, Watchdog
from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import CannotRun, SetupError
from conformance.base.logs import error_lines
from conformance.base.polling import poll
from conformance.providers.abilities import Ability, require
from conformance.providers.cluster import Cluster, ClusterFacts, ComponentFacts, Infrastructure, Launch
from conformance.providers.existing.survey import COMPONENT_LABEL, pods_of
from conformance.providers.inspection import Inspection
from conformance.providers.options import ClusterOptions
from conformance.providers.spec import ClusterSpec
from conformance.providers.sweep import Sweep, namespace_prefix

NOT_OURS = "the suite does not run this cluster's control plane"
_CONTROLS_STORAGE = {Ability.SCRIPT_PROVISIONER, Ability.PUBLISH_CAPACITY}


class ExistingCluster(Cluster):
    """The user's cluster. It is its own `Pool`, since there is no other cluster to lend."""

    def __init__(self, options: ClusterOptions, facts: ClusterFacts, real: Infrastructure) -> None:
        assert options.kubeconfig
        self.facts, self._real, timeout_s = facts, real, options.timeouts.start_s
        run, self._scratch = secrets.token_hex(3), Scratch()
        self.client = kubeconfig.connect(options.kubeconfig, options.context, self._scratch.path)
        self._scratch.note(kubeconfig=str(options.kubeconfig), context=options.context, run=run)
        self.client.labels = {objects.RUN: run}
        self._sweep = Sweep(self.client, run, timeout_s)
        arguments = map(str, (options.kubeconfig, options.context, run, timeout_s))
        self._watchdog = Watchdog([sys.executable, "-P", "-B", "-m", __name__, *arguments])
        self._outages: dict[str, list[Callable[[], object]]] = {}
        """The steps that start each stopped component again, in reverse order. They can be repeated."""
        self._watch: Watch | None = None

    def lease(self, spec: ClusterSpec) -> Cluster:
        # A user's scenario that blocks one PVC may also make the provisioner reject it, without declaring so.
        needs_control = _CONTROLS_STORAGE | (set() if spec.declares_all_needs else {Ability.HOLD_ONE_CLAIM})
        own_class = None if spec.needs & needs_control else self._real.storage_class
        self.spec, self.infrastructure = spec, replace(self._real, storage_class=own_class)
        return self

    def release(self, created: Sequence[str]) -> None:
        watch, self._watch = self._watch, None
        # Every step runs even if one fails. The case's objects are deleted last.
        with ExitStack() as steps:
            steps.callback(self._sweep.world)
            if watch:
                watch.stop()
            for component in list(self._outages):
                for step in self._outages.pop(component):
                    steps.callback(step)

    def discard(self) -> None:
        """Delete the run's objects. If that fails or is interrupted, the watchdog process tries again."""
        with self._scratch, closing(self.client):
            self._sweep.everything()
            self._watchdog.dismiss()

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Watch for container restarts. A crash can be seen only in a component that runs as a pod."""
        restarts: dict[str, int] = {}

        def on_change(kind: Kind, change: str, pod: Object) -> None:
            component = objects.labels(pod).get(COMPONENT_LABEL, "")
            statuses = pod["status"].get("containerStatuses")
            if component in self.facts.components and component not in self._outages and statuses:
                count = statuses[0]["restartCount"]
                if count > restarts.setdefault(objects.uid(pod), count):
                    restarts[objects.uid(pod)] = count
                    callback(component, f"was restarted.\nIts log says:\n{self._previous_log(pod)}")

        self._watch = Watch(self.client, kinds.POD, SYSTEM, on_change, lambda *_: None)

    def stop(self, component: str, gracefully: bool = False) -> None:
        """The kubelet stops a static pod, so the component always gets SIGTERM first."""
        require([Ability.RESTART_COMPONENT], self.spec.lacks)
        if component not in (SCHEDULER, CONTROLLER_MANAGER):
            raise CannotRun(
                f"Stops {component}, without which the suite cannot restart anything on this cluster."
            )
        if component not in self._outages:
            self._begin_outage(component, self._outages.setdefault(component, []))

    def _begin_outage(self, component: str, undo: list[Callable[[], object]]) -> None:
        """Stop a static pod with a helper pod on its node, which moves the manifest away while it runs.

        The component starts again when the helper pod is deleted or reaches its activeDeadlineSeconds.
        """
        client, options = self.client, self.spec.options
        image, timeout_s = options.images.shell, options.timeouts.start_s

        def leader() -> str | None:
            lease = client.get(kinds.LEASE.path(SYSTEM, component))
            return lease["spec"].get("holderIdentity") if lease else None

        def serves() -> bool:
            ready = [pod for pod in pods_of(client, component) if objects.holds(pod, "Ready")]
            return len(ready) == len(pods) and (not old_leader or leader() not in (None, "", old_leader))

        def wait(what: str, holds: Callable[[], bool]) -> None:
            if not poll(holds, timeout_s, interval_s=0.3):
                raise SetupError(
                    f"{component} did not {what} in {timeout_s:g} s. Its manifest must be "
                    f"/etc/kubernetes/manifests/{component}.yaml, and its node must be able to run {image}."
                )

        pods, old_leader = pods_of(client, component), leader()
        undo.append(partial(wait, "start again", serves))
        namespace = f"{namespace_prefix(client.labels[objects.RUN])}outage-{secrets.token_hex(2)}"
        labels = {"pod-security.kubernetes.io/enforce": "privileged"}
        client.create(kinds.NAMESPACE, {"metadata": {"name": namespace, "labels": labels}})
        # The controller manager creates this account too, but it may be the component that is stopped.
        with suppress(ApiError):
            client.create(kinds.SERVICE_ACCOUNT, {"metadata": {"name": "default"}}, namespace)
        for node in map(objects.bound_node, pods):
            helper = manifests.template("outage_helper")
            helper["spec"] |= {"nodeName": node, "activeDeadlineSeconds": timeouts.OUTAGE_S}
            helper["spec"]["containers"][0] |= {"image": image, "args": [component]}
            undo.append(
                partial(client.delete, kinds.POD.path_of(client.create(kinds.POD, helper, namespace)))
            )
        wait("stop", lambda: not pods_of(client, component))

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        if launch != Launch():
            raise CannotRun(f"Changes how {component} runs, but {NOT_OURS}.")
        for step in reversed(self._outages[component]):
            step()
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


if __name__ == "__main__":
    file, context, run, timeout = sys.argv[1:]
    with kubeconfig.connected(Path(file), context) as client:
        Sweep(client, run, float(timeout)).everything()
