"""Without the plugin or controller that an area is about, none of its scenarios stays green or excused."""

import pytest

from tests.support.runs import bin_dir, conformance_run, with_fault

AREAS = {
    "Without PodTopologySpread": (
        [
            "placement.spread-*",
            "placement.deployment-refills-zone",
            "placement.zones-*",
            "placement.rollout-*",
            "placement.failed-bind-*",
            "placement.scaling-*",
        ],
        "to be bound to node-3, but it was bound to node-1",
    ),
    "Without InterPodAffinity": (
        ["placement.*affinity*", "placement.finalizer-*", "placement.deleted-rule-owner-*"],
        "Expected pod early to be reported Unschedulable, but it was bound",
    ),
    "Without NodeVolumeLimits": (
        ["attachment.limit-*", "attachment.changed-limit-*"],
        "Expected pod successor to be reported Unschedulable, but it was bound",
    ),
    "Without DefaultPreemption": (
        ["preemption.*", "nomination.*preemptor*"],
        "Expected pod victim to be a DisruptionTarget, but",
    ),
    "WithoutController attachdetach": (
        # All but `changed-limit`, which is about the scheduler alone and waits for no attachment.
        [
            "attachment.*attach*",
            "attachment.*detach*",
            "attachment.limit-*",
            "attachment.orphan-*",
            "attachment.skipped-*",
            "attachment.forced-*",
        ],
        "Expected the attachment of claim-1 to node-1 to be requested, but it did not exist",
    ),
}


@pytest.mark.parametrize("fault", AREAS)
def test_area_turns_red(tmp_path, programs, fault):
    patterns, says = AREAS[fault]
    program = "kube_controller_manager" if "Controller" in fault else "kube_scheduler"
    folder = bin_dir(tmp_path, programs, **{program: with_fault(fault)})
    only = [f"--only={pattern}" for pattern in patterns]

    run = conformance_run(
        tmp_path, f"--bin-dir={folder}", "--profile=core", "--timeout-scale=0.4", "-n3", *only
    )

    assert (run.status, run.report["result"]) == (1, "failure"), run.output
    assert set(run.outcomes.values()) <= {"failed", "error", "skipped"}, run.output
    assert any(says in case["reason"] for case in run.cases.values() if case["outcome"] == "failed")
