"""Which etcd a release gets, from stand-ins for every place that may have one."""

import shutil
from functools import partial

import pytest

from conformance.base.errors import SetupError
from conformance.base.versions import Version, reports_progress
from conformance.binaries.choosing import SOURCES
from conformance.binaries.release import ETCD_MIRROR_VARIABLE
from conformance.binaries.resolve import etcd_for
from tests.support.mirrors import ARCHITECTURE, publish_module, saying

GO = shutil.which("go")
MODULE = "go.etcd.io/etcd/server/v3"


@pytest.fixture
def conda_has(offer):
    return partial(offer, "etcd", "etcd", "etcd Version:")


def etcd_of(kubernetes, say=print):
    return etcd_for(Version.parse(kubernetes), list(SOURCES.values()), say)


def install(tmp_path, version):
    (tmp_path / "bin/etcd").write_text(saying(f"etcd Version: {version}"))
    (tmp_path / "bin/etcd").chmod(0o755)


@pytest.mark.parametrize(("last_without", "first_with"), [("3.4.30", "3.4.31"), ("3.5.12", "3.5.13")])
def test_the_limits_are_those_of_the_api_server(last_without, first_with):
    assert not reports_progress(Version.parse(last_without))
    assert reports_progress(Version.parse(first_with))


@pytest.mark.parametrize(
    ("kubernetes", "etcd"), [("1.33.4", "3.5.21"), ("1.34.3", "3.6.17"), ("1.37.0", "3.7.3")]
)
def test_its_own_release_comes_before_an_old_package(conda_has, etcd_mirror, kubernetes, etcd):
    conda_has("3.4.16", "3.5.12")
    etcd_mirror.publish(etcd)

    found = etcd_of(kubernetes)
    etcd_mirror.close()

    assert str(found.version) == etcd
    assert found.path.read_text().endswith(f"linux-{ARCHITECTURE}")
    assert etcd_of(kubernetes) == found


def test_a_package_of_the_right_minor_will_do(conda_has, etcd_mirror):
    conda_has("3.4.16", "3.6.4", "3.7.1")

    assert str(etcd_of("1.34.3").version) == "3.6.4"
    assert not etcd_mirror.requests


def test_it_is_built_where_it_cannot_be_downloaded(proxy, conda_has, tmp_path):
    conda_has("3.4.16")
    (tmp_path / "bin/go").symlink_to(GO)
    main = 'package main\n\nfunc main() { println("etcd Version: 3.6.17") }\n'
    publish_module(proxy, MODULE, "v3.6.17", {"go.mod": f"module {MODULE}\ngo 1.21\n", "main.go": main})

    assert str(etcd_of("1.34.3").version) == "3.6.17"


@pytest.mark.parametrize(
    ("installed", "package", "used"),
    [("3.5.16", "3.4.16", "3.5.16"), ("3.3.25", "3.4.16", "3.4.16"), ("3.4.23", "3.5.21", "3.5.21")],
)
def test_the_distributions_comes_before_an_old_package(conda_has, tmp_path, installed, package, used):
    conda_has(package)
    install(tmp_path, installed)

    assert str(etcd_of("1.34.3").version) == used


def test_an_old_one_is_the_last_resort_and_the_sources_are_left_alone_for_a_day(
    conda_has, etcd_mirror, tmp_path, monkeypatch
):
    conda_has("3.4.16")
    said = []

    assert str(etcd_of("1.34.3", said.append).version) == "3.4.16"
    assert all(
        words in said[-1] for words in ("SHA256SUMS is missing", "go command", "3.4.16/bin/etcd instead")
    )

    etcd_mirror.publish("3.6.17")
    assert str(etcd_of("1.34.3", said.append).version) == "3.4.16"
    (note,) = (tmp_path / "my cache").rglob("etcd-*.txt")
    assert str(note) in said[-1]
    monkeypatch.setenv(ETCD_MIRROR_VARIABLE, etcd_mirror.folder.as_uri())
    assert str(etcd_of("1.34.3").version) == "3.6.17"


def test_an_outage_that_leaves_no_etcd_is_not_remembered(conda_has, etcd_mirror):
    conda_has()
    with pytest.raises(SetupError, match="No source has etcd"):
        etcd_of("1.34.3")

    etcd_mirror.publish("3.6.17")

    assert str(etcd_of("1.34.3").version) == "3.6.17"


def test_a_damaged_download_is_not_used(conda_has, etcd_mirror, tmp_path):
    conda_has()
    folder = etcd_mirror.publish("3.6.17")
    shutil.copy(
        folder / "etcd-v3.6.17-linux-s390x.tar.gz", folder / f"etcd-v3.6.17-linux-{ARCHITECTURE}.tar.gz"
    )

    with pytest.raises(SetupError, match=r"(?s)does not match its checksum.*put etcd on the PATH"):
        etcd_of("1.34.3")
    assert not list((tmp_path / "my cache").rglob("bin/etcd"))
