"""Without a container engine, kind cannot be set up, and the run says what to install."""

import pytest

from tests.support.runs import conformance_run


@pytest.mark.parametrize("docker", [None, "echo Cannot connect to the Docker daemon; exit 1"])
def test_kind_says_what_to_install(tmp_path, docker):
    (tmp_path / "bin").mkdir()
    for tool in ("rm", "sleep"):
        (tmp_path / "bin" / tool).symlink_to(f"/bin/{tool}")
    if docker:
        (tmp_path / "bin/docker").write_text(f"#!/bin/sh\n{docker}\n")
        (tmp_path / "bin/docker").chmod(0o755)

    run = conformance_run(tmp_path, "--provider=kind", PATH=tmp_path / "bin")

    assert run.status == 3
    assert "apt install docker.io" in run.output
    assert set(run.outcomes.values()) == {"error"}
