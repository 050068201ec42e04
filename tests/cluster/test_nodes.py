from conformance.api import kinds, objects


def test_node_is_ready_with_labels_and_a_csi_node(world, session):
    (node,) = world.nodes(1, labels={"disk": "fast"})
    storage = world.storage()

    assert objects.condition(node.latest, "Ready")["status"] == "True"
    assert objects.labels(node.latest).items() >= {"disk": "fast", objects.HOSTNAME: node.name}.items()
    csi_node = session.cluster.client.get(kinds.CSI_NODE.path(name=node.name))
    assert [driver["name"] for driver in csi_node["spec"]["drivers"]] == [storage.driver]


def test_pod_runs_only_once_its_claim_is_bound(world):
    (node,) = world.nodes(1)
    claim = world.storage().claim()
    pod = world.pod(claims=[claim], on=node)
    world.pod(on=node).wait_running()
    assert objects.phase(pod.past()[-1]) == "Pending"

    claim.select(node)

    pod.wait_running()
    assert "running" in pod.latest["status"]["containerStatuses"][0]["state"]


def test_graceful_deletion_ends_unless_it_is_held(world):
    (node,) = world.nodes(1)
    held, other = world.pod(on=node), world.pod(on=node)
    held.hold_termination()

    held.delete()
    other.delete()
    other.wait_gone()
    held.patch({"metadata": {"labels": {"still": "here"}}})
    assert objects.is_terminating(held.latest)

    held.finish_termination()
    held.wait_gone()


def test_a_victim_ends_before_it_is_deleted_and_its_room_is_free_from_then_on(world):
    (node,) = world.nodes(1)
    victim = world.pod(on=node, share=0.6, metadata={"finalizers": ["conformance.test/keep"]})
    victim.wait_running()

    world.pod(share=0.6, priority=100).wait_bound(node)

    victim.wait_until("to be deleted", lambda pod: pod["metadata"].get("deletionGracePeriodSeconds") == 0)
    ended = next(each for each in victim.past() if objects.has_ended(each))
    assert (objects.phase(ended), objects.holds(ended, "Ready")) == ("Succeeded", False)
    assert ended["metadata"]["deletionGracePeriodSeconds"] > 0


def test_a_pod_that_never_ran_fails_when_it_is_deleted(world):
    (node,) = world.nodes(1)
    pod = world.pod(claims=[world.storage().claim()], on=node)

    pod.delete()
    pod.wait_gone()

    assert objects.phase(pod.past()[-1]) == "Failed"


def test_starting_a_pod_clears_its_nomination_which_expectations_ignore(world):
    (node,) = world.nodes(1)
    pod = world.pod(spec={"schedulerName": "nobody"})
    pod.nominate(node)

    pod.bind(node)
    pod.wait_running()

    assert objects.nominated_node(pod.latest) is None
    pod.expect_nominations(node)
