"""Host ports."""

from typing import Any

import pytest

from conformance import Ability, World, container, scenario, sidecar

PORT = 28080
HERE, THERE = {"hostIP": "127.0.0.1"}, {"hostIP": "127.0.0.2"}
OTHER_PORT = {"hostPort": PORT + 1}
# The port that is held, one that is still free, and one that is not.
PORTS: dict[str, tuple[dict[str, Any], ...]] = {
    "protocol": ({"protocol": "UDP"}, {"protocol": "TCP"}, {"protocol": "UDP"}),
    "address": (HERE, THERE, HERE),
    "every-address-held": ({}, HERE | OTHER_PORT, HERE),
    "every-address-wanted": (HERE, OTHER_PORT, {"hostIP": "0.0.0.0"}),
}
THROUGH: dict[str, dict[str, Any]] = {
    "container": {"host_port": PORT},
    "sidecar": {"init": [sidecar(host_port=PORT)]},
    "init": {"init": [container(host_port=PORT)]},
}


def listening(own: int, port: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a container whose second port is `port`. Its first, `own`, conflicts with nothing."""
    ports = [{"containerPort": own, "hostPort": own}, {"containerPort": PORT, "hostPort": PORT, **port}]
    return [{**container(), "ports": ports}]


@scenario("filter.host-port-is-given-once", needs=[Ability.CHANGE_NODE])
@pytest.mark.parametrize("by", PORTS)
def test_ports_conflict_only_where_they_overlap(world: World, by: str) -> None:
    """Any two host ports of two pods conflict if number and protocol are equal and the addresses overlap."""
    held, free, taken = map(listening, (PORT + 2, PORT + 3, PORT + 4), PORTS[by])
    (node,) = world.nodes(1)
    world.pod("holder", containers=held).wait_accepted(node)

    world.pod("rival", containers=taken).wait_refused()
    world.pod("neighbour", containers=free).wait_accepted(node)


@scenario(
    "filter.sidecar-holds-host-port",
    needs=[Ability.CHANGE_NODE],
    upstream=["https://github.com/kubernetes/kubernetes/issues/132037"],
)
@pytest.mark.parametrize("sidecar_of", ["holder", "rival"])
def test_sidecar_conflicts_with_a_container(world: World, sidecar_of: str) -> None:
    """A sidecar's host port conflicts like a container's, whereas that of an init container does not."""
    held, wanted = ("sidecar", "container") if sidecar_of == "holder" else ("container", "sidecar")
    (node,) = world.nodes(1)
    world.pod("before", **THROUGH["init"]).wait_accepted(node)
    world.pod("holder", **THROUGH[held]).wait_accepted(node)
    world.pod("after", **THROUGH["init"]).wait_accepted(node)

    world.pod("rival", **THROUGH[wanted]).wait_refused()
