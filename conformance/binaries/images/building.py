"""Builds images without a registry, as the archives that `docker load` and `ctr images import` read.

A node image is made from Debian's packages, one release's programs and the suite's own files. Building one
needs mmdebstrap and a Debian mirror, which CONFORMANCE_DEBIAN_MIRROR can name. The programs are copied into
the image, so they cannot be wrapper scripts.
"""

import hashlib
import io
import json
import os
import shutil
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from conformance.base import children, timeouts
from conformance.base.components import ETCD, SCHEDULER
from conformance.base.data import CLUSTERS, cluster_data
from conformance.base.errors import SetupError
from conformance.base.images import Images, tag
from conformance.base.logs import error_lines
from conformance.binaries.cache import NODE, PROGRAMS, Cache, Say
from conformance.binaries.choosing import SOURCES
from conformance.binaries.folder import programs_in
from conformance.binaries.images.docker import docker, ensure_image, output_of
from conformance.binaries.programs import Programs, from_source
from conformance.binaries.release import architecture

MIRROR_VARIABLE = "CONFORMANCE_DEBIAN_MIRROR"

_REPOSITORY = "conformance.test/node"
_FILES = CLUSTERS / "node-image"
_PAUSE = ["/bin/sh", "-c", "trap exit TERM; while :; do sleep 3600 & wait; done"]
_BOOT = {"Entrypoint": ["/usr/local/bin/entrypoint"], "StopSignal": "SIGRTMIN+3"}
_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_WITH_LIBRARIES = """
set -- {}
{{ printf '%s\\n' "$@"; ldd "$@" 2>/dev/null | grep -o '/[^ ]* (' | tr -d ' ('; }} | sort -u |
  tar --create --dereference --hard-dereference --files-from=- 2>/dev/null
"""


@dataclass(frozen=True)
class Link:
    target: str


Content = Path | bytes | Link


@dataclass(frozen=True)
class Image:
    names: Sequence[str]
    layers: Sequence[Path]
    settings: Mapping[str, object] = field(default_factory=dict)


def node_image(
    programs: Programs, bin_dir: Path | None, source: str, csi: Mapping[str, Path], say: Say
) -> str:
    """Build a node image if it is missing, and return its name, which is a digest of its contents.

    The kubelet, kubeadm, kubectl and kube-proxy come from `source` if it has supplied some of `programs`
    and `bin_dir` has none of the four. Otherwise `bin_dir` must hold them all.
    """
    fetched = from_source(programs)
    version = (fetched or programs[SCHEDULER]).version
    if bin_dir and (not fetched or any((bin_dir / name).exists() for name in PROGRAMS[NODE])):
        node = programs_in(bin_dir, "The folder", PROGRAMS[NODE])
    else:
        node = SOURCES[source](say).fetch(version, NODE)
    own = {str(file.relative_to(_FILES)): file for file in sorted(_FILES.rglob("*")) if file.is_file()}
    inputs = {**own, **{name: each.path for name, each in programs.items()}, **node, **csi}
    digests = {name: digest_of(file) for name, file in inputs.items()}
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
            "kind/etcd-tag": etcd_tag(programs).encode(),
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
        userland = write_userland(folder / "userland.layer", donor)
        iptables = write_userland(folder / "iptables.layer", donor, "kube-proxy")

    *control_plane, kube_proxy = kubeadm_images(folder, programs, proxy, userland, iptables)
    images = Images()
    groups = {
        "control-plane/programs": control_plane,
        "node/programs": [
            Image([images.pause], [userland], {"Entrypoint": _PAUSE}),
            Image([images.shell], [userland]),
            kube_proxy,
            *([csi_image(folder, userland, csi, images)] if csi else []),
        ],
    }
    return {
        f"kind/images/{place}.tar": write_archive(folder / f"{place.replace('/', '-')}.tar", group)
        for place, group in groups.items()
    }


def kubeadm_images(
    folder: Path, programs: Programs, proxy: Path, userland: Path, iptables: Path
) -> list[Image]:
    """Return an image of each program, under the name that kubeadm expects. kube-proxy's is the last."""

    def image_of(name: str, program: Path, *layers: Path) -> Image:
        version = etcd_tag(programs) if name == ETCD else tag(programs[SCHEDULER].version)
        layer = write_layer(folder / f"{name}.layer", {f"usr/local/bin/{name}": program})
        return Image([f"{cluster_data('images')['registry']}/{name}:{version}"], [userland, *layers, layer])

    own = [image_of(name, each.path) for name, each in programs.items()]
    return [*own, image_of("kube-proxy", proxy, iptables)]


def _debian(say: Say) -> Path:
    cache = Cache("node-image", say)
    suite, packages = (cluster_data("node-image")[key] for key in ("debian", "packages"))
    file = cache.root / f"{suite}-{_short(packages)}.tar"

    def add(scratch: Path) -> None:
        say(f"Installing Debian {suite} for node images. That takes a minute or two, but is cached.")
        made, mirror = scratch / file.name, filter(None, [os.environ.get(MIRROR_VARIABLE)])
        argv = ["mmdebstrap", "--variant=essential", f"--include={','.join(packages)}", suite, str(made)]
        # A snapshot mirror's Release files have expired, so apt must not check their dates.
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


def etcd_tag(programs: Programs) -> str:
    return f"{programs[ETCD].version}-0"


def _short(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def write_layer(file: Path, contents: Mapping[str, Content]) -> Path:
    """Write a tar file. ELF programs and scripts that begin with #! are made executable."""
    folders = {str(parent) for name in contents for parent in PurePosixPath(name).parents[:-1]}
    with tarfile.open(file, "w") as layer:
        for name in sorted(folders):
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            layer.addfile(entry)
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, content.target
                layer.addfile(entry)
                continue
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
                entry.mode = 0o755 if stream.read(4).startswith((b"#!", b"\x7fELF")) else 0o644
                entry.size = stream.seek(0, io.SEEK_END)
                stream.seek(0)
                layer.addfile(entry, stream)
    return file


def write_userland(file: Path, image: str, part: str = "userland") -> Path:
    """Write a layer with a node image's shell and tools. Pod images built on it need no download."""
    script = _WITH_LIBRARIES.format(" ".join(cluster_data("node-image")[part]))
    with output_of(image, script) as layer, file.open("wb") as output:
        shutil.copyfileobj(layer, output)
    return file


def csi_image(folder: Path, userland: Path, programs: Mapping[str, Path], images: Images) -> Image:
    """Return one image with all the CSI programs, tagged with the names of their published images."""
    return Image(list(map(images.csi, programs)), [userland, write_layer(folder / "csi.layer", programs)])


def write_archive(file: Path, images: Iterable[Image]) -> Path:
    contents: dict[str, Content] = {}
    manifest = []
    for image in images:
        layers = {digest_of(layer): layer for layer in image.layers}
        configuration = {
            "os": "linux",
            "architecture": architecture(),
            "config": {"Env": [_PATH, "container=docker"], **image.settings},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in layers]},
        }
        written = json.dumps(configuration).encode()
        name = f"{hashlib.sha256(written).hexdigest()}.json"
        paths = {f"{digest}/layer.tar": layer for digest, layer in layers.items()}
        contents |= {name: written, **paths}
        manifest.append({"Config": name, "RepoTags": list(image.names), "Layers": list(paths)})
    return write_layer(file, {**contents, "manifest.json": json.dumps(manifest).encode()})


def digest_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
