"""The fake provisioner refuses what the real one refuses, and neither refusal is blamed on Kubernetes."""

import pytest

from tests.support.runs import conformance_run, write_scenarios

SCENARIOS = """
import pytest

ZONE = "topology.kubernetes.io/zone"
IN_ZONE = {"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["zone-a"]}]}]}
POPULATOR = {"apiGroup": "example.com", "kind": "Backup", "name": "old"}
SPECS = {
    "selector": {"selector": {"matchLabels": {"speed": "fast"}}},
    "missing-attributes": {"volumeAttributesClassName": "missing"},
    "foreign-attributes": {"volumeAttributesClassName": "foreign"},
    "missing-source": {"dataSource": {"kind": "PersistentVolumeClaim", "name": "old"}},
    "populator": {"dataSourceRef": POPULATOR},
}

@scenario("mine.refused")
@pytest.mark.parametrize("what", ["zone", *SPECS])
def test_refused(world, what):
    world.nodes(1)
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttributesClass"}
    world.create(head | {"metadata": {"name": "foreign"}, "driverName": "other", "parameters": {"a": "b"}})
    claim = world.storage(fields=IN_ZONE if what == "zone" else {}).claim(spec=SPECS.get(what))
    world.pod(claims=[claim])
    claim.wait_event("Provisioning" if what == "populator" and REAL else "ProvisioningFailed")
    world.expect(False, "a volume", "the claim was refused")
"""
REASONS = {
    "zone": "Needs a driver that reports topology.kubernetes.io/zone",
    "selector": "refuses a claim with a selector",
    "missing-attributes": "Needs VolumeAttributesClass missing",
    "foreign-attributes": "Needs VolumeAttributesClass foreign",
    "missing-source": "from PersistentVolumeClaim old, which does not exist",
    "populator": "no volume populator",
}


@pytest.mark.parametrize("storage", ["fake", "hostpath"])
def test_case_that_fails_for_a_refused_claim_is_skipped(tmp_path, request, programs, storage):
    is_real, options = storage == "hostpath", []
    if is_real:
        options = ["--storage=hostpath", f"--csi-bin-dir={request.getfixturevalue('csi_bin_dir')}"]

    run = conformance_run(
        tmp_path, write_scenarios(tmp_path, f"REAL = {is_real}{SCENARIOS}"), "-n1", *options
    )

    for what, reason in REASONS.items():
        case = run.cases[f"mine.refused[what={what}]"]
        assert case["outcome"] == "skipped", run.output
        assert reason in case["reason"]
