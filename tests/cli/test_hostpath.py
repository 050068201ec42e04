"""The real driver and provisioner as plain processes."""

import shlex

from tests.support.runs import bin_dir, conformance_run, with_fault, write_scenarios

CHOSEN = [
    "--only=binding.waits-for-volume[gate=on]",
    "--only=binding.rejection-fails-attempt[gate=on]",
    "--only=binding.moves-after-rejection[gate=on,node=out-of-capacity]",
]
REJECTED = """
@scenario("mine.rejected")
def test_rejected(world):
    world.nodes(1)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)
    storage.reject(claim)
    claim.wait_event("ProvisioningFailed")
    assert any("exceeds remaining capacity" in event["message"] for event in claim._events())
    storage.release(claim)
    assert "topology.hostpath.csi/node" in str(claim.wait_bound().latest["spec"]["nodeAffinity"])

@scenario("mine.freed")
def test_freed(world):
    (node,) = world.nodes(1)
    storage = world.storage(pool="10Gi", tracking=True)
    first = storage.claim("8Gi")
    old = world.pod(claims=[first])
    old.wait_bound(node)
    new = world.pod(claims=[storage.claim("8Gi")])
    new.wait_refused()
    old.delete()
    first.delete()
    new.wait_bound(node)
"""


def real(folder):
    return ["--storage=hostpath", f"--csi-bin-dir={folder}"]


def test_selection_passes_and_leaves_nothing(tmp_path, programs, csi_bin_dir):
    # Too long for the address of a socket.
    temporary = tmp_path / ("deep folder " * 10)
    temporary.mkdir()

    run = conformance_run(
        tmp_path, *real(csi_bin_dir), *CHOSEN, "--only=binding.node-deleted", TMPDIR=temporary
    )

    assert sorted(run.outcomes.values()) == ["passed"] * 3 + ["skipped"] * 2, run.output
    for cluster in run.report["clusters"]:
        assert (cluster["storage"], cluster["simulated"]) == (
            "hostpath",
            ["nodes", "relay on the driver's socket"],
        )
        assert cluster["others"].keys() == {"hostpathplugin", "csi-provisioner"}
    assert not list(temporary.iterdir())


def test_the_driver_itself_rejects_and_frees(tmp_path, programs, csi_bin_dir):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, REJECTED), *real(csi_bin_dir))

    assert run.report["result"] == "success", run.output


def test_scheduler_that_misses_rejections_fails(tmp_path, programs, csi_bin_dir):
    folder = bin_dir(tmp_path, programs, kube_scheduler=with_fault("BlindToRejections"))

    run = conformance_run(
        tmp_path, *real(csi_bin_dir), f"--bin-dir={folder}", *CHOSEN[1:], "--timeout-scale=0.5"
    )

    assert list(run.outcomes.values()) == ["failed"] * 2, run.output


def test_provisioner_that_dies_is_an_error(tmp_path, programs, csi_bin_dir):
    folder = tmp_path / "csi"
    folder.mkdir()
    (folder / "hostpathplugin").symlink_to(csi_bin_dir / "hostpathplugin")
    version = f'[ "$1" != --version ] || exec {shlex.quote(str(csi_bin_dir / "csi-provisioner"))} "$1"'
    (folder / "csi-provisioner").write_text(f"#!/bin/sh\n{version}\necho Error: out of luck; exit 1\n")
    (folder / "csi-provisioner").chmod(0o755)

    run = conformance_run(tmp_path, *real(folder), CHOSEN[0])

    assert run.status == 3
    assert " exited with status 1" in run.output
    assert "out of luck" in run.output


def test_allowed_topologies_and_attributes_classes(tmp_path, programs, csi_bin_dir):
    chosen = [
        "topology.class-confines-*",
        "topology.allowed-node-*",
        "matching.attributes-class-is-provisioned",
    ]

    run = conformance_run(tmp_path, *real(csi_bin_dir), "-n1", *(f"--only={each}" for each in chosen))

    assert list(run.outcomes.values()) == ["passed"] * 5, run.output
