"""Reads Kubernetes objects from JSON or YAML one at a time, so that a long List needs little memory."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

import ijson
import orjson
import yaml

from conformance.base.errors import UsageError
from conformance.base.text_files import TextLoader, invalid_yaml, manifest_scalar, open_text

# The API server stores no object of more than 1.5 MiB.
_MOST_OBJECT_MIB = 16
_MOST_ALIASED_BYTES = 10_000_000
_JSON_START = re.compile(rb'\s*\{\s*"')
_LIST_FIELDS = {"apiVersion", "kind", "metadata"}
_MERGE_KEY = "<<"
# "built" is our own event, for a whole map or list.
_COLLECTIONS = frozenset(("start_map", "start_array", "built"))
_BRACKETS: dict[type, str] = {
    yaml.MappingStartEvent: "start_map",
    yaml.MappingEndEvent: "end_map",
    yaml.SequenceStartEvent: "start_array",
    yaml.SequenceEndEvent: "end_array",
}

_Events = Iterator[tuple[str, Any]]
"""Parser events and their values, as ijson names them."""


def read_objects(file: Path) -> Iterator[Any]:
    """Yield each document of the file, or in place of a List, each of its items. Nulls are left out."""
    try:
        with file.open("rb", buffering=2**16) as stream:
            start = stream.peek()  # type: ignore[attr-defined]
            encoding = json.detect_encoding(start)
            start = start.decode(encoding, "ignore").encode()
            reader = _Reader(file, codecs.EncodedFile(stream, "utf-8", encoding), start)
            # The YAML parser reads JSON too, but the JSON parser is five times as fast.
            yield from reader.objects(is_json=bool(_JSON_START.match(start)))
    except UnicodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None


def objects_in(name: Path, content: bytes, *, keep_nulls: bool = False) -> list[Any]:
    """Return the objects in this YAML, with string keys and aliases copied. Errors cite the file `name`."""
    found = list(_Reader(name, io.BytesIO(content), content, keep_nulls).objects(is_json=False))
    try:
        return list(orjson.loads(as_json(found)))
    except orjson.JSONEncodeError:
        raise UsageError(f"{name} is nested too deeply, or has a number of over 64 bits.") from None


def as_json(value: object) -> bytes:
    """Serialize a value of `read_objects`, whose keys may be numbers and whose fractions may be Decimals."""
    return orjson.dumps(value, float, orjson.OPT_NON_STR_KEYS)


class _Reader:
    """Builds objects from JSON or YAML parser events. No error quotes the file, which may hold secrets."""

    def __init__(self, file: Path, stream: BinaryIO, start: bytes, keep_nulls: bool = False) -> None:
        self._file, self._stream, self._start, self._keep_nulls = file, stream, start, keep_nulls
        # Text that goes to the API server keeps the positions in its lists. A file is only searched.
        self._keeps_null_items = isinstance(stream, io.BytesIO)
        self._object_size = 0
        self._mark: Any = None
        self._anchors: dict[str, tuple[str, Any, int]] = {}
        self._alias_allowance = _MOST_ALIASED_BYTES

    def read(self, size: int = -1) -> bytes:
        """Give the parser more bytes, and refuse an object that is too large before it is built."""
        chunk = self._stream.read(size)
        self._object_size += len(chunk)
        # A longer file may expand more aliases: ten bytes for each byte that is read.
        self._alias_allowance += 10 * len(chunk)
        if self._object_size > _MOST_OBJECT_MIB * 2**20:
            raise UsageError(f"{self._file} has an object of over {_MOST_OBJECT_MIB} MiB.")
        return chunk

    def objects(self, is_json: bool) -> Iterator[Any]:
        if is_json:
            events = ijson.basic_parse(self, multiple_values=True)
        else:
            events = self._yaml_events(yaml.parse(self, TextLoader))
        try:
            for event, value in events:
                if event == "start_map":
                    yield from self._objects_of_map(events, is_json)
                elif (document := self._value(event, value, events)) is not None:
                    yield from _unlisted(document, {})
                self._object_size = 0
        except yaml.YAMLError as error:
            advice = " If it is a template, render it." if b"{{" in self._start else ""
            raise UsageError(f"{invalid_yaml(self._file, error, self._start)}{advice}") from None
        except ijson.JSONError:
            place = _place_of_json_error(self._file)
            raise UsageError(f"{place}: This is not JSON, or it is cut short.") from None
        except (RecursionError, orjson.JSONEncodeError):
            raise UsageError(f"{self._file} is nested too deeply. Check the brackets.") from None

    def _objects_of_map(self, events: _Events, is_json: bool) -> Iterator[Any]:
        """Yield the map that has just started, or its items if it is a List."""
        fields: dict[Any, Any] = {}
        has_items = False
        # The items of a list such as a PodList have no kind, and the list's `kind` may come after them.
        kindless: list[bytes] = []
        for event, key in iter(events.__next__, ("end_map", None)):
            if event in _COLLECTIONS:
                raise self._error("a key is a map or a list")
            if key == "kind" and key in fields:
                raise UsageError(f"{self._file} has `kind` twice in one object. Put --- between objects.")
            event, value = next(events)
            if key != "items" or event != "start_array":
                if (value := self._value(event, value, events)) is not None or self._keep_nulls:
                    fields[key] = value
                continue
            has_items = True
            for event, value in iter(events.__next__, ("end_array", None)):
                item = self._value(event, value, events)
                self._object_size = 0
                if isinstance(item, dict) and "kind" not in item and "kind" not in fields:
                    kindless.append(as_json(item))
                else:
                    yield from _unlisted(item, fields)
        # kubectl prints a List's kind after its items, and YAML that is cut short is still valid.
        if has_items and not is_json and fields.keys() == {"apiVersion"}:
            raise UsageError(
                f"{self._file} is cut short: no `kind: List` follows its items. Export it again."
            )
        for each in kindless:
            yield from _unlisted(orjson.loads(each), fields)
        if not (has_items and fields.keys() <= _LIST_FIELDS):
            yield from _unlisted(self._merged(fields), {})

    def _value(self, event: str, value: Any, events: _Events) -> Any:
        """Build the value that begins with this event. A large file spends most of its time here."""
        if event == "start_map":
            fields = {}
            for event, key in events:
                if event == "end_map":
                    break
                if event in _COLLECTIONS:
                    raise self._error("a key is a map or a list")
                event, value = next(events)
                if event in _COLLECTIONS:
                    fields[key] = self._value(event, value, events)
                elif value is not None or self._keep_nulls:
                    fields[key] = value
            return self._merged(fields) if _MERGE_KEY in fields else fields
        if event == "start_array":
            items = []
            for event, value in events:
                if event == "end_array":
                    break
                if event in _COLLECTIONS or value is not None or self._keeps_null_items:
                    items.append(self._value(event, value, events))
            return items
        return value

    def _merged(self, fields: dict[Any, Any]) -> dict[Any, Any]:
        """Apply YAML's merge key: the map's own fields win, and then those of the earlier source."""
        sources = fields.pop(_MERGE_KEY, [])
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._error("<< is not followed by a map")
            fields = source | fields
        return fields

    def _yaml_events(self, parsed: Iterator[Any]) -> _Events:
        """Turn YAML's events into those of ijson. An anchored value, or an alias, becomes a single event."""
        for event in parsed:
            kind, self._mark = type(event), event.start_mark
            if kind is yaml.ScalarEvent:
                name, value = "scalar", manifest_scalar(event)
            elif kind is yaml.AliasEvent:
                yield self._alias(event.anchor)
                continue
            elif kind in _BRACKETS:
                name, value = _BRACKETS[kind], None
                if (getattr(event, "tag", None) or "").startswith("!"):
                    raise self._error("a value begins with !, which makes it a tag")
            else:
                continue
            if getattr(event, "anchor", None):
                value = self._value(name, value, self._yaml_events(parsed))
                name = "built" if name in _COLLECTIONS else name
                self._anchors[event.anchor] = name, value, len(as_json(value))
            yield name, value

    def _alias(self, anchor: str) -> tuple[str, Any]:
        if anchor not in self._anchors:
            raise self._error("an alias has no anchor")
        name, value, size = self._anchors[anchor]
        self._alias_allowance -= size
        if self._alias_allowance < 0:
            raise UsageError(f"{self._file}:{self._mark.line + 1}: Aliases make this too large. Use fewer.")
        return name, value

    def _error(self, problem: str) -> yaml.YAMLError:
        return yaml.MarkedYAMLError(problem=problem, problem_mark=self._mark)


def _unlisted(item: Any, of_list: dict[Any, Any]) -> Iterator[Any]:
    """Yield the item, with its list's kind if it has none. If it is a List itself, yield its items."""
    if not isinstance(item, dict):
        yield item
    elif isinstance(item.get("items"), list):
        for each in item["items"]:
            yield from _unlisted(each, item)
    elif "kind" not in item and (kind := str(of_list.get("kind", "")).removesuffix("List")):
        yield {"apiVersion": of_list.get("apiVersion", "v1"), "kind": kind, **item}
    elif not (str(item.get("kind")).endswith("List") and item.keys() <= _LIST_FIELDS):
        yield item


def _place_of_json_error(file: Path) -> str:
    """Parse the file again line by line, since the parser does not count lines. A pipe cannot be reread."""
    if not file.is_file():
        return str(file)
    number, events = 1, ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    with suppress(ijson.JSONError), closing(parser), open_text(file) as stream:
        while line := stream.readline(2**16):
            parser.send(line.encode())
            events.clear()
            number += line.endswith("\n")
    return f"{file}:{number}"
