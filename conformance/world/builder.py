"""The part of a world that makes pods, workloads and what governs them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial, reduce
from typing import NamedTuple

from conformance.api import kinds, manifests
from conformance.api.kinds import Object
from conformance.api.manifests import container
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, second
from conformance.base.errors import SetupError
from conformance.providers.abilities import Ability
from conformance.world import creation, stored
from conformance.world.attachment import AttachableStorage, Attachment
from conformance.world.claim import Claim
from conformance.world.cluster_builder import ClusterBuilder
from conformance.world.component import Component
from conformance.world.context import Context
from conformance.world.device import DeviceClaim
from conformance.world.gang import Gang
from conformance.world.handle import Namespace, key_in
from conformance.world.held_filter import HeldFilter
from conformance.world.node import Node, NodeOrName
from conformance.world.pod import Pod
from conformance.world.questions import Questions
from conformance.world.scheduler import Scheduler
from conformance.world.scripted_storage import ScriptedStorage
from conformance.world.storage import Storage
from conformance.world.workload import Budget, Deployment, Job, StatefulSet


class HeldPod(NamedTuple):
    pod: Pod
    claim: Claim
    node: Node


class AttachedPod(NamedTuple):
    pod: Pod
    claim: Claim
    attachment: Attachment


class WorldBuilder(ClusterBuilder):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._priority_classes: dict[tuple[int, bool], str] = {}
        self.client.before_create.append(partial(creation.prepare_for, context))
        self.client.after_create.append(partial(creation.wait_enforced, context))
        self.scheduler = Scheduler(context)
        self.controller_manager = Component(context, CONTROLLER_MANAGER)
        self.api_server = Component(context, API_SERVER)
        self.etcd = Component(context, ETCD)
        self.second_scheduler = Scheduler(context, second(SCHEDULER))
        """The second scheduler runs only once the scenario starts it."""
        self.second_api_server = Component(context, second(API_SERVER))

    @property
    def control_plane(self) -> list[Component]:
        """The components in the order of an upgrade. A downgrade takes them in reverse."""
        return [self.api_server, self.controller_manager, self.scheduler]

    def namespaces(self, count: int, *, labels: Mapping[str, str] | None = None) -> list[Namespace]:
        """Create namespaces in addition to `world.namespace`."""
        added = []
        for _ in range(count):
            self.require(Ability.ADD_NAMESPACE)
            # The name begins with that of the world's namespace, so that the cluster's clean-up finds it.
            name = f"{self.namespace}-{len(self.history.namespaces) + 1}"
            added.append(Namespace(self._context, name))
            with self._context.action(f"create namespace {name}"):
                self.history.namespaces.add(name)
                metadata = {"name": name, "labels": dict(labels or {})}
                self.client.create(kinds.NAMESPACE, {"metadata": metadata})
                self._scope.wait_pods_admitted(namespace=name)
        return added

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

    def held_filter(self) -> HeldFilter:
        """Give the scheduler an extender that can hold an attempt. Call it before the first pod."""
        return HeldFilter(self._context)

    def questions(self, *, scores: bool = False) -> Questions:
        """Return a way to ask the scheduler about pods. Call it before the scheduler starts.

        With `scores`, an extender binds every pod in the scheduler's place.
        """
        return Questions(self._context, scores)

    def priority_class(self, value: int, *, preempts: bool = True) -> str:
        """Return the name of a class with this priority, which is created on first use."""
        if (value, preempts) not in self._priority_classes:
            name = self._priority_classes[value, preempts] = self._scope.unique_name("priority")
            self.client.create(kinds.PRIORITY_CLASS, manifests.priority_class(name, value, preempts))
            self._scope.wait_pods_admitted(name)
        return self._priority_classes[value, preempts]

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
        """Create a pod that asks for `share` of a node's room. `on` bypasses the scheduler.

        A `gated` pod waits for `ungate`. `rules`, `metadata` and `spec` are merged into the manifest.
        `requests` go to the main container. Make `init` and `containers` with `container` and `sidecar`.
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
        """Set up a pod whose new claim is held, and return both with the node that was selected."""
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
        deployment = Deployment(self._context, self.name("deployment"))
        strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        deployment._create(self._template(labels, rules), {"replicas": replicas, "strategy": strategy})
        return deployment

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
        stateful_set = StatefulSet(self._context, self.name("set"))
        spec = {
            "replicas": replicas,
            "podManagementPolicy": "Parallel",
            "volumeClaimTemplates": [manifests.claim("data", storage.name, "1Gi")] if storage else [],
        }
        template = self._template(labels, rules, claims)
        if storage:
            template["spec"]["containers"][0].setdefault("volumeMounts", []).append(
                {"name": "data", "mountPath": "/data"}
            )
        stateful_set._create(template, spec)
        return stateful_set

    def job(self, *, claims: Sequence[Claim] = (), backoff_limit: int = 0) -> Job:
        job = Job(self._context, self.name("job"))
        job._create(self._template({}, [{"restartPolicy": "Never"}], claims), {"backoffLimit": backoff_limit})
        return job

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
        """Create any object, in the world's namespace if it has one. It is removed with the world."""
        kind = self._scope.client.discover(manifest["apiVersion"], manifest["kind"])
        if creation.has_pods(manifest):
            self.scheduler.before_pod()
        with self._context.action(f"create {kind.name} {manifest['metadata'].get('name', '')}"):
            created = self.client.create(kind, manifest)
            # As with kubectl, the status of an exported object is ignored.
            sent = {**self._context.nodes.mutate(kind, manifest), "status": None}
            creation.check_kept(self._context, sent, created)
        return created

    @contextmanager
    def denying(self, resource: str, name: str) -> Iterator[None]:
        """In this block the API server refuses writes to one object's resource, such as `pods/binding`."""
        denial = self._scope.unique_name("denial")
        # The webhook also denies a ConfigMap of that name, so a dry run can tell when it has taken effect.
        resources, probe = [resource, kinds.CONFIG_MAP.plural], {"metadata": {"name": name}}
        manifest = manifests.denial(denial, self.namespace, resources, f'request.name == "{name}"')
        with self._context.action(f"deny writes to {resource} of {name}"):
            self.client.create(kinds.WEBHOOK, manifest)
            self._scope.wait_admission(kinds.CONFIG_MAP, probe, False, f"deny writes to {name}")
        yield
        with self._context.action(f"allow writes to {resource} of {name} again"):
            self.client.delete(kinds.WEBHOOK, denial)
            self._scope.wait_admission(kinds.CONFIG_MAP, probe, True, f"allow writes to {name} again")

    def keeping_objects(self) -> AbstractContextManager[None]:
        """Expect that after this block every kind can be listed and no object of the world is lost."""
        return stored.keeping(self._context)

    def _template(
        self, labels: Mapping[str, str] | None, rules: Sequence[Object], claims: Sequence[Claim] = ()
    ) -> Object:
        self.scheduler.before_pod()
        spec = reduce(manifests.merged, rules, manifests.pod_spec([claim.name for claim in claims]))
        return {"metadata": {"labels": dict(labels or {})}, "spec": spec}

    def _millicores(self, share: float, on: NodeOrName | None) -> int:
        if not share:
            return 0
        nodes = self._context.nodes.names
        if not nodes:
            raise SetupError("A pod's share is of a node's room, so call world.nodes() first.")
        cores = min(map(self._context.nodes.room, [str(on)] if str(on) in nodes else nodes))
        return round(float(cores) * 1000 * share)
