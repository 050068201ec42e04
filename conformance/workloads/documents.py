"""Reads a JSON or YAML file one object at a time, so that a List of any length needs little memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import ijson
import orjson

from conformance.base.errors import UsageError
from conformance.base.text_files import open_text
from conformance.workloads.yaml_events import ParseEvent, manifest_events

# The API server stores no object of more than 1.5 MiB.
_MOST_OBJECT_MIB = 16
_STARTS = frozenset(("start_map", "start_array"))
_BEFORE_CONTENT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"
_MERGE_KEY = "<<"
_LIST_FIELDS = {"apiVersion", "kind", "metadata"}


def read_objects(file: Path) -> Iterator[Any]:
    """Yield each document of the file, or in place of a List, each of its items. Nulls are left out."""
    try:
        with open_text(file) as stream:
            source = _Source(file, stream)
            start = stream.buffer.peek().lstrip(_BEFORE_CONTENT)  # type: ignore[attr-defined]
            # A template may begin with {{, which JSON never does.
            is_json = start.startswith(b"{") and not start.startswith(b"{{")
            events = (
                ijson.basic_parse(source, multiple_values=True) if is_json else manifest_events(file, source)
            )
            for event, value in events:
                if event == "start_map":
                    yield from _objects_of_map(events, source, is_json)
                elif (document := _value(event, value, events)) is not None:
                    yield document
                source.object_size = 0
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    except ijson.JSONError:
        # The parser's own message quotes the file, which may hold a password.
        raise UsageError(
            f"{file}{_line_of_json_error(file)}: This is not JSON, or it is cut short."
        ) from None
    except _ComplexKeyError:
        raise UsageError(f"{file} has a map in place of a key. If it is a template, render it.") from None
    except RecursionError:
        raise UsageError(f"{file} is nested too deeply. Check the brackets.") from None


def as_json(value: object) -> bytes:
    """Serialize a value of `read_objects`, whose keys may be numbers and whose fractions may be Decimals."""
    return orjson.dumps(value, float, orjson.OPT_NON_STR_KEYS)


class _ComplexKeyError(Exception):
    """YAML takes the {{ }} of a template for a map whose key is a map."""


class _Source:
    """The file as the parsers read it. It refuses an object that is too large before that is built."""

    def __init__(self, file: Path, stream: IO[str]) -> None:
        self.file, self._stream = file, stream
        self.object_size = 0

    def read(self, size: int) -> bytes:
        text = self._stream.read(size)
        self.object_size += len(text)
        if self.object_size > _MOST_OBJECT_MIB * 2**20:
            raise UsageError(f"{self.file} has an object of over {_MOST_OBJECT_MIB} MiB.")
        return text.encode()


def _objects_of_map(events: Iterator[ParseEvent], source: _Source, is_json: bool) -> Iterator[Any]:
    """Yield the map that has just started, or its items if it is a List."""
    fields: dict[Any, Any] = {}
    has_items = False
    # The items of a list such as a PodList do not say their kind, and the list may say its own after them.
    waiting: list[bytes] = []
    for event, key in iter(events.__next__, ("end_map", None)):
        if event in _STARTS:
            raise _ComplexKeyError
        if key == "kind" and key in fields:
            raise UsageError(
                f"{source.file} has `kind` twice in one object. Put a line of --- between objects."
            )
        event, value = next(events)
        if key != "items" or event != "start_array":
            fields[key] = _value(event, value, events)
            continue
        has_items = True
        for event, value in events:
            if event == "end_array":
                break
            item = _value(event, value, events)
            source.object_size = 0
            if isinstance(item, dict) and "kind" not in item and "kind" not in fields:
                waiting.append(as_json(item))
            else:
                yield from _items(item, fields)
    # kubectl prints a List's kind after its items, and YAML that is cut short is still valid.
    if has_items and not is_json and fields.keys() == {"apiVersion"}:
        raise UsageError(f"{source.file} is cut short: no `kind: List` follows its items. Export it again.")
    for each in waiting:
        yield from _items(orjson.loads(each), fields)
    rest = _merged({key: value for key, value in fields.items() if value is not None})
    if not (rest.keys() <= _LIST_FIELDS and (has_items or _is_empty_list(rest))):
        yield rest


def _is_empty_list(item: dict[Any, Any]) -> bool:
    return item.keys() <= _LIST_FIELDS and str(item.get("kind")).endswith("List")


def _items(item: Any, of_list: dict[Any, Any]) -> Iterator[Any]:
    if not isinstance(item, dict):
        yield item
    elif isinstance(item.get("items"), list):
        for each in item["items"]:
            yield from _items(each, item)
    elif "kind" not in item and (kind := str(of_list.get("kind", "")).removesuffix("List")):
        yield {"apiVersion": of_list.get("apiVersion", "v1"), "kind": kind, **item}
    elif not _is_empty_list(item):
        yield item


def _value(event: str, value: Any, events: Iterator[ParseEvent]) -> Any:
    """Build the value that begins with this event. A large file spends most of its time here."""
    if event == "start_map":
        fields = {}
        for event, key in events:
            if event == "end_map":
                break
            if event in _STARTS:
                raise _ComplexKeyError
            event, value = next(events)
            if event in _STARTS:
                fields[key] = _value(event, value, events)
            elif value is not None:
                fields[key] = value
        return _merged(fields) if _MERGE_KEY in fields else fields
    if event == "start_array":
        items = []
        for event, value in events:
            if event == "end_array":
                break
            if event in _STARTS or value is not None:
                items.append(_value(event, value, events))
        return items
    return value


def _merged(fields: dict[Any, Any]) -> dict[Any, Any]:
    """Apply YAML's merge key: the map's own fields win, and then those of the earlier source."""
    sources = fields.pop(_MERGE_KEY, [])
    for source in sources if isinstance(sources, list) else [sources]:
        if isinstance(source, dict):
            fields = source | fields
    return fields


def _line_of_json_error(file: Path) -> str:
    """Parse the file again line by line, since the parser does not count lines. A pipe cannot be."""
    if not file.is_file():
        return ""
    number = 1

    def lines(stream: IO[str]) -> Iterator[bytes]:
        nonlocal number
        while line := stream.readline(2**16):
            yield line.encode()
            number += line.endswith("\n")

    with open_text(file) as stream, suppress(ijson.JSONError):
        for _ in ijson.basic_parse(ijson.from_iter(lines(stream)), multiple_values=True):
            pass
    return f":{number}"
