import pytest

from conformance.base.errors import ExpectationFailed
from conformance.world.stalls import Stalled, race


def rounds(*stalls):
    script = iter(stalls)

    def one_round():
        if next(script):
            raise Stalled("Expected a wake-up, but it stalled.")

    return one_round, script


def test_race_that_is_always_won_takes_its_rounds():
    one_round, left = rounds(False, False, False, "unused")

    race(3, one_round)

    assert list(left) == ["unused"]


@pytest.mark.parametrize("stalls", [(False, True), (True, True, True, True, False)])
def test_some_stalls_are_a_race(stalls):
    with pytest.raises(Stalled):
        race(3, rounds(*stalls)[0])


def test_stalling_every_time_is_not():
    with pytest.raises(ExpectationFailed, match=r"^Expected a wake-up in some round"):
        race(200, rounds(*[True] * 20)[0])
