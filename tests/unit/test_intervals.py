import random
from types import SimpleNamespace

import pytest

from conformance.profiles.scale.rounds import compare_on_and_off, interval_of_median


@pytest.mark.parametrize(("count", "ranks"), [(5, None), (6, (1, 6)), (9, (2, 8)), (20, (6, 15))])
def test_the_interval_has_the_ranks_of_the_sign_test(count, ranks):
    assert interval_of_median(range(1, count + 1)) == ranks


@pytest.mark.parametrize(("factor", "noise", "is_slower"), [(1, 0.1, False), (1.5, 0.1, True), (1, 2, None)])
def test_rounds_go_on_until_they_tell(factor, noise, is_slower):
    measured, chance = {}, random.Random(1)

    def one_round(on):
        return {"ms": chance.lognormvariate(0, noise) * (factor if on else 1)}

    world = SimpleNamespace(measure=measured.__setitem__)
    interval = compare_on_and_off(world, 6, one_round, most_pairs=40)["ms"]

    assert (interval.high >= 1.2 if interval.is_clear else None) == is_slower
    assert (measured["pairs"] == 40) == (is_slower is None)
