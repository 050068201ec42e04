import os
import shutil
from pathlib import Path

import pytest

from conformance.base.versions import Version
from conformance.binaries.release import ETCD_MIRROR_VARIABLE
from conformance.binaries.resolve import resolve
from tests.support.runs import NEWEST, OF_AUTOSCALER, TESTED

# Of all sources, only etcd's own downloads are asked without being named. No test may reach for them.
os.environ.setdefault(ETCD_MIRROR_VARIABLE, "file:///nowhere")


@pytest.fixture(scope="session")
def programs():
    """The real programs of the release that most tests use."""
    return resolve(Version.parse(TESTED), None, print)


@pytest.fixture(scope="session")
def csi_bin_dir():
    if not os.environ.get("CSI_BIN_DIR"):
        pytest.skip("Needs CSI_BIN_DIR: no package registry has the host-path driver.")
    return Path(os.environ["CSI_BIN_DIR"]).absolute()


@pytest.fixture(scope="session")
def autoscaler():
    if not os.environ.get("AUTOSCALER"):
        pytest.skip("Needs AUTOSCALER, a Cluster Autoscaler 1.36: no package registry has it.")
    return Path(os.environ["AUTOSCALER"]).absolute()


@pytest.fixture(scope="session")
def autoscaler_programs(autoscaler, go):
    return resolve(Version.parse(OF_AUTOSCALER), None, print, "go")


@pytest.fixture(scope="session")
def go():
    if not shutil.which("go"):
        pytest.skip("Needs the go command.")


@pytest.fixture(scope="session")
def newest_programs(go):
    """The first use builds them, which takes minutes."""
    return resolve(Version.parse(NEWEST), None, print, "go")
