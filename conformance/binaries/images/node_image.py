"""Builds a node image without a registry, from Debian's packages, one release's programs and our files."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from conformance.base import children, timeouts
from conformance.base.components import ETCD, SCHEDULER
from conformance.base.data import CLUSTERS, cluster_data
from conformance.base.errors import SetupError
from conformance.base.images import Images, tag
from conformance.base.logs import error_lines
from conformance.binaries.cache import NODE, PROGRAMS, Cache, Say
from conformance.binaries.folder import programs_in
from conformance.binaries.images import archives
from conformance.binaries.images.archives import Content, Image, Link, write_archive, write_layer
from conformance.binaries.images.docker import docker, ensure_image
from conformance.binaries.programs import Programs
from conformance.binaries.resolve import SOURCES

MIRROR_VARIABLE = "CONFORMANCE_DEBIAN_MIRROR"

_REPOSITORY = "conformance.test/node"
_FILES = CLUSTERS / "node-image"
_PAUSE = ["/bin/sh", "-c", "trap exit TERM; while :; do sleep 3600 & wait; done"]
_BOOT = {"Entrypoint": ["/usr/local/bin/entrypoint"], "StopSignal": "SIGRTMIN+3"}


def build(programs: Programs, bin_dir: Path | None, source: str, csi: Mapping[str, Path], say: Say) -> str:
    """Build the image if it is missing, and return its name, which is a digest of its contents.

    The kubelet, kubeadm, kubectl and kube-proxy come from the same folder or source as the programs.
    """
    version = programs[SCHEDULER].version
    if bin_dir:
        node = programs_in(bin_dir, "The folder", PROGRAMS[NODE], ())
    else:
        node = SOURCES[source](say).fetch(version, NODE)
    own = {str(file.relative_to(_FILES)): file for file in sorted(_FILES.rglob("*")) if file.is_file()}
    inputs = {**own, **{name: each.path for name, each in programs.items()}, **node, **csi}
    digests = {name: archives.digest_of(file) for name, file in inputs.items()}
    recipe = [digests, cluster_data("node-image"), cluster_data("images")]
    name = f"{_REPOSITORY}:{tag(version)}-{_short(recipe)}"

    def add(folder: Path) -> None:
        system = _debian(say)
        say(f"Building node image {name}")
        masked = cluster_data("node-image")["masked"]
        contents: dict[str, Content] = {
            **own,
            **_inner_images(folder, system, programs, node["kube-proxy"], csi),
            **{f"etc/systemd/system/{unit}": Link("/dev/null") for unit in masked},
            "usr/local/bin/kubectl": node["kubectl"],
            "usr/local/bin/kubelet": node["kubelet"],
            "usr/local/libexec/kubeadm": node["kubeadm"],
            "kind/version": f"v{version}".encode(),
            "kind/etcd-tag": _etcd_tag(programs).encode(),
        }
        _load(folder, Image([name], [system, write_layer(folder / "node.layer", contents)], _BOOT))

    ensure_image(name, add, say)
    return name


def _inner_images(
    folder: Path, system: Path, programs: Programs, proxy: Path, csi: Mapping[str, Path]
) -> dict[str, Path]:
    """Write the archives that a node imports as it boots, and return them by their path in the image."""
    donor = f"{_REPOSITORY}:{folder.name}"
    with children.Watchdog(["docker", "image", "rm", donor]):
        _load(folder, Image([donor], [system]))
        userland = archives.write_userland(folder / "userland.layer", donor)
        iptables = archives.write_userland(folder / "iptables.layer", donor, "kube-proxy")

    def under_kubeadms_name(name: str, program: Path, *layers: Path) -> Image:
        version = _etcd_tag(programs) if name == ETCD else tag(programs[SCHEDULER].version)
        layer = write_layer(folder / f"{name}.layer", {f"usr/local/bin/{name}": program})
        return Image([f"{cluster_data('images')['registry']}/{name}:{version}"], [userland, *layers, layer])

    images = Images()
    groups = {
        "control-plane/programs": [under_kubeadms_name(name, each.path) for name, each in programs.items()],
        "node/programs": [
            Image([images.pause], [userland], {"Entrypoint": _PAUSE}),
            Image([images.shell], [userland]),
            under_kubeadms_name("kube-proxy", proxy, iptables),
            *([archives.csi_image(folder, userland, csi, images)] if csi else []),
        ],
    }
    return {
        f"kind/images/{place}.tar": write_archive(folder / f"{place.replace('/', '-')}.tar", group)
        for place, group in groups.items()
    }


def _debian(say: Say) -> Path:
    cache = Cache("node-image", say)
    suite, packages = (cluster_data("node-image")[key] for key in ("debian", "packages"))
    file = cache.root / f"{suite}-{_short(packages)}.tar"

    def add(scratch: Path) -> None:
        say(f"Installing Debian {suite} for node images. That takes a minute or two, once.")
        made, mirror = scratch / file.name, filter(None, [os.environ.get(MIRROR_VARIABLE)])
        argv = ["mmdebstrap", "--variant=essential", f"--include={','.join(packages)}", suite, str(made)]
        # A mirror that is a snapshot has release files that have expired.
        argv += ['--aptopt=Acquire::Check-Valid-Until "false"', *mirror]
        status, printed = children.run(argv, timeouts.DEBIAN_BOOTSTRAP_S)
        if status:
            raise SetupError(
                f"mmdebstrap {children.describe_exit(status)}. Install it (apt install mmdebstrap), check "
                f"the network, or name a mirror in {MIRROR_VARIABLE}. It said:\n{error_lines(printed)}"
            )
        made.rename(file)

    cache.ensure(file, file.exists, add)
    return file


def _load(folder: Path, image: Image) -> None:
    docker("load", "--quiet", "--input", write_archive(folder / "image.tar", [image]))


def _etcd_tag(programs: Programs) -> str:
    return f"{programs[ETCD].version}-0"


def _short(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]
