import random
from types import SimpleNamespace

import pytest

from conformance.base.intervals import paired_rise, unpaired_rise, usual_noise
from conformance.profiles.scale.rounds import compare_on_and_off


@pytest.mark.parametrize(("rounds", "noise"), [(2, 1), (3, 1), (4, None), (6, None), (20, None)])
def test_an_interval_holds_the_true_rise_about_95_times_in_100(rounds, noise):
    chance = random.Random(1)

    rises = [paired_rise([chance.gauss(3, 1) for _ in range(rounds)], noise) for _ in range(4000)]

    assert 0.935 < sum(each.low < 3 < each.high for each in rises) / len(rises) < 0.995


def test_so_does_the_interval_of_runs_that_are_not_paired():
    chance = random.Random(1)

    def runs(mean, count):
        return [chance.gauss(mean, 1) for _ in range(count)]

    rises = [unpaired_rise(runs(1, 5), runs(4, 8), 0.95) for _ in range(4000)]

    assert 0.93 < sum(each.low < 3 < each.high for each in rises) / len(rises) < 0.99


def test_one_wild_round_of_five_does_not_decide():
    assert paired_rise([0.01, -0.01, 0, 0.02, 5]).high < 0.1


def test_a_noisy_figure_does_not_borrow_the_steadiness_of_others():
    steady, noisy = [[0, 0.01]] * 10, [0.9, 0.1, 0.5]

    assert paired_rise(noisy, usual_noise([*steady, noisy])).low < 0


@pytest.mark.parametrize(("factor", "noise", "is_slower"), [(1, 0.1, False), (1.5, 0.1, True), (1, 2, None)])
def test_rounds_go_on_until_they_tell(factor, noise, is_slower):
    measured, chance = {}, random.Random(1)

    def one_round(on):
        return {"ms": chance.lognormvariate(0, noise) * (factor if on else 1)}

    world = SimpleNamespace(measure=measured.__setitem__)
    interval = compare_on_and_off(world, 6, one_round, most_pairs=40)["ms"]

    assert (interval.high >= 1.2 if interval.is_clear else None) == is_slower
    assert (measured["pairs"] == 40) == (is_slower is None)
