import io
import json
import os
import re
import tarfile

import pytest

from conformance.base.data import cluster_data
from conformance.base.images import Images
from conformance.base.versions import Version
from conformance.binaries.images.building import Image, write_archive, write_layer
from conformance.binaries.images.docker import extract
from conformance.binaries.source import NEWEST, OLDEST

PROGRAM = b"\x7fELF" + os.urandom(2**20)


def archive(files, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize("compression", ["w", "w:gz"])
def test_programs_are_found_among_containerds_blobs(tmp_path, compression):
    blobs = "var/lib/containerd/io.containerd.content.v1.content/blobs/sha256"
    layer = archive({"./usr/local/bin/kube-scheduler": PROGRAM, "usr/local/bin/other": PROGRAM}, compression)
    store = archive({f"{blobs}/a": b"{}", f"{blobs}/b": PROGRAM, f"{blobs}/c": layer})

    assert list(extract(io.BytesIO(store), tmp_path)) == ["kube-scheduler"]
    assert (tmp_path / "kube-scheduler").read_bytes() == PROGRAM


def test_programs_are_found_in_the_suites_own_archives(tmp_path):
    layer = write_layer(tmp_path / "layer", {"usr/local/bin/etcd": PROGRAM})
    written = write_archive(tmp_path / "image.tar", [Image(["etcd:1"], [layer])])
    with tarfile.open(written) as tar:
        assert json.load(tar.extractfile("manifest.json"))[0]["RepoTags"] == ["etcd:1"]

    assert list(extract(io.BytesIO(archive({"kind/images/a.tar": written.read_bytes()})), tmp_path)) == [
        "etcd"
    ]


def test_registry_replaces_that_of_every_image():
    release, mirrored = Version.parse("1.34.3+vendor.2"), Images("mirror.test/k8s")

    assert Images().node(release) == "kindest/node:v1.34.3_vendor.2"
    assert Images().csi("csi-provisioner").startswith("registry.k8s.io/sig-storage/csi-provisioner:v")
    for image in (mirrored.node(release), mirrored.pause, mirrored.shell, mirrored.csi("hostpathplugin")):
        assert image.startswith("mirror.test/k8s/")


@pytest.mark.parametrize("minor", range(OLDEST.minor, NEWEST.minor))
def test_each_released_minor_has_a_node_image_with_a_digest(minor):
    (release,) = (each for each in cluster_data("images")["node_digests"] if each.startswith(f"1.{minor}."))

    assert re.fullmatch(
        rf"kindest/node:v{release}@sha256:[0-9a-f]{{64}}", Images().node(Version.parse(release))
    )
