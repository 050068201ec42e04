"""The container engine's command line."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from conformance.base import children, timeouts
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines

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
    status, printed = children.ask(
        ["docker", "image", "inspect", "--format={{.Id}}", image], timeouts.DOCKER_COMMAND_S
    )
    return None if status else printed.strip().removeprefix("sha256:")


@contextmanager
def packed(image: str, script: str) -> Iterator[IO[bytes]]:
    """What a script writes, in an unprivileged container of this image."""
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
