"""A component dies in the middle of PreBind."""

from conformance import NOMINATE, Ability, Traffic, World, scenario

LEASE_S = 15


@scenario(
    "lifecycle.scheduler-failover",
    profile="lifecycle",
    vary={"gate": NOMINATE},
    needs=[Ability.RESTART_COMPONENT, Ability.SECOND_SCHEDULER, Ability.TRACE_SCHEDULER],
)
def test_standby_takes_over_a_held_pod(world: World, gate: bool) -> None:
    """A standby does nothing while the leader lives, and then binds the leader's held pod on its node."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage, share=0.1)
    # Scoring alone would now avoid it.
    world.pod("ballast", share=0.7, on=node)
    standby = world.second_scheduler
    standby.start()
    world.wait_for_sentinel(storage)
    world.expect(not standby.attempted(), "the standby to try no pod", f"it tried {standby.attempted()}")

    world.scheduler.stop()
    with world.patience(LEASE_S):
        world.pod("newcomer").wait_bound()
    pod.expect_never_bound()
    storage.release(claim)

    pod.wait_bound(node)
    claim.expect_selections(node)
    world.expect(standby.first_attempted() == pod.name, "the held pod to be tried first", "it was not")
    nominations = world.scheduler.writes_about(pod).nominations
    world.expect(nominations == gate, f"{gate:d} nomination writes", f"the schedulers sent {nominations}")


@scenario(
    "lifecycle.api-server-restart",
    profile="lifecycle",
    vary={"gate": NOMINATE},
    needs=[Ability.RESTART_COMPONENT, Ability.TRACE_SCHEDULER, Ability.HOLD_ONE_CLAIM],
)
def test_attempt_outlives_the_api_server(world: World, gate: bool) -> None:
    """An attempt in PreBind survives an API server restart, and binds once when its volume comes."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)
    # The scheduler has the answer to its write of the selection once a later pod has passed PreBind.
    world.wait_for_sentinel(storage)

    with world.keeping_objects(), world.api_server.stopped():
        storage.release(claim)

    pod.wait_bound(node)
    pod.expect_no_failed_attempt()
    writes = world.scheduler.writes_about(pod)
    counts = (writes.nominations, writes.claim_updates, writes.bindings)
    expected = f"{gate:d} nomination writes, one claim update and one binding"
    world.expect(counts == (gate, 1, 1), expected, f"the scheduler sent {counts}")


@scenario("lifecycle.etcd-restart", profile="lifecycle", controllers=["daemonset"], needs=Traffic.NEEDS)
def test_work_outlives_etcd(world: World) -> None:
    """Waiting pods and volumes all finish after etcd is killed and started again on its data."""
    with Traffic(world).in_flight():
        world.etcd.restart()


@scenario(
    "lifecycle.graceful-restart",
    profile="lifecycle",
    controllers=["daemonset"],
    needs=Traffic.NEEDS,
    slow=True,
)
def test_each_component_is_told_to_stop(world: World) -> None:
    """Waiting pods and volumes all finish when each component ends on SIGTERM and starts again."""
    traffic = Traffic(world)

    for component in (world.scheduler, world.controller_manager, world.api_server, world.etcd):
        with traffic.in_flight():
            component.restart(gracefully=True)
