"""Evicts pods through the Eviction API, which a PodDisruptionBudget may refuse."""

from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.world.context import Context


def refusal_to_evict(context: Context, pod: Object) -> str | None:
    """Ask once, and return the refusal's message, or None if the pod is leaving or has left."""
    try:
        context.scope.client.evict(pod)
    except ApiError as error:
        if error.status == HTTPStatus.TOO_MANY_REQUESTS:
            return error.message.rstrip(".")
        if error.status != HTTPStatus.NOT_FOUND:
            raise
    return None


def drain(context: Context, node: str) -> None:
    context.catch_up(kinds.POD)
    residents = [
        pod
        for pod in context.recorder.all(kinds.POD)
        if objects.bound_node(pod) == node and objects.controller(pod) != kinds.DAEMON_SET.name
    ]
    waiting = sorted(residents, key=objects.name)
    while waiting:
        waiting = _evict_some(context, node, waiting)

    def left() -> list[str]:
        present = set(map(objects.uid, context.recorder.all(kinds.POD)))
        return [objects.name(pod) for pod in residents if objects.uid(pod) in present]

    context.wait(f"{node} to be drained", lambda: not left(), lambda: f"it still had {', '.join(left())}")


def _evict_some(context: Context, node: str, pods: list[Object]) -> list[Object]:
    """Evict the pods, and return the refused ones once a budget has changed so that a retry can work."""

    def budgets() -> list[int]:
        return sorted(map(objects.version, context.recorder.all(kinds.BUDGET)))

    before = budgets()
    refused = [(pod, refusal) for pod in pods if (refusal := refusal_to_evict(context, pod))]
    if refused:
        seen = f"the eviction of pod {objects.name(refused[0][0])} was refused ({refused[0][1]})"
        context.wait(f"{node} to be drained", lambda: budgets() != before, lambda: seen)
    return [pod for pod, _ in refused]
