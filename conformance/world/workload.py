"""Groups of pods: workloads, whose pods the real controllers create, disruption budgets and gangs."""

from typing import ClassVar

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.selectors import matches_labels
from conformance.base.errors import SetupError, failure
from conformance.base.gates import Gates
from conformance.base.text import count_of
from conformance.history.skew import worst_spread
from conformance.providers.abilities import Ability
from conformance.world.context import Context
from conformance.world.handle import Handle, plain_handle_class
from conformance.world.node import NodeOrName
from conformance.world.pod import Pod

_REVISION = "conformance.test/revision"
_COMPOSITE = "CompositePodGroup"


class Workload(Handle):
    """An object whose pods the real controller creates."""

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name)
        self._handed_out: dict[str, Pod] = {}

    def wait_new_pod(self) -> Pod:
        """Wait for a pod that no earlier call has returned, such as a replacement."""
        pod = self._context.wait(
            f"{self._title} to make a new pod",
            lambda: next((each for each in self._live() if objects.uid(each) not in self._handed_out), None),
            self._describe_pods,
            self._details,
        )
        return self._handle(pod)

    def pod_on(self, node: NodeOrName) -> Pod:
        for pod in self._live():
            if objects.bound_node(pod) == str(node):
                return self._handle(pod)
        raise SetupError(f"The {self._title} has no pod on {node}: {self._describe_pods()}.")

    def expect_skew_at_most(self, most: int) -> None:
        """Expect that the pod counts of two zones never differed by more than this."""
        expected = f"the skew of {self._title} never to exceed {most}"
        with self._context.expectation(expected):
            self._context.catch_up(kinds.POD)
            nodes = (self._context.recorder.latest(kinds.NODE, name) for name in self._context.nodes.names)
            labels = {objects.name(node): objects.labels(node) for node in nodes if node}
            zone_of = {name: each[objects.ZONE] for name, each in labels.items() if each.get(objects.ZONE)}
            worst = worst_spread(self._context.recorder.so_far(), self._is_own, zone_of)
            if worst.skew > most:
                counts = ", ".join(f"{count} in {zone}" for zone, count in worst.pods_by_zone.items())
                raise failure(expected, f"at {worst.t} s it had {counts}")

    def _is_own(self, pod: Object) -> bool:
        selector = self.latest["spec"]["selector"]
        return objects.namespace(pod) == self.namespace and matches_labels(selector, objects.labels(pod))

    def _live(self) -> list[Object]:
        own = filter(self._is_own, self._context.recorder.all(kinds.POD))
        return sorted((pod for pod in own if not objects.is_terminating(pod)), key=objects.name)

    def _handle(self, pod: Object) -> Pod:
        if objects.uid(pod) not in self._handed_out:
            self._handed_out[objects.uid(pod)] = Pod.existing(self._context, pod)
        return self._handed_out[objects.uid(pod)]

    def _describe_pods(self) -> str:
        places = [f"{objects.name(pod)} on {objects.bound_node(pod) or 'no node'}" for pod in self._live()]
        return f"it had {', '.join(places) or 'no pod'}"


class Replicated(Workload):
    def wait_ready(self, replicas: int | None = None) -> list[Pod]:
        """Wait until exactly this many pods (by default all) exist, are up to date and are Running."""
        spec = self.latest["spec"]
        count = spec["replicas"] if replicas is None else replicas
        revision = objects.annotations(spec["template"]).get(_REVISION)

        def is_ready() -> bool:
            states = [(objects.phase(pod), objects.annotations(pod).get(_REVISION)) for pod in self._live()]
            return states == [("Running", revision)] * count

        self._context.wait(
            f"{self._title} to have {count} Running pods", is_ready, self._describe_pods, self._details
        )
        return list(map(self._handle, self._live()))

    def scale(self, replicas: int) -> None:
        self._patch(f"scale {self._title} to {replicas}", {"spec": {"replicas": replicas}})

    def roll(self) -> None:
        """Start a rolling update."""
        metadata = {"annotations": {_REVISION: self._context.scope.name("revision")}}
        self._patch(f"roll {self._title}", {"spec": {"template": {"metadata": metadata}}})


