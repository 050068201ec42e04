"""The file in which a user accepts blockers."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.ids import is_match
from conformance.base.yaml_files import read_nodes, values_of

SCHEMA = 1

_MOST_MIB = 1
_KEYS = ("id", "reason")
_FORM = f"Begin it with `schema: {SCHEMA}`, then list an `id` and a `reason` for each under `accepted:`."


def read_accepted(file: Path, listed: Collection[str]) -> dict[str, str]:
    """Return the reasons, by id or pattern. `listed` are the ids of the known defects."""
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
        if _is_too_wide(entry["id"].strip(), listed):
            raise UsageError(
                f"{place} would accept anything, or nearly so. Copy a blocker's id from the page, or name "
                "an area, as in `devices.*`."
            )
        reasons[entry["id"].strip()] = " ".join(entry["reason"].split())
    return reasons


def _is_too_wide(pattern: str, listed: Collection[str]) -> bool:
    """A pattern must begin with an area or a namespace, or else have a word that few of the defects have."""
    if re.fullmatch(r"[^*?]+|[\w-]+[./].*", pattern):
        return False
    return not re.search(r"\w{3}", pattern) or sum(is_match(id, pattern) for id in listed) > len(listed) / 5
