"""Three drainers on one world, which shows that the world can tell them apart."""

import pytest

from conformance import Checker, Drainer, Rollout, StorageApi, World, scenario

FALSE_DETACH = "https://github.com/gardener/machine-controller-manager/issues/468"
UNSAFE = (Checker.PILE_UP, Checker.DETACHES, Checker.DETACHED_FIRST)


@scenario("rollout.contrast", profile="rollout", needs=Rollout.NEEDS, upstream=[FALSE_DETACH])
@pytest.mark.parametrize("drainer", [Drainer.KUBECTL, Drainer.FIRST_ABSENCE, Drainer.REFERENCE])
def test_only_the_reference_holds(world: World, drainer: Drainer) -> None:
    """Unavailable pods pile up under kubectl drain and a naive drainer, but not under the reference."""
    rollout = Rollout(world, StorageApi(detach_s=3), volumes=12)

    rollout.run(drainer)

    if drainer == Drainer.REFERENCE:
        rollout.expect_safe()
    else:
        rollout.expect_tripped(*UNSAFE)
        # Kubernetes itself sees to these, however fast the drainer.
        rollout.expect_held(Checker.FINISHES, Checker.BUDGETS, Checker.ATTACHED_ONCE)
