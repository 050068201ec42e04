"""Runs the `docker` command: to pull an image, and to read the programs and images inside a node image."""

import json
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from conformance.base import children, timeouts
from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.binaries.cache import Cache, Say

_CONTROL_PLANE = (*KUBE_COMPONENTS, ETCD)
_FOLDERS = ("usr/local/bin", "usr/local/libexec", "usr/bin")
# kind's node images keep pod images in containerd's store. Those that the suite builds keep tar archives.
_STORES = "tar --create --ignore-failed-read /var/lib/containerd /kind/images/control-plane"
_NODE_PROGRAMS = {
    "kubelet": "tar --create --ignore-failed-read /usr/bin/kubelet /usr/local/bin/kubelet",
    "kubeadm": "tar --create --ignore-failed-read /usr/bin/kubeadm /usr/local/libexec/kubeadm",
    "kube-proxy": "tar --create --ignore-failed-read /var/lib/containerd /kind/images/node",
}
_MANIFESTS = """
for archive in /kind/images/node/*.tar; do
  [ ! -f "$archive" ] || { tar -xOf "$archive" manifest.json; echo; }
done
"""
_SMALLEST_LAYER = 2**20


def require_engine() -> None:
    try:
        docker("version", "--format={{.Server.Version}}", timeout_s=timeouts.DOCKER_PROBE_S)
    except SetupError as error:
        raise SetupError(
            "kind needs Docker, and no engine answers. Install Docker Engine (on Debian or Ubuntu: apt "
            "install docker.io), start it, and join the group docker. --provider local needs no container "
            f"engine.\n{error}"
        ) from None


def docker(*arguments: object, timeout_s: float = timeouts.DOCKER_COMMAND_S) -> str:
    status, printed = children.ask(["docker", *map(str, arguments)], timeout_s)
    if status:
        raise SetupError(f"docker {arguments[0]} {children.describe_exit(status)}:\n{error_lines(printed)}")
    return printed


def shell(container: str, script: str, *arguments: object) -> str:
    return docker("exec", container, "sh", "-ec", script, "sh", *arguments)


def image_id(image: str) -> str | None:
    with suppress(SetupError):
        return docker("image", "inspect", "--format={{.Id}}", image).strip().removeprefix("sha256:")
    return None


@contextmanager
def output_of(image: str, script: str) -> Iterator[IO[bytes]]:
    """Run a script in an unprivileged container of this image, and yield its standard output."""
    argv = ["docker", "run", "--rm", "--pull=never", "--network=none", "--entrypoint=sh", image, "-ec"]
    with tempfile.TemporaryFile() as output:
        done = subprocess.run(
            [*argv, script], stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, check=False
        )
        if done.returncode:
            said = error_lines(done.stderr.decode(errors="replace"))
            raise SetupError(f"{image} cannot be read as a node image of kind:\n{said}")
        output.seek(0)
        yield output


def ensure_image(image: str, add: Callable[[Path], None], say: Say) -> None:
    """Call `add` with a scratch folder if Docker lacks the image. Parallel runs take turns."""
    cache = Cache("node-image", say)
    cache.ensure(cache.root / "engine", lambda: image_id(image) is not None, add)


def pull(image: str, say: Say, otherwise: str = "have one built with --node-image build") -> None:
    """Pull the image if Docker lacks it. `otherwise` is the alternative that the error message suggests."""

    def add(_: Path) -> None:
        say(f"Pulling {image}")
        try:
            docker("pull", "--quiet", image)
        except SetupError as error:
            raise SetupError(
                f"{image} could not be pulled. Check its name, the network and `docker login`, name a mirror "
                f"in --registry, or {otherwise}.\n{error}"
            ) from None

    ensure_image(image, add, say)


def pinned_or_tagged(image: str, say: Say) -> str:
    """Return the image's name with its digest if Docker has or can pull that, or else with only its tag."""
    tagged = image.partition("@")[0]
    if tagged == image or image_id(image):
        return image
    # `docker load` loses the digest. Such an image must work offline, so pull nothing if the tag exists.
    if not image_id(tagged):
        with suppress(SetupError):
            pull(image, say)
            return image
        pull(tagged, say)
    say(f"Warning: using {tagged}, which may be another build than the one that the suite pins: {image}")
    return tagged


def programs_folder(image: str, say: Say) -> Path:
    """Return a cached folder with the image's control-plane programs. Pull the image if it is missing."""
    pull(image, say)
    cache = Cache("node-image", say)
    folder = cache.root / f"programs-{image_id(image)}"

    def add(scratch: Path) -> None:
        (scratch / "bin").mkdir()
        with output_of(image, _STORES) as stores:
            missing = sorted(set(_CONTROL_PLANE) - set(extract(stores, scratch / "bin")))
        if missing:
            raise SetupError(f"{image} holds no image of {', '.join(missing)}. Name a node image of kind.")
        (scratch / "bin").rename(folder)

    cache.ensure(folder, folder.exists, add)
    return folder


def node_program(image: str, name: str) -> Path:
    """Return a cached copy of a node image's kubelet, kubeadm or kube-proxy."""
    cache = Cache("node-image", lambda text: None)
    file = cache.root / f"node-programs-{image_id(image)}" / name

    def add(scratch: Path) -> None:
        with output_of(image, _NODE_PROGRAMS[name]) as archive:
            if name not in list(extract(archive, scratch, [name])):
                raise SetupError(f"{image} holds no {name}. Name a node image of kind.")
        file.parent.mkdir(exist_ok=True)
        (scratch / name).rename(file)

    cache.ensure(cache.root / "node-programs", file.exists, add)
    return file


def carried_images(image: str) -> set[str]:
    """Return the images that a node imports as it boots. Only node images built by the suite have any."""
    with output_of(image, _MANIFESTS) as manifests:
        return {name for line in manifests for each in json.loads(line) for name in each["RepoTags"]}


def extract(archive: IO[bytes], folder: Path, names: Sequence[str] = _CONTROL_PLANE) -> Iterator[str]:
    """Copy these programs out of an archive and its nested archives, and yield their names."""
    wanted = {f"{parent}/{name}": name for parent in _FOLDERS for name in names}
    with suppress(tarfile.ReadError), tarfile.open(fileobj=archive) as members:
        for member in members:
            name = wanted.get(member.name.lstrip("./"))
            if not name and member.size < _SMALLEST_LAYER:
                continue
            try:
                content = members.extractfile(member)
            except KeyError:
                # A link into another layer cannot be followed.
                continue
            if content and name:
                (folder / name).write_bytes(content.read())
                (folder / name).chmod(0o755)
                yield name
            elif content:
                yield from extract(content, folder, names)
