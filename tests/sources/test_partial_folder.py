"""A folder may hold only the programs that the user has built. A release supplies the rest."""

from contextlib import closing

import pytest

from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.errors import UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import KUBERNETES
from conformance.binaries.conda import CHANNEL_VARIABLE
from conformance.binaries.folder import programs_in
from conformance.binaries.programs import is_one_release
from conformance.binaries.resolve import resolve_kubernetes
from tests.support.mirrors import Channel, saying
from tests.support.runs import wrapper


def built(tmp_path, version, *names):
    folder = tmp_path / "build"
    folder.mkdir()
    for name in names:
        wrapper(folder / name, "", f"echo 'Kubernetes v{version}'")
    return folder


def completed(folder, wanted=None, say=print):
    return resolve_kubernetes(wanted and Version.parse(wanted), folder, say, "conda", "--bin-dir")


@pytest.fixture
def channel(tmp_path, mirror, monkeypatch):
    """A channel whose programs can tell their version. No other source is within reach but `mirror`."""
    packages = [
        (KUBERNETES, each, dict.fromkeys(KUBE_COMPONENTS, saying(f"Kubernetes v{each}")))
        for each in ("1.33.1", "1.33.4", "1.34.3")
    ]
    with closing(Channel(tmp_path / "channel", [], packages)) as channel:
        monkeypatch.setenv(CHANNEL_VARIABLE, channel.url)
        monkeypatch.setenv("GOPROXY", "off")
        yield


@pytest.mark.parametrize(
    ("version", "rest"),
    [("1.33.1-12+abcdef-dirty", "1.33.1"), ("1.34.9", "1.34.3"), ("1.34.0-alpha.1.123+abc", "1.34.3")],
)
def test_the_nearest_release_supplies_the_rest(channel, tmp_path, version, rest):
    folder, said = built(tmp_path, version, SCHEDULER), []

    programs = completed(folder, say=said.append)

    assert {name: (str(each.version), each.source) for name, each in programs.items()} == {
        SCHEDULER: (version, ""),
        API_SERVER: (rest, "conda"),
        CONTROLLER_MANAGER: (rest, "conda"),
    }
    assert is_one_release(programs)
    assert completed(folder, say=said.append) == programs
    assert sum(f"so Kubernetes {rest} from --source conda supplies" in line for line in said) == 1


def test_a_build_of_an_unreleased_minor_needs_a_named_release(channel, tmp_path):
    folder = built(tmp_path, "1.35.0-alpha.1.123+abc", SCHEDULER)

    with pytest.raises(UsageError, match="name a release in --kube-version"):
        completed(folder)
    programs = completed(folder, "1.34")
    assert (str(programs[API_SERVER].version), is_one_release(programs)) == ("1.34.3", False)


@pytest.mark.parametrize("version", ["0.0.0-master+$Format:%H$", "0.0.0-master+abcdef"])
def test_a_build_without_a_version_is_refused(tmp_path, version):
    with pytest.raises(UsageError, match="make WHAT=cmd/kube-scheduler"):
        completed(built(tmp_path, version, SCHEDULER), "1.34.3")


@pytest.mark.parametrize("name", ["kube-sheduler", "kube_scheduler", "scheduler", "kube-scheduler.new"])
def test_a_misspelt_program_is_not_replaced_by_the_releases(tmp_path, name):
    with pytest.raises(UsageError, match=f"lacks kube-scheduler. The nearest name there is {name}"):
        programs_in(built(tmp_path, "1.34.3", API_SERVER, name), "--bin-dir")


@pytest.mark.parametrize("names", [(), ("etcd",), ("kubectl",)])
def test_a_folder_with_no_program_is_refused(tmp_path, names):
    with pytest.raises(UsageError, match="must hold at least one of"):
        programs_in(built(tmp_path, "1.34.3", *names), "--bin-dir")


def test_a_program_that_cannot_run_is_refused(tmp_path):
    folder = built(tmp_path, "1.34.3", API_SERVER, SCHEDULER)
    (folder / SCHEDULER).chmod(0o644)
    with pytest.raises(UsageError, match="is not executable"):
        programs_in(folder, "--bin-dir")

    (folder / SCHEDULER).unlink()
    (folder / SCHEDULER).symlink_to("gone")
    with pytest.raises(UsageError, match="is not a file"):
        programs_in(folder, "--bin-dir")


def test_other_files_of_a_build_are_ignored(tmp_path):
    others = ("kubelet", "kube-proxy", "kube-aggregator", "cloud-controller-manager", "kube-scheduler.real")
    folder = built(tmp_path, "1.34.3", SCHEDULER, "etcdctl", *others)
    (folder / "kube-apiserver.log").touch()

    assert list(programs_in(folder, "--bin-dir")) == [SCHEDULER]