class Deployment(Replicated):
    kind = kinds.DEPLOYMENT


class StatefulSet(Replicated):
    kind = kinds.STATEFUL_SET


class ReplicaSet(Replicated):
    kind = kinds.REPLICA_SET


class DaemonSet(Workload):
    kind = kinds.DAEMON_SET


class Job(Workload):
    kind = kinds.JOB

    def wait_complete(self) -> None:
        self._wait("to be Complete", lambda job: objects.condition(job, "Complete"))

    def expect_no_failed_pod(self) -> None:
        self.expect_never("to count a failed pod", lambda job: bool(job.get("status", {}).get("failed")))


class Budget(Handle):
    """A PodDisruptionBudget."""

    kind = kinds.BUDGET

    def wait_allows(self, disruptions: int, *, of: int | None = None) -> None:
        """Wait until the budget allows this many disruptions, with `of` healthy pods if that is given."""

        def holds(budget: Object) -> bool:
            status = budget["status"]
            is_current = status.get("observedGeneration") == budget["metadata"]["generation"]
            allows = is_current and status["disruptionsAllowed"] == disruptions
            return allows and of in (None, status["currentHealthy"])

        self._wait(f"to allow {count_of(disruptions, 'disruption')}", holds)


class Gang:
    """A gang of pods, in whichever form the cluster's release has. Declare its `NEEDS` and `GATES`."""

    NEEDS = (Ability.SERVE_ALL_APIS,)
    GATES: ClassVar[Gates] = {"GenericWorkload": True, "GangScheduling": True}
    EVERY_FIELD: ClassVar[Gates] = {
        **GATES,
        "kube-apiserver:TopologyAwareWorkloadScheduling": True,
        "kube-apiserver:CompositePodGroup": True,
        "kube-apiserver:DRAWorkloadResourceClaims": True,
    }
    """From 1.37, these gates make the API server keep every PodGroup field. Only it gets the last three."""

    def __init__(self, context: Context, size: int | None, spec: Object, name: str, composite: bool) -> None:
        self.name = name
        # 1.35 has only Workloads. Later releases have PodGroups, in various versions.
        choices = [_COMPOSITE] if composite else ["PodGroup", "Workload"]
        served = (context.scope.client.served_kind(each, "scheduling.k8s.io") for each in choices)
        if not (kind := next(filter(None, served), None)):
            gate = _COMPOSITE if composite else "GenericWorkload"
            raise SetupError(f"No API for gangs is served. Declare the gate {gate}, and needs=Gang.NEEDS.")
        self._context, self._kind = context, kind
        self.rule: Object
        """Put this in a pod's `rules` to make the pod a member."""
        if self._kind.name == "Workload":
            own: Object = {"podGroups": [{"name": self.name, "policy": self._policy(size)}]}
            self.rule = {"workloadRef": {"name": self.name, "podGroup": self.name}}
        else:
            own = {"schedulingPolicy": self._policy(size), **spec}
            self.rule = {"schedulingGroup": {"podGroupName": self.name}}
            self.rule |= {key: own[key] for key in ("priorityClassName", "resourceClaims") if key in own}
        with context.action(f"create {self._kind.name} {name}" + (f", a gang of {size}" if size else "")):
            context.client.create(self._kind, {"metadata": {"name": self.name}, "spec": own})

    def __str__(self) -> str:
        return self.name

    @property
    def group(self) -> Handle:
        """The handle of the gang's API object."""
        return plain_handle_class(self._kind)(self._context, self.name)

    def resize(self, size: int) -> None:
        self.group.patch({"spec": {"schedulingPolicy": self._policy(size)}})

    def wait_reported(self, reason: str) -> None:
        """Wait until the scheduler gives this reason, such as Scheduled, in the group's own status."""
        self.group.wait_until(
            f"to be reported {reason}",
            lambda group: any(each["reason"] == reason for each in group["status"].get("conditions", [])),
        )

    def _policy(self, size: int | None) -> Object:
        field = "minGroupCount" if self._kind.name == _COMPOSITE else "minCount"
        return {"basic": {}} if size is None else {"gang": {field: size}}
