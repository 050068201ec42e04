"""The fake kubelet's loops. They start pods whose volumes are ready, end deleted pods, and renew Leases.

A graceful deletion or an unmount ends at once, unless the scenario holds it. A deleted pod first becomes
Succeeded, or Failed if it never ran, which frees its room on the node. Only then is it removed.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

from conformance.api import kinds, manifests, objects
from conformance.api.client import ignoring
from conformance.api.kinds import Object
from conformance.backends.loop import Fake
from conformance.backends.scope import Scope

_READINESS = ("ContainersReady", "Ready")
# These controllers give a pod's replacement another name.
_RENAMING = (kinds.REPLICA_SET.name, kinds.DAEMON_SET.name)
# These are a kubelet's defaults for its Lease.
_DURATION_S, _RENEWALS = 40, 4


class FakePods(Fake):
    """Runs the pods of fake nodes. A volume is identified by the name that a node's status has for it."""

    def __init__(self, scope: Scope, is_up: Callable[[str | None], bool]) -> None:
        super().__init__(scope, "nodes")
        self._is_up = is_up
        self.is_termination_held: dict[str, bool] = {}
        self.start_times: dict[str, str] = {}
        self.is_unmount_held: dict[tuple[str, str], bool] = {}
        self._in_use: dict[str, set[str]] = defaultdict(set)
        self.attaching_drivers: set[str] = set()
        self.never_started: set[str] = set()
        """The uids of the pods that stay Pending on their nodes."""
        self.waits_for_disk: Callable[[Object], bool] = lambda pod: False
        """Whether the pod cannot start yet because of a volume that is not a CSI volume."""
        self.on_node: dict[str, dict[str, Object]] = defaultdict(dict)
        """The pods of each node, by the recorder's key."""
        self._waiting_for_budgets: set[str] = set()
        self.unsettled: dict[str, Object] = {}
        """The bound pods that have yet to start or to end."""

    def start(self) -> None:
        for node in self._recorder.all(kinds.NODE):
            self._in_use[objects.name(node)] = objects.volumes_in_use(node)
        self._recorder.subscribe(kinds.POD, self._on_pod, with_present=True)
        self._recorder.subscribe(kinds.CLAIM, self._on_claim)
        self._recorder.subscribe(kinds.NODE, self._on_node)
        self._recorder.subscribe(kinds.BUDGET, self._on_budget)

    def _on_claim(self, claim: Object) -> None:
        for pod in list(self.unsettled.values()):
            if objects.name(claim) in objects.claim_names(pod):
                self._on_pod(pod)

    def _on_node(self, node: Object) -> None:
        for key, pod in list(self.on_node[objects.name(node)].items()):
            if key in self.unsettled:
                self._on_pod(pod)

    def _on_budget(self, budget: Object) -> None:
        while self._waiting_for_budgets:
            self.queue(self.sync, self._waiting_for_budgets.pop())

    def _on_pod(self, pod: Object) -> None:
        if not (node := objects.bound_node(pod)):
            return
        key = self._recorder.key(pod)
        self.unsettled.pop(key, None)
        if self._recorder.latest(kinds.POD, key):
            self.on_node[node][key] = pod
            if objects.is_terminating(pod) or self._is_to_start(pod):
                self.unsettled[key] = pod
                self.queue(self.sync, key)
        else:
            self.on_node[node].pop(key, None)
        if self.attaching_drivers and objects.claim_names(pod):
            self.queue(self.report_mounts, node)

    def _is_to_start(self, pod: Object) -> bool:
        return objects.phase(pod) == "Pending" and objects.uid(pod) not in self.never_started

    def report_mounts(self, node: str) -> None:
        if not self._is_up(node):
            return
        in_use = {volume for volume in self._in_use[node] if self.is_unmount_held.get((node, volume))}
        for pod in list(self.on_node[node].values()):
            if not objects.has_ended(pod):
                in_use |= self._volumes_to_attach(pod)
        if in_use != self._in_use[node]:
            status = {"status": {"volumesInUse": sorted(in_use)}}
            self._client.patch(f"{kinds.NODE.path(name=node)}/status", status)
            self._in_use[node] = in_use

    def sync(self, name: str) -> None:
        pod = self._recorder.latest(kinds.POD, name)
        if not pod or not self._is_up(objects.bound_node(pod)):
            return
        # After a conflict, the watch shows the changed pod and queues it again.
        with ignoring(HTTPStatus.CONFLICT):
            if objects.is_terminating(pod):
                self._terminate(pod)
            elif self._is_to_start(pod) and self._can_mount(pod):
                self._start(pod)

    def _claims(self, pod: Object) -> list[Object | None]:
        keys = (self._recorder.key(pod, name) for name in objects.claim_names(pod))
        return [self._recorder.latest(kinds.CLAIM, key) for key in keys]

    def _volumes_to_attach(self, pod: Object) -> set[str]:
        found = set()
        for claim in self._claims(pod):
            volume = claim and self._recorder.latest(kinds.VOLUME, objects.bound_volume(claim) or "")
            if volume and volume["spec"].get("csi", {}).get("driver") in self.attaching_drivers:
                found.add(objects.name_on_node(volume))
        return found

    def _can_mount(self, pod: Object) -> bool:
        """Return whether every claim is bound, and each volume to attach is attached and in use."""
        if not all(claim and objects.bound_volume(claim) for claim in self._claims(pod)):
            return False
        if self.waits_for_disk(pod):
            return False
        node = self._recorder.latest(kinds.NODE, pod["spec"]["nodeName"]) or {}
        return self._volumes_to_attach(pod) <= objects.volumes_attached(node) & objects.volumes_in_use(node)

    def _start(self, pod: Object) -> None:
        now, met = manifests.timestamp(), dict.fromkeys(("Initialized", *_READINESS), "True")
        running = {"running": {"startedAt": now}}
        started = pod["status"].get("startTime") or self.start_times.get(self._recorder.key(pod), now)
        self._report(pod, "Running", met, running, startTime=started)

    def _end(self, pod: Object) -> None:
        """Report that the containers exited with 0 on SIGTERM, or were killed if they never ran."""
        has_run = objects.phase(pod) == "Running"
        ended = {"terminated": {"exitCode": 0 if has_run else 137, "finishedAt": manifests.timestamp()}}
        self._report(pod, "Succeeded" if has_run else "Failed", dict.fromkeys(_READINESS, "False"), ended)

    def _report(self, pod: Object, phase: str, states: dict[str, str], state: Object, **more: str) -> None:
        """Write the pod's phase, the conditions in `states`, and `state` as each container's state."""
        now = manifests.timestamp()
        conditions = [each for each in pod["status"].get("conditions", []) if each["type"] not in states]
        conditions += [{"type": each, "status": states[each], "lastTransitionTime": now} for each in states]
        is_running = phase == "Running"
        common = {"restartCount": 0, "ready": is_running, "started": is_running, "state": state}
        containers = [
            {"name": each["name"], "image": each["image"], "imageID": each["image"], **common}
            for each in pod["spec"]["containers"]
        ]
        status: Object = {"phase": phase, "conditions": conditions, "containerStatuses": containers, **more}
        # A kubelet's status update replaces the whole status, and has no nominatedNodeName.
        status["nominatedNodeName"] = None
        unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        self._client.patch(f"{kinds.POD.path_of(pod)}/status", {"metadata": unchanged, "status": status})

    def _terminate(self, pod: Object) -> None:
        name, keeps_name = objects.name(pod), objects.controller(pod) not in _RENAMING
        has_budgets = keeps_name and kinds.BUDGET in self._recorder.recorded_kinds
        if has_budgets:
            # This comes before the budgets are read, so that no later change of one is missed.
            self._waiting_for_budgets.add(self._recorder.key(pod))
        # A PodDisruptionBudget lists evicted pods by name. A replacement of the same name that came within
        # milliseconds would count as evicted for two minutes. So a pod stays until it is off that list.
        budgets = self._client.items(kinds.BUDGET, objects.namespace(pod)) if has_budgets else []
        is_held = self.is_termination_held.get(self._recorder.key(pod)) or any(
            name in each["status"].get("disruptedPods", {}) for each in budgets
        )
        if is_held or not pod["metadata"].get("deletionGracePeriodSeconds"):
            return
        # A kubelet deletes a pod only once it has seen its terminal phase, at which the scheduler drops it.
        # Under load that write is left out.
        if objects.has_ended(pod) or self._scope.cluster.spec.is_under_load:
            self._recorder.action("nodes", f"finish terminating pod {name}")
            same_pod = {"uid": objects.uid(pod)}
            self._client.delete(kinds.POD.path_of(pod), gracePeriodSeconds=0, preconditions=same_pod)
        else:
            self._end(pod)


class Heartbeats(Fake):
    def __init__(self, scope: Scope, is_up: Callable[[str], bool]) -> None:
        super().__init__(scope, "heartbeats")
        self._is_up = is_up
        self._interval_s = min(scope.configuration.node_grace_s, _DURATION_S) / _RENEWALS

    def renew(self, node: str) -> None:
        """Renew the node's Lease now, and periodically for as long as the node is up."""
        if not self._is_up(node):
            return
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": node, "leaseDurationSeconds": _DURATION_S, "renewTime": now}
        if not self._client.patch(kinds.LEASE.path(objects.NODE_LEASES, node), {"spec": spec}):
            self._client.create(kinds.LEASE, {"metadata": {"name": node}, "spec": spec}, objects.NODE_LEASES)
        self.queue(self.renew, node, self._interval_s)
