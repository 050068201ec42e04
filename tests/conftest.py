import pytest

from conformance.binaries.resolve import resolve


@pytest.fixture(scope="session")
def programs():
    """The real programs of the default release."""
    return resolve(None, None, print)
