import os
import shutil
from pathlib import Path

import pytest

from conformance.base.versions import Version
from conformance.binaries.release import ETCD_MIRROR_VARIABLE, MIRROR_VARIABLE
from conformance.binaries.resolve import resolve
from tests.support.runs import NEWEST, OF_AUTOSCALER, TESTED

# The official downloads are asked for whatever another source lacks. No test may reach for them.
os.environ.setdefault(ETCD_MIRROR_VARIABLE, "file:///nowhere")
os.environ.setdefault(MIRROR_VARIABLE, "file:///nowhere")

TESTS = Path(__file__).parent
SLOWEST_FILE = TESTS / "cli/test_qualify.py"
# A test belongs to one tier. Unless it has a tier's marker, the first of these paths that has it decides.
TIER_BY_PATH = {
    "unit": "quick",
    "cluster": "quick",
    "released": "quick",
    "cli/test_sample.py": "quick",
    "cli/test_red_run.py": "quick",
    "kind/test_selection.py": "kind",
    "kind": "kind_long",
    "controls/test_missing_plugins.py": "controls",
    "controls/test_timers.py": "controls",
    "controls/test_useless_schedulers.py": "alone",
    "configurations": "alone",
    "searches": "alone",
    "qualifying/test_gate_cost.py": "alone",
    "qualifying": "long",
    "rehearsing": "long",
    ".": "ci",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each test its tier, and the group that one xdist worker runs in turn.

    A file is a group, so that its tests share their fixtures, and the busy tests are one group. The two
    longest groups go first, so that no worker is left with one of them at the end.
    """
    tiers = set(TIER_BY_PATH.values())
    for item in items:
        if not item.path.is_relative_to(TESTS):
            continue
        file = item.path.relative_to(TESTS)
        if not any(marker.name in tiers for marker in item.iter_markers()):
            item.add_marker(next(tier for path, tier in TIER_BY_PATH.items() if file.is_relative_to(path)))
        item.add_marker(pytest.mark.xdist_group("busy" if item.get_closest_marker("busy") else str(file)))
    items.sort(key=lambda item: (not item.get_closest_marker("busy"), item.path != SLOWEST_FILE))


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
