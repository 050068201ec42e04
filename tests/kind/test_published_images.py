"""The way of the published images, with a registry on loopback, which no node can reach."""

import json
from contextlib import closing

import pytest

from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.images import Images
from conformance.base.versions import Version
from conformance.binaries.images.building import Image, write_archive, write_layer, write_userland
from conformance.binaries.images.docker import docker, image_id, pinned_or_tagged, shell
from conformance.providers.kind.cluster import KindCluster
from conformance.providers.kind.machine import find_kind
from conformance.providers.kind.provider import KindProvider
from conformance.providers.options import ClusterOptions
from conformance.providers.spec import ClusterSpec
from tests.support.registry import LOGIN, Registry
from tests.support.runs import TESTED

DRIVER = cluster_data("images")["csi"]


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with closing(Registry(tmp_path / "registry")) as registry:
        (tmp_path / "config.json").write_text(json.dumps({"auths": {registry.host: {"auth": LOGIN}}}))
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield registry
    listed = docker("images", "--digests", "--format={{.Repository}}:{{.Tag}} {{.Repository}}@{{.Digest}}")
    for name in sorted(set(listed.split()), key=lambda each: "@" in each):
        if name.startswith(f"{registry.host}/") and "<none>" not in name and image_id(name):
            docker("image", "rm", name)


def script_image(folder, program, *layers):
    layer = write_layer(folder / "layer", {program: f"#!/bin/sh\necho This is {program}\n".encode()})
    return write_archive(folder / "image.tar", [Image([], [*layers, layer])])


def test_the_digest_wins_over_a_tag_that_has_moved(tmp_path, registry):
    first = registry.publish("kindest/node:v1", script_image(tmp_path, "first"))
    registry.publish("kindest/node:v1", script_image(tmp_path, "second"))
    tagged, said = f"{registry.host}/kindest/node:v1", []

    assert pinned_or_tagged(f"{tagged}@{first}", said.append) == f"{tagged}@{first}"
    assert not any("Warning" in line for line in said)
    assert pinned_or_tagged(f"{tagged}@sha256:{'0' * 64}", said.append) == tagged
    assert "may be another build" in said[-1]
    assert image_id(tagged) != image_id(f"{tagged}@{first}")

    said.clear()
    assert pinned_or_tagged(f"{tagged}@sha256:{'0' * 64}", said.append) == tagged
    assert not any("Pulling" in line for line in said)


def test_a_missing_login_is_named(tmp_path, registry):
    digest = registry.publish("kindest/node:v1", script_image(tmp_path, "first"))
    (tmp_path / "config.json").unlink()

    with pytest.raises(SetupError, match="docker login"):
        pinned_or_tagged(f"{registry.host}/kindest/node:v1@{digest}", print)


def test_each_image_is_pulled_once_and_reaches_every_worker(tmp_path, registry, build_image, monkeypatch):
    """No package registry has the driver, so its images hold scripts."""
    built = build_image()
    docker("save", f"--output={tmp_path / 'node.tar'}", built)
    digest = registry.publish(f"kindest/node:v{TESTED}", tmp_path / "node.tar")
    (tmp_path / "node.tar").unlink()
    monkeypatch.setattr(
        Images, "node", lambda self, version: f"{self.registry}/kindest/node:v{version}@{digest}"
    )
    userland = write_userland(tmp_path / "userland", built)
    for program, name in DRIVER.items():
        registry.publish(name, script_image(tmp_path, program, userland))
    options = ClusterOptions(provider="kind", registry=registry.host, kind_profile="two-workers")

    # As each worker of a run does.
    _, provider = (KindProvider(options, Version.parse(TESTED), print) for _ in range(2))
    spec = provider.admit(ClusterSpec(options))
    with closing(KindCluster(find_kind(print), spec)) as cluster:
        for node in cluster.infrastructure.workers.names:
            for program in DRIVER:
                run = 'ctr --namespace k8s.io run --rm --snapshotter native --cgroup "" "$1" probe "/$2"'
                assert shell(node, run, options.images.csi(program), program) == f"This is {program}\n"

    assert spec.node_image.endswith(digest)
    assert sorted(registry.pulls) == sorted(
        ["kindest/node", *(each.partition(":")[0] for each in DRIVER.values())]
    )
