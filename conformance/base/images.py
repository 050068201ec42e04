"""The names of the container images that the suite uses."""

from dataclasses import dataclass

from conformance.base.data import cluster_data
from conformance.base.versions import Version


@dataclass(frozen=True)
class Images:
    registry: str | None = None
    """A registry that mirrors all the images."""

    @property
    def pause(self) -> str:
        return self._named(cluster_data("images")["pause"])

    @property
    def shell(self) -> str:
        return self._named(cluster_data("images")["shell"])

    def csi(self, program: str) -> str:
        return self._named(cluster_data("images")["csi"][program])

    def node(self, version: Version) -> str:
        """Return the name of kind's node image, with its digest if that is known."""
        name = "/".join(filter(None, (self.registry, f"{cluster_data('images')['node']}:{tag(version)}")))
        return "@".join(filter(None, (name, cluster_data("images")["node_digests"].get(str(version)))))

    def _named(self, name: str) -> str:
        return f"{self.registry or cluster_data('images')['registry']}/{name}"


def tag(version: Version) -> str:
    return f"v{version}".replace("+", "_")
