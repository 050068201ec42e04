"""From the previous release to this one and back, on one etcd."""

import pytest

from conformance import CLEAR, NOMINATE, Ability, Release, Traffic, World, scenario

POOL, LATER = {"pool": "first"}, {"pool": "later"}
SKEW_POLICY = ["https://kubernetes.io/releases/version-skew-policy/"]


@scenario(
    "lifecycle.upgrade-downgrade-upgrade",
    profile="lifecycle",
    starts_on=Release.PREVIOUS,
    controllers=["daemonset"],
    needs=Traffic.NEEDS,
    slow=True,
    upstream=SKEW_POLICY,
)
def test_up_down_and_up_again(world: World) -> None:
    """Pods and volumes that wait through one of nine upgrade steps, or through all of them, finish."""
    traffic = Traffic(world)
    up, down = world.control_plane, world.control_plane[::-1]

    with traffic.in_flight():
        for release, order in ((Release.CURRENT, up), (Release.PREVIOUS, down), (Release.CURRENT, up)):
            for component in order:
                with traffic.in_flight():
                    component.restart(release=release)


@scenario(
    "lifecycle.upgrade-through-emulation",
    profile="lifecycle",
    since="1.32",
    starts_on=Release.PREVIOUS,
    controllers=["daemonset"],
    needs=[*Traffic.NEEDS, Ability.CHANGE_MINOR],
    slow=True,
    upstream=["https://github.com/kubernetes/enhancements/issues/4330"],
)
def test_new_programs_first_and_new_behaviour_later(world: World) -> None:
    """Waiting pods and volumes finish when the new programs emulate the old release, and then stop that."""
    traffic = Traffic(world)

    with traffic.in_flight():
        for component in world.control_plane:
            component.restart(release=Release.CURRENT, emulated_version=component.version)
    with traffic.in_flight():
        for component in world.control_plane:
            component.restart(emulated_version=component.version)


@scenario(
    "lifecycle.version-skew",
    profile="lifecycle",
    controllers=["daemonset"],
    needs=[*Traffic.NEEDS, Ability.CHANGE_MINOR],
    upstream=SKEW_POLICY,
)
@pytest.mark.parametrize("older", ["scheduler", "controller-manager", "both"])
def test_older_clients_of_a_new_api_server(world: World, older: str) -> None:
    """A scheduler or controller manager one minor behind the API server starts, restarts and works."""
    traffic = Traffic(world)
    clients = {"controller-manager": world.controller_manager, "scheduler": world.scheduler}
    behind = [component for name, component in clients.items() if older in (name, "both")]
    for component in behind:
        component.restart(release=Release.PREVIOUS)

    with traffic.in_flight():
        for component in behind:
            component.restart()


@scenario(
    "lifecycle.api-servers-upgraded-in-turn",
    profile="lifecycle",
    starts_on=Release.PREVIOUS,
    controllers=["daemonset"],
    needs=[*Traffic.NEEDS, Ability.SECOND_API_SERVER],
    slow=True,
    upstream=SKEW_POLICY,
)
def test_one_of_two_api_servers_always_serves(world: World) -> None:
    """Each of two API servers on one etcd can serve the cluster alone, before its own upgrade or after."""
    traffic = Traffic(world)

    with traffic.in_flight():
        for api_server in (world.api_server, world.second_api_server):
            with traffic.in_flight():
                api_server.stop()
            api_server.start(release=Release.CURRENT)
        # What has waited through both upgrades ends on the server that was upgraded last.
        world.api_server.stop()


@scenario(
    "lifecycle.alpha-nominations-meet-beta",
    profile="lifecycle",
    since="1.35",
    until="1.35",
    starts_on=Release.PREVIOUS,
    gates={NOMINATE: True},
    default_gates=[CLEAR],
    needs=[
        Ability.CHANGE_MINOR,
        Ability.RESTART_COMPONENT,
        Ability.SCRIPT_PROVISIONER,
        Ability.HOLD_ONE_CLAIM,
    ],
    slow=True,
)
def test_what_the_alpha_left_behind_does_no_harm(world: World) -> None:
    """Nominations that 1.34 left on a bound pod and on a rejected pod block neither updates nor placement."""
    nodes, storage = world.nodes(2, labels=POOL), world.storage(hold=True)
    with world.given():
        bound, claim, home = world.pod_in_prebind(storage, "bound")
        storage.release(claim)
        bound.wait_bound(home)
        bound.expect_nominations(home)
        # That one's kubelet clears its nomination.
        leftover = world.pod_without_kubelet("leftover")
        leftover.expect_nomination_accepted(home)
        # A pod that may preempt would lose its nomination when it fits nowhere.
        claim = storage.claim()
        stale = world.pod("stale", claims=[claim], preempts=False, spec={"nodeSelector": POOL})
        refused = claim.wait_selected_node()
        for node in nodes:
            node.cordon()
        # Once the scheduler knows a later node, it knows of the cordons.
        world.nodes(1, labels=LATER)
        world.pod(spec={"nodeSelector": LATER}).wait_bound()
        storage.reject(claim)
        stale.wait_attempt_failed()
        stale.wait_refused()
        stale.expect_nominations(refused)

    for component in world.control_plane:
        component.restart(release=Release.CURRENT)
    other = world.node_other_than(refused)
    other.uncordon()
    storage.release(claim)

    stale.wait_bound(other)
    stale.expect_nominations(refused, other, None)
    leftover.expect_nomination_accepted(home)
    leftover.expect_nomination_refused(world.node_other_than(home))


@scenario(
    "lifecycle.rollback-keeps-stateful-set",
    profile="lifecycle",
    needs=[Ability.CHANGE_MINOR, Ability.RESTART_COMPONENT],
    upstream=["https://github.com/kubernetes/kubernetes/issues/134773"],
)
def test_older_controller_manager_meets_a_new_set(world: World) -> None:
    """A controller manager that is rolled back a minor replaces no pod of a newer StatefulSet."""
    world.nodes(1)
    members = world.stateful_set(1)
    with world.given():
        (settled,) = members.wait_ready()

    world.controller_manager.restart(release=Release.PREVIOUS)
    # Once it reports a further pod as up to date, the older controller has judged the first one too.
    members.scale(2)
    members.wait_until("to have two updated pods", lambda each: each["status"].get("updatedReplicas") == 2)

    settled.expect_never("to be replaced", lambda pod: "deletionTimestamp" in pod["metadata"])
