"""A controller that forces a detach when it should not, or never does, shows it only after six minutes."""

from tests.controls.running import assert_each_fails
from tests.controls.table import AFTER_SIX_MINUTES


def test_each_timer_scenario_notices_a_wrong_timer(tmp_path, programs):
    assert_each_fails(tmp_path, programs, AFTER_SIX_MINUTES, "--after-six-minutes")
