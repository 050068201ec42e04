"""A full cluster whose pods come and go.

In each wave a quarter of the pods leave, and new ones take up the free room. `fragmented_pods` and
`fragmented_gib` measure what was left waiting after a wave, although the cluster as a whole had room.
"""

import math
import random
from statistics import mean

from conformance import GIB, Experiment, Row, World, scenario

POOL = 100 * GIB
MULTIPLES = (1, 1, 1, 2, 2, 5, 10, 25)
LEAVING = 0.25


@scenario("scale.churn", profile="scale", rows=[Row(nodes=10, pods=600)], needs=Experiment.NEEDS)
def test_only_fragmentation_keeps_a_pod_waiting(world: World, row: Row) -> None:
    """With mixed sizes and churn, a pod waits only while no single node has room for it."""
    run, chance = Experiment(world, row), random.Random(0)
    coming = [min(chance.choice(MULTIPLES) * row.volume_bytes, POOL) for _ in range(row.pods)]
    waiting, waiting_gib = [], []

    with run.meter.measuring():
        while coming:
            run.delete(chance.sample(run.bound, math.ceil(LEAVING * len(run.bound))))
            # The cluster as a whole has room for all, so whoever waits does so for fragmentation.
            room, wave = row.nodes * POOL - sum(run.sizes.values()), []
            while coming and coming[-1] <= room:
                room -= coming[-1]
                wave.append(coming.pop())
            run.add(wave)
            run.expect_few_rejections()
            run.expect_placed()
            waiting.append(len(run.waiting))
            waiting_gib.append(sum(run.sizes[pod] for pod in run.waiting) / GIB)

    world.measure("waves", len(waiting))
    world.measure("fragmented_pods", {"mean": round(mean(waiting), 1), "max": max(waiting)})
    world.measure("fragmented_gib", {"mean": round(mean(waiting_gib), 1), "max": max(waiting_gib)})
    run.expect_beside_volumes()
    run.expect_true_capacities()
