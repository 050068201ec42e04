"""The file in which a user accepts blockers."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.ids import is_match
from conformance.base.yaml_files import read_nodes, values_of
from conformance.qualify.model import Item

SCHEMA = 1

_MOST_MIB = 1
_KEYS = ("id", "reason")
_FORM = f"Begin it with `schema: {SCHEMA}`, then list an `id` and a `reason` for each under `accepted:`."


def read_accepted(file: Path) -> dict[str, str]:
    """The reasons, by id or pattern."""
    try:
        root = read_nodes(file, _MOST_MIB)
    except OSError as error:
        raise UsageError(f"--accepted {file} cannot be read: {error.strerror}. Name a YAML file.") from None
    content = values_of(file, root) if root else None
    if not isinstance(content, dict) or content.keys() != {"schema", "accepted"}:
        raise UsageError(f"{file} is not a file of accepted blockers. {_FORM}")
    if content["schema"] != str(SCHEMA):
        raise UsageError(f"{file} has schema {content['schema']}, and this release reads schema {SCHEMA}.")
    entries = content["accepted"] or []
    reasons: dict[str, str] = {}
    for number, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
        place = f"{file}: entry {number}"
        if not isinstance(entry, dict):
            raise UsageError(f"{place} is not a map. {_FORM}")
        for key in entry.keys() - set(_KEYS):
            raise UsageError(f"{place} has no key {key}.{did_you_mean(str(key), _KEYS)}")
        for key in _KEYS:
            if not (isinstance(entry.get(key), str) and entry[key].strip()):
                raise UsageError(f"{place} lacks `{key}`. Give it as text, in quotes if it has a [ or a *.")
        if not entry["id"].strip("*?. "):
            raise UsageError(f"{place} would accept anything. Copy a blocker's id from the page.")
        reasons[entry["id"].strip()] = " ".join(entry["reason"].split())
    return reasons


def acceptance_of(item: Item, reasons: Mapping[str, str]) -> Item | None:
    for pattern, reason in reasons.items():
        if is_match(item.id, pattern):
            return replace(item, detail=f"Your reason: {reason}", facts={"reason": reason}, command="")
    return None
