"""A real scheduler that hands something out twice fails a case whose own expectations are all met."""

import re

import pytest

from tests.support.runs import bin_dir, conformance_run, with_fault, write_scenarios

OF_PODS = """
    def bind_two(world, **fields):
        for _ in range(2):
            world.pod(**fields).wait_bound()

    @scenario("mine.host-port-given-once")
    def test_port(world):
        world.nodes(1)
        bind_two(world, host_port=28080)

    @scenario("mine.inline-disk-given-once")
    def test_disk(world):
        world.nodes(1)
        bind_two(world, spec={"volumes": [{"name": "disk", "gcePersistentDisk": {"pdName": "disk"}}]})

    @scenario("mine.single-pod-claim-given-once")
    def test_claim(world):
        world.nodes(2)
        bind_two(world, claims=[world.static_storage(immediate=True).bound_claim(mode="ReadWriteOncePod")])

    @scenario("mine.volume-limits-kept")
    def test_slots(world):
        world.nodes(1)
        storage = world.storage(limit=1)
        for claim in [storage.bound_claim(), storage.claim()]:
            world.pod(claims=[claim]).wait_bound()
"""
OF_DEVICES = """
    import pytest

    GATES = {"DRAPartitionableDevices": True, "DRAConsumableCapacity": True}

    def allocate_two(world, *published, requests=({}, {}), **pool):
        (node,) = world.nodes(1)
        devices = world.devices()
        devices.publish(node, *published, **pool)
        for request in requests:
            claim = devices.claim(request)
            # A new scheduler knows an allocation only from the claim.
            world.scheduler.restart()
            world.pod(device_claims=[claim]).wait_bound()

    @scenario("mine.device-given-once")
    def test_device(world):
        allocate_two(world)

    @scenario("mine.devices-not-overdrawn", gates=GATES)
    @pytest.mark.parametrize("of", ["capacity", "counters"])
    def test_amounts(world, of):
        if of == "capacity":
            allocate_two(world, {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "1Gi"}}})
        else:
            halves = [Devices.consuming(cores="2") | Devices.having(half=each) for each in "ab"]
            requests = [Devices.selecting(half=each) for each in "ab"]
            allocate_two(world, *halves, requests=requests, counters={"cores": "3"})
"""


@pytest.mark.controls
@pytest.mark.parametrize(
    ("fault", "source", "cases"),
    [
        ("Without NodePorts VolumeRestrictions NodeVolumeLimits", OF_PODS, 4),
        ("BlindTo ResourceClaim.status.allocation", OF_DEVICES, 3),
    ],
    ids=["pods", "devices"],
)
def test_the_invariant_alone_fails_the_case(tmp_path, programs, fault, source, cases):
    folder = bin_dir(tmp_path, programs, kube_scheduler=with_fault(fault))

    run = conformance_run(tmp_path, write_scenarios(tmp_path, source), f"--bin-dir={folder}", "-n1")

    assert (run.status, list(run.outcomes.values())) == (1, ["failed"] * cases), run.output
    for id, case in run.cases.items():
        name = id.removeprefix("mine.").partition("[")[0]
        assert re.findall(r"\(invariant (.*)\)", case["reason"].partition("\n")[0]) == [name], case["reason"]
