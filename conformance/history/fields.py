"""Says which fields of an object may be stored. clusters/stored-fields.yaml has the list."""

from conformance.api import kinds
from conformance.api.fields import Rule
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.history import format as entries
from conformance.history.format import Entry


def is_listed(kind: str, item: Object) -> bool:
    """Return whether scheduling or storage reads this kind. An item of a built-in list has no apiVersion."""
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


def _group(item: Object) -> str:
    return str(item.get("apiVersion", "")).rpartition("/")[0]
