"""The part of `World` that exposes the control plane, and creates namespaces, nodes, storage and devices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.nodes.node_group import NodeGroup
from conformance.backends.storage.cloud import Cloud
from conformance.backends.storage.protocol import NO_PROVISIONER, Pacing, StorageClass, StorageRequest
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, second
from conformance.base.errors import SetupError
from conformance.base.text import count_of
from conformance.providers.abilities import Ability
from conformance.world import creation
from conformance.world.component import Component
from conformance.world.context import Context
from conformance.world.device import DeviceClaim, Devices
from conformance.world.handle import Namespace
from conformance.world.machines import Kubeadm, Kubelets
from conformance.world.node import Node, NodeOrName
from conformance.world.questions import Questions
from conformance.world.scheduler import HeldFilter, Scheduler
from conformance.world.storage import (
    AttachableStorage,
    CloudStorage,
    Provisioner,
    ScriptedAttachableStorage,
    ScriptedStorage,
    Storage,
    size_in_bytes,
)


class ClusterBuilder:
    def __init__(self, context: Context) -> None:
        self._context, self._scope = context, context.scope
        self.namespace = context.scope.namespace
        self.topology_key = context.nodes.topology_key
        """The label that identifies a node, for use in a driver's topology."""
        self.timeouts = context.scope.timeouts
        """The time limits of the suite, after --timeout-scale."""
        self.tools = context.scope.cluster.spec.tools
        """The programs that the user has named, such as the drain command and the autoscaler."""
        self.client = context.client
        """A `NamespacedClient`. A pod that it creates does not start the scheduler."""
        self.history = context.recorder
        """The `Recorder` that has every change to the case's objects."""
        self.report = context.report
        """The `CaseReport`, for a chart or for what the case has faked."""
        self.measurements = context.report.measurements
        self.name, self.require = context.scope.name, context.scope.require
        """These two are methods of `Scope`, in backends/scope.py, which describes them."""
        self.step, self.expectation = context.step, context.expectation
        self.given, self.unless_disturbed = context.given, context.unless_disturbed
        """These four are methods of `Context`, which describes them."""
        cluster = context.scope.cluster
        self._classes = cluster.lasting if cluster.spec.relays_questions else {}
        self.client.before_create.append(partial(creation.prepare_for, context))
        self.client.after_create.append(partial(creation.wait_enforced, context))
        self.scheduler = Scheduler(context, SCHEDULER)
        """A `Scheduler`. The controller manager, the API servers and etcd are each a `Component`."""
        self.controller_manager = Component(context, CONTROLLER_MANAGER)
        self.api_server = Component(context, API_SERVER)
        self.etcd = Component(context, ETCD)
        self.second_scheduler = Scheduler(context, second(SCHEDULER))
        """The second scheduler runs only once the scenario starts it."""
        self.second_api_server = Component(context, second(API_SERVER))
        self.kubelets, self.kubeadm = Kubelets(context), Kubeadm(context)

    @property
    def control_plane(self) -> list[Component]:
        """The components in the order of an upgrade. A downgrade takes them in reverse."""
        return [self.api_server, self.controller_manager, self.scheduler]

    def namespaces(self, count: int, *, labels: Mapping[str, str] | None = None) -> list[Namespace]:
        """Create more namespaces, for the `namespace` of pods, claims and budgets. Needs `ADD_NAMESPACE`."""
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

    def held_filter(self) -> HeldFilter:
        """Add an extender that can pause a pod's scheduling attempt. Call it before the first pod."""
        return HeldFilter(self._context)

    def questions(self, *, scores: bool = False) -> Questions:
        """Return an object that asks the scheduler where test pods may go. Call it before the first pod.

        With `scores`, it can also ask which nodes score best, and an extender does every binding.
        """
        return Questions(self._context, scores)

    def nodes(
        self,
        count: int,
        *,
        labels: Mapping[str, str] | None = None,
        resources: Mapping[str, str] | None = None,
    ) -> list[Node]:
        """Give the case `count` more Ready nodes, spread round-robin over three zones.

        `resources` override the defaults: 4 CPUs, 16Gi of memory, 100Gi of ephemeral storage and 110 pods.
        To give them, declare `Ability.SIZE_NODE`.
        """
        if resources:
            self.require(Ability.SIZE_NODE)
        with self._context.action(f"lease {count_of(count, 'node')}"):
            leased = self._context.nodes.lease(count, labels or {}, resources or {})
            for node in leased:
                self.client.wait_recorded(kinds.NODE, node)
        return [Node(self._context, objects.name(node)) for node in leased]

    def node(
        self,
        name: str | None = None,
        *,
        fields: Object | None = None,
        csi_drivers: Sequence[Object] | None = None,
    ) -> Node:
        """Add one fake node, in no zone. `fields` are merged into its manifest.

        As with a kubelet, its CSINode is created after it, with `csi_drivers` or else the world's drivers.
        """
        with self._context.action(f"add {name or 'a node'}"):
            node = self._context.nodes.register(name, fields or {}, csi_drivers)
            self.client.wait_recorded(kinds.NODE, node)
        return Node(self._context, objects.name(node))

    def node_group(self, zone: str) -> NodeGroup:
        """Create a group for Cluster Autoscaler's kwok provider, whose Node objects become fake nodes."""
        return NodeGroup(self._scope, self._context.nodes, zone)

    def node_other_than(self, node: NodeOrName) -> Node:
        others = [name for name in self._context.nodes.names if name != str(node)]
        if not others:
            raise SetupError(f"There is no node but {node}. Add more with world.nodes().")
        return Node(self._context, others[0])

    def storage(
        self,
        *,
        hold: bool = False,
        pool: str = "100Gi",
        tracking: bool = False,
        publish: bool = True,
        immediate: bool = False,
        zonal: bool = False,
        limit: int | None = None,
        fields: Object | None = None,
        topology_keys: Sequence[str] = (),
    ) -> ScriptedStorage:
        """Create a StorageClass whose provisioner has `pool` of space per node, or if `zonal` per zone.

        With `hold`, each claim waits for `release`. `tracking` turns on capacity tracking, and
        `publish=False` omits its CSIStorageCapacity objects. `limit` is the volume limit per node. `fields`
        are merged into the StorageClass. Its allowedTopologies may name the driver's own key, and the labels
        in `topology_keys`, which only a fake driver reports.
        """
        request = StorageRequest(immediate, tracking, tracking and publish, hold, size_in_bytes(pool), zonal)
        request = replace(request, limit=limit, fields=fields or {}, topology_keys=topology_keys)
        return ScriptedStorage(self._context, self._dynamic_class(request))

    def bulk_storage(self, delay_s: float, writes_per_s: float, *, pool: str, tracking: bool) -> Storage:
        """Create a StorageClass for thousands of claims. The first two arguments pace capacity updates."""
        pacing, pool_bytes = Pacing(delay_s, writes_per_s), size_in_bytes(pool)
        request = StorageRequest(tracking=tracking, publishes=tracking, pool_bytes=pool_bytes, bulk=pacing)
        return Storage(self._context, self._dynamic_class(request))

    def static_storage(
        self, *, immediate: bool = False, limit: int | None = None, fields: Object | None = None
    ) -> Storage:
        """Create a StorageClass with no provisioner, for volumes that the scenario creates."""
        request = StorageRequest(immediate, limit=limit, fields=fields or {})
        return Storage(self._context, self._static_class(request))

    def provisioner(
        self, storage_class: Object, *, hold: bool = False, topology_keys: Sequence[str] = ()
    ) -> Provisioner:
        """Start a fake provisioner for a StorageClass that the scenario has created itself."""
        request = StorageRequest(hold=hold, topology_keys=topology_keys)
        return Provisioner(self._context, storage_class, request)

    def attacher(self, driver: str) -> None:
        """Start an attacher for a driver that the scenario has created itself. It answers at once."""
        self.require(Ability.SCRIPT_ATTACHER, declared_as="[Ability.SCRIPT_ATTACHER]")
        self._context.storage.attacher(driver)

    def attachable_storage(self, *, limit: int | None = None, delay_s: float = 0) -> AttachableStorage:
        """Create a StorageClass with `limit` attachments per node. An attach or detach takes `delay_s`."""
        made = self._static_class(StorageRequest(immediate=True, attach=True, limit=limit))
        attacher = self._context.storage.attacher(made.driver, limit, delay_s)
        return AttachableStorage(self._context, made, attacher)

    def zonal_disks(
        self, *, limit: int | None = None, hold: bool = False, fields: Object | None = None
    ) -> ScriptedAttachableStorage:
        """Create a StorageClass whose volumes are provisioned in a zone, and attach to any node there."""
        request = StorageRequest(hold=hold, zonal=True, attach=True, limit=limit, fields=fields or {})
        made = self._dynamic_class(request)
        return ScriptedAttachableStorage(
            self._context, made, self._context.storage.attacher(made.driver, limit)
        )

    def cloud_storage(self) -> CloudStorage:
        """Create a StorageClass whose volumes attach through a fake storage API that records each call."""
        made = self._static_class(StorageRequest(immediate=True, attach=True))
        return CloudStorage(self._context, made, Cloud(self._scope))

    def devices(self) -> Devices:
        """Create a DeviceClass with no driver behind it. Needs 1.34."""
        return Devices(self._context)

    def device_claim(self, *, on: NodeOrName) -> DeviceClaim:
        """Create a ResourceClaim that one device on this node satisfies. Needs 1.34."""
        devices = self.devices()
        with self._context.action(f"publish a device on {on}"):
            devices.publish(str(on))
        return devices.claim()

    def _dynamic_class(self, request: StorageRequest) -> StorageClass:
        self._check_declared(request)
        if request.hold:
            self.require(Ability.HOLD_PREBIND)
        with self._context.action("set up storage"):
            return self._context.storage.storage_class(request)

    def _check_declared(self, request: StorageRequest) -> None:
        if request.attach and not self._scope.cluster.spec.attaches:
            raise SetupError("Attachable storage has to be declared: needs=[Ability.SCRIPT_ATTACHER].")

    def _static_class(self, request: StorageRequest) -> StorageClass:
        self._check_declared(request)
        with self._context.action("set up storage"):
            return self._context.storage.create_class(request, provisioner=NO_PROVISIONER)
