"""What `doctor` finds out by trying, beside a real engine."""

import os
import shutil

import pytest

from conformance.binaries.images.docker import docker
from tests.support.runs import CONFORMANCE, execute

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Needs root, for namespaces of its own.")


def doctor(folder, *unshare, first=":"):
    argv = [
        "unshare",
        *unshare,
        "sh",
        "-ec",
        f'{first}; exec "$@"',
        "sh",
        CONFORMANCE,
        "doctor",
        "--provider=kind",
    ]
    before = docker("ps", "--all", "--quiet"), docker("images", "--quiet")
    (folder / "tmp").mkdir()
    run = execute(argv, folder, TMPDIR=folder / "tmp")
    assert (docker("ps", "--all", "--quiet"), docker("images", "--quiet")) == before
    return run


def test_a_machine_that_will_do(tmp_path):
    run = doctor(tmp_path)

    assert run.status == 0, run.output
    assert "mounts this machine's folders" in run.output


def test_an_engine_that_does_not_see_our_folders(tmp_path):
    """So it is with an engine on another machine, or in another container."""
    run = doctor(tmp_path, "--mount", first='mount -t tmpfs tmpfs "$TMPDIR"')

    assert run.status == 3, run.output
    assert "which this Docker engine does not see" in run.output


def test_a_client_that_does_not_see_them_either(tmp_path):
    """So it is with the snap's private /tmp."""
    confined = tmp_path / "snap/docker"
    confined.parent.mkdir()
    confined.write_text(
        f"""#!/bin/sh
exec unshare --mount sh -c 'mount -t tmpfs tmpfs "$TMPDIR"; exec "$@"' sh {shutil.which("docker")} "$@"
"""
    )
    confined.chmod(0o755)

    run = doctor(tmp_path, first=f'PATH="{confined.parent}:$PATH"')

    assert run.status == 3, run.output
    assert "which this Docker engine does not see" in run.output


def test_ubuntus_inotify_instances_are_too_few(tmp_path):
    run = doctor(
        tmp_path, "--user", "--map-root-user", first="echo 128 >/proc/sys/user/max_inotify_instances"
    )

    assert run.status == 3, run.output
    assert "only 128 are available. Run: sudo sysctl fs.inotify.max_user_instances=" in run.output
