"""Names the programs and sockets around a real CSI driver."""

from conformance.base.data import CLUSTERS, cluster_data

HOSTPATH_FILE = CLUSTERS / "csi-drivers/hostpath.yaml"
HOSTPATH_PLUGIN, PROVISIONER, REGISTRAR = "hostpathplugin", "csi-provisioner", "csi-node-driver-registrar"
ON_KIND = (HOSTPATH_PLUGIN, PROVISIONER, REGISTRAR)
ATTACHER = "csi-attacher"
"""A --csi-bin-dir may lack this one. The attacher is then fake."""
DRIVER_SOCKET, RELAY_SOCKET = "csi.sock", "relay.sock"
CAPACITY_NAMESPACE = "kube-system"


def provisioner_arguments(sockets: str, publishes: bool, has_pools: bool) -> list[str]:
    """Return csi-provisioner's arguments. It also needs NODE_NAME and NAMESPACE in its environment."""
    data = cluster_data("csi-sidecars")[PROVISIONER]
    arguments = [*data["always"], f"--csi-address={sockets}/{RELAY_SOCKET}"]
    if publishes:
        arguments += data["publishing"]
    if publishes and has_pools:
        arguments += data["publishing_pools"]
    return arguments


def attacher_arguments(sockets: str) -> list[str]:
    return [*cluster_data("csi-sidecars")[ATTACHER], f"--csi-address={sockets}/{RELAY_SOCKET}"]


def attaching_plugin_arguments(
    name: str, node: str, limit: int | None, sockets: str, state: str
) -> list[str]:
    """Return the arguments of a host-path driver that attaches volumes, at most `limit` to a node."""
    own = {"drivername": name, "nodeid": node, "attach-limit": limit or 0, "statedir": state}
    own["endpoint"] = f"unix://{sockets}/{DRIVER_SOCKET}"
    return [*cluster_data("csi-sidecars")["attaching_plugin"], *(f"--{key}={own[key]}" for key in own)]
