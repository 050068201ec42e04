"""Published images, pulled once by this machine's engine, which has the user's logins and mirrors."""

from contextlib import suppress

from conformance.base.errors import SetupError
from conformance.binaries.cache import Cache, Say
from conformance.binaries.images.docker import docker, image_id


def pull(image: str, otherwise: str, say: Say) -> None:
    """Unless the engine has it. `otherwise` says how to do without."""

    def add() -> None:
        say(f"Pulling {image}")
        try:
            docker("pull", "--quiet", image)
        except SetupError as error:
            raise SetupError(
                f"{image} could not be pulled. Check its name, the network and `docker login`, name a mirror "
                f"in --registry, or {otherwise}.\n{error}"
            ) from None

    cache = Cache("node-image", say)
    cache.ensure(cache.root / "engine", lambda: image_id(image) is not None, add)


def pull_node_image(image: str, say: Say) -> None:
    pull(image, "have one built with --node-image build", say)


def pinned_or_tagged(image: str, say: Say) -> str:
    """`docker push` to a mirror, and `docker load`, keep a node image's tag but not its digest."""
    tagged = image.partition("@")[0]
    if tagged == image or image_id(image):
        return image
    # One that has been loaded must do without a network.
    if not image_id(tagged):
        with suppress(SetupError):
            pull_node_image(image, say)
            return image
        pull_node_image(tagged, say)
    say(f"Warning: using {tagged}, which may be another build than the one that the suite pins: {image}")
    return tagged
