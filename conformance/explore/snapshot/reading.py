"""Reading what `kubectl get` has printed, and keeping only what the scheduler goes by."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.base.text_files import read_text
from conformance.base.yaml_files import read_documents

Snapshot = dict[str, list[Object]]
"""By the name of their kind."""

_MOST_MIB = 1024
_MOST = {kinds.NODE: 2_000, kinds.POD: 40_000}
_HINT = "Make one with the kubectl command in docs/snapshots.md."
_SUFFIXES = (".yaml", ".yml", ".json")
_SPACE = re.compile(r"\s*")


def read_snapshot(file: Path) -> Snapshot:
    snapshot = _by_kind({file: _documents(file)})
    if not snapshot[kinds.NODE.name]:
        raise UsageError(f"{file} has no nodes. {_HINT}")
    for kind, most in _MOST.items():
        if (count := len(snapshot[kind.name])) > most:
            raise UsageError(
                f"{file} has {count:,} {kind.plural}, and the limit is {most:,}. Take one pool of nodes."
            )
    return snapshot


def read_manifests(place: Path) -> Snapshot:
    """A file, or those in a folder. That may hold other YAML too, such as a chart's values."""
    if not os.path.isdir(place):  # noqa: PTH112 - never raises
        return _by_kind({place: _documents(place)})
    files = sorted(each for each in place.rglob("*") if each.suffix in _SUFFIXES and each.is_file())
    return _by_kind(
        {file: [e for e in _documents(file) if isinstance(e, dict) and "kind" in e] for file in files}
    )


def _by_kind(documents: Mapping[Path, list[Any]]) -> Snapshot:
    found: dict[tuple[str, str, str], Object] = {}
    for file, own in documents.items():
        for number, item in enumerate(_items(own, ""), 1):
            try:
                if kept := _kept(item):
                    found[item["kind"], objects.namespace(kept), objects.name(kept)] = kept
            except (KeyError, TypeError, AttributeError):
                raise UsageError(
                    f"{file}: object {number} is not as Kubernetes stores one. {_HINT}"
                ) from None
    snapshot: Snapshot = defaultdict(list)
    for (kind_name, _, _), item in found.items():
        snapshot[kind_name].append(item)
    return snapshot


def _documents(file: Path) -> list[Any]:
    text = read_text(file, _MOST_MIB, _HINT).strip()
    if not text.startswith("{"):
        # Every value takes a character, unless aliases multiply it.
        return read_documents(file, text.encode(), most_values=len(text) + 1000)
    documents, at, decoder = [], 0, json.JSONDecoder()
    try:
        while at < len(text):
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
            at = space.end() if (space := _SPACE.match(text, at)) else at
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}: This is not JSON: {error.msg}. {_HINT}") from None
    except RecursionError:
        raise UsageError(f"{file} is nested too deeply. {_HINT}") from None
    return documents


def _items(documents: list[Any], kind: str) -> Iterator[Any]:
    """The items of a list such as a PodList do not say their kind."""
    for each in documents:
        if isinstance(each, dict) and isinstance(each.get("items"), list):
            yield from _items(each["items"], str(each.get("kind", "")).removesuffix("List"))
        else:
            yield {"kind": kind, **each} if kind and isinstance(each, dict) else each


def _kept(item: Object) -> Object | None:
    data = cluster_data("snapshot")
    group = item.get("apiVersion", "v1").rpartition("/")[0]
    # An operator's kinds can have the same names.
    if group not in data["groups"]:
        return None
    if (fields := data["kinds"].get(item["kind"])) is None:
        if item["kind"] not in data["ignored_kinds"]:
            raise KeyError
        return None
    kept: Object = _pruned(item, {"metadata": data["metadata"], **fields})
    annotations = objects.annotations(item)
    kept["metadata"]["annotations"] = {
        key: annotations[key] for key in data["annotations"] if key in annotations
    }
    if item["kind"] == kinds.POD.name and not kept["spec"]["containers"]:
        raise TypeError
    return {"spec": {}, **kept}


def _pruned(value: Any, fields: Object | bool) -> Any:
    if isinstance(fields, bool):
        return value
    if isinstance(value, list):
        return [_pruned(each, fields) for each in value]
    return {key: _pruned(value[key], own) for key, own in fields.items() if value.get(key) is not None}
