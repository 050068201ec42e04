"""Which fields of an object may be stored. clusters/stored-fields.yaml has the list and its notation."""

from collections.abc import Mapping
from typing import Any

from conformance.api import kinds
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.history import format as entries
from conformance.history.format import Entry

Rule = Mapping[str, "Rule"] | bool | None


def is_listed(kind: str, item: Object) -> bool:
    """Whether scheduling or storage reads this kind. An item of a built-in list has no apiVersion."""
    data = cluster_data("stored-fields")
    return kind in data["kinds"] and _group(item) in data["groups"]


def rule_of(kind: str, item: Object) -> Rule:
    data = cluster_data("stored-fields")
    rule: dict[str, Rule] = {"apiVersion": True, "kind": True, "metadata": data["metadata"]}
    if is_listed(kind, item):
        rule |= data["kinds"][kind]
    elif kind in data["kinds_without_values"] and _group(item) in data["groups"]:
        rule["*"] = None
    if kind == kinds.EVENT.name:
        about = item.get("involvedObject") or item.get("regarding") or {}
        # An event about a container has the output of its probes and hooks.
        if about.get("fieldPath") or not is_listed(about.get("kind", ""), about):
            rule |= {"message": False, "note": False}
    return rule


def object_in(entry: Entry) -> tuple[str, str, Rule] | None:
    """Return the key under which this entry has an object, that object's kind, and its rule."""
    if entry["type"] == entries.CHANGE:
        return "object", entry["kind"], rule_of(entry["kind"], entry["object"])
    if entry["type"] != entries.WRITE or not entry["body"]:
        return None
    typed = entry["body"] if "kind" in entry["body"] else entry["answer"]
    # The answer to a binding is a Status.
    if entry["path"].endswith("/binding"):
        typed = {"kind": "Binding"}
    return "body", typed["kind"], rule_of(typed["kind"], typed)


def rule_for(rule: Rule, key: str) -> Rule:
    """Return the rule for one field of a map."""
    if not isinstance(rule, Mapping):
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


def kept(value: Any, rule: Rule, withheld: list[object]) -> Any:
    """Return what the rule keeps of a value, and add what has to be masked in text to `withheld`."""
    if rule is True or value is None:
        return value
    if isinstance(value, list | tuple):
        return [kept(each, rule, withheld) for each in value]
    if not isinstance(value, Mapping):
        withheld.append(value)
        return None
    result = {}
    for key, each in value.items():
        own = rule_for(rule, str(key))
        if own is False:
            withheld.append(each)
        elif own is not None:
            result[key] = kept(each, own, withheld)
    return result


def _group(item: Object) -> str:
    return str(item.get("apiVersion", "")).rpartition("/")[0]
