"""The search for devices: alternatives, attributes that are lists, and its time limit."""

from conformance import Ability, Devices, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
having, selecting = Devices.having, Devices.selecting
SMALL, LARGE = having(size="small"), having(size="large")


@scenario(
    "devices.falls-back-to-later-choice",
    since="1.34",
    vary={"gate": "kube-scheduler:DRAPrioritizedList"},
    needs=NEEDS,
)
def test_prioritized_list(world: World, gate: bool) -> None:
    """Claims get their first choice while it lasts, then their second. With the gate off they get none."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node, SMALL, LARGE)
    request = {"firstAvailable": [selecting(size="large"), selecting(size="small")]}
    claims, plain = [devices.claim(request), devices.claim(request)], devices.claim()

    for claim, device in zip(claims, ("device-2", "device-1"), strict=True):
        pod = world.pod(device_claims=[claim])
        if gate:
            pod.wait_accepted(node)
            claim.wait_allocated(device)
        else:
            pod.wait_refused()
    if not gate:
        world.pod(device_claims=[plain]).wait_accepted(node)


@scenario("devices.first-choice-scores-higher", since="1.35", needs=[*NEEDS, Ability.EVEN_NODES])
def test_node_with_first_choice_wins(world: World) -> None:
    """A node with the claim's first choice beats a slightly emptier one with its second."""
    emptier, node = world.nodes(2)
    devices = world.devices()
    devices.publish(emptier, SMALL)
    devices.publish(node, LARGE)
    claim = devices.claim({"firstAvailable": [selecting(size="large"), selecting(size="small")]})
    world.pod("ballast", share=0.1, on=node)

    world.pod(device_claims=[claim]).wait_accepted(node)


@scenario(
    "devices.lists-match-by-overlap",
    since="1.38",
    vary={"gate": "kube-scheduler:DRAListTypeAttributes"},
    needs=NEEDS,
)
def test_list_attributes(world: World, gate: bool) -> None:
    """Two devices match if their lists share a value. With the gate off, a list is an error."""
    disjoint, overlapping = world.nodes(2)
    devices = world.devices()
    devices.publish(disjoint, having(bus=["a", "b"]), having(bus=["c"]))
    devices.publish(overlapping, having(bus=["a", "b"]), having(bus=["b", "c"]))
    claim = devices.claim({"count": 2}, constraints=[{"matchAttribute": "acme.test/bus"}])

    pod = world.pod(device_claims=[claim], rules=[prefers(disjoint)])

    if not gate:
        pod.wait_attempt_failed()
        devices.slice_on(disjoint).delete()
        devices.slice_on(overlapping).republish(having(bus="b"), having(bus="b"))
    pod.wait_bound(overlapping)


@scenario(
    "devices.lists-match-after-a-wrong-choice",
    since="1.36",
    gates={"DRAListTypeAttributes": True},
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/pull/140325"],
)
def test_search_takes_back_an_overlap(world: World) -> None:
    """A device that the allocator has backtracked from no longer constrains the other devices' values."""
    _, node = world.nodes(2)
    devices = world.devices()
    buses = [("cpu", ["a", "b"]), ("gpu", ["a"]), ("gpu", ["b"]), ("nic", ["b"])]
    devices.publish(node, *(having(role=role, bus=bus) for role, bus in buses))
    requests = [selecting(role=role) for role in ("cpu", "gpu", "nic")]
    claim = devices.claim(*requests, constraints=[{"matchAttribute": "acme.test/bus"}])

    world.pod(device_claims=[claim]).wait_accepted(node)

    claim.wait_allocated("device-1", "device-3", "device-4")


@scenario(
    "devices.search-has-a-time-limit",
    since="1.34",
    vary={"gate": "kube-scheduler:DRASchedulerFilterTimeout"},
    needs=[*NEEDS, Ability.CONFIGURE_SCHEDULER, Ability.RESTART_COMPONENT],
)
def test_filter_timeout(world: World, gate: bool) -> None:
    """A search for devices ends at `filterTimeout`. With the gate off, devices are found with no limit."""
    _, node = world.nodes(2)
    claim = world.device_claim(on=node)
    if gate:
        limit = {"name": "DynamicResources", "args": {"filterTimeout": "1ns"}}
        world.scheduler.configure({"profiles": [{"pluginConfig": [limit]}]})
    pod = world.pod(device_claims=[claim])
    if gate:
        pod.wait_attempted()
        said = pod.scheduler_said
        world.expect("timed out" in said, "the search to time out", f"the scheduler said: {said}")
        world.scheduler.configure({})
        world.scheduler.restart()

    pod.wait_bound(node)
