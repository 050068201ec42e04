"""The rollout, the loss of a zone and the control plane's upgrade each name their traps, and nothing else."""

import pytest

from conformance.rehearse.blueprint import MOST_NODES
from conformance.workloads.example import POOL, ZONE, ZONES, match
from tests.rehearsing.rehearsals import Small, example, rehearse
from tests.support.runs import TESTED, bin_dir, when_serving, with_fault

OLDER = "1.33.4"


def hindrances(run, kind):
    return {app: each["hindrance"] for app, each in run.found(kind).items()}


def test_a_rollout_with_no_room_never_finishes(tmp_path):
    run = rehearse(tmp_path, example("stuck-rollout", "full-pool"), "--step=rollout")

    assert (run.status, len(run.result["findings"]), run.gaps) == (1, 1, []), run.output
    assert hindrances(run, "stranded") == {"stuck-rollout": "room"}


def test_a_rollout_whose_volume_is_attached_elsewhere_never_finishes(tmp_path):
    build = Small()
    elsewhere = [{"weight": 100, "preference": match(ZONE, ZONES[1])}]
    spec = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": elsewhere}}}
    build.with_one_claim("surging", 1, surge=(1, 0), spec=spec)
    build.with_one_claim("in-tree", 1, surge=(1, 0), spec=spec)
    build.make_last_volume_in_tree()
    build.with_one_claim("recreated", 1, surge=None, spec=spec)

    run = rehearse(tmp_path, build.items, "--step=rollout")

    assert (run.status, len(run.result["findings"])) == (1, 2), run.output
    assert hindrances(run, "stranded") == {"surging": "attachment", "in-tree": "attachment"}


def test_the_loss_of_each_zone_says_why_workloads_stay_down(tmp_path):
    build = Small()
    build.app("large", 3, 5000)
    build.app("zonal", kind="StatefulSet", storage="zonal", zone=1)
    build.app("one-zone", rule="one-zone")
    build.app("spread", 3, rule="spread")
    build.app("free", 3)

    run = rehearse(tmp_path, build.items, "--step=zone-loss")

    found = {
        (each["lost"][-1], each["workload"].rpartition("/")[2], each["kind"], each["hindrance"])
        for each in run.result["findings"]
    }
    assert (run.status, run.gaps) == (0, []), run.output
    # This release sometimes misses a node's deletion: see filter.spread-woken-by-lost-zone in known-defects.
    missed = {zone for zone in "abc" if (zone, "spread", "pending", "not-retried") in found}
    assert found == {
        *((zone, "large", "stranded", "room") for zone in "abc"),
        *((zone, "spread", "pending", "not-retried" if zone in missed else "rule") for zone in "abc"),
        ("b", "zonal", "stranded", "volume"),
        ("a", "one-zone", "stranded", "rule"),
    }


def test_only_the_nodes_that_lose_names_are_lost(tmp_path):
    run = rehearse(tmp_path, example("full-pool"), "--step=zone-loss", f"--lose={POOL}=full-pool")

    (finding,) = run.result["findings"]
    assert finding["id"] == f"rehearsal.zone-loss.stranded:traps/Deployment/full-pool@{POOL}=full-pool"
    assert (finding["nodes"], finding["pods"]) == (["full-pool-a1", "full-pool-b1"], 2)


@pytest.mark.parametrize("is_large", [True, False])
def test_only_a_large_copy_runs_without_the_schedulers_periodic_retry(tmp_path, programs, is_large):
    build, flags = Small(), tmp_path / "flags"
    build.app("zonal", kind="StatefulSet", storage="zonal")
    for _ in range(MOST_NODES if is_large else 0):
        build.node("general", ZONES[1])
    to = bin_dir(tmp_path, programs, kube_scheduler=when_serving(f'echo "$@" > {flags}; exec "$real" "$@"'))

    run = rehearse(tmp_path, build.items, "--step=zone-loss", f"--lose={ZONE}={ZONES[0]}", to=to)

    assert hindrances(run, "stranded") == {"zonal": "volume"}, run.output
    assert ("--pod-max-in-unschedulable-pods-duration" in flags.read_text()) == is_large


def upgraded(folder, to):
    build = Small().with_daemons()
    build.app("db", 2, kind="StatefulSet", storage="zonal")
    build.app("web", 2)
    return rehearse(folder, build.items, "--step=control-plane", f"--from={OLDER}", to=to)


def test_the_upgrade_to_1_34_0_restarts_stateful_sets(tmp_path):
    run = upgraded(tmp_path, "1.34.0")

    (finding,) = run.result["findings"]
    assert (run.status, finding["id"]) == (1, "rehearsal.control-plane.restarted:traps/StatefulSet/db")
    assert (finding["versions"]["kube-controller-manager"], finding["is_rollback"]) == ("1.34.0", False)


def test_the_upgrade_to_a_mended_release_restarts_nothing(tmp_path):
    upgraded(tmp_path, TESTED).assert_clean()


@pytest.mark.parametrize("is_broken", [True, False])
def test_a_scheduler_with_no_spread_filter_misplaces_pods(tmp_path, programs, is_broken):
    build = Small()
    build.app("spread", 3, rule="spread")
    build.app("free", 3)
    fault = with_fault("Without PodTopologySpread")
    to = bin_dir(tmp_path, programs, kube_scheduler=fault) if is_broken else TESTED

    run = rehearse(tmp_path, build.items, "--step=drain", f"--from={OLDER}", to=to)

    new = [(each["kind"], each["workload"]) for each in run.result["findings"] if each["is_new"]]
    assert new == ([("misplaced", "traps/Deployment/spread")] if is_broken else []), run.output
    assert run.status == is_broken
    assert run.result["finished"][0]["checked"] >= 6


def test_a_finding_is_new_only_if_the_old_release_lacks_it(tmp_path, programs):
    build = Small()
    build.app("spread", 3, rule="spread")
    build.app("one-zone", rule="one-zone")
    old = bin_dir(tmp_path, programs, kube_scheduler=with_fault("Without PodTopologySpread"))

    run = rehearse(tmp_path, build.items, "--step=zone-loss", f"--lose={ZONE}=zone-a", f"--from={old}")

    is_new = {each["workload"]: each["is_new"] for each in run.result["findings"]}
    assert is_new == {"traps/Deployment/spread": True, "traps/Deployment/one-zone": False}
