"""Evaluates label selectors, and the node selectors in a volume's node affinity."""

from collections.abc import Iterator, Mapping

from conformance.api.kinds import Object


def matches_labels(selector: Object, labels: Mapping[str, str]) -> bool:
    are_equal = (selector.get("matchLabels") or {}).items() <= labels.items()
    return are_equal and all(_holds(each, labels) for each in selector.get("matchExpressions") or [])


def matches_node(selector: Object, name: str, labels: Mapping[str, str]) -> bool:
    return any(_term_matches(term, name, labels) for term in selector.get("nodeSelectorTerms") or [])


def pinned_values(selector: Object) -> Iterator[str]:
    """Yield the label values in the selector's `In` expressions."""
    for term in selector.get("nodeSelectorTerms") or []:
        for requirement in term.get("matchExpressions") or []:
            if requirement["operator"] == "In":
                yield from requirement["values"]


def _term_matches(term: Object, name: str, labels: Mapping[str, str]) -> bool:
    results = [_holds(each, labels) for each in term.get("matchExpressions") or []]
    results += [_holds(each, {"metadata.name": name}) for each in term.get("matchFields") or []]
    # An empty term matches no node.
    return bool(results) and all(results)


def _holds(requirement: Object, facts: Mapping[str, str]) -> bool:
    actual, values = facts.get(requirement["key"]), requirement.get("values") or []
    match requirement["operator"]:
        case "In":
            return actual in values
        case "NotIn":
            return actual not in values
        case "Exists":
            return actual is not None
        case "DoesNotExist":
            return actual is None
        case operator:
            if actual is None or not actual.lstrip("-").isdigit():
                return False
            return int(actual) > int(values[0]) if operator == "Gt" else int(actual) < int(values[0])
