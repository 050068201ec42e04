"""Lists the images inside a node image, and extracts the control-plane programs from their layers."""

import json
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import SetupError
from conformance.binaries.cache import Cache, Say
from conformance.binaries.images.docker import image_id, output_of, pull

_WANTED = {f"usr/local/bin/{name}": name for name in (*KUBE_COMPONENTS, ETCD)}
# kind's node images keep their inner images in containerd's store, and the suite's keep them in archives.
_STORES = "tar --create --ignore-failed-read /var/lib/containerd /kind/images/control-plane"
_MANIFESTS = """
for archive in /kind/images/node/*.tar; do
  [ ! -f "$archive" ] || { tar -xOf "$archive" manifest.json; echo; }
done
"""
_SMALLEST_LAYER = 2**20


def programs_folder(image: str, say: Say) -> Path:
    """Return a cached folder with the image's control-plane programs. Pull the image if it is missing."""
    pull(image, say)
    cache = Cache("node-image", say)
    folder = cache.root / f"programs-{image_id(image)}"

    def add(scratch: Path) -> None:
        (scratch / "bin").mkdir()
        with output_of(image, _STORES) as stores:
            missing = sorted(set(_WANTED.values()) - set(extract(stores, scratch / "bin")))
        if missing:
            raise SetupError(f"{image} holds no image of {', '.join(missing)}. Name a node image of kind.")
        (scratch / "bin").rename(folder)

    cache.ensure(folder, folder.exists, add)
    return folder


def carried_images(image: str) -> set[str]:
    """Return the images that a node imports as it boots, if the suite has built its node image."""
    with output_of(image, _MANIFESTS) as manifests:
        return {name for line in manifests for each in json.loads(line) for name in each["RepoTags"]}


def extract(archive: IO[bytes], folder: Path) -> Iterator[str]:
    """Copy the programs out of an archive and the archives inside it, and yield their names."""
    with suppress(tarfile.ReadError), tarfile.open(fileobj=archive) as members:
        for member in members:
            name = _WANTED.get(member.name.lstrip("./"))
            if (name or member.size >= _SMALLEST_LAYER) and (content := _content(members, member)):
                if not name:
                    yield from extract(content, folder)
                    continue
                with (folder / name).open("wb") as program:
                    shutil.copyfileobj(content, program)
                (folder / name).chmod(0o755)
                yield name


def _content(members: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes] | None:
    # A link into another layer cannot be followed.
    with suppress(KeyError):
        return members.extractfile(member)
    return None
