"""Finds out which fields of an object a scenario's own condition has read."""

import json
from collections.abc import Callable
from contextlib import suppress

from conformance.api.kinds import Object
from conformance.base.noting_map import NotingMap

_LONGEST = 120
_ABSENT = object()


class _Noting(NotingMap):
    def __init__(self, content: Object, path: str, read: dict[str, object]) -> None:
        super().__init__({key: _noting(value, f"{path}.{key}", read) for key, value in content.items()})
        self._path, self._read = path, read

    def _note(self, key: str) -> None:
        self._read[f"{self._path}.{key}"] = dict.get(self, key, _ABSENT)


def _noting(value: object, path: str, read: dict[str, object]) -> object:
    if isinstance(value, list):
        return [_noting(each, f"{path}[{number}]", read) for number, each in enumerate(value)]
    return _Noting(value, path, read) if isinstance(value, dict) else value


def fields_read(holds: Callable[[Object], object], item: Object) -> str:
    """Return a sentence with the innermost fields that the condition reads of this state, or ""."""
    read: dict[str, object] = {}
    # This only explains a failure, and must not replace it with another.
    with suppress(Exception):
        holds(_Noting(item, "", read))
    innermost = [path for path in read if not any(each.startswith((f"{path}.", f"{path}[")) for each in read)]
    told = [f"{path.removeprefix('.')} {_spelled(read[path])}" for path in innermost]
    return f"The condition read: {'; '.join(told)}.\n" if told else ""


def _spelled(value: object) -> str:
    text = "is absent" if value is _ABSENT else f"is {json.dumps(value)}"
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
