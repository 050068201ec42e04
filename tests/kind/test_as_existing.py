"""A kind cluster as kubeadm made it, with someone else's workload, given to the existing provider."""

import signal
from contextlib import ExitStack, closing
from functools import partial

import pytest

from conformance.api import kinds, kubeconfig, objects
from conformance.base.polling import poll
from conformance.base.timeouts import Timeouts
from conformance.binaries.images.docker import shell
from conformance.providers.kind.hostpath import HostpathPods
from conformance.providers.kind.machine import find_kind
from conformance.providers.kind.nodes import KindNodes
from conformance.providers.options import ClusterOptions
from conformance.relay.driver_file import read_driver
from conformance.relay.sidecars import HOSTPATH_FILE
from tests.support import neighbours
from tests.support.neighbours import census, differences
from tests.support.runs import conformance_run

HOSTPATH = read_driver(HOSTPATH_FILE)
DRIVER, POOL = HOSTPATH.name_for(publishes=False), HOSTPATH.pools.names[0]


@pytest.fixture(scope="module")
def cluster(build_image, csi_bin_dir):
    """Their storage class is the real driver, and retains its volumes."""
    image = build_image(f"--csi-bin-dir={csi_bin_dir}")
    with ExitStack() as stack:
        nodes = stack.enter_context(closing(KindNodes(find_kind(print), "three-zones", image, Timeouts())))
        context = f"kind-{nodes.name}"
        client = stack.enter_context(closing(kubeconfig.connect(nodes.kubeconfig, context, nodes.folder)))
        drivers = stack.enter_context(closing(HostpathPods(HOSTPATH, client, nodes, ClusterOptions())))
        drivers.install()
        drivers.renew(is_new=True)
        for node in nodes.workers:
            relay = drivers.relay(node, False, print)
            relay.serve(POOL, partial(lambda relay, _, request: relay.create(POOL, request), relay))
            relay.resize(POOL, 2**40)
        client.create(kinds.CSI_DRIVER, {"metadata": {"name": DRIVER}, "spec": {"attachRequired": False}})
        storage_class = {
            "metadata": {"name": "theirs"},
            "provisioner": DRIVER,
            "parameters": {HOSTPATH.pools.parameter: POOL},
            "volumeBindingMode": "WaitForFirstConsumer",
            "reclaimPolicy": "Retain",
        }
        client.create(kinds.STORAGE_CLASS, storage_class)
        neighbours.settle_in(client)
        yield (
            client,
            nodes,
            ["--provider=existing", f"--kubeconfig={nodes.kubeconfig}", f"--context={context}"],
        )


def test_core_profile_changes_nothing(tmp_path, cluster):
    client, nodes, options = cluster
    before = census(client)

    run = conformance_run(tmp_path, *options, "--storage-class=theirs")

    print(run.output)
    assert run.status == 0
    assert not differences(before, census(client))
    assert all(objects.phase(pod) == "Running" for pod in client.items(kinds.POD, neighbours.THEIRS))
    assert list(run.outcomes.values()).count("passed") >= 40
    assert "--disruptive" in run.cases["nomination.restart-resumes-on-same-node[gate=off]"]["reason"]
    clusters = {each["id"]: each for each in run.report["clusters"]}
    own = clusters[run.cases["placement.statefulset-returns-to-its-volume[deletion=forced]"]["cluster"]]
    assert (own["storage"], own["simulated"]) == ("class theirs", [])
    held = clusters[run.cases["binding.waits-for-volume[gate=off]"]["cluster"]]
    assert (held["storage"], held["simulated"]) == ("class theirs", ["webhook that holds claims"])
    assert not [id for id, case in run.cases.items() if "Needs control of its storage" in case["reason"]]
    assert own["components"]["kube-scheduler"]["gates"]["NominatedNodeNameForExpectation"] is False
    for node in nodes.workers:
        assert shell(node, "find /var/lib/conformance-volumes 2>/dev/null || true") == ""
        assert "pvc-" not in shell(node, f"cat /var/lib/{DRIVER}/state.json")


def test_disruptive_run_puts_everything_back(tmp_path, cluster):
    client, _, options = cluster
    chosen = [
        "nomination.restart-resumes-on-same-node[gate=off]",
        "binding.static-volume-withdrawn[gate=off,volume=unreserved]",
        "binding.follows-overwritten-selection[gate=off]",
        "placement.local-volume-follows-hostname-label",
    ]
    before = census(client)

    run = conformance_run(tmp_path, *options, "--disruptive", *(f"--only={id}" for id in chosen))

    assert run.report["result"] == "success", run.output
    restarted = {
        path.rpartition("/")[2].partition("-conformance")[0] for path in differences(before, census(client))
    }
    assert restarted == {"kube-scheduler", "kube-controller-manager"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ended_run_changes_nothing(tmp_path, cluster, ending):
    client, _, options = cluster
    before = census(client)

    neighbours.end_a_stuck_run(tmp_path, [*options, "--disruptive"], ending)

    if ending == signal.SIGKILL:
        poll(lambda: census(client) == before, neighbours.PATIENCE_S, interval_s=1)
    assert not differences(before, census(client))
