"""What the scheduler keeps in memory of the pods that it watches."""

from conformance import Ability, World, kinds, prefers, scenario

PODS, BYTES_A_POD = 40, 250_000


def managed_fields(number: int) -> list[dict[str, object]]:
    """One large entry. Each pod's differs, so that no program can share one copy among them."""
    fields: object = {"f:metadata": {"f:annotations": {f"f:{number}".ljust(BYTES_A_POD, "x"): {}}}}
    entry = {"manager": "operator", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    return [{**entry, "fieldsV1": fields}]


@scenario(
    "queue.managed-fields-take-no-memory",
    needs=[Ability.TRACE_SCHEDULER],
    upstream=["https://github.com/kubernetes/kubernetes/issues/132367"],
)
def test_pods_are_trimmed(world: World) -> None:
    """The scheduler drops the managedFields of the pods that it watches, so they do not grow its heap."""
    _, second = world.nodes(2)
    # The first binding allocates what later ones reuse.
    world.pod("first", rules=[prefers(second)]).wait_accepted(second)
    before = world.scheduler.live_heap()

    pods = [world.pod(gated=True, metadata={"managedFields": managed_fields(each)}) for each in range(PODS)]
    # The history leaves managedFields out.
    stored = len(str(world.client.get(kinds.POD, pods[0].name)))
    with world.given():
        world.expect(stored > BYTES_A_POD, "a pod to keep its managedFields", f"it had {stored} bytes")
    world.wait_for_sentinel()

    sent, grown = PODS * BYTES_A_POD, world.scheduler.live_heap() - before
    world.expect(
        grown < sent / 2,
        f"{sent / 1e6:g} MB of managedFields to grow the scheduler's live heap by less than half of that",
        f"it grew by {grown / 1e6:.1f} MB",
    )
