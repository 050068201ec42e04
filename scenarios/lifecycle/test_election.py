"""Who decides which scheduler leads."""

from conformance import Ability, World, kinds, scenario

LEASE_S = 15


@scenario(
    "lifecycle.coordinated-election",
    profile="lifecycle",
    since="1.33",
    vary={"gate": "CoordinatedLeaderElection"},
    needs=[Ability.SECOND_SCHEDULER, Ability.SERVE_ALL_APIS],
    upstream=["https://github.com/kubernetes/enhancements/issues/4355"],
)
def test_elected_scheduler_binds_pods(world: World, gate: bool) -> None:
    """With the gate the API server elects a scheduler by a strategy; without, a scheduler takes the lease."""
    (node,) = world.nodes(1)
    with world.patience(LEASE_S):
        world.pod().wait_bound(node)

    lease = world.client.get(kinds.LEASE, "kube-system/kube-scheduler") or {"spec": {}}
    wanted, strategy = "OldestEmulationVersion" if gate else None, lease["spec"].get("strategy")
    world.expect(bool(lease["spec"].get("holderIdentity")), "the lease to have a holder", "it had none")
    world.expect(strategy == wanted, f"the lease's strategy to be {wanted}", f"it was {strategy}")
