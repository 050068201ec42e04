"""A kind cluster that is kept, and one that only `clean` can remove."""

import re
import shlex

import pytest

from conformance.base import owners
from conformance.binaries.images.docker import docker
from tests.support.runs import CONFORMANCE, conformance_run, execute, processes_of, write_scenarios

RED = """
@scenario("mine.red")
def red(world):
    world.nodes(1)
    world.pod("kept").wait_running()
    world.expect(False, "rain", "it was dry")
"""


@pytest.mark.parametrize("watchdogs", ["alive", "killed"])
def test_kept_cluster(tmp_path, build_image, leftovers, watchdogs):
    options = [
        "--provider=kind",
        f"--node-image={build_image()}",
        "--storage=scripted",
        "--kind-profile=two-workers",
    ]
    own = {"TMPDIR": tmp_path / "tmp"}
    try:
        run = conformance_run(tmp_path, write_scenarios(tmp_path, RED), *options, "--keep-on-failure", **own)

        shown = execute(shlex.split(run.cases["mine.red"]["kubectl"]), tmp_path, HOME=tmp_path)
        assert (shown.status, "pod/kept" in shown.output) == (0, True), shown.output
        assert "Nothing to remove" in execute([CONFORMANCE, "clean"], tmp_path, **own).output
        if watchdogs == "killed":
            for process in sorted(processes_of(tmp_path), key=lambda each: owners.KEEPS in each.environ()):
                process.kill()
                process.wait()
            assert "Removed kind cluster" in execute([CONFORMANCE, "clean"], tmp_path, **own).output
            assert not leftovers()
    finally:
        execute([CONFORMANCE, "clean", "--kept"], tmp_path, **own)

    assert not leftovers()
    assert re.search("node/(conformance-[0-9a-f]+)", shown.output)[1] not in docker("network", "ls")
