"""`World`, the object through which a scenario uses its cluster, with its waits, expectations and barriers.

A barrier is a wait that shows that a controller has seen a change. It creates a sentinel: a throwaway object
of the same kind. A watch delivers the changes of one kind in order, so once the controller has acted on the
sentinel, it has also seen every change that came before.
"""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Kind, Object
from conformance.base.children import RunningProgram
from conformance.base.errors import Details, PodSign, SetupError, failure
from conformance.base.polling import poll
from conformance.base.usage import Usage
from conformance.providers.credentials import LOOPBACK
from conformance.world import creation, stalls
from conformance.world.applying import Applied, Applier
from conformance.world.builder import WorldBuilder
from conformance.world.claim import Claim
from conformance.world.context import Context, truth_of
from conformance.world.handle import Handle, Namespace
from conformance.world.node import Node
from conformance.world.pod import Pod
from conformance.world.storage import AttachableStorage, ScriptedStorage, Storage

_SENTINEL = "conformance.test/sentinel"
# A sentinel pod tolerates every taint, since the change under test may have been a taint.
_ANYWHERE: Object = {"tolerations": [{"operator": "Exists"}]}


class World(WorldBuilder):
    """A scenario's view of an empty, real cluster that has the gates and abilities that it declared.

    A case is `failed` if an expectation fails in one of its threads or subtests, or in a `concurrent.futures`
    future whose result it never reads. It is an `error` if:

    - such a failure comes while its fixtures end, or a thread is still running after that (a daemon thread
      may run on, unless it is in a wait);
    - it returns anything but None or the result of a wait, or calls `sys.exit` or `os._exit`;
    - it gives `expect` or a wait a condition that is always true, such as a generator;
    - it sends a field that the API server does not know;
    - it has pending pods, and has never started a scheduler.

    It is `skipped` if the API server drops a field of a pod, a node, storage or a device because the field's
    gate is off, unless the case turns some gate off or has `default_gates`.

    An exception that the scenario catches does not count, so that `pytest.raises` works. Never catch
    `Exception` around a wait.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._applier = Applier(self)

    def apply(self, source: Path | str, *, storage: Mapping[str, Storage] | None = None) -> Applied:
        """Create the objects of a file, a folder of YAML and JSON files, or a text of ordinary manifests.

        Pods and workloads are created last, so that the scheduler knows all the rest. For an object that a
        controller makes, write `world.handle(Claim, "data-db-0")`. The manifests are adapted as follows:

        - The first namespace that has an object becomes the world's own, and each other becomes a new one.
          References follow, including a `namespaceSelector` by name.
        - `storage` maps a StorageClass name to the `Storage` that replaces it. The key `"<default>"` stands
          for claims with no class, unless the manifests have a default class.
        - Any other class gets its own `world.storage()`, with the binding mode, topologies and reclaim policy
          of its manifest, and the capacity tracking of its CSIDriver. It has a pool on each node, or in each
          zone if `allowedTopologies` names zones. A class with no provisioner, or with volumes and no
          manifest, is static. Nothing is attached, unless you pass attachable storage.
        - Volumes, CSI drivers and PriorityClasses get new names. A volume that a claim names must be among
          the manifests. So must a PriorityClass, unless an exported pod gives its value.
        - Nodes become fake nodes with the same labels, taints and resources, and the volume limits of their
          CSINodes. Classes that share a provisioner each get the whole limit.
        - Status, uids, owner references, the controllers' annotations, cluster IPs and a namespace's pod
          security labels are left out.

        Containers and inline volumes are kept, so real nodes pull and run your images. On an existing cluster
        the case is skipped if the manifests have several namespaces, a claim whose class is `""`, or a
        cluster-scoped object other than a StorageClass or PriorityClass.
        """
        return self._applier.apply(source, storage or {})

    @property
    def timeout_s(self) -> float:
        """The time limit of a wait that begins now. By default it is 20 s, or 40 s on real nodes."""
        return self._scope.timeout_s

    def addfinalizer(self, finalizer: Callable[[], object]) -> None:
        """Call `finalizer` when the scenario has ended, before the invariants run."""
        self._scope.cleanup.callback(finalizer)

    @contextmanager
    def patience(self, extra_s: float) -> Iterator[None]:
        """Give the waits in this block `extra_s` more seconds, for what Kubernetes does on a slow timer."""
        self._scope.extra_s += extra_s
        try:
            yield
        finally:
            self._scope.extra_s -= extra_s

    def expect(
        self, holds: bool, expected: str, seen: str, details: str = "", about: Pod | None = None
    ) -> None:
        """Fail with "Expected `expected`, but `seen`" if `holds` is false.

        If the check is about where a pod goes, pass it as `about`, so that `conformance export` can reproduce
        the failure.
        """
        with self.unless_disturbed(), self.expectation(expected):
            if truth_of(holds, expected):
                return
            if not about:
                raise failure(expected, seen, details)
            sign = PodSign.BOUND if about.is_bound else PodSign.STUCK
            raise failure(expected, seen, Details(details, pod=about.name, sign=sign))

    def wait_until(
        self,
        expected: str,
        holds: Callable[[], bool],
        seen: Callable[[], str],
        details: Callable[[], str] = str,
    ) -> None:
        """Wait for something about several objects. A failure reads "Expected ..., but ..."."""
        self._context.wait(expected, lambda: truth_of(holds(), expected), seen, details)

    def wait_at_rest(self, quiet_s: float | None = None, timeout_s: float | None = None) -> None:
        """Wait until nothing has been written for `quiet_s`, and the scheduler has nothing queued."""
        with self.expectation("the cluster to fall quiet"):
            stalls.wait_quiet(self._context, quiet_s, timeout_s)

    def race(self, rounds: int, one_round: Callable[[], object]) -> None:
        """Repeat `one_round`, which calls `wait_woken`, to catch a race in which a pod is not requeued."""
        stalls.race(rounds, lambda: truth_of(one_round(), "a round"))

    def measure(self, name: str, value: float | Mapping[str, float]) -> None:
        """Put a figure in the report, or a map from names to figures."""
        parts = value if isinstance(value, Mapping) else {name: value}
        for part, figure in parts.items():
            if not (isinstance(part, str) and isinstance(figure, int | float) and math.isfinite(figure)):
                raise SetupError(f"Measurement {name} is {value!r}. Give a finite number.")
        self.measurements[name] = dict(value) if isinstance(value, Mapping) else value

    def usage(self) -> dict[str, Usage]:
        """Return the CPU time and peak memory of each running program of the cluster."""
        return self._scope.cluster.inspect().usage()

    def kubeconfig(self) -> Path:
        """Return an administrator's kubeconfig, for a program under test."""
        if not self._scope.cluster.spec.is_exclusive:
            raise SetupError("To run a program on its cluster, declare needs=[Ability.OWN_CLUSTER].")
        return self._scope.cluster.inspect().admin_kubeconfig()

    def start_program(
        self,
        name: str,
        argv: Sequence[str],
        on_exit: Callable[[int], None],
        env: Mapping[str, str] | None = None,
    ) -> RunningProgram:
        """Run a program against this cluster until the case ends. A failed case's evidence has its log."""
        log = self.history.path.with_name(f"{name}.log")
        unproxied = ",".join(filter(None, (LOOPBACK, os.environ.get("NO_PROXY"), os.environ.get("no_proxy"))))
        # Inside a pod, these would lead a client to the cluster that the pod is in.
        own = {key: value for key, value in os.environ.items() if not key.startswith("KUBERNETES_")}
        own |= {"KUBECONFIG": str(self.kubeconfig()), "KUBECACHEDIR": str(log.parent / "kubectl-cache")}
        own |= {"NO_PROXY": unproxied, "no_proxy": unproxied, **(env or {})}
        program = RunningProgram(argv, log, own, on_exit)
        self.addfinalizer(program.stop)
        return program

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

    @contextmanager
    def keeping_objects(self) -> Iterator[None]:
        """Expect that after this block every kind can be listed and no object of the case is lost."""
        with self.given():
            before = creation.own_objects(self._context)
        yield
        expected = "every stored object to be kept"
        with self.expectation(expected):
            after = creation.own_objects(self._context)
            if lost := sorted(title for uid, title in before.items() if uid not in after):
                raise failure(expected, f"{len(lost)} were lost, such as {', '.join(lost[:5])}")

    def wait_for_attach_sentinel(self, storage: AttachableStorage, node: Node) -> None:
        """Attach and detach a new volume. By then, the controller has also looked at every other volume."""
        pod, _, attachment = self.pod_with_attachment(storage, node, self.name("sentinel"))
        pod.delete()
        with self.given():
            attachment.wait_gone()

    def wait_for_sentinel(self, storage: ScriptedStorage | None = None) -> None:
        """Wait until a new pod is bound, which shows that the scheduler has seen every earlier pod change.

        Before 1.35, a change to a bound pod goes through another handler, so it is likely but not sure
        to have been seen. With `storage`, the new pod also waits for a volume. By then, every pod in PreBind
        has checked its own claims once more.
        """
        claims = [storage.claim("1Mi", name=self.name("sentinel-claim"))] if storage else []
        with self.given():
            if storage:
                storage.release(claims[0])
            self.pod(self.name("sentinel"), claims=claims).wait_bound()

    def wait_seen_by_scheduler(self, changed: Handle | Storage, *others: Handle | Storage) -> None:
        """Wait until the scheduler knows these objects as they are now. This may requeue any waiting pod.

        For pods, nodes, namespaces, PVCs, PVs and StorageClasses, this schedules a throwaway pod. For any
        other kind it restarts the scheduler. A `Storage` means only its StorageClass, not its capacity or
        driver. Before 1.35, a change to a bound pod is only given the time that one binding takes.
        """
        every = (changed, *others)
        of = [each.kind if isinstance(each, Handle) else kinds.STORAGE_CLASS for each in every]
        barriers: dict[Kind, Callable[[], None]] = {
            kinds.POD: self._place_sentinel,
            kinds.NODE: self._node_barrier,
            kinds.NAMESPACE: self._namespace_barrier,
            **dict.fromkeys((kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS), self._storage_barrier),
        }
        names = ", ".join(each.name for each in every)
        with self.given(), self.step(f"wait until the scheduler has seen {names}"):
            # A scheduler that starts lists everything before its first attempt.
            if not self.scheduler.is_running:
                return
            if set(of) - barriers.keys():
                self.scheduler.restart()
                return
            for barrier in dict.fromkeys(barriers[kind] for kind in of):
                barrier()

    def wait_seen_by_volume_controller(self) -> None:
        """Wait until the volume controller has processed every claim, volume and class as they are now.

        If one of its writes has met a conflict, that write comes only at its next sync.
        """
        with self.given(), self.step("wait until the volume controller has seen every change"):
            # The controller has one worker for volumes and one for claims, so each needs a sentinel.
            storage = self.static_storage()
            volume = storage.volume("1Mi", name=self._scope.unique_name("sentinel-volume"))
            claim = storage.claim(name=self.name("sentinel-claim"))
            claim.wait_event("WaitForFirstConsumer")
            for each in (claim, volume):
                each.delete()
                each.wait_gone()

    def _place_sentinel(self, *rules: Object, claims: Sequence[Claim] = ()) -> None:
        """Create throwaway pods until one is bound. Each try is a new pod, so none has to be requeued."""

        def is_placed() -> bool:
            pod = self.pod(self.name("sentinel"), rules=[_ANYWHERE, *rules], claims=claims)
            pod.wait_attempted()
            pod.delete(force=True)
            return pod.is_bound

        if not poll(is_placed, self.timeout_s):
            advice = "This barrier needs a node with room for one more pod."
            raise failure("a sentinel pod to be bound", f"none was in {self.timeout_s:g} s", advice)

    def _storage_barrier(self) -> None:
        storage = self.static_storage()
        storage.volume("1Mi")
        self._place_sentinel(claims=[storage.claim("1Mi", name=self.name("sentinel-claim"))])

    def _node_barrier(self) -> None:
        labels = {_SENTINEL: self.name("sentinel")}
        for name in self._context.nodes.names:
            self.handle(Node, name).patch({"metadata": {"labels": labels}})
        self._place_sentinel({"nodeSelector": labels})

    def _namespace_barrier(self) -> None:
        labels = {_SENTINEL: self.name("sentinel")}
        self.handle(Namespace, self.namespace).patch({"metadata": {"labels": labels}})
        peer = self.pod(self.name("sentinel"), labels=labels, spec=_ANYWHERE)
        peer.wait_bound()
        selector = {"matchLabels": labels}
        term = {"topologyKey": objects.HOSTNAME, "labelSelector": selector, "namespaceSelector": selector}
        self._place_sentinel({"affinity": {"podAffinity": {objects.REQUIRED: [term]}}})
        peer.delete(force=True)
