"""Writes images as the archives that `docker load` and `ctr images import` read."""

import hashlib
import io
import json
import shutil
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from conformance.base.data import cluster_data
from conformance.base.images import Images
from conformance.binaries.images.docker import output_of
from conformance.binaries.release import architecture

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


def write_userland(file: Path, node_image: str, part: str = "userland") -> Path:
    """Write a layer with the node image's own shell and tools, so that inner images need no download."""
    script = _WITH_LIBRARIES.format(" ".join(cluster_data("node-image")[part]))
    with output_of(node_image, script) as layer, file.open("wb") as output:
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
