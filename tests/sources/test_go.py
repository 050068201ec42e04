"""The go source, with the real go command and a proxy on disk."""

import shutil
import subprocess

import pytest

from conformance.base.errors import SetupError, UsageError
from conformance.binaries import go as go_source
from tests.support.mirrors import fetched
from tests.support.runs import wrapper


def stamp_of(version, say=print):
    paths = fetched(go_source.GoSource(say), version)
    return subprocess.run(
        [paths["kube-scheduler"]], capture_output=True, text=True, check=True
    ).stderr.strip()


@pytest.mark.parametrize(
    ("wanted", "stamp"),
    [("1.35", "v1.35.10 1 35 on v0.35.10"), ("1.38.0-rc.1", "v1.38.0-rc.1 1 38 on v0.38.0-rc.1")],
)
def test_builds_with_the_true_version_and_its_staging_modules(proxy, monkeypatch, wanted, stamp):
    monkeypatch.setenv("GOOS", "windows")

    assert stamp_of(wanted) == f"Kubernetes {stamp}"


def test_shows_progress_and_then_needs_neither_go_nor_a_proxy(proxy, monkeypatch):
    said = []
    monkeypatch.setattr(go_source, "_PROGRESS_S", 0.005)
    first = stamp_of("1.35.2", said.append)
    shutil.rmtree(proxy)
    monkeypatch.setenv("PATH", "")

    assert any("compiling package" in line or "linking" in line for line in said)
    assert stamp_of("1.35.2") == first
    with pytest.raises(SetupError, match="needs the go command"):
        stamp_of("1.35.10")


def test_a_release_that_the_proxy_serves_but_does_not_list(proxy):
    (proxy / "k8s.io/kubernetes/@v/list").write_text("v1.35.10\n")

    assert "v1.35.2 " in stamp_of("1.35.2")


@pytest.mark.parametrize(
    ("wanted", "nearest"), [("1.38", "1.38.0-rc.1"), ("1.38.0", "1.38.0-rc.1"), ("1.35.2+vendor.1", "1.35.2")]
)
def test_never_builds_something_near_instead(proxy, wanted, nearest):
    with pytest.raises(UsageError, match=rf"Did you mean {nearest}\?"):
        stamp_of(wanted)


def test_asks_go_for_the_toolchain_that_a_release_needs(proxy, tmp_path, monkeypatch):
    """Go looks for a toolchain on the PATH before it downloads one."""
    wrapper(tmp_path / "go1.999.0", "", "echo the newer toolchain ran; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    said = []

    with pytest.raises(SetupError, match="the newer toolchain ran"):
        stamp_of("1.39.0", said.append)
    assert any("go fetches go1.999.0" in line for line in said)

    installed = subprocess.check_output(["go", "env", "GOVERSION"], text=True).strip()
    monkeypatch.setenv("GOTOOLCHAIN", installed)
    with pytest.raises(SetupError, match=r"requires go >= 1\.999"):
        stamp_of("1.39.0")


def test_a_toolchain_that_cannot_be_had(proxy, tmp_path):
    with pytest.raises(SetupError, match="Install a newer Go"):
        stamp_of("1.39.0")
    assert not list((tmp_path / "my cache").rglob("go.mod"))
