"""A pod waits in PreBind for its volume, and keeps its room meanwhile."""

from conformance import NOMINATE, Ability, World, scenario


@scenario("binding.waits-for-volume", vary={"gate": NOMINATE}, needs=[Ability.HOLD_ONE_CLAIM])
def test_pod_is_bound_only_after_its_claim(world: World) -> None:
    """The scheduler selects a node for the claim, and binds the pod there only once the claim is bound."""
    world.nodes(3)
    storage = world.storage(hold=True)
    claim = storage.claim("1Gi")
    pod = world.pod(claims=[claim])

    node = claim.wait_selected_node()
    world.wait_for_sentinel(storage)
    pod.expect_never_bound()

    storage.release(claim)
    pod.wait_bound(node)
    pod.wait_running()


@scenario("binding.waits-for-bind-completed", needs=[Ability.HOLD_ONE_CLAIM, Ability.SCRIPT_PROVISIONER])
def test_naming_a_volume_is_not_being_bound(world: World) -> None:
    """A claim that merely names a volume does not end PreBind; the volume controller has to complete it."""
    world.nodes(2)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)
    # Too small for the sentinel's claim as well, which would take it.
    volume = storage.volume("1Ki", on=node)

    claim.name_volume(volume.name)
    world.wait_for_sentinel(storage)
    pod.expect_never_bound()

    volume.patch({"spec": {"capacity": {"storage": "1Gi"}}})
    pod.wait_bound(node)


@scenario(
    "binding.provisioning-error-keeps-node", vary={"gate": NOMINATE}, needs=[Ability.SCRIPT_PROVISIONER]
)
def test_error_that_keeps_the_selection_costs_no_attempt(world: World) -> None:
    """While the provisioner retries an ordinary error, the pod stays in the same attempt on the same node."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)

    storage.fail(claim, "Internal")
    world.wait_for_sentinel(storage)
    storage.release(claim)

    pod.wait_bound(node)
    pod.expect_no_failed_attempt()
    claim.expect_selections(node)


@scenario(
    "binding.timeout-keeps-node",
    scheduler={
        "profiles": [{"pluginConfig": [{"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 5}}]}]
    },
)
def test_silent_provisioner_times_the_attempt_out(world: World) -> None:
    """A bind timeout fails the attempt, retries return to the same node, and a late volume still counts."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)

    waited_s = pod.wait_attempt_failed().after_s
    world.measure("seconds_to_timeout", waited_s)
    world.expect(waited_s >= 5, "the attempt to last its 5 s", f"it failed after {waited_s} s")
    pod.wait_event("FailedScheduling", times=2)

    storage.release(claim)
    pod.wait_bound(node)
    claim.expect_selections(node)


@scenario("binding.held-pod-keeps-room", vary={"gate": NOMINATE}, needs=[Ability.SCRIPT_PROVISIONER])
def test_rival_gets_the_room_only_when_the_attempt_fails(world: World) -> None:
    """A pod in PreBind holds its room against an equal rival, which is woken when that attempt fails."""
    world.nodes(1)
    storage = world.storage(hold=True, tracking=True)
    pod, claim, node = world.pod_in_prebind(storage, share=0.6)

    rival = world.pod("rival", share=0.6)
    rival.wait_refused()

    # With no storage left, the first pod cannot come back for the room.
    storage.set_pool(node, "0")
    storage.release(claim)
    rival.wait_bound(node)
    pod.expect_never_bound()


@scenario("binding.immediate-claim-is-not-selected")
def test_unbound_immediate_claim_blocks_the_pod(world: World) -> None:
    """A pod whose Immediate claim is unbound is refused, and the scheduler selects no node for the claim."""
    world.nodes(3)
    storage = world.storage(hold=True, immediate=True)
    claim = storage.claim()
    pod = world.pod(claims=[claim])

    pod.wait_refused()

    storage.release(claim)
    claim.wait_bound()
    # Before 1.35 that change alone may not wake the pod, which matching.free-volume-wakes-pod is about.
    world.wait_for_sentinel()
    claim.patch({"metadata": {"labels": {"changed": "again"}}})
    pod.wait_bound()
    claim.expect_selections()


@scenario(
    "binding.node-name-skips-selection",
    needs=[Ability.HOLD_ONE_CLAIM],
    upstream=[
        "https://github.com/kubernetes/kubernetes/issues/89953",
        "https://github.com/kubernetes/kubernetes/issues/95767",
    ],
)
def test_pod_that_bypasses_the_scheduler_gets_no_volume(world: World) -> None:
    """Nothing selects a node for the claim of a pod that was created with spec.nodeName."""
    (node,) = world.nodes(1)
    storage = world.storage()
    claim = storage.claim()

    world.pod(claims=[claim], on=node)
    world.wait_for_sentinel(storage)

    claim.expect_selections()
