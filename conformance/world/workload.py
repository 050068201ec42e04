"""Workloads, whose pods the real controllers create, and their disruption budgets."""

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.api.selectors import matches_labels
from conformance.base.errors import SetupError, failure
from conformance.base.text import count_of
from conformance.history.skew import worst_spread
from conformance.world import creation
from conformance.world.context import Context
from conformance.world.handle import Handle
from conformance.world.node import NodeOrName
from conformance.world.pod import Pod

_OWNER = "conformance.test/workload"
_REVISION = "conformance.test/revision"


class Workload(Handle):
    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name)
        self._labels = {_OWNER: name}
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
            zone_of = {
                objects.name(node): zone
                for node in nodes
                if node and (zone := objects.labels(node).get(objects.ZONE))
            }
            worst = worst_spread(self._context.recorder.so_far(), self._is_own, zone_of)
            if worst.skew > most:
                counts = ", ".join(f"{count} in {zone}" for zone, count in worst.pods_by_zone.items())
                raise failure(expected, f"at {worst.t} s it had {counts}")

    def _is_own(self, pod: Object) -> bool:
        selector = self.latest["spec"]["selector"]
        return objects.namespace(pod) == self.namespace and matches_labels(selector, objects.labels(pod))

    def _create(self, template: Object, spec: Object) -> None:
        template = manifests.merged(template, {"metadata": {"labels": self._labels}})
        with self._context.action(f"create {self._title}"):
            manifest = {"metadata": {"name": self.name}, "spec": {"template": template, **spec}}
            creation.check_kept(self._context, manifest, self._context.client.create(self.kind, manifest))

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

    def _create(self, template: Object, spec: Object) -> None:
        super()._create(template, {"selector": {"matchLabels": self._labels}, **spec})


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
    kind = kinds.BUDGET

    def wait_allows(self, disruptions: int, *, of: int | None = None) -> None:
        """Wait until the budget allows this many disruptions, with `of` healthy pods if that is given."""

        def holds(budget: Object) -> bool:
            status = budget["status"]
            return bool(
                status.get("observedGeneration") == budget["metadata"]["generation"]
                and status["disruptionsAllowed"] == disruptions
                and of in (None, status["currentHealthy"])
            )

        self._wait(f"to allow {count_of(disruptions, 'disruption')}", holds)
