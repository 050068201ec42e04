"""Checks that everything in etcd is still there and readable after a component has changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Kind, Object
from conformance.base.errors import failure
from conformance.world.context import Context

_MADE_FOR_THE_WORLD = {each.name for each in (kinds.NODE, kinds.CSI_NODE, kinds.VOLUME, kinds.ATTACHMENT)}
_MOST_NAMED = 5


@contextmanager
def keeping(context: Context) -> Iterator[None]:
    with context.given():
        before = _own_objects(context)
    yield
    expected = "every stored object to be kept"
    with context.expectation(expected):
        after = _own_objects(context)
        if lost := sorted(title for uid, title in before.items() if uid not in after):
            raise failure(expected, f"{len(lost)} were lost, such as {', '.join(lost[:_MOST_NAMED])}")


def _own_objects(context: Context) -> dict[str, str]:
    """Return the world's objects by uid. Others are only read, since a release may remove its own."""
    return {
        objects.uid(item): f"{kind.name} {objects.name(item)}"
        # What cannot be watched is computed, not stored.
        for kind in context.scope.client.served_kinds("list", "watch", every_version=True)
        for item in _read(context.scope.client, kind)
        if _is_own(context, kind, item)
    }


def _is_own(context: Context, kind: Kind, item: Object) -> bool:
    if kind.namespaced:
        # Events expire.
        return item["metadata"]["namespace"] == context.scope.namespace and kind.name != kinds.EVENT.name
    return kind.name in _MADE_FOR_THE_WORLD or kind.path(name=objects.name(item)) in context.client.created


def _read(client: Client, kind: Kind) -> list[Object]:
    try:
        items: list[Object] = (client.get(kind.path()) or {}).get("items") or []
    except ApiError as error:
        # A watch cache answers 429 when it cannot decode the stored objects.
        if error.status not in (HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.TOO_MANY_REQUESTS):
            raise
        raise failure(f"every stored {kind.name} to be readable", str(error)) from None
    return items
