"""The experiment behind storage capacity tracking: pods with a volume each fill a cluster exactly."""

import pytest

from conformance import Experiment, Row, World, scenario

KEP = "https://github.com/kubernetes/enhancements/issues/1472"
PUBLISHED = [Row(nodes=10, pods=200, volume="5Gi"), Row(nodes=10, pods=1000), Row(nodes=100, pods=10_000)]


@scenario("scale.fill", profile="scale", rows=PUBLISHED, needs=Experiment.NEEDS, upstream=[KEP])
@pytest.mark.parametrize("tracking", [True, False])
def test_pods_fill_every_pool(world: World, row: Row, tracking: bool) -> None:
    """With capacity tracking every pod finds room; without it nearly all do, and the rest are retried."""
    run = Experiment(world, row, tracking=tracking)

    with run.meter.measuring():
        run.add([row.volume_bytes] * row.pods)

    run.expect_beside_volumes()
    if tracking:
        run.expect_few_rejections()
        run.expect_placed()
        run.expect_true_capacities()
    else:
        run.expect_placed_but_for_chance()


@scenario("scale.no-volumes", profile="scale", rows=PUBLISHED, needs=Experiment.NEEDS, upstream=[KEP])
def test_pods_without_volumes(world: World, row: Row) -> None:
    """The same pods without volumes are all bound, which shows what volumes cost."""
    run = Experiment(world, row, volumes=False)

    with run.meter.measuring():
        run.add([0] * row.pods)

    run.expect_placed()
