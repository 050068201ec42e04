"""The gates that save the scheduler time. Each shows in its work, and leaves the placements right."""

from collections import Counter

import pytest

from conformance import Ability, DeviceClaim, World, affinity, prefers, scenario

NEEDS = [Ability.CONFIGURE_SCHEDULER, Ability.TRACE_SCHEDULER, Ability.SIZE_NODE]
WEB = {"app": "web"}


@scenario(
    "queue.idle-scheduler-skips-backoff",
    since="1.33",
    vary={"gate": "kube-scheduler:SchedulerPopFromBackoffQ"},
    needs=[*NEEDS, Ability.RESTART_COMPONENT],
)
def test_woken_pod_is_taken_from_backoff(world: World, gate: bool) -> None:
    """With the gate on, an idle scheduler tries a woken pod at once; with it off, that pod backs off."""
    (node,) = world.nodes(1)
    world.scheduler.configure({"podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600})
    blocker = world.pod("blocker", share=0.6, on=node)
    pod = world.pod(share=0.6)
    pod.wait_refused()

    blocker.delete(force=True)

    if not gate:
        world.scheduler.wait_counted("scheduler_pending_pods", queue="backoff")
        world.wait_for_sentinel()
        pod.expect_never_bound()
        world.scheduler.restart()
    pod.wait_bound(node)


@scenario(
    "queue.hints-spare-useless-attempts",
    # On 1.32 the label wakes the pod with hints too.
    since="1.33",
    vary={"gate": "kube-scheduler:SchedulerQueueingHints"},
    needs=[*NEEDS, Ability.DETECT_STALL],
)
def test_unrelated_change_wakes_nobody(world: World, gate: bool) -> None:
    """An unrelated label wakes a refused pod only without queueing hints. A relevant change always does."""
    first, second = world.nodes(2)
    pod = world.pod(rules=[affinity(WEB)])
    pod.wait_parked()
    before = world.scheduler.attempted().count(pod.name)

    first.patch({"metadata": {"labels": {"rack": "1"}}})
    world.wait_seen_by_scheduler(first)
    world.wait_at_rest()

    again = world.scheduler.attempted().count(pod.name) - before
    world.expect(bool(again) != gate, "a further attempt only without hints", f"there were {again}")
    world.pod("peer", labels=WEB, on=second)
    pod.wait_woken(second)


@scenario(
    "queue.claim-wakes-only-its-own-pod",
    since="1.37",
    vary={"gate": "kube-scheduler:SchedulerPreQueueingHints"},
    needs=NEEDS,
)
def test_new_claim_is_shown_only_to_its_pod(world: World, gate: bool) -> None:
    """A new device claim wakes its pod, which with the gate on is looked up and not searched for."""
    liked, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node.name)
    pod, other = (
        world.pod(device_claims=[world.handle(DeviceClaim, claim)], rules=[prefers(liked)])
        for claim in ("devices-1", "never-made")
    )
    world.wait_for_sentinel()

    devices.claim()

    pod.wait_bound(node)
    other.expect_never_bound()
    metric = "scheduler_pre_queueing_hint_evaluations_total"
    if gate:
        world.scheduler.wait_counted(metric, result="narrowed")
    else:
        world.expect(not world.scheduler.count(metric), "no pod to be looked up", "some were")


@scenario(
    "queue.dispatcher-reports-and-binds",
    since="1.34",
    vary={"gate": "kube-scheduler:SchedulerAsyncAPICalls"},
    needs=NEEDS,
)
def test_writes_have_the_same_effect_through_the_dispatcher(world: World, gate: bool) -> None:
    """A refusal, a failed binding and a retry all reach the pod, with and without the API dispatcher."""
    (node,) = world.nodes(1)
    blocker = world.pod("blocker", share=0.6, on=node)
    pod = world.pod(share=0.6)
    pod.wait_refused()

    with world.denying("pods/binding", pod.name):
        blocker.delete(force=True)
        pod.wait_attempt_failed()

    pod.wait_bound(node)
    pod.wait_event("Scheduled")
    calls = world.scheduler.count("scheduler_async_api_call_execution_total", call_type="pod_binding")
    world.expect(bool(calls) == gate, "dispatched bindings only with the gate on", f"there were {calls:g}")


@scenario(
    "queue.failed-binding-is-sent-again",
    since="1.37",
    needs=[Ability.TRACE_SCHEDULER],
    upstream=["https://github.com/kubernetes/kubernetes/pull/138855"],
)
def test_binding_is_retried_within_its_attempt(world: World) -> None:
    """From 1.37 a binding that meets a server error is sent again before its attempt is given up."""
    world.nodes(1)
    with world.denying("pods/binding", "denied"):
        pod = world.pod("denied")
        pod.wait_attempt_failed()
    pod.wait_bound()

    bindings = world.scheduler.writes_about(pod).bindings
    attempts = world.scheduler.attempted().count(pod.name)
    world.expect(bindings > attempts, "more bindings than attempts", f"there were {bindings} in {attempts}")


@scenario(
    "queue.batch-is-placed-as-one-by-one",
    since="1.35",
    vary={"gate": "kube-scheduler:OpportunisticBatching"},
    needs=[*NEEDS, Ability.MANY_NODES],
)
@pytest.mark.parametrize("per_node", [1, 2])
def test_like_pods_reuse_their_scores(world: World, gate: bool, per_node: int) -> None:
    """Identical pods spread evenly over the free nodes, batched or not, and another pod is scored anew."""
    (small,) = world.nodes(1, resources={"cpu": "1500m"})
    roomy = world.nodes(3, resources={"cpu": "8"})
    # No pod can be batched while there are default constraints.
    unspread = {"name": "PodTopologySpread", "args": {"defaultingType": "List"}}
    world.scheduler.configure({"profiles": [{"pluginConfig": [unspread]}]})
    port = 8080 if per_node == 1 else None

    with world.scheduler.stopped():
        pods = [world.pod(requests={"cpu": "1"}, host_port=port) for _ in range(3 * per_node)]

    placed = Counter(pod.wait_bound() for pod in pods)
    even = placed == dict.fromkeys(roomy, per_node)
    world.expect(even, f"{per_node} on each roomy node", f"they were {dict(placed)}")
    # On a busy machine the scores may expire, and before 1.37 they are dropped while a node has room.
    reused = world.scheduler.count("scheduler_batch_attempts_total", result="hint_used")
    kept = reused + world.scheduler.count("scheduler_batch_cache_flushed_total")
    world.expect(bool(kept) == gate, "scores to be kept only with the gate on", f"they were, {kept:g} times")
    world.pod("unlike", rules=[prefers(small)]).wait_accepted(small)
