"""The official downloads, against a mirror on loopback."""

from contextlib import closing

import pytest

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import SetupError, UsageError
from conformance.binaries.release import MIRROR_VARIABLE, ReleaseSource
from tests.support.mirrors import ReleaseMirror, fetched


def scheduler_of(version):
    paths = fetched(ReleaseSource(print), version)
    return paths["kube-scheduler"].read_text()


def test_a_minor_and_the_default_follow_the_stable_files(mirror):
    mirror.publish("1.35.4", stable=True)
    mirror.publish("1.39.0", stable=True)

    assert (scheduler_of("1.35"), scheduler_of(None)) == ("1.35.4", "1.36.1")


@pytest.mark.parametrize("version", ["1.38.0-rc.1", "1.34.3+vendor.2"])
def test_candidates_and_vendors_builds(mirror, version):
    mirror.publish(version)

    assert scheduler_of(version) == version
    assert not any("+" in path for path in mirror.requests)


def test_works_offline_afterwards(mirror):
    scheduler_of("1.36")
    mirror.close()

    assert scheduler_of("1.36") == scheduler_of("1.36.1") == "1.36.1"
    with pytest.raises(SetupError, match=MIRROR_VARIABLE):
        scheduler_of("1.35.4")


@pytest.mark.parametrize(
    ("file", "content", "says"),
    [
        ("kube-scheduler", "tampered", "does not match its checksum"),
        ("kube-scheduler", None, "kube-scheduler is missing"),
        ("kube-scheduler.sha256", "<html>Log in</html>", "holds no checksum"),
        ("kube-scheduler.sha256", None, "cannot be verified"),
    ],
)
def test_nothing_unverified_is_kept(mirror, tmp_path, file, content, says):
    spoiled = mirror.publish("1.35.4") / file
    spoiled.unlink() if content is None else spoiled.write_text(content)

    with pytest.raises(SetupError, match=says):
        scheduler_of("1.35.4")
    assert not list((tmp_path / "my cache").rglob("kube-*"))


def test_another_mirrors_programs_are_not_passed_off_as_this_ones(mirror, tmp_path, monkeypatch):
    scheduler_of("1.36.1")
    with closing(ReleaseMirror(tmp_path / "vendor")) as vendor:
        monkeypatch.setenv(MIRROR_VARIABLE, vendor.url)
        vendor.publish("1.36.1", dict.fromkeys(KUBE_COMPONENTS, "rebuilt"))

        with pytest.raises(SetupError, match="came from another mirror"):
            scheduler_of("1.36.1")


def test_a_missing_patch_names_the_stable_one(mirror):
    with pytest.raises(UsageError, match=r"Did you mean 1\.36\.1\?"):
        scheduler_of("1.36.9")


@pytest.mark.parametrize("spelling", ["{url}/", "{url}/release", "file://{folder}"])
def test_ways_to_name_a_mirror(mirror, monkeypatch, spelling):
    monkeypatch.setenv(MIRROR_VARIABLE, spelling.format(url=mirror.url, folder=mirror.folder))

    assert scheduler_of("1.36") == "1.36.1"


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1:9", "me:secret@127.0.0.1", "http://me:secret/@127.0.0.1", "http://127.0.0.1/?t=secret"],
)
def test_a_bad_address_is_refused(monkeypatch, address):
    monkeypatch.setenv(MIRROR_VARIABLE, address)

    with pytest.raises(UsageError, match=MIRROR_VARIABLE) as raised:
        scheduler_of("1.36")
    assert "secret" not in str(raised.value)
