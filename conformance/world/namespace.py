"""A namespace of a world."""

from collections.abc import Mapping

from conformance.api import kinds
from conformance.providers.abilities import Ability
from conformance.world.context import Context
from conformance.world.handle import Handle


class Namespace(Handle):
    kind = kinds.NAMESPACE


def add_namespace(context: Context, labels: Mapping[str, str]) -> Namespace:
    scope = context.scope
    scope.require(Ability.ADD_NAMESPACE)
    # The name begins with that of the world's namespace, so that the cluster's clean-up finds it.
    namespace = Namespace(context, f"{scope.namespace}-{len(context.recorder.namespaces) + 1}")
    with context.action(f"create namespace {namespace}"):
        context.recorder.namespaces.add(namespace.name)
        context.client.create(kinds.NAMESPACE, {"metadata": {"name": namespace.name, "labels": dict(labels)}})
        scope.wait_pods_admitted(namespace=namespace.name)
    return namespace


def key_in(namespace: Namespace | None, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name
