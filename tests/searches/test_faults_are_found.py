"""A search finds a scheduler that misreads one field, and is told nothing of which."""

import json
import signal
import subprocess

import pytest

from conformance.api.objects import REQUIRED
from conformance.base.polling import poll
from tests.support.runs import CONFORMANCE, TESTED, bin_dir, environment, with_fault

SECONDS = 180
# Each with a trait that the shrunk case must have.
FAULTS = {
    "BlindTo Node.spec.taints": "node.tainted",
    "BlindTo Pod.spec.tolerations": "question.tolera",
    "BlindTo Pod.spec.topologySpreadConstraints": "spread",
    "BlindTo Pod.spec.affinity.podAntiAffinity": "anti_affinity",
    "BlindTo Pod.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution": "prefer",
    "Sees Pod.spec.priority 0": "priority",
    "BlindTo Pod.spec.nodeSelector": "question.special",
    # The volume may be one that was provisioned for a claim, and so have no step.
    "BlindTo PersistentVolume.spec.nodeAffinity": "question.claims",
    "BlindTo CSINode.spec.drivers": "node.volume_limit",
    "Sees CSIDriver.spec.storageCapacity false": "driver.tracking",
    "SeesOneMore Pod.spec.topologySpreadConstraints.minDomains": "spread",
    f"SeesOnlyFirstOfPlaced Pod.spec.affinity.podAntiAffinity.{REQUIRED}": "pod.anti_affinity=several",
    "SeesOnlyFirst Pod.spec.volumes": ".claims",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found(tmp_path, programs, fault):
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault(fault))
    options = [f"--bin-dir={faulty}", f"--against={TESTED}", f"--seconds={SECONDS}", "--seed=1", "--out=out"]
    file = tmp_path / "out/findings.json"

    def findings():
        return json.loads(file.read_text())["findings"] if file.exists() else []

    with subprocess.Popen([CONFORMANCE, "explore", *options], cwd=tmp_path, env=environment()) as search:
        poll(lambda: findings() or search.poll() is not None, 10 * SECONDS, 0.5)
        search.send_signal(signal.SIGINT)

    # An interrupted search that has a new finding is red.
    assert search.returncode == 1
    first = findings()[0]
    assert not first["known"]
    assert any(FAULTS[fault] in each for each in first["traits"]), first
    print(f"{fault}: confirmed after {first['after_s']} s, in {len(first['steps'])} steps")
