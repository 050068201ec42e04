"""Builds the labels and selectors that traits stand for."""

from collections.abc import Sequence

from conformance.api import objects
from conformance.api.kinds import Object
from conformance.steps.traits import Traits

TRUE = "true"


def flag_label(traits: Traits, name: str) -> dict[str, str]:
    """Return a label of this name if the trait of this name is set."""
    return {name: TRUE} if traits[name] else {}


def zone_label(zone: str | None) -> dict[str, str]:
    return {objects.ZONE: zone} if zone else {}


def by_label(operator: str | None, key: str, value: str = TRUE) -> Object | None:
    match operator:
        case None | "absent":
            return None
        case "empty":
            return {}
        case "matchLabels":
            return {"matchLabels": {key: value}}
    values = [value] if operator in ("In", "NotIn") else []
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def node_term(text: str) -> Object:
    if text == "empty":
        return {}
    key, operator, *values = text.split()
    keys = {"name": "metadata.name", "zone": objects.ZONE}
    requirement = {"key": keys.get(key, key), "operator": operator, "values": values}
    return {"matchFields" if key == "name" else "matchExpressions": [requirement]}


def of_nodes(zone: str | None, terms: Sequence[str]) -> Object | None:
    """Return a selector of the nodes that are in the zone and match one of the terms."""
    in_zone = node_term(f"zone In {zone}")["matchExpressions"] if zone else []
    alternatives = [
        {**each, "matchExpressions": [*each.get("matchExpressions", ()), *in_zone]}
        for each in list(map(node_term, terms)) or [{}]
    ]
    return {"nodeSelectorTerms": alternatives} if zone or terms else None
