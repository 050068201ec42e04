"""Looks for a field in an API object, and keeps only some of an object's fields."""

import fnmatch
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from conformance.api.objects import quantity

Rule = Mapping[str, "Rule"] | bool | None
"""Says which fields to keep. clusters/stored-fields.yaml explains the notation."""
# Kubernetes multiplies amounts by up to 1,000 and adds them up, so from here on 64 bits may overflow.
_HUGE = 10**15


def has_field(value: object, path: Sequence[str]) -> bool:
    """Return whether the field at this path is set. clusters/uses.yaml explains the notation."""
    if isinstance(value, list):
        return any(has_field(each, path) for each in value)
    if not path:
        return bool(value)
    word = path[0]
    if word == "{}":
        return value == {}
    if isinstance(value, dict):
        keys = fnmatch.filter(value, word) if "*" in word else [word]
        return any(has_field(value.get(key), path[1:]) for key in keys)
    if word == "huge":
        return _is_huge(value)
    if word.startswith("!"):
        return value not in (None, word[1:])
    return value == word


def _is_huge(amount: object) -> bool:
    with suppress(ValueError, ArithmeticError):
        return amount is not None and not 0 <= quantity(str(amount)) < _HUGE
    return False


def rule_for(rule: Rule, key: str) -> Rule:
    """Return the part of the rule that applies to the field `key` of a map."""
    if rule is None or isinstance(rule, bool):
        return rule
    if key in rule:
        return rule[key]
    return rule.get(f"{key.partition('/')[0]}/*", rule.get("*", False))


def widened(rule: Rule, more: Rule) -> Rule:
    """Return a rule that keeps what either of the two keeps."""
    if rule is True or more is False or more is None:
        return rule
    if not (isinstance(rule, Mapping) and isinstance(more, Mapping)):
        return more
    return {**rule, **{key: widened(rule_for(rule, key), each) for key, each in more.items()}}


def kept(value: Any, rule: Rule, withheld: list[object] | None = None) -> Any:
    """Return the fields of `value` that the rule keeps. Append the values to redact to `withheld`.

    If `withheld` is None, a scalar where the rule expects a map raises TypeError.
    """
    if rule is True or value is None:
        return value
    if isinstance(value, (list, tuple)):
        return [kept(each, rule, withheld) for each in value]
    if not isinstance(value, (dict, Mapping)):
        if withheld is None:
            raise TypeError("A field that must be a map has a plain value.")
        withheld.append(value)
        return None
    result = {}
    for key, each in value.items():
        own = rule_for(rule, str(key))
        if own is False and withheld is not None:
            withheld.append(each)
        elif own not in (False, None):
            result[key] = kept(each, own, withheld)
    return result
