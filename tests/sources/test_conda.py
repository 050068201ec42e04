"""The conda source, against a channel on loopback."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from conformance.base.errors import SetupError, UsageError
from conformance.binaries.conda import CondaSource
from tests.support.mirrors import SUBDIR, fetched


def scheduler_of(version):
    paths = fetched(CondaSource(print), version)
    return paths["kube-scheduler"].read_text()


def test_a_minor_means_its_newest_patch(channel):
    assert scheduler_of("1.33") == "1.33.4"
    assert scheduler_of("1.33.1") == "1.33.1"


def test_the_default_is_the_newest_that_the_known_defects_cover(channel):
    assert scheduler_of(None) == "1.34.3"
    channel.close()
    assert scheduler_of(None) == "1.34.3"


def test_parallel_runs_download_once(channel):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(scheduler_of, ["1.34.3"] * 4)) == {"1.34.3"}
    assert sum(path.endswith(".tar.bz2") for path in channel.requests) == 1


def test_works_offline_afterwards(channel):
    scheduler_of("1.33.1")
    channel.close()

    assert scheduler_of("1.33.1") == "1.33.1"
    assert scheduler_of("1.33") == "1.33.1"
    with pytest.raises(SetupError, match=r"not in the cache \(which has 1\.33\.1\)"):
        scheduler_of("1.34.3")


def test_a_package_with_the_wrong_checksum_is_not_kept(channel, tmp_path):
    good, other = (channel.folder / SUBDIR / f"kubernetes-server-{v}-0.tar.bz2" for v in ("1.33.4", "1.33.1"))
    good.write_bytes(other.read_bytes())

    with pytest.raises(SetupError, match="Could not fetch"):
        scheduler_of("1.33.4")
    assert not list((tmp_path / "my cache").rglob("kube-scheduler"))


def test_a_download_that_is_cut_short_is_not_kept(channel, tmp_path):
    channel.cut.add("kubernetes-server-1.33.4-0.tar.bz2")

    with pytest.raises(SetupError, match="Could not fetch"):
        scheduler_of("1.33.4")
    assert not list((tmp_path / "my cache").rglob("kube-scheduler"))
    channel.cut.clear()
    assert scheduler_of("1.33.4") == "1.33.4"


def test_a_damaged_cache_is_repaired(channel, tmp_path):
    scheduler_of("1.34.3")
    next((tmp_path / "my cache").rglob("kube-scheduler")).unlink()

    assert scheduler_of("1.34.3") == "1.34.3"


@pytest.mark.parametrize(("wanted", "nearest"), [("1.33.9", "1.33.4"), ("1.43", "1.39.0"), ("1.28", "1.29")])
def test_an_unknown_version_names_the_nearest(channel, wanted, nearest):
    with pytest.raises(UsageError, match=rf"Did you mean {nearest}\?"):
        scheduler_of(wanted)
