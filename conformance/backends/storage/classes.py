"""Creating a storage class and registering its driver, whatever is to stand behind them."""

from collections.abc import Mapping

from conformance.api import kinds
from conformance.api.manifests import merged
from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.backends.storage.protocol import StorageClass, StorageRequest


def create_class(
    scope: Scope,
    nodes: Nodes,
    client: NamespacedClient,
    request: StorageRequest,
    *,
    is_dynamic: bool = True,
    driver: str = "",
    topology_key: str = "",
    parameters: Mapping[str, str] | None = None,
) -> StorageClass:
    """Unless one is named, the class gets a fake driver of its own."""
    name = scope.unique_name("class")
    driver = driver or f"{name}.conformance.test"
    if kinds.CSI_DRIVER.path(name=driver) not in client.created:
        spec = {"attachRequired": request.attach, "storageCapacity": request.tracking}
        client.create(kinds.CSI_DRIVER, {"metadata": {"name": driver}, "spec": spec})
    topology_key = topology_key or nodes.topology_key
    nodes.register_driver(driver, request.attach, request.limit, topology_key)
    manifest = {
        "metadata": {"name": name},
        "provisioner": driver if is_dynamic else "kubernetes.io/no-provisioner",
        "parameters": parameters or {},
        "volumeBindingMode": "Immediate" if request.immediate else "WaitForFirstConsumer",
    }
    return StorageClass(
        client.create(kinds.STORAGE_CLASS, merged(manifest, request.fields)), driver, topology_key
    )
