"""An upgrade of the whole cluster, as an operator does it with kubeadm, and its rollback. It needs kind."""

from collections import defaultdict
from collections.abc import Sequence

from conformance import Ability, Claim, Node, Release, Traffic, World, anti_affinity, scenario

KEEPER, WEB = {"app": "keeper"}, {"app": "web"}


class Workers:
    """Three workers, each with a StatefulSet pod that has data on that node, and a Deployment under a PDB."""

    def __init__(self, world: World, nodes: Sequence[Node]) -> None:
        self._world, self._nodes = world, nodes
        self._held = world.storage(hold=True)
        with world.given():
            self._keepers = world.stateful_set(
                len(nodes), labels=KEEPER, rules=[anti_affinity(KEEPER)], storage=self._held
            )
            for number in range(len(nodes)):
                self._held.release(world.handle(Claim, f"data-{self._keepers}-{number}"))
            self._web = world.deployment(len(nodes), labels=WEB)
            self._web.wait_ready()
            world.budget(WEB, max_unavailable=1).wait_allows(1)
        self._written: dict[str, list[str]] = defaultdict(list)
        self.expect_data_kept()

    def replace_kubelets(self, release: Release) -> None:
        """Drain each worker, replace its kubelet and uncordon it, while a pod elsewhere is in PreBind."""
        for node in self._nodes:
            node.cordon()
            self._world.wait_seen_by_scheduler(node)
            waiting, claim, elsewhere = self._world.pod_in_prebind(self._held)
            node.drain()
            self._world.kubeadm.replace_kubelet(node, release)
            node.uncordon()
            self._held.release(claim)

            waiting.wait_bound(elsewhere)
            waiting.wait_running()
            self._web.wait_ready()
            self.expect_data_kept()

    def expect_data_kept(self) -> None:
        """Expect each StatefulSet pod to have read what all earlier pods of its name have written."""
        for pod in self._keepers.wait_ready():
            written, uid = self._written[pod.name], pod.latest["metadata"]["uid"]
            if uid not in written:
                written.append(uid)
            expected = f"pod {pod} to read the data of {len(written)} pods from its volume"
            self._world.expect(pod.writers() == written, expected, f"it read that of {len(pod.writers())}")


@scenario(
    "lifecycle.kubeadm-upgrade",
    profile="lifecycle",
    starts_on=Release.PREVIOUS,
    needs=[Ability.RUN_KUBEADM, *{*Traffic.NEEDS} - {Ability.RESTART_COMPONENT}],
    slow=True,
    upstream=["https://kubernetes.io/docs/tasks/administer-cluster/kubeadm/kubeadm-upgrade/"],
)
def test_control_plane_then_workers_and_back(world: World) -> None:
    """Work finishes and data is kept while kubeadm upgrades etcd, the control plane and every kubelet."""
    traffic = Traffic(world)
    workers = Workers(world, [*traffic.nodes, *world.nodes(1)])

    with traffic.in_flight():
        world.kubeadm.upgrade_control_plane(Release.CURRENT)
    workers.replace_kubelets(Release.CURRENT)

    # No kubelet may be newer than the API server, so the workers go back first.
    workers.replace_kubelets(Release.PREVIOUS)
    world.kubeadm.upgrade_control_plane(Release.PREVIOUS)
    world.wait_for_sentinel()
    workers.expect_data_kept()
