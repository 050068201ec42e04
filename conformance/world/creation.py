"""Makes sure that a scenario's objects take effect: their controllers run, and no field or object is lost."""

from collections.abc import Iterator
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Kind, Object
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER
from conformance.base.errors import CannotRun, failure
from conformance.world.component import Component
from conformance.world.context import Context

# `check_kept` checks pods and these, which the scheduler reads. A Service, say, may rightly lose fields.
_GROUPS = ("storage.k8s.io", "resource.k8s.io", "scheduling.k8s.io")
_KINDS = (kinds.CLAIM.name, kinds.VOLUME.name, kinds.NODE.name)
_MADE_FOR_THE_WORLD = {each.name for each in (kinds.NODE, kinds.CSI_NODE, kinds.VOLUME, kinds.ATTACHMENT)}


def has_pods(item: Object) -> bool:
    """Return whether the object is a pod, or has a pod template at any depth."""
    parts = (value for value in item.values() if isinstance(value, dict))
    return any(isinstance(part.get("containers"), list) or has_pods(part) for part in parts)


def prepare_for(context: Context, kind: Kind) -> None:
    """Start the controllers that act on this kind, if the cluster does not run them yet."""
    if kind == kinds.BUDGET:
        # Fake nodes and `drain` read the budgets from the history.
        context.recorder.include(kind)
    running = context.launches[CONTROLLER_MANAGER].controllers
    if missing := set(context.scope.cluster.idle_controllers(kind)) - set(running):
        context.change_launch(CONTROLLER_MANAGER, controllers=(*running, *sorted(missing)))
        if (manager := Component(context, CONTROLLER_MANAGER)).is_running:
            manager.restart()


def wait_enforced(context: Context, kind: Kind, created: Object) -> None:
    """Wait for a ResourceQuota's status, since admission allows everything until it is written."""
    is_own = objects.namespace(created) in context.recorder.namespaces
    if kind.name == "ResourceQuota" and is_own and created.get("spec", {}).get("hard"):
        recorder, name = context.recorder, context.recorder.key(created)
        recorder.include(kind)
        with context.given():
            context.wait(
                f"ResourceQuota {name} to be enforced",
                lambda: (recorder.latest(kind, name) or {}).get("status", {}).get("hard"),
                lambda: "its usage had not been counted",
            )


def check_kept(context: Context, sent: Object, stored: Object) -> None:
    """Skip the case if the API server dropped a field, as it does when the field's gate is off."""
    group = stored["apiVersion"].rpartition("/")[0]
    if not (has_pods(stored) or group in _GROUPS or stored["kind"] in _KINDS):
        return
    lost = list(_lost({**sent, "metadata": None}, stored))
    title = f"{stored['kind']} {objects.name(stored)}"
    spec = context.scope.cluster.spec
    # Where a scenario or a search turns a gate off, the loss may be the very thing that is being tested.
    own_gates = spec.case_gates if spec.is_for_scenario else spec.gates
    is_meant = spec.default_gates or not all({**own_gates, **context.launches[API_SERVER].gates}.values())
    if lost and not is_meant:
        raise CannotRun(
            f"Needs {lost[0]} of {title}, which the API server has dropped, as it does while a field's "
            "feature gate is off. Declare that gate in `gates`."
        )


def _lost(sent: object, stored: object, path: str = "") -> Iterator[str]:
    if isinstance(sent, dict):
        for key, value in sent.items():
            yield from _lost(value, stored.get(key) if isinstance(stored, dict) else None, f"{path}.{key}")
    elif isinstance(sent, list | tuple):
        # Where admission has added entries, there is no telling which is which.
        others = stored if isinstance(stored, list) else [None] * len(sent)
        for number, pair in enumerate(zip(sent, others, strict=True) if len(sent) == len(others) else ()):
            yield from _lost(*pair, f"{path}[{number}]")
    elif sent and stored is None:
        yield path.removeprefix(".")


def own_objects(context: Context) -> dict[str, str]:
    """Return the kind and name of the case's objects, by uid. List all kinds, to see that they decode."""
    client = context.scope.client
    found: dict[str, str] = {}
    # A kind that cannot be watched is computed on request, not stored in etcd.
    for kind in client.served_kinds("list", "watch", every_version=True):
        try:
            items = (client.get(kind.path()) or {}).get("items") or []
        except ApiError as error:
            # A watch cache answers 429 when it cannot decode the stored objects.
            if error.status not in (HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.TOO_MANY_REQUESTS):
                raise
            raise failure(f"every stored {kind.name} to be readable", str(error)) from None
        own = (item for item in items if _is_own(context, kind, item))
        found |= {objects.uid(item): f"{kind.name} {objects.name(item)}" for item in own}
    return found


def _is_own(context: Context, kind: Kind, item: Object) -> bool:
    if kind.namespaced:
        # Events expire.
        return item["metadata"]["namespace"] == context.scope.namespace and kind.name != kinds.EVENT.name
    return kind.name in _MADE_FOR_THE_WORLD or kind.path(name=objects.name(item)) in context.client.created
