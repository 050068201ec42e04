"""Names the programs and sockets around a real CSI driver."""

from conformance.base.data import CLUSTERS, cluster_data

HOSTPATH_FILE = CLUSTERS / "csi-drivers/hostpath.yaml"
HOSTPATH_PLUGIN, PROVISIONER, REGISTRAR = "hostpathplugin", "csi-provisioner", "csi-node-driver-registrar"
ALL = (HOSTPATH_PLUGIN, PROVISIONER, REGISTRAR)
DRIVER_SOCKET, RELAY_SOCKET = "csi.sock", "relay.sock"
CAPACITY_NAMESPACE = "kube-system"


def provisioner_arguments(sockets: str, publishes: bool, has_pools: bool) -> list[str]:
    """Return csi-provisioner's arguments. It also needs NODE_NAME and NAMESPACE in its environment."""
    data = cluster_data("csi-provisioner")
    arguments = [*data["always"], f"--csi-address={sockets}/{RELAY_SOCKET}"]
    if publishes:
        arguments += data["publishing"]
    if publishes and has_pools:
        arguments += data["publishing_pools"]
    return arguments
