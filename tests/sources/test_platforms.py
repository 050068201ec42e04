"""Other machines, as Python's `platform` and `sys` would describe them."""

import subprocess
import sys

import pytest

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.binaries.resolve import resolve
from conformance.binaries.source import NEWEST
from tests.support.mirrors import saying

ON_ARM = """
import platform
platform.machine = lambda: "aarch64"
from conformance.binaries.resolve import resolve
programs = resolve(None, None, lambda _: None)
print(programs["kube-scheduler"].version, programs["etcd"].path.read_text().split()[-1])
"""


def test_the_default_source_of_arm64_reaches_the_newest_release(channel, mirror, etcd_mirror):
    programs = dict.fromkeys(KUBE_COMPONENTS, saying(f"Kubernetes v{NEWEST}.1"))
    mirror.publish(f"{NEWEST}.1", programs, stable=True, architecture="arm64")
    etcd_mirror.publish("3.7.3")

    assert subprocess.check_output([sys.executable, "-c", ON_ARM], text=True) == f"{NEWEST}.1 linux-arm64\n"
    assert not channel.requests


def test_macos_gets_no_programs_for_linux(mirror, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")

    with pytest.raises(SetupError, match="in a Linux virtual machine or container"):
        resolve(Version.parse("1.36"), None, print, "release")
    assert not mirror.requests
