from dataclasses import replace
from itertools import groupby

import pytest

from conformance import Ability, Volume
from conformance.api import objects
from conformance.binaries.folder import CsiPrograms
from conformance.providers.spec import ClusterSpec
from conformance.relay.driver_file import read_driver
from conformance.relay.sidecars import ATTACHER, HOSTPATH_FILE, HOSTPATH_PLUGIN


@pytest.fixture(scope="module", params=["fake", "real"])
def spec(request, pool):
    """The fake attacher must do whatever external-attacher and the host-path driver do."""
    spec = ClusterSpec(needs={Ability.SCRIPT_ATTACHER})
    if request.param == "fake":
        return spec
    csi = CsiPrograms.probe(request.getfixturevalue("csi_bin_dir"), [HOSTPATH_PLUGIN], ATTACHER)
    pool.discard()
    return replace(spec, csi=csi, driver=read_driver(HOSTPATH_FILE))


def test_node_reports_a_volume_in_use_until_its_pod_is_gone(world):
    (node,) = world.nodes(1)
    pod, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)

    pod.delete()
    attachment.wait_gone()

    states = (
        (bool(objects.volumes_in_use(each)), bool(objects.volumes_attached(each))) for each in node.past()
    )
    assert [state for state, _ in groupby(states)][-3:] == [(True, True), (False, True), (False, False)]


def test_failed_detach_keeps_the_finalizer_until_it_is_allowed(world):
    (node,) = world.nodes(1)
    pod, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)
    attachment.fail_detach()

    pod.delete()
    attachment.wait_detach_failed()
    assert attachment.latest["metadata"]["finalizers"][0].startswith("external-attacher/")
    assert objects.is_attached(attachment.latest)

    attachment.allow_detach()
    attachment.wait_gone()


def test_slow_attacher_is_overtaken_by_a_quick_one(world):
    (node,) = world.nodes(1)
    slow, quick = world.attachable_storage(delay_s=3600), world.attachable_storage()
    claim = slow.bound_claim()
    attachment = slow.attachment(claim, node)
    pod = world.pod(claims=[claim], on=node)
    attachment.wait_requested()

    world.wait_for_attach_sentinel(quick, node)

    assert not any(map(objects.is_attached, attachment.past()))
    assert objects.phase(pod.past()[-1]) == "Pending"


def attacher_holds(volume):
    return any(each.startswith("external-attacher/") for each in volume["metadata"].get("finalizers", []))


def test_a_deleted_volume_stays_until_it_is_detached(world):
    (node,) = world.nodes(1)
    pod, claim, attachment = world.pod_with_attachment(world.attachable_storage(), node)
    volume = world.handle(Volume, objects.bound_volume(claim.latest))
    attachment.hold_detach()

    for each in (pod, claim, volume):
        each.delete()
    attachment.wait_detaching()
    volume.wait_until(
        "to be held by the attacher alone",
        lambda each: attacher_holds(each) and len(each["metadata"]["finalizers"]) == 1,
    )

    attachment.allow_detach()
    volume.wait_gone()
    attachment.wait_gone()
    assert objects.version(volume.past()[-1]) > objects.version(attachment.past()[-1])


def test_a_volume_that_is_being_deleted_is_not_attached(world):
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    claim = storage.bound_claim()
    attachment, volume = (
        storage.attachment(claim, node),
        world.handle(Volume, objects.bound_volume(claim.latest)),
    )
    volume.delete()
    volume.wait_until("to be terminating", objects.is_terminating)

    world.pod(claims=[claim], on=node)

    attachment.wait_until("to be refused", lambda each: "attachError" in each["status"])
    assert "is marked for deletion" in attachment.latest["status"]["attachError"]["message"]
    assert not (objects.is_attached(attachment.latest) or attachment.latest["metadata"].get("finalizers"))
    assert not attacher_holds(volume.latest)


def test_a_volume_beyond_the_limit_waits_for_a_slot(world):
    (node,) = world.nodes(1)
    storage = world.attachable_storage(limit=1)
    first, _, _ = world.pod_with_attachment(storage, node)
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)

    world.pod(claims=[claim], on=node)
    attachment.wait_until("to be refused", lambda each: "attachError" in each["status"])

    first.delete()
    attachment.wait_attached()


def test_no_detach_begins_while_the_attach_has_no_answer(world):
    (node,) = world.nodes(1)
    storage = world.attachable_storage()
    claim = storage.bound_claim()
    attachment = storage.attachment(claim, node)
    attachment.hold_attach()
    pod = world.pod(claims=[claim], on=node)
    attachment.wait_requested()

    pod.delete()
    attachment.delete()
    attachment.wait_detaching()
    world.wait_for_attach_sentinel(storage, node)
    assert attachment.latest["metadata"]["finalizers"]

    attachment.allow_attach()
    attachment.wait_gone()
