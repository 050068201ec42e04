"""The names and command lines of the driver and its sidecars."""

from conformance.base.data import cluster_data

ALL = DRIVER, PROVISIONER, REGISTRAR = "hostpathplugin", "csi-provisioner", "csi-node-driver-registrar"
PUBLISHING, SILENT = cluster_data("hostpath")["drivers"]
"""The names of the driver whose provisioner publishes capacity, and of the other."""
TOPOLOGY_KEY = "topology.hostpath.csi/node"
POOL_PARAMETER = "kind"
POOLS = tuple(f"pool-{number + 1}" for number in range(cluster_data("hostpath")["pools"]))
POOL_BYTES: int = cluster_data("hostpath")["pool_bytes"]
DRIVER_SOCKET, RELAY_SOCKET = "csi.sock", "relay.sock"
CAPACITY_NAMESPACE = "kube-system"


def driver_arguments(driver: str, node: str, sockets: str, state: str) -> list[str]:
    return [
        *cluster_data("hostpath")[DRIVER],
        f"--drivername={driver}",
        f"--nodeid={node}",
        f"--endpoint=unix://{sockets}/{DRIVER_SOCKET}",
        f"--statedir={state}",
        f"--max-volume-size={POOL_BYTES}",
        *(f"--capacity={pool}={POOL_BYTES}" for pool in POOLS),
    ]


def provisioner_arguments(driver: str, sockets: str) -> list[str]:
    """It also needs NODE_NAME and NAMESPACE in its environment."""
    data = cluster_data("hostpath")
    return [*data[PROVISIONER], *data["drivers"][driver], f"--csi-address={sockets}/{RELAY_SOCKET}"]
