"""A source that lacks a release stops, and says which one has it."""

import pytest

from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.resolve import resolve


@pytest.mark.parametrize(
    ("source", "wanted", "says"),
    [
        ("conda", "1.35", "--source go has 1.35.10."),
        ("go", "1.36.1", "--source release has 1.36.1."),
        ("release", "1.33", "--source conda has 1.33.4."),
        ("conda", "1.30", "No other source"),
    ],
)
def test_names_the_source_that_has_it(channel, mirror, proxy, tmp_path, source, wanted, says):
    with pytest.raises(UsageError, match=says):
        resolve(Version.parse(wanted), None, print, source)
    assert not list((tmp_path / "my cache").rglob("kube-scheduler"))


def test_also_when_the_source_is_out_of_reach(channel, mirror, proxy):
    mirror.close()

    with pytest.raises(SetupError, match=r"--source conda has 1\.34\.3"):
        resolve(Version.parse("1.34"), None, print, "release")
