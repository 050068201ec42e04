"""A short real run of today's scenarios, for `make test`."""

from tests.support.runs import conformance_run


def test_a_shard_of_the_core_profile_is_green(tmp_path, programs):
    # The slow cases are dealt out first, so the last shard gets the fewest.
    run = conformance_run(tmp_path, "--shard=24/24", "-n2")

    assert run.status == 0, run.output
    passed = {id.partition(".")[0] for id, outcome in run.outcomes.items() if outcome == "passed"}
    # Which areas a shard gets changes with every new case.
    assert len(passed) >= 10
