"""Downloads that go wrong, share a cache or pass a proxy."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import SetupError, UsageError
from conformance.binaries.conda import CondaSource
from conformance.binaries.release import ReleaseSource
from tests.support.mirrors import Server, fetched
from tests.support.runs import assert_no_leftover, conformance_run, private_tmp

OPTIONS = ("--source=release", "--kube-version=1.36.1", "--only=binding.claim-terminating")


@pytest.fixture(autouse=True)
def _no_other_sources(channel, monkeypatch):
    monkeypatch.setenv("GOPROXY", "off")


def assert_not_run(run, folder, says):
    assert (run.status, list(run.outcomes.values())) == (3, ["error"]), run.output
    assert says in run.output
    assert not [
        each for each in (folder / "my cache").rglob("*") if each.is_file() and each.suffix != ".lock"
    ]
    assert_no_leftover(folder)


def test_download_cut_short(tmp_path, mirror):
    mirror.cut.add("kube-scheduler")

    assert_not_run(conformance_run(tmp_path, *OPTIONS, **private_tmp(tmp_path)), tmp_path, "was cut short")


def test_wrong_checksum(tmp_path, mirror):
    next(mirror.folder.rglob("kube-scheduler")).write_text("tampered")

    run = conformance_run(tmp_path, *OPTIONS, **private_tmp(tmp_path))

    assert_not_run(run, tmp_path, "does not match its checksum")


@pytest.mark.long
def test_two_runs_fill_one_cache(tmp_path, mirror, programs):
    wrappers = {name: f'#!/bin/sh\nexec "{programs[name].path}" "$@"\n' for name in KUBE_COMPONENTS}
    mirror.publish("1.34.3", wrappers)
    etcd = programs["etcd"].path.parents[1]
    (etcds := tmp_path / "my cache" / etcd.parents[1].name / "etcd").mkdir(parents=True)
    (etcds / etcd.name).symlink_to(etcd)
    variables = private_tmp(tmp_path)

    def run_in(name):
        (tmp_path / name).mkdir()
        return conformance_run(tmp_path / name, OPTIONS[0], "--kube-version=1.34.3", OPTIONS[2], **variables)

    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(run_in, "ab"))

    assert [run.report["result"] for run in runs] == ["success"] * 2, [run.output for run in runs]
    assert sum(path.endswith("/kube-scheduler") for path in mirror.requests) == 1
    assert not list((tmp_path / "my cache").glob("*/conformance-*"))
    assert_no_leftover(tmp_path)


@pytest.mark.parametrize("source", [CondaSource, ReleaseSource])
def test_downloads_go_through_the_proxy(tmp_path, mirror, channel, monkeypatch, source):
    with closing(Server(tmp_path / "proxy")) as proxy:
        for name, value in {"http_proxy": proxy.url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)

        # This proxy has nothing to give.
        with pytest.raises((SetupError, UsageError)):
            fetched(source(print), None)

    assert proxy.requests
    assert not mirror.requests + channel.requests
