import shutil

import pytest

from conformance.base.versions import Version
from conformance.binaries.resolve import resolve
from tests.support.runs import NEWEST, TESTED


@pytest.fixture(scope="session")
def programs():
    """The real programs of the release that most tests use."""
    return resolve(Version.parse(TESTED), None, print)


@pytest.fixture(scope="session")
def go():
    if not shutil.which("go"):
        pytest.skip("Needs the go command.")


@pytest.fixture(scope="session")
def newest_programs(go):
    """The first use builds them, which takes minutes."""
    return resolve(Version.parse(NEWEST), None, print, "go")
