"""Runs the `docker` command, and pulls images with it."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from conformance.base import children, timeouts
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.binaries.cache import Cache, Say

_OTHERWISE = "--provider local needs no container engine."


def require_engine() -> None:
    if not shutil.which("docker"):
        raise SetupError(
            "kind needs Docker, and there is no docker command. Install Docker Engine (on Debian or Ubuntu: "
            f"apt install docker.io). {_OTHERWISE}"
        )
    try:
        docker("version", "--format={{.Server.Version}}", timeout_s=timeouts.DOCKER_PROBE_S)
    except SetupError as error:
        raise SetupError(
            "kind needs Docker, and no engine answers. Install Docker Engine (on Debian or Ubuntu: "
            f"apt install docker.io), start it, and join the group docker. {_OTHERWISE}\n{error}"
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
    """Call `add` with a scratch folder if the engine lacks the image. Parallel runs take turns."""
    cache = Cache("node-image", say)
    cache.ensure(cache.root / "engine", lambda: image_id(image) is not None, add)


def pull(image: str, say: Say, otherwise: str = "have one built with --node-image build") -> None:
    """Pull a missing image with the user's logins and mirrors. `otherwise` says how to do without it."""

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
    """Return the image by digest, or else by tag. `docker push` and `docker load` lose the digest."""
    tagged = image.partition("@")[0]
    if tagged == image or image_id(image):
        return image
    # An image from `docker load` must work offline, so nothing is pulled if the tag is there.
    if not image_id(tagged):
        with suppress(SetupError):
            pull(image, say)
            return image
        pull(tagged, say)
    say(f"Warning: using {tagged}, which may be another build than the one that the suite pins: {image}")
    return tagged
