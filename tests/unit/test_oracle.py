"""Which progress after a restart counts as a pod having been stranded."""

import pytest

from conformance.api import objects
from conformance.steps.model import Step
from conformance.steps.pod_states import PodStates, Stranded, is_miscount, stranded

REFUSED = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}


def pod(claims=(), node=None, nominee=None, refused=True, **metadata):
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]
    return {
        "metadata": metadata,
        "spec": {"nodeName": node, "volumes": volumes},
        "status": {"conditions": [REFUSED] * refused, "nominatedNodeName": nominee},
    }


def claim(selected=None):
    return {"metadata": {"name": "claim", "annotations": {objects.SELECTED_NODE: selected}}, "spec": {}}


def verdict(before, after, selected=(None, None)):
    moments = (
        PodStates(pods, {"claim": claim(node)}) for pods, node in zip((before, after), selected, strict=True)
    )
    return [(each.pod, each.progress, each.preempted) for each in stranded(*moments)]


def test_binding_selecting_and_preempting_are_progress():
    user = {"p": pod(["claim"])}

    assert verdict({"p": pod()}, {"p": pod(node="n")}) == [("p", "bound to n", False)]
    assert verdict({"p": pod()}, {"p": pod(nominee="n")}) == [("p", "nominated to n", True)]
    assert verdict(user, user, (None, "n")) == [("p", "given n for its claim", False)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (pod(), pod()),
        (pod(nominee="n"), pod(nominee="n")),
        (pod(nominee="n"), pod()),
        (pod(refused=False), pod(node="n")),
        (pod(deletionTimestamp="now"), pod(node="n")),
    ],
)
def test_what_is_no_progress_of_a_refused_pod(before, after):
    assert verdict({"p": before}, {"p": after}) == []


def test_room_that_a_pod_in_prebind_held_may_be_forgotten():
    holder = pod(["claim"], refused=False)
    before, after = {"p": pod(), "holder": holder}, {"p": pod(node="n"), "holder": holder}

    assert verdict(before, after, ("n", "n")) == []
    assert verdict(before, after) == [("p", "bound to n", False)]


def test_the_selection_of_a_shared_claim_is_charged_to_nobody():
    users = {"p": pod(["claim"]), "q": pod(["claim"])}

    assert verdict(users, users, (None, "n")) == []


def test_a_volume_that_the_limit_has_lost_count_of_frees_nothing():
    at_limit, repelled = (
        Stranded("p", said, "bound to n", False) for said in ("exceed max volume count", "rules")
    )

    assert is_miscount(at_limit, [Step("force_delete", "volume-1")])
    assert not is_miscount(at_limit, [Step("force_delete", "attachment-1")])
    assert not is_miscount(repelled, [Step("force_delete", "volume-1")])
