"""The user's Cluster Autoscaler with one group of nodes, as a scenario sees it."""

from collections.abc import Callable

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.children import describe_exit
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, failure
from conformance.base.logs import error_lines
from conformance.base.polling import poll
from conformance.base.text import count_of
from conformance.base.timeouts import SCAN_WAITS
from conformance.binaries.folder import AUTOSCALER, SAFE_FLAGS
from conformance.history import format as entries
from conformance.world import Ability, Devices, Node, NodeGroup, RunningProgram, Storage, World

# These appear in the autoscaler's log.
_SCAN, _ROUND = "Starting main loop", "] Scale-up: setting group"
_TURNED_DOWN, _SENTINEL = "NotTriggerScaleUp", "sentinel"
_KWOK_VARIABLES = {"KWOK_PROVIDER_MODE": "local", "KWOK_PROVIDER_CONFIGMAP": ""}
_REMOVAL_TAINTS = ("DeletionCandidateOfClusterAutoscaler", "ToBeDeletedByClusterAutoscaler")


class Autoscaler:
    """Runs Cluster Autoscaler. Call `start` after the set-up, so that its first scan sees all of it.

    The program that --autoscaler names must have the kwok cloud provider, and should have the cluster's minor
    version. Each case gets a local cluster of its own, with one node group that can grow from 0 to 20. The
    kwok provider only creates and deletes Nodes, and the suite's fake kubelets take them over.
    clusters/autoscaler.yaml has the flags. A wrapper script must forward the output, since scans and
    scale-ups are counted in the log.
    """

    NEEDS = (Ability.AUTOSCALE,)

    def __init__(self, world: World, *, zone: str = "zone-a") -> None:
        world.require(Ability.AUTOSCALE)
        if not world.tools.autoscaler:
            raise SetupError(
                "No autoscaler is set. Pass --autoscaler FILE and declare needs=Autoscaler.NEEDS."
            )
        self._world, self._program, self._group = world, world.tools.autoscaler, world.node_group(zone)
        self._leased = 0
        self._process: RunningProgram | None = None
        self._is_scanning = False
        self._world.report.versions[AUTOSCALER] = self._program.stamp

    @property
    def added(self) -> list[Node]:
        """The nodes that the autoscaler has added, in order."""
        return [self._world.handle(Node, name) for name in self._group.adopted[self._leased :]]

    @property
    def rounds(self) -> int:
        """How often the autoscaler has scaled up since it last started."""
        if not (count := self._started.output.count(_ROUND)) and self.added:
            raise SetupError(f"{AUTOSCALER} logged no scale-up. If a script starts it, forward its output.")
        return count

    def nodes(self, count: int) -> list[Node]:
        """Put nodes in the group before the autoscaler starts."""
        if self._process:
            raise SetupError("The autoscaler has already started. Call its nodes() before its start().")
        names = [self._world.name(NodeGroup.NAME) for _ in range(count)]
        self._leased += count
        with self._world.step(f"put {' and '.join(names)} in the autoscaler's group"), self._world.given():
            for name in names:
                self._world.client.create(kinds.NODE, self._group.node(name))
            self._wait_ready(self._leased, "the group's nodes to be ready")
        return [self._world.handle(Node, name) for name in names]

    def devices(self) -> Devices:
        """Return a DeviceClass with one device on each node of the group. Call it before adding nodes."""
        devices = self._world.devices()
        self._group.before_ready.append(devices.publish)
        return devices

    def promise(self, storage: Storage, size: str) -> None:
        """Publish the capacity that a new node of the group would offer, as an operator has to.

        The object is meant for the autoscaler's template nodes, so its topology excludes every real node.

        The autoscaler simulates a pod on a template node, for which no driver has published capacity. Even
        with this object it does not subtract claims, so it takes one new node to be enough for any number.
        """
        published: list[Object] = []

        def publish(_: str = "") -> None:
            # A topology cannot be changed, and the list in it cannot be empty.
            real = {"key": objects.HOSTNAME, "operator": "NotIn", "values": ["none", *self._group.adopted]}
            topology = {"matchLabels": {NodeGroup.LABEL: NodeGroup.NAME}, "matchExpressions": [real]}
            offer = {"storageClassName": storage.name, "capacity": size, "nodeTopology": topology}
            manifest = {"metadata": {"name": self._world.name("promise")}, **offer}
            published.append(self._world.client.create(kinds.CAPACITY, manifest))
            if len(published) > 1:
                self._world.client.delete(kinds.CAPACITY, objects.name(published.pop(0)))

        with self._world.step(f"promise {size} on each future node"):
            publish()
        self._group.before_ready.append(publish)
        self._world.report.faked.append("capacity of future nodes")

    def start(self, *, scales_down: bool = False) -> None:
        """Start the autoscaler. With `scales_down`, it removes an unneeded node within seconds."""
        data = cluster_data("autoscaler")
        flags = data["flags"] | (data["scaling-down"] if scales_down else {})
        flags |= {"kubeconfig": self._world.kubeconfig(), "namespace": self._world.namespace}
        argv = [str(self._program.path), *SAFE_FLAGS, *(f"--{flag}={value}" for flag, value in flags.items())]
        with self._world.step(f"start {AUTOSCALER}"):
            self.stop()
            if not self._process:
                for manifest in self._group.config_maps():
                    self._world.client.create(kinds.CONFIG_MAP, manifest)
            variables = {**_KWOK_VARIABLES, "POD_NAMESPACE": self._world.namespace}
            self._process = self._world.start_program(AUTOSCALER, argv, self._on_exit, variables)
            self.wait_scans(1)
            self._is_scanning = True

    def stop(self) -> None:
        self._is_scanning = False
        if self._process:
            self._process.stop()

    def wait_scans(self, count: int) -> None:
        """Wait until the autoscaler has begun and ended `count` more scans of the cluster."""
        process, timeout_s = self._started, self._world.timeout_s * SCAN_WAITS
        wanted = process.output.count(_SCAN) + count + 1
        poll(lambda: process.status is not None or process.output.count(_SCAN) >= wanted, timeout_s, 0.1)
        if process.status is not None or process.output.count(_SCAN) < wanted:
            what = "is not scanning the cluster" if process.status is None else describe_exit(process.status)
            raise SetupError(f"{AUTOSCALER} {what}. Its log says:\n{error_lines(process.output)}")

    def wait_for_sentinel(self) -> None:
        """Wait until a new pod that fits nowhere gets NotTriggerScaleUp. Earlier pods are then decided."""
        with self._world.given():
            unfit = {"nodeSelector": {"conformance.test/no-node": "has-this"}}
            sentinel = self._world.pod(self._world.name(_SENTINEL), spec=unfit)
            sentinel.wait_event(_TURNED_DOWN)
            sentinel.delete(force=True)

    def wait_added(self, count: int = 1) -> list[Node]:
        """Wait until the autoscaler has added at least `count` nodes in all, and they are ready."""
        self._wait_ready(self._leased + count, f"the autoscaler to add {_nodes(count)}")
        return self.added

    def expect_added(self, count: int) -> None:
        """Expect exactly `count` added nodes, once the autoscaler has judged every pod."""
        self._expect_count(f"the autoscaler to add {_nodes(count)}", lambda made: made == count)

    def expect_scale_up(self) -> None:
        """Expect at least one added node, once the autoscaler has judged every pod."""
        self._expect_count("the autoscaler to add a node", bool)

    def expect_kept(self, node: Node) -> None:
        """Expect that the node still exists after two more scans, and was never tainted for removal."""
        self.wait_scans(2)
        taints = {taint["key"] for state in node.past() for taint in state["spec"].get("taints", [])}
        marks = " and ".join(sorted(taints.intersection(_REMOVAL_TAINTS)))
        is_there = self._world.history.latest(kinds.NODE, node.name) is not None
        seen = f"it marked it {marks}" if marks else "it is gone"
        self._world.expect(is_there and not marks, f"the autoscaler to keep {node}", seen)

    @property
    def _started(self) -> RunningProgram:
        if not self._process:
            raise SetupError("The autoscaler is not running. Call its start() first.")
        return self._process

    def _expect_count(self, expected: str, holds: Callable[[int], bool]) -> None:
        self.wait_for_sentinel()
        self._world.history.catch_up(kinds.NODE, self._world.timeout_s)
        nodes = self._world.history.all(kinds.NODE)
        present = (each for each in nodes if NodeGroup.LABEL in objects.labels(each))
        made = len({*self._group.adopted, *map(objects.name, present)}) - self._leased
        with self._world.expectation(expected):
            if not holds(made):
                # The events of one scan come in any order.
                self.wait_for_sentinel()
                raise failure(expected, f"it added {made or 'none'}", self._refusals())

    def _wait_ready(self, count: int, expected: str) -> None:
        def seen() -> str:
            return f"it had added {len(self._group.ready[self._leased :]) or 'none'}"

        self._world.wait_until(expected, lambda: len(self._group.ready) >= count, seen, self._refusals)

    def _refusals(self) -> str:
        """Return the message of each pod's NotTriggerScaleUp event, one on each line."""
        said = {
            event["involvedObject"]["name"]: event["message"]
            for event in self._world.history.all(kinds.EVENT)
            if event.get("reason") == _TURNED_DOWN
        }
        lines = (f"It said of {pod}: {why}" for pod, why in said.items() if not pod.startswith(_SENTINEL))
        return "\n".join(lines)

    def _on_exit(self, status: int) -> None:
        if self._is_scanning:
            detail = f"{describe_exit(status)}.\nIts log says:\n{error_lines(self._started.output)}"
            self._world.history.record(
                entries.COMPONENT, name=AUTOSCALER, state=entries.CRASHED, detail=detail
            )
            self._world.history.abort(f"{AUTOSCALER} {detail}")


def _nodes(count: int) -> str:
    return count_of(count, "node") if count else "no node"
