"""Someone else's objects on a cluster that the suite is given, and a census of all that is there."""

import signal
import subprocess

from conformance import container
from conformance.api import kinds, manifests, objects
from conformance.base.polling import poll
from tests.support.runs import CONFORMANCE, environment, write_scenarios

THEIRS = "theirs"
PATIENCE_S = 120
STUCK = """
import pathlib

@scenario("mine.stuck")
def test_stuck(world):
    (node,) = world.nodes(1)
    storage = world.storage(tracking=True)
    world.pod(claims=[storage.claim(finalizers=["conformance.test/keep"])], priority=5).wait_bound()
    node.taint("conformance.test/mine", "NoSchedule")
    node.cordon()
    pathlib.Path("stuck").touch()
    world.pod().wait_bound()
"""


def settle_in(client):
    """Their pods rank below the default, so an ordinary pod of the suite's could preempt them."""
    client.create(kinds.NAMESPACE, {"metadata": {"name": THEIRS}})
    client.create(kinds.PRIORITY_CLASS, manifests.priority_class(THEIRS, -1000, preempts=False))
    client.create(kinds.VOLUME, manifests.csi_volume(THEIRS, "", "1Gi", "their.driver", {}))
    labels = {"app": THEIRS}
    template = {
        "metadata": {"labels": labels},
        "spec": {**manifests.pod_spec(main=container({"cpu": "300m"})), "priorityClassName": THEIRS},
    }
    spec = {"replicas": 4, "selector": {"matchLabels": labels}, "template": template}
    client.create(kinds.DEPLOYMENT, {"metadata": {"name": THEIRS}, "spec": spec}, THEIRS)
    assert poll(
        lambda: len(list(filter(objects.bound_node, client.items(kinds.POD, THEIRS)))) == 4, PATIENCE_S
    )


def census(client):
    """Every object but for its status and version. Leases tick, and events expire."""
    return {
        kind.path_of(item): {
            **{key: value for key, value in item.items() if key not in ("status", "metadata")},
            **{
                key: item["metadata"].get(key)
                for key in ("uid", "labels", "annotations", "deletionTimestamp")
            },
        }
        for kind in client.served_kinds("list", "watch")
        if kind.name not in ("Event", "Lease")
        for item in client.items(kind)
    }


def differences(before, after):
    return {
        path: (before.get(path), after.get(path))
        for path in before | after
        if before.get(path) != after.get(path)
    }


def end_a_stuck_run(folder, options, ending):
    """Returns its exit status."""
    argv = [CONFORMANCE, "run", write_scenarios(folder, STUCK), "--out=out", "--timeout-scale=10", *options]
    with subprocess.Popen(argv, cwd=folder, env=environment(), stdout=subprocess.DEVNULL) as run:
        try:
            assert poll(lambda: (folder / "stuck").exists() or run.poll() is not None, 5 * PATIENCE_S)
            assert run.poll() is None
            run.send_signal(ending)
            return run.wait(PATIENCE_S)
        finally:
            run.send_signal(signal.SIGKILL)
