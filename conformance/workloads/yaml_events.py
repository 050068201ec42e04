"""Turns libyaml's events into those of ijson, so that one builder serves both formats."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from conformance.base.errors import UsageError
from conformance.base.yaml_files import invalid_yaml

ParseEvent = tuple[str, Any]
"""An event and its value, as ijson names them."""

_BRACKETS: dict[type, ParseEvent] = {
    yaml.MappingStartEvent: ("start_map", None),
    yaml.MappingEndEvent: ("end_map", None),
    yaml.SequenceStartEvent: ("start_array", None),
    yaml.SequenceEndEvent: ("end_array", None),
}
_MOST_ALIASED = 10_000_000
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# As for kubectl, numbers are numbers and dates are text.
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


def manifest_events(path: Path, stream: Any) -> Iterator[ParseEvent]:
    """Parse manifests of any length from whatever has `read`, with each alias replaced by what it names."""
    try:
        yield from _without_aliases(path, yaml.parse(stream, _LOADER))
    except yaml.YAMLError as error:
        start = b""
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(2**20)
        advice = " If it is a template, render it." if b"{{" in start else ""
        raise UsageError(f"{invalid_yaml(path, error, start)}{advice}") from None


def _without_aliases(path: Path, events: Iterator[Any]) -> Iterator[ParseEvent]:
    anchored: dict[str, list[ParseEvent]] = {}
    # The depth, the name and the events so far of each anchored value that has not ended.
    recording: list[tuple[int, str, list[ParseEvent]]] = []
    depth, allowance = 0, _MOST_ALIASED
    for event in events:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            own = [("scalar", _plain_value(event.value) if event.implicit[0] else event.value)]
        elif kind is yaml.AliasEvent:
            place = f"{path}:{event.start_mark.line + 1}"
            if event.anchor not in anchored:
                raise UsageError(f"{place}: This alias has no anchor. Quote text that begins with *.")
            own = anchored[event.anchor]
            allowance -= sum(len(str(value)) for _, value in own) * (1 + len(recording))
            if allowance < 0:
                raise UsageError(f"{place}: Aliases make this too large. Use fewer of them.")
        elif kind in _BRACKETS:
            own = [_BRACKETS[kind]]
        else:
            continue
        # A long file may have aliases in proportion.
        allowance += 100
        if kind is not yaml.AliasEvent and getattr(event, "anchor", None):
            recording.append((depth, event.anchor, []))
        if kind in _BRACKETS:
            depth += 1 if isinstance(event, yaml.CollectionStartEvent) else -1
        for _, _, recorded in recording:
            recorded += own
        if recording and recording[-1][0] == depth:
            _, name, recorded = recording.pop()
            anchored[name] = recorded
        yield from own


@lru_cache(maxsize=4096)
def _plain_value(text: str) -> Any:
    """Return the number, truth value or null that unquoted text stands for, or else the text."""
    for tag, pattern in yaml.SafeLoader.yaml_implicit_resolvers.get(text[:1], ()):
        if tag in _TYPED and pattern.match(text):
            with suppress(ValueError):
                return yaml.SafeLoader("").construct_object(yaml.ScalarNode(tag, text))
    return text
