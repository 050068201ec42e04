"""The unreported defects of clusters/known-defects.yaml, each from its export on a stock control plane."""

import pytest
import yaml

from tests.support.exports import exported, stock_cluster
from tests.support.runs import NEWEST, ROOT, conformance_run, source_of

CASES = {
    "placement.new-domain-wakes-repelled-pod[node=relabelled]": NEWEST,
    "placement.self-affinity-woken-by-relabelling[loses_label=pod]": NEWEST,
    "placement.deleted-node-frees-single-pod-claim": NEWEST,
    "nomination.relabelled-preemptor-wakes-pod": NEWEST,
    "capacity.opting-out-wakes-pod[driver=updated]": NEWEST,
    "attachment.changed-limit-wakes-pod[limit=removed]": NEWEST,
    "placement.spread-woken-by-termination": NEWEST,
    "placement.one-anti-affinity-term-of-two-wakes-pod[rival=relabelled]": "1.31",
    "filter.node-label-wakes-pod[rule_of=profile]": NEWEST,
    "filter.spread-woken-by-lost-zone[node=deselected]": NEWEST,
    "limits.free-disk-wakes-pod[change=holder-in-other-namespace-deleted]": NEWEST,
    "limits.ended-attachment-frees-slot[volume=ephemeral]": NEWEST,
    "limits.registration-wakes-pod[driver_has=no-limit]": NEWEST,
    "attachment.limit-counts-own-volume-once": NEWEST,
    "preemption.frees-an-attach-slot": NEWEST,
    "capacity.scoring-survives-missing-capacity": NEWEST,
    "limits.only-claim-holder-is-preempted[bystanders_claim=same-name]": NEWEST,
    "limits.broken-resident-blocks-nobody[its_claim=foreign]": NEWEST,
    "limits.leftover-attachment-counts[of=in-tree-claim]": NEWEST,
    "matching.scoring-goes-by-share-used[volumes=petabytes]": NEWEST,
}
# The search has found these too, but they have an upstream report.
REPORTED = {"topology.volume-affinity-by-node-name": NEWEST}
# Two rare races, and two that need a fault between a component and the API server.
NOT_BY_KUBECTL = (
    "filter.spread-woken-by-lost-zone[node=deleted]:988df0",
    "preemption.preemptor-of-held-pod-binds:6be225",
    "devices.failed-claim-creation-is-retried[creation=unanswered]",
    "attachment.late-volume-is-attached[news=late]",
)
# Each of these is closely related to a defect in CASES, which is exported in its place.
VARIANTS = (
    "placement.self-affinity-woken-by-relabelling[loses_label=node]",
    "placement.deleted-node-lifts-rule",
    "nomination.terminating-preemptor-frees-room",
    "capacity.opting-out-wakes-pod[driver=deleted]",
    "attachment.changed-limit-wakes-pod[limit=raised]",
)


def test_every_entry_is_accounted_for():
    entries = yaml.safe_load((ROOT / "clusters/known-defects.yaml").read_text())["defects"]
    unreported = {each["id"] for each in entries if each["upstream"] == "unreported"}
    # A defect that every case of a scenario shows has no parameters in its id.
    of_cases = [case if case in unreported else case.partition("[")[0] for case in CASES]

    assert sorted([*of_cases, *NOT_BY_KUBECTL, *VARIANTS]) == sorted(unreported)


@pytest.mark.parametrize("id", CASES | REPORTED)
def test_it_reproduces(tmp_path, id):
    release = (CASES | REPORTED)[id]
    run = conformance_run(
        tmp_path, f"--only={id}", f"--kube-version={release}", f"--source={source_of(release)}"
    )
    case = next(each for each in run.cases.values() if each["outcome"] == "known-defect")

    with stock_cluster(exported(run.out / case["bundle"], tmp_path / "export"), release) as reproduce:
        shown = reproduce()

    assert (shown.status, "The bug shows" in shown.output) == (1, True), shown.output
