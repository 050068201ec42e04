"""Adds up the resources that a pod requests."""

from collections import defaultdict
from decimal import Decimal

from conformance.api.kinds import Object
from conformance.api.objects import quantity

Resources = dict[str, Decimal]


def pod_requests(pod: Object) -> Resources:
    """Return the non-zero requests and `pods: 1`, counting init containers, sidecars and overhead."""
    spec = pod["spec"]
    running: Resources = defaultdict(Decimal)
    peak: Resources = defaultdict(Decimal)
    for container in spec.get("initContainers") or []:
        for name, amount in _requests(container).items():
            peak[name] = max(peak[name], running[name] + amount)
            if container.get("restartPolicy") == "Always":
                running[name] += amount
    for container in spec["containers"]:
        for name, amount in _requests(container).items():
            running[name] += amount
    total = {name: max(running[name], peak[name]) for name in {*running, *peak}} | _requests(spec)
    for name, amount in (spec.get("overhead") or {}).items():
        total[name] = total.get(name, Decimal()) + quantity(amount)
    return {name: amount for name, amount in total.items() if amount} | {"pods": Decimal(1)}


def _requests(holder: Object) -> Resources:
    return {name: quantity(text) for name, text in holder.get("resources", {}).get("requests", {}).items()}
