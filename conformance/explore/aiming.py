"""Chooses a test pod's values by the world's objects, so that they lie where the scheduler's answer changes.

The sums here only aim. If one is wrong, a question tells less, but no answer is judged by it.
"""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Any

from conformance.explore.changes import drawn
from conformance.steps.model import Inventory
from conformance.steps.traits import CLAIM, MOST, NODE, POD, TRAITS, Traits

Draft = dict[str, Any]

_OF_CPU = ("cpu", "init_cpu", "sidecar_cpu", "pod_cpu")
_TERMS = ("affinity", "anti_affinity", "prefers", "avoids", "spread", "soft_spread")


def near(limit: int, random: Random, least: int = 1) -> int:
    """Return the limit, or the number just below or just above it."""
    return min(max(limit + random.choice((-1, 0, 0, 1, 1)), least), MOST)


def requested(pod: Traits, resource: str) -> int:
    if resource != "cpu":
        return int(pod.get(resource, 0))
    own = max(pod.get(key) or 0 for key in ("cpu", "init_cpu", "resized"))
    return own + int(sum(pod.get(key, 0) for key in ("sidecar_cpu", "pod_cpu", "overhead")))


class Aim:
    def __init__(self, inventory: Inventory, random: Random) -> None:
        self._inventory, self._random = inventory, random
        self._nodes = {name: inventory.present[name] for name in inventory.of_kind(NODE)}
        pods = (inventory.present[name] for name in inventory.of_kind(POD))
        self.residents = [pod for pod in pods if pod["on"] in self._nodes and not pod["ended"]]

    def value(self, key: str, draft: Draft) -> Any:
        """Return a value of the trait for a test pod that has the traits in `draft` so far."""
        random, usual = self._random, drawn(TRAITS[POD][key], self._inventory, self._random)
        if not self.residents or random.random() < 0.2:
            return usual
        rival = random.choice(self.residents)
        if key in (*_OF_CPU, "memory", "widgets"):
            return self._amount(key, draft, rival)
        if key in _TERMS and rival["labels"]:
            return _ending_with(usual, f"{rival['labels'][-1]} by {random.choice(('node', 'zone'))}")
        if key == "labels" and (terms := [term for each in _TERMS for term in rival[each]]):
            return _ending_with(usual, random.choice(terms).split()[0])
        if key == "priority":
            return min(near(rival["priority"] + 1, random), TRAITS[POD][key].most)
        if key in ("min_domains", "max_skew") and (spread := draft.get("spread") or draft.get("soft_spread")):
            counts = self._counts(spread[-1])
            return near(len(counts) if key == "min_domains" else max(counts) - min(counts) + 1, random)
        return usual

    def conflicts(self, rival: Traits) -> Iterator[Draft]:
        """Yield a test pod for each filter by which this bound pod could keep it off its node."""
        domain = self._random.choice(("node", "zone"))
        for key in ("cpu", "memory", "widgets"):
            if requested(rival, key):
                yield {key: self._amount(key, {}, rival)}
        # Such a pod lacks room on a node that has as many pods as it may have.
        yield {}
        for key in ("port", "disk", "claims", "device_claims"):
            if rival[key]:
                yield {key: rival[key]}
        # Another claim needs another slot of the node's volume limit.
        if rival["claims"]:
            others = [each for each in self._inventory.of_kind(CLAIM) if each not in rival["claims"]]
            yield from ({"claims": (each,)} for each in others)
        for label in rival["labels"][-1:]:
            yield {"anti_affinity": (f"{label} by {domain}",)}
            yield {"spread": (f"{label} by {domain}",), "labels": (label,)}
        for term in rival["anti_affinity"][-1:]:
            yield {"labels": (term.split()[0],)}

    def _amount(self, key: str, draft: Draft, rival: Traits) -> int:
        """Return about the room on the rival's node: as it is, without the rival, or without any pod."""
        resource = "cpu" if key in _OF_CPU else key
        used = sum(requested(pod, resource) for pod in self.residents if pod["on"] == rival["on"])
        taken = self._random.choice((used, used, used - requested(rival, resource), 0))
        own = 0 if key == "init_cpu" else requested(draft, resource)
        return near(self._nodes[rival["on"]][resource] - taken - own, self._random)

    def _counts(self, term: str) -> list[int]:
        """Return the number of matching pods in each of the term's domains."""
        label, _, key = term.split()
        domains = {name: name if key == "node" else node["zone"] for name, node in self._nodes.items()}
        counts = Counter(domains[pod["on"]] for pod in self.residents if label in pod["labels"])
        return [counts[each] for each in dict.fromkeys(domains.values()) if each] or [0]


def _ending_with(items: tuple[str, ...], deciding: str) -> tuple[str, ...]:
    """Return a list whose last item is the deciding one, since a bug is likelier to skip that."""
    return (*(each for each in items[1:] if each != deciding), deciding)
