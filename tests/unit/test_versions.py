import pytest

from conformance.base.errors import UsageError
from conformance.base.versions import Version, closest

V = Version.parse


@pytest.mark.parametrize(
    ("text", "spelled"),
    [("v1.34.3", "1.34.3"), (" 1.30 ", "1.30"), ("1.38.0-rc.1", "1.38.0-rc.1"), ("1.34.3+v.2", "1.34.3+v.2")],
)
def test_reads_versions_as_people_write_them(text, spelled):
    assert str(V(text)) == spelled


@pytest.mark.parametrize("text", ["", "1", "latest", "1.34.x", "1.34.3.1", "1.34-rc.1", "../1.34"])
def test_refuses_what_is_no_version(text):
    with pytest.raises(UsageError, match="Write one like"):
        V(text)


@pytest.mark.parametrize(
    ("wanted", "release", "covers"),
    [
        ("1.34", "1.34.3", True),
        ("1.3", "1.34.3", False),
        ("1.34.3", "1.34.3+vendor", True),
        ("1.34.0", "1.34.3", False),
        ("1.38.0-rc.1", "1.38.0", False),
        ("1.38.0", "1.38.0-rc.1", False),
        ("1.38", "1.38.0-rc.1", True),
        ("1.38.0-rc.1", "1.38.0-rc.1+vendor", True),
        ("1.34.3", "1.34.3-gke.100", True),
    ],
)
def test_covers(wanted, release, covers):
    assert V(wanted).covers(V(release)) == covers


def test_rank():
    ordered = [
        "1.37.10",
        "1.38.0-beta.3",
        "1.38.0-rc.2",
        "1.38.0-rc.10",
        "1.38.0",
        "1.38.0+v.2",
        "1.38.0+v.10",
    ]

    assert sorted(set(ordered), key=lambda text: V(text).rank) == ordered


def test_bounds_are_inclusive_and_numeric():
    assert V("1.34.3").at_most(V("1.34"))
    assert V("1.34.0").at_least(V("1.34"))
    assert V("1.34.10").at_least(V("1.34.9"))
    assert not V("1.35.0").at_most(V("1.34"))


@pytest.mark.parametrize(("wanted", "nearest"), [("1.34.1", "1.34.0"), ("1.43", "1.34.3"), ("1.2", "1.33.4")])
def test_closest(wanted, nearest):
    assert closest(V(wanted), map(V, ["1.33.4", "1.34.0", "1.34.3"])) == V(nearest)
