"""The methods of `World` that create pods, workloads, gangs, PriorityClasses and PodDisruptionBudgets."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any, NamedTuple, TypeVar, overload

from conformance.api import kinds, manifests
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import container
from conformance.base.errors import SetupError
from conformance.world import creation
from conformance.world.claim import Attachment, Claim, Volume
from conformance.world.cluster_builder import ClusterBuilder
from conformance.world.device import DeviceClaim
from conformance.world.handle import Handle, Namespace, key_in, plain_handle_class
from conformance.world.node import CsiNode, Node, NodeOrName
from conformance.world.pod import Pod
from conformance.world.storage import AttachableStorage, Capacity, ScriptedStorage, Storage
from conformance.world.workload import Budget, DaemonSet, Deployment, Gang, Job, ReplicaSet, StatefulSet

H = TypeVar("H", bound=Handle)

_HANDLE_CLASSES: tuple[type[Handle], ...] = (
    *(Budget, Capacity, Claim, CsiNode, DaemonSet, Deployment, DeviceClaim),
    *(Job, Namespace, Node, Pod, ReplicaSet, StatefulSet, Volume),
)


class HeldPod(NamedTuple):
    pod: Pod
    claim: Claim
    node: Node


class AttachedPod(NamedTuple):
    pod: Pod
    claim: Claim
    attachment: Attachment


class WorldBuilder(ClusterBuilder):
    def gang(
        self,
        size: int | None,
        *,
        name: str | None = None,
        priority: int = 0,
        preempts: bool = True,
        within: str | None = None,
        composite: bool = False,
        parent: Gang | str | None = None,
        spec: Object | None = None,
    ) -> Gang:
        """Create a group of pods that are bound only once `size` of them have a node. Needs 1.35.

        With no `size`, the members are placed one by one. They share the group's priority and claims.
        `within` is a node label that they must agree on. A `composite` contains the groups whose `parent` it
        is. Every argument other than `size` and `name` needs 1.36.
        """
        name, own = name or self.name("gang"), dict(spec or {})
        if priority:
            own["priorityClassName"] = self.priority_class(priority, preempts=preempts)
        if not preempts:
            own["preemptionPolicy"] = "Never"
        if within:
            own["schedulingConstraints"] = {"topology": [{"key": within}]}
        if parent:
            own["parentCompositePodGroupName"] = str(parent)
        if parent or composite:
            own["workloadRef"] = {"workloadName": "workload", "templateName": name}
        return Gang(self._context, size, own, name, composite)

    def priority_class(self, value: int, *, preempts: bool = True) -> str:
        """Return the name of a PriorityClass with this value, which is created on first use."""
        if (value, preempts) not in self._classes:
            name = self._scope.unique_name("priority")
            self.client.create(kinds.PRIORITY_CLASS, manifests.priority_class(name, value, preempts))
            self._scope.wait_pods_admitted(name)
            self._classes[value, preempts] = name
        return self._classes[value, preempts]

    def runtime_class(self, cpu: str) -> str:
        """Return the name of a RuntimeClass with this overhead, which is created on first use."""
        if cpu not in self._classes:
            name, overhead = self._scope.unique_name("runtime"), {"podFixed": {"cpu": cpu}}
            manifest = {"metadata": {"name": name}, "handler": "sandbox", "overhead": overhead}
            self.client.create(kinds.RUNTIME_CLASS, manifest)
            self._classes[cpu] = name
        return self._classes[cpu]

    def pod(
        self,
        name: str | None = None,
        *,
        claims: Sequence[Claim] = (),
        device_claims: Sequence[DeviceClaim] = (),
        labels: Mapping[str, str] | None = None,
        rules: Sequence[Object] = (),
        host_port: int | None = None,
        share: float = 0,
        on: NodeOrName | None = None,
        priority: int = 0,
        preempts: bool = True,
        gated: bool = False,
        metadata: Mapping[str, object] | None = None,
        spec: Mapping[str, object] | None = None,
        requests: Mapping[str, str] | None = None,
        init: Sequence[Object] = (),
        containers: Sequence[Object] = (),
        namespace: Namespace | None = None,
    ) -> Pod:
        """Create a pod that requests the fraction `share` of a node's CPU. `on` pins it to that node.

        A `gated` pod waits for `ungate`. `rules`, `metadata` and `spec` are merged into the manifest.
        `requests` go to the main container. Make `init` and `containers` with `container` and `sidecar`.

        `share` counts from the node's free CPU, so that a scenario does not depend on the size of the nodes.
        For exact `requests`, declare `Ability.SIZE_NODE`. Make `rules` with `spread`, `affinity`,
        `anti_affinity` and `prefers`.

        Before 1.35, the scheduler handles bound and pending pods separately, so one can overtake the other.
        There `on` also waits until the scheduler's log shows the pod, or, on an existing cluster, until
        nothing has been written for a second. A later change to a bound pod has no such barrier.
        """
        cpu = {"cpu": f"{millicores}m"} if (millicores := self._millicores(share, on)) else {}
        own = manifests.pod_spec(
            [claim.name for claim in claims],
            container({**(requests or {}), **cpu}, host_port=host_port),
            init=init,
            containers=containers,
            device_claims=[claim.name for claim in device_claims],
            gated=gated,
        )
        if on:
            own |= self._context.nodes.pin(str(on), has_requests=bool(share))
        if priority or not preempts:
            own["priorityClassName"] = self.priority_class(priority, preempts=preempts)
        self.scheduler.before_pod()
        pod = Pod(self._context, key_in(namespace, name or self.name("pod")))
        given: Object = reduce(manifests.merged, [*rules, spec or {}], {})
        metadata = manifests.merged({"labels": dict(labels or {})}, {**(metadata or {}), "name": pod.name})
        manifest = {"metadata": metadata, "spec": reduce(manifests.merged, [*rules, spec or {}], own)}
        with (
            self._context.action(f"create pod {pod}" + "".join(f", with claim {claim}" for claim in claims)),
            self.scheduler._hearing_of_bound(pod.name) if "nodeName" in own else nullcontext(),
        ):
            created = self.client.create(kinds.POD, manifest, namespace=pod.namespace)
            self._context.nodes.check_admitted(manifest, created)
            creation.check_kept(self._context, {"spec": given}, created)
        if on and "nodeName" not in own:
            with self.given():
                pod.wait_bound(on)
        return pod

    def pod_in_prebind(
        self, storage: ScriptedStorage, name: str | None = None, *, share: float = 0
    ) -> HeldPod:
        """Set up a pod that waits in PreBind for its new claim. Return both, and the selected node."""
        claim = storage.claim()
        storage.hold(claim)
        pod = self.pod(name, claims=[claim], share=share)
        with self.given():
            return HeldPod(pod, claim, claim.wait_selected_node())

    def pod_without_kubelet(self, name: str | None = None) -> Pod:
        """Set up a pod that is bound to a missing node, so that no kubelet rewrites its status."""
        # Without a finalizer, the pod garbage collector would delete the pod after a minute.
        return self.pod(name, on="no-such-node", metadata={"finalizers": ["conformance.test/keep"]})

    def pod_with_attachment(
        self, storage: AttachableStorage, node: Node, name: str | None = None, *, mode: str = "ReadWriteOnce"
    ) -> AttachedPod:
        """Set up a Running pod on this node, with a new volume attached."""
        claim = storage.bound_claim(mode=mode)
        attachment = storage.attachment(claim, node)
        pod = self.pod(name, claims=[claim], on=node)
        with self.given():
            attachment.wait_listed()
            pod.wait_running()
        return AttachedPod(pod, claim, attachment)

    def deployment(
        self, replicas: int, *, labels: Mapping[str, str] | None = None, rules: Sequence[Object] = ()
    ) -> Deployment:
        """Create a Deployment that rolls by adding one pod before it takes one away."""
        spec = {"replicas": replicas, "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
        return self._workload(Deployment, "deployment", spec, labels or {}, _pod_spec(rules))

    def stateful_set(
        self,
        replicas: int,
        *,
        labels: Mapping[str, str] | None = None,
        rules: Sequence[Object] = (),
        storage: Storage | None = None,
        claims: Sequence[Claim] = (),
    ) -> StatefulSet:
        """Create a StatefulSet whose pods start in parallel. Each gets its own claim from `storage`."""
        spec: Object = {"replicas": replicas, "podManagementPolicy": "Parallel"}
        pod = _pod_spec(rules, claims)
        if storage:
            spec["volumeClaimTemplates"] = [manifests.claim("data", storage.name, "1Gi")]
            pod["containers"][0].setdefault("volumeMounts", []).append({"name": "data", "mountPath": "/data"})
        return self._workload(StatefulSet, "set", spec, labels or {}, pod)

    def job(self, *, claims: Sequence[Claim] = (), backoff_limit: int = 0) -> Job:
        pod = _pod_spec([{"restartPolicy": "Never"}], claims)
        return self._workload(Job, "job", {"backoffLimit": backoff_limit}, {}, pod)

    def budget(
        self,
        labels: Mapping[str, str],
        *,
        min_available: int | str | None = None,
        max_unavailable: int | str | None = None,
        namespace: Namespace | None = None,
        spec: Mapping[str, object] | None = None,
    ) -> Budget:
        """Create a PodDisruptionBudget for the pods with these labels, and wait until it has a status."""
        budget = Budget(self._context, key_in(namespace, self.name("budget")))
        own = {"minAvailable": min_available, "maxUnavailable": max_unavailable}
        own_spec = {"selector": {"matchLabels": dict(labels)}, **own, **(spec or {})}
        with self._context.action(f"create budget {budget}"), self.given():
            manifest = {"metadata": {"name": budget.name}, "spec": own_spec}
            self.client.create(kinds.BUDGET, manifest, namespace=budget.namespace)
            budget.wait_until("to be counted", lambda each: "observedGeneration" in each["status"])
        return budget

    def create(self, manifest: Object) -> Object:
        """Create any object, by default in `world.namespace`. It is deleted when the case ends.

        A `status` is ignored, as with kubectl. To wait for the object, pass the result to `handle`.
        """
        kind = self._scope.client.discover(manifest["apiVersion"], manifest["kind"])
        if creation.has_pods(manifest):
            self.scheduler.before_pod()
        with self._context.action(f"create {kind.name} {manifest['metadata'].get('name', '')}"):
            created = self.client.create(kind, manifest)
            # As with kubectl, a status in the manifest is ignored.
            sent = {**self._context.nodes.mutate(kind, manifest), "status": None}
            creation.check_kept(self._context, sent, created)
        return created

    @overload
    def handle(self, of: type[H], name: str) -> H: ...

    @overload
    def handle(self, of: Object | Kind, name: str = "") -> Any: ...

    def handle(self, of: type[Handle] | Object | Kind, name: str = "") -> Handle:
        """Return a handle for what `create` returned, or for a name, as in `handle(Pod, "web-0")`."""
        if isinstance(of, dict):
            name = self.history.key(of)
            of = self._scope.client.discover(of["apiVersion"], of["kind"])
        if isinstance(of, Kind):
            of = next((each for each in _HANDLE_CLASSES if each.kind == of), None) or plain_handle_class(of)
        if not name:
            raise SetupError(f'A handle needs a name, as in world.handle({of.__name__}, "web-0").')
        self.history.include(of.kind)
        item = self.history.latest(of.kind, self._scope.key(name))
        return of.existing(self._context, item) if item and issubclass(of, Pod) else of(self._context, name)

    def _workload(self, of: type[H], stem: str, spec: Object, labels: Mapping[str, str], pod: Object) -> H:
        workload = of(self._context, self.name(stem))
        own = {"conformance.test/workload": workload.name}
        spec = {"template": {"metadata": {"labels": {**labels, **own}}, "spec": pod}, **spec}
        # The API server gives a Job its selector.
        if of is not Job:
            spec["selector"] = {"matchLabels": own}
        self.scheduler.before_pod()
        with self._context.action(f"create {workload._title}"):
            manifest = {"metadata": {"name": workload.name}, "spec": spec}
            creation.check_kept(self._context, manifest, self.client.create(of.kind, manifest))
        return workload

    def _millicores(self, share: float, on: NodeOrName | None) -> int:
        if not share:
            return 0
        nodes = self._context.nodes.names
        if not nodes:
            raise SetupError(
                "`share` is a fraction of a node's CPU, but there is no node. Call world.nodes()."
            )
        cores = min(map(self._context.nodes.room, [str(on)] if str(on) in nodes else nodes))
        return round(float(cores) * 1000 * share)


def _pod_spec(rules: Sequence[Object], claims: Sequence[Claim] = ()) -> Object:
    return reduce(manifests.merged, rules, manifests.pod_spec([claim.name for claim in claims]))
