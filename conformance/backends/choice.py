"""Chooses the node and storage back ends by what real infrastructure a cluster has."""

from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.dedicated import DedicatedNodes
from conformance.backends.nodes.fake import BulkNodes, FakeNodes
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.nodes.shared import SharedNodes
from conformance.backends.scope import Scope
from conformance.backends.storage.cluster_class import ClusterClassStorage
from conformance.backends.storage.fake import FakeStorage
from conformance.backends.storage.protocol import StorageBackend
from conformance.providers.cluster import RealKubelets


def node_backend(scope: Scope) -> Nodes:
    if workers := scope.cluster.infrastructure.workers:
        return (SharedNodes if workers.are_shared else DedicatedNodes)(scope, workers)
    return (BulkNodes if scope.cluster.spec.is_under_load else FakeNodes)(scope)


def real_kubelets(scope: Scope) -> RealKubelets | None:
    """Return the kubelets, if they are real and the suite may restart them."""
    workers = scope.cluster.infrastructure.workers
    return workers.kubelets if workers else None


def storage_backend(scope: Scope, nodes: Nodes, client: NamespacedClient) -> StorageBackend:
    infrastructure = scope.cluster.infrastructure
    if infrastructure.driver:
        # gRPC is slow to import, so only runs with a real driver import it.
        from conformance.backends.storage.real_driver import RealDriverStorage

        return RealDriverStorage(scope, nodes, client, infrastructure.driver)
    if infrastructure.storage_class:
        return ClusterClassStorage(scope, nodes, client, infrastructure.storage_class)
    return FakeStorage(scope, nodes, client)
