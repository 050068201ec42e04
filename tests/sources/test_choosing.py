"""Which source supplies a release, and which release stands in for a vendor's build."""

import pytest

from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.choosing import BY_NAME, choose, stand_in_for
from conformance.binaries.resolve import resolve, resolve_kubernetes
from conformance.qualify.hops import release_for_snapshot


@pytest.mark.parametrize(
    ("source", "wanted", "says"),
    [
        ("conda", "1.35", "--source go has 1.35.10."),
        ("go", "1.36.1", "--source release has 1.36.1."),
        ("release", "1.33", "--source conda has 1.33.4."),
        ("conda", "1.30", "No other source"),
    ],
)
def test_a_named_source_names_the_one_that_has_it(channel, mirror, proxy, tmp_path, source, wanted, says):
    with pytest.raises(UsageError, match=says):
        resolve(Version.parse(wanted), None, print, source)
    assert not list((tmp_path / "my cache").rglob("kube-scheduler"))


def test_also_when_the_source_is_out_of_reach(channel, mirror, proxy):
    mirror.close()

    with pytest.raises(SetupError, match=r"--source conda has 1\.34\.3"):
        resolve(Version.parse("1.34"), None, print, "release")


def chosen(wanted, say=print):
    source, release = choose(Version.parse(wanted), None, say)
    return f"{source} {release}"


def cache(source, release):
    BY_NAME[source](print).fetch(Version.parse(release))


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [("1.34", "conda 1.34.3"), ("1.36", "release 1.36.1"), ("1.35", "go 1.35.10"), ("1.35.2", "go 1.35.2")],
)
def test_without_a_source_the_first_that_has_it_supplies_it(channel, mirror, proxy, wanted, expected):
    mirror.publish("1.34.9", stable=True)
    said = []

    assert chosen(wanted, said.append) == expected
    assert bool(said) == (not expected.startswith("conda"))


def test_a_cached_release_comes_before_a_download_and_children_find_it_offline(channel, mirror, proxy):
    cache("go", "1.35.2")
    mirror.publish("1.35.9", stable=True)

    assert chosen("1.35") == "go 1.35.2"

    channel.close()
    programs = resolve_kubernetes(Version.parse("1.35.2"), None, print, None, "--to")
    assert {each.source for each in programs.values()} == {"go"}
    assert not mirror.requests


def test_an_outage_of_the_default_source_starts_no_build(channel, mirror, proxy):
    channel.close()

    with pytest.raises(SetupError, match=r"--source go has 1\.35\.10"):
        chosen("1.35")


@pytest.mark.parametrize(
    ("build", "source", "runs"),
    [
        ("v1.33.1-eks-b3126f4", None, "1.33.1"),
        ("v1.33.2+k3s1", None, "1.33.1"),
        ("v1.33.9+rke2r1", "conda", "1.33.4"),
        ("1.34.2-gke.1000", None, "1.34.2"),
        ("1.34.2-gke.1000", "conda", "1.34.3"),
        ("1.34.2+vendor.2", "release", "1.34.2+vendor.2"),
        ("1.35.3-gke.1", None, "1.35.2"),
        ("1.38.0-rc.1+k3s1", None, "1.38.0-rc.1"),
    ],
)
def test_what_stands_in_for_a_vendors_build(channel, mirror, proxy, build, source, runs):
    mirror.publish("1.34.2")
    mirror.publish("1.34.2+vendor.2")

    assert str(stand_in_for(Version.parse(build), source, print)) == runs


def test_a_cached_patch_stands_in_before_another_is_built(channel, mirror, proxy):
    cache("go", "1.35.2")

    assert str(stand_in_for(Version.parse("1.35.10-eks-1"), None, print)) == "1.35.2"


@pytest.mark.parametrize("build", ["1.32.1-eks-1", "1.38.0-gke.1", "1.38.0-rc.2+k3s1"])
def test_no_other_minor_or_pre_release_stands_in(channel, mirror, proxy, build):
    with pytest.raises(UsageError, match="has no Kubernetes"):
        stand_in_for(Version.parse(build), None, print)


@pytest.mark.parametrize(
    ("version", "runs"), [("1.33.7", "1.33.4"), ("1.36.1", "1.36.1"), ("1.35.10", "name it in --from")]
)
def test_a_snapshots_version_starts_no_build(channel, mirror, proxy, version, runs):
    try:
        found = str(release_for_snapshot(Version.parse(version), None, print))
    except UsageError as error:
        found = str(error)

    assert runs in found
