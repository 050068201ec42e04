"""The attach/detach controller hears of something late, or not at all.

A restart comes first, so that its sweeps over all pods, a minute or more apart, cannot hide a lapse.
"""

from contextlib import nullcontext

import pytest

from conformance import Ability, World, kinds, scenario

NEEDS = [Ability.SCRIPT_ATTACHER, Ability.INJECT_FAULT, Ability.RESTART_COMPONENT]


@scenario("attachment.missed-deletion-detaches", needs=NEEDS)
def test_relisting_shows_that_a_pod_has_gone(world: World) -> None:
    """A volume is detached as soon as the controller relists pods and finds its pod gone."""
    (node,) = world.nodes(1)
    world.controller_manager.restart()
    pod, _, attachment = world.pod_with_attachment(world.attachable_storage(), node)

    with world.controller_manager.missing_changes(kinds.POD, pod):
        pod.delete(force=True)

    attachment.wait_gone()


@scenario("attachment.late-volume-is-attached", needs=NEEDS)
@pytest.mark.parametrize("news", ["late", "prompt"])
def test_attach_follows_the_news_of_a_bound_volume(world: World, news: str) -> None:
    """A volume is attached, whether the controller hears of its binding before the pod or after."""
    (node,) = world.nodes(1)
    world.controller_manager.restart()
    storage = world.attachable_storage()
    sentinel_claim = storage.bound_claim()
    volume = storage.volume()

    with world.controller_manager.hearing_late(kinds.VOLUME, volume) if news == "late" else nullcontext():
        claim = storage.claim(spec={"volumeName": volume.name})
        with world.given():
            claim.wait_bound()
            world.pod(claims=[claim], on=node)
            # The controller takes pods in order, so it has then looked at the first.
            world.pod("sentinel", claims=[sentinel_claim], on=node).wait_running()

    storage.attachment(claim, node).wait_requested()
